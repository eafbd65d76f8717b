"""A rotary wing, after Zeng, Xu and Zhang (2019), whose values are the defaults."""

import math

import numpy as np

from abm.scenario import Scenario
from abm.world.airframe.powered import ChargerSettings, Positive, PoweredAirframe


class Rotary(PoweredAirframe, kind="rotary"):
    """Hovers, and lands to charge."""

    class Settings(ChargerSettings):
        weight_n: Positive = 20
        profile_w: Positive = 79.86
        """P₀, the blades' profile power in hover."""
        induced_w: Positive | None = None
        """Pᵢ, in hover. Left out: 88.63 W at 20 N, scaled by momentum theory."""
        induced_m_s: Positive | None = None
        """v₀, the mean induced velocity in hover. Left out: 4.03 m/s, scaled likewise."""
        tip_speed_m_s: Positive = 120
        drag_ratio: Positive = 0.6
        """d₀, of the fuselage."""
        air_kg_m3: Positive = 1.225
        solidity: Positive = 0.05
        disc_m2: Positive = 0.503

    usual_altitude_m = 100.0

    def setup(self) -> None:
        given = self.settings
        self.weight_n = given.weight_n
        # v₀ = √(W / 2ρA), and Pᵢ is in proportion to W v₀.
        scale = math.sqrt(given.weight_n / 20 * 1.225 / given.air_kg_m3 * 0.503 / given.disc_m2)
        self._induced_m_s = given.induced_m_s or 4.03 * scale
        self._induced_w = given.induced_w or 88.63 * scale * given.weight_n / 20

    def power_w(self, airspeed_m_s: float) -> float:
        """P = P₀ (1 + 3V²/U²) + Pᵢ (√(1 + V⁴/4v₀⁴) − V²/2v₀²)^½ + ½ d₀ ρ s A V³."""
        given, ratio = self.settings, (airspeed_m_s / self._induced_m_s) ** 2 / 2
        profile_w = given.profile_w * (1 + 3 * (airspeed_m_s / given.tip_speed_m_s) ** 2)
        induced_w = self._induced_w / math.sqrt(math.hypot(1, ratio) + ratio)  # with no cancelling
        drag_kg_m = given.drag_ratio * given.air_kg_m3 * given.solidity * given.disc_m2 / 2
        return profile_w + induced_w + drag_kg_m * airspeed_m_s**3

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        """Left out, the speed is that of the longest range, to 0.1 m/s."""
        if not scenario.stations.speed_m_s:
            power_w, speeds_m_s = cls(scenario).power_w, (np.arange(1, 1_001) / 10).tolist()
            best_m_s = min(speeds_m_s, key=lambda each: power_w(each) / each)
            scenario = scenario.changed("stations.speed_m_s", best_m_s)
        return super().complete(scenario)
