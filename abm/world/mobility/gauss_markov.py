"""Gauss-Markov mobility: a velocity that remembers its past."""

import math
from typing import Final

import numpy as np

from abm.kernels import Bools, Floats, kernel, random_bits
from abm.scenario import InputError, Scenario, Share, Speed
from abm.scenario.fields import MAX_LENGTH_M
from abm.world.mobility.random_walk import HEADING_BITS, HEADINGS, RandomWalk, WalkSettings

# Quantiles of the Rayleigh law with mean 1. Times a uniform heading, it is a normal pair.
_SHARES: Final = (np.arange(2**HEADING_BITS) + 0.5) / 2**HEADING_BITS
SPEEDS: Final = np.sqrt(-4 / np.pi * np.log(_SHARES))


@kernel
def _steer(
    start: int,
    stop: int,
    velocity_m_s: Floats,
    walks: Bools,
    alpha: float,
    noise_m_s: float,
    max_speed_m_s: float,
    key: int,
    draws: int,
) -> None:
    """Update each velocity, unless that would take it past the top speed.

    The process is reversible, so refusing those updates cuts the normal law off and no more.
    """
    vx, vy, walking = velocity_m_s[start:stop, 0], velocity_m_s[start:stop, 1], walks[start:stop]
    for i in range(stop - start):
        bits = random_bits(key, draws + start + i)
        heading = bits >> np.uint64(64 - HEADING_BITS)
        kick_m_s = SPEEDS[bits & np.uint64(2**HEADING_BITS - 1)] * noise_m_s * walking[i]
        to_x = alpha * vx[i] + HEADINGS[heading, 0] * kick_m_s
        to_y = alpha * vy[i] + HEADINGS[heading, 1] * kick_m_s
        if to_x * to_x + to_y * to_y <= max_speed_m_s**2:
            vx[i], vy[i] = to_x, to_y


class GaussMarkov(RandomWalk, kind="gauss_markov"):
    """At each turn v ← αv + √(1 − α²) w, where w is normal with zero mean (Liang and Haas)."""

    class Settings(WalkSettings):
        speed_m_s: Speed = 1.4
        """The mean speed."""
        alpha: Share = 0.85
        """The velocity's correlation from one turn to the next. 0 forgets all; 1 goes straight."""
        max_speed_m_s: Speed | None = None
        """Left out: three times the mean speed."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given, key = scenario.users.mobility, "users.mobility.max_speed_m_s"
        if given.max_speed_m_s is None:
            scenario = scenario.changed(key, float(min(3 * given.speed_m_s, MAX_LENGTH_M)))
        elif given.max_speed_m_s < given.speed_m_s:
            raise InputError(f"is below the mean speed; use at least {given.speed_m_s:g}", key)
        return super().complete(scenario)

    def begin_episode(self, users_m: Floats) -> None:
        """Draw the velocities from their steady law."""
        allowed_m_s = self.settings.speed_m_s * SPEEDS
        allowed_m_s = allowed_m_s[allowed_m_s <= self.settings.max_speed_m_s]
        speeds_m_s = self.rng.choice(allowed_m_s, self.count) * self.walks
        self.velocity_m_s[:] = self.rng.choice(HEADINGS, self.count) * speeds_m_s[:, None]
        self._until_turn_s = self.settings.turn_every_s

    def _turn(self) -> None:
        given = self.settings
        law = given.alpha, given.speed_m_s * math.sqrt(1 - given.alpha**2), given.max_speed_m_s
        state = self.velocity_m_s, self.walks
        self.threads.run(_steer, self.count, *state, *law, self._key, self._draws)
        self._draws += self.count
        self._until_turn_s = given.turn_every_s
