"""The random walk: a constant speed, and a fresh uniform heading at regular times."""

from typing import Any, Final

import numpy as np

from abm.kernels import Bools, Floats, kernel, new_key, points, random_bits
from abm.scenario import InputError, Scenario, Seconds, Settings, Share, Speed
from abm.world.mobility.ashore import walk_ashore
from abm.world.mobility.base import Mobility
from abm.world.mobility.edge import BATCH, bounce, pop_bit

# A table of headings 0.09° apart is ten times as fast as a sine and a cosine for each user.
HEADING_BITS: Final = 12
_ANGLES: Final = (np.arange(2**HEADING_BITS) + 0.5) * (2 * np.pi / 2**HEADING_BITS)
HEADINGS: Final = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
MAX_TURNS_PER_STEP: Final = 1_000


@kernel
def turn(
    start: int,
    stop: int,
    velocity_m_s: Floats,
    walks: Bools,
    speed_m_s: float,
    key: int,
    draws: int,
) -> None:
    """Give each walking user a uniform heading. `draws` counts the earlier ones."""
    vx, vy, walking = velocity_m_s[start:stop, 0], velocity_m_s[start:stop, 1], walks[start:stop]
    for i in range(stop - start):
        heading = random_bits(key, draws + start + i) >> np.uint64(64 - HEADING_BITS)
        vx[i] = HEADINGS[heading, 0] * speed_m_s * walking[i]
        vy[i] = HEADINGS[heading, 1] * speed_m_s * walking[i]


@kernel
def walk(
    start: int,
    stop: int,
    users_m: Floats,
    velocity_m_s: Floats,
    time_s: float,
    half_x_m: float,
    half_y_m: float,
    rounded: float,
) -> None:
    """Move users along their headings. The few who cross the edge go again, and bounce off it."""
    per_x, per_y = 1 / half_x_m, 1 / half_y_m
    x, y = users_m[start:stop, 0], users_m[start:stop, 1]
    vx, vy = velocity_m_s[start:stop, 0], velocity_m_s[start:stop, 1]
    for first in range(0, stop - start, BATCH):
        crossed = np.uint64(0)
        for bit in range(np.uint64(min(BATCH, stop - start - first))):
            i = np.uint64(first) + bit  # unsigned: no check for wrapping round
            to_x, to_y = x[i] + vx[i] * time_s, y[i] + vy[i] * time_s
            u, v = to_x * per_x - 1, to_y * per_y - 1
            out = (u * u + rounded * v * v > 1) | (v * v > 1)
            x[i], y[i] = to_x, to_y
            crossed |= np.uint64(out) << bit
        while crossed:
            j, crossed = pop_bit(crossed, first)
            from_x, from_y = x[j] - vx[j] * time_s - half_x_m, y[j] - vy[j] * time_s - half_y_m
            to_x, to_y, vx[j], vy[j] = bounce(
                from_x, from_y, vx[j], vy[j], time_s, half_x_m, half_y_m, rounded
            )
            x[j], y[j] = to_x + half_x_m, to_y + half_y_m


class WalkSettings(Settings):
    speed_m_s: Speed = 1.4
    turn_every_s: Seconds = 600
    fixed_share: Share = 0
    """The share of users who do not walk."""


class RandomWalk(Mobility, kind="random_walk"):
    """Each user walks straight, and turns at random every `turn_every_s`."""

    Settings = WalkSettings

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        least_s = scenario.time.step_s / MAX_TURNS_PER_STEP
        if scenario.users.mobility.turn_every_s < least_s:
            problem = f"is over {MAX_TURNS_PER_STEP:,} turns in a step; use at least {least_s:g}"
            raise InputError(problem, "users.mobility.turn_every_s")
        return scenario

    def setup(self) -> None:
        self.velocity_m_s = points(np.zeros((self.count, 2)))
        self.walks = self.rng.permutation(self.count) >= round(
            self.settings.fixed_share * self.count
        )
        self._key, self._draws = new_key(self.rng), 0
        land = self.area.land
        self._edge: tuple[Any, ...] = (land.shore,) if land else self.area.outline
        self._walk_all = self.threads.bound(walk_ashore if land else walk, self.count)

    def begin_episode(self, users_m: Floats) -> None:
        self._until_turn_s = 0.0

    def move(self, users_m: Floats, time_s: float) -> None:
        left_s = self.step_s
        while self._until_turn_s < left_s * (1 - 1e-9):  # a turn falls within this step
            if self._until_turn_s > 0:
                left_s -= self._until_turn_s
                self._walk(users_m, self._until_turn_s)
            self._turn()
        self._walk(users_m, left_s)

    def _walk(self, users_m: Floats, time_s: float) -> None:
        self._walk_all(users_m, self.velocity_m_s, time_s, *self._edge)
        self._until_turn_s -= time_s

    def _turn(self) -> None:
        state, draws = (self.velocity_m_s, self.walks), (self._key, self._draws)
        self.threads.run(turn, self.count, *state, self.settings.speed_m_s, *draws)
        self._draws += self.count
        self._until_turn_s = self.settings.turn_every_s
