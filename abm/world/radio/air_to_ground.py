"""The air-to-ground channel of Al-Hourani, Kandeepan and Lardner (2014)."""

from typing import Annotated, Final, Literal, NamedTuple

import numpy as np
from pydantic import Field

from abm.kernels import Floats
from abm.scenario import InputError, Scenario
from abm.world.area import Area
from abm.world.radio.budget import ShadowedBudget, ShadowedRadio, Watts, free_space_loss_db
from abm.world.radio.shadowing import LEVELS, SMOOTH, WIDEST_DRAW, Mixture


class Environment(NamedTuple):
    a: float
    b: float
    eta_los_db: float
    eta_nlos_db: float


ENVIRONMENTS: Final = {
    "suburban": Environment(4.88, 0.43, 0.1, 21),
    "urban": Environment(9.61, 0.16, 1.0, 20),
    "dense_urban": Environment(12.08, 0.11, 1.6, 23),
    "high_rise": Environment(27.23, 0.08, 2.3, 34),
}
# The width of the area for which the default power is 1 W. It follows from the area alone, so
# that a study over altitude, environment or the number of stations compares like with like.
WIDTH_AT_1_W_M: Final = 30e3


def los_chance(ground_m: Floats, altitude_m: float, environment: Environment) -> Floats:
    """Return P = 1 / (1 + a exp(−b (θ − a))), at the elevation θ in degrees over flat ground."""
    a, b, *_ = environment
    return 1 / (1 + a * np.exp(-b * (np.degrees(np.arctan2(altitude_m, ground_m)) - a)))


class AirToGround(ShadowedRadio, kind="air_to_ground"):
    """Free-space loss + P η_LoS + (1 − P) η_NLoS; or with shadowing, one of the two by chance."""

    class Settings(ShadowedBudget):
        sigma_los_db: Annotated[float, Field(ge=0, le=50)] = 0
        """With shadowing: the standard deviation about η_LoS."""
        sigma_nlos_db: Annotated[float, Field(ge=0, le=50)] = 0
        """With shadowing: the standard deviation about η_NLoS."""
        environment: Literal["suburban", "urban", "dense_urban", "high_rise"] = "urban"
        power_w: Watts | None = None  # type: ignore[assignment]
        """What each station transmits. Left out: (the area's width / 30 km)² W."""

    by_elevation = True

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        for key in ("sigma_los_db", "sigma_nlos_db"):
            if getattr(scenario.radio, key) and not scenario.radio.shadowing:
                raise InputError("is for drawn losses; set radio.shadowing = true", f"radio.{key}")
        width_m = Area(scenario).settings.size_m[0]
        power_w = scenario.radio.power_w or (width_m / WIDTH_AT_1_W_M) ** 2
        return scenario.changed("radio.power_w", power_w)

    def mixture(self, ground_m: Floats, altitude_m: float) -> Mixture:
        given, environment = self.settings, ENVIRONMENTS[self.settings.environment]
        in_sight = environment.eta_los_db, given.sigma_los_db
        hidden = environment.eta_nlos_db, given.sigma_nlos_db
        return Mixture(los_chance(ground_m, altitude_m, environment), *in_sight, *hidden)

    def excess_db(self, ground_m: Floats) -> Floats:
        los, eta_los_db, _, eta_nlos_db, _ = self.mixture(ground_m, self.altitude_m)
        if self.settings.shadowing:  # the median is the likelier of the two
            los = los.round()
        return los * eta_los_db + (1 - los) * eta_nlos_db

    def clear_loss_db(self, ground_m: Floats) -> Floats:
        return free_space_loss_db(np.hypot(ground_m, self.altitude_m), self.settings.frequency_hz)

    def fading(self) -> tuple[int, Floats]:
        """A place whose draw is z is in sight above the elevation at which P = Φ(z)."""
        from scipy.special import ndtr

        a, b, *_ = ENVIRONMENTS[self.settings.environment]
        draws = WIDEST_DRAW * ((2 * np.arange(LEVELS) + 1) / LEVELS - 1)
        from_deg = a - np.log(ndtr(-draws) / ndtr(draws) / a) / b
        cot_squared = np.tan(np.radians(from_deg.clip(1e-12, 90))) ** -2.0 * (from_deg < 90)
        return SMOOTH, np.append(self.mixture(draws, 1)[1:], cot_squared)
