"""Random waypoint: walk straight to a uniform point, pause, and go on to another."""

import math
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import Field

from abm import scenario
from abm.kernels import Floats, kernel, new_key, points, random_bits, random_share
from abm.scenario import InputError, Scenario, Speed
from abm.scenario.fields import MAX_SECONDS, Moment
from abm.world.area import Area, inside
from abm.world.land import Shore, to_shore
from abm.world.mobility.base import Mobility

# The columns of a user's leg. A pause is a leg with no velocity.
VX_M_S, VY_M_S, ENDS_S = range(3)
# Users among whom one vector pass looks for the few whose leg ends.
BATCH: Final = 128
MAX_CROSSINGS_PER_STEP: Final = 100
# On a polygon, where none of so many waypoints is in sight, a user goes part of the way to one.
WAYPOINTS_TRIED: Final = 100

Moving = Annotated[Speed, Field(ge=0.000001)]


@kernel
def _move(
    start: int,
    stop: int,
    users_m: Floats,
    legs: Floats,
    from_s: float,
    to_s: float,
    key: int,
    draws: int,
    min_speed_m_s: float,
    max_speed_m_s: float,
    pause_s: float,
    half_x_m: float,
    half_y_m: float,
    rounded: float,
    shore: Shore | None,
) -> None:
    """Move users along their legs, and through every leg that begins before `to_s`."""
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        x, y, ends_s = users_m[first:last, 0], users_m[first:last, 1], legs[first:last, ENDS_S]
        vx, vy, ended = legs[first:last, VX_M_S], legs[first:last, VY_M_S], 0
        for i in range(len(x)):
            span_s = min(ends_s[i], to_s) - from_s
            x[i] += vx[i] * span_s
            y[i] += vy[i] * span_s
            ended += ends_s[i] < to_s
        if not ended:
            continue
        for i in range(len(x)):
            drawn = 0
            while ends_s[i] < to_s:
                if vx[i] or vy[i]:
                    vx[i], vy[i] = 0.0, 0.0
                    ends_s[i] += pause_s
                    continue
                own_key, drawn = int(np.int64(random_bits(key, draws + first + i))), drawn + 3
                to_x = 2 * half_x_m * random_share(own_key, drawn)
                to_y = 2 * half_y_m * random_share(own_key, drawn + 1)
                if inside(to_x, to_y, half_x_m, half_y_m, rounded):
                    dx, dy = to_x - x[i], to_y - y[i]
                    if shore is not None:
                        dry = to_shore(shore, x[i], y[i], dx, dy)[0]
                        if dry < 1 and drawn % (3 * WAYPOINTS_TRIED):
                            continue
                        dry *= 1 if dry == 1 else math.sqrt(random_share(own_key, -drawn))
                        dx, dy = dry * dx, dry * dy
                    faster = (max_speed_m_s - min_speed_m_s) * random_share(own_key, drawn + 2)
                    leg_s = math.sqrt(dx * dx + dy * dy) / (min_speed_m_s + faster) + 1e-300
                    vx[i], vy[i], span_s = dx / leg_s, dy / leg_s, min(leg_s, to_s - ends_s[i])
                    x[i] += vx[i] * span_s
                    y[i] += vy[i] * span_s
                    ends_s[i] += leg_s


class RandomWaypoint(Mobility, kind="random_waypoint"):
    """Each user walks straight to a uniform point of the area, pauses, and picks another."""

    class Settings(scenario.Settings):
        speed_m_s: Moving = 1.4
        min_speed_m_s: Moving | None = None
        """Each leg's speed is uniform from this to `speed_m_s`. Left out: always `speed_m_s`."""
        pause_s: Moment | None = None
        """At each waypoint. Left out: a twentieth of the time to cross the area's width."""
        start: Literal["steady", "placement"] | None = None
        """The steady state replaces the placement. Left out: steady, in a made-up world."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given, area = scenario.users.mobility, Area(scenario).settings
        size_m, is_real = area.size_m, scenario.users.placement.kind == "file" or area.path
        if (given.min_speed_m_s or 0) > given.speed_m_s:
            problem = f"is above speed_m_s; use at most {given.speed_m_s:g}"
            raise InputError(problem, "users.mobility.min_speed_m_s")
        most_m_s = MAX_CROSSINGS_PER_STEP * max(size_m) / scenario.time.step_s
        if given.speed_m_s > most_m_s:
            problem = f"crosses the area over {MAX_CROSSINGS_PER_STEP} times in a step"
            raise InputError(f"{problem}; use at most {most_m_s:g}", "users.mobility.speed_m_s")
        given = given.or_else(
            min_speed_m_s=given.speed_m_s,
            pause_s=min(size_m[0] / given.speed_m_s / 20, float(MAX_SECONDS)),
            start="placement" if is_real else "steady",
        )
        return scenario.changed("users.mobility", given)

    def setup(self) -> None:
        given = self.settings
        edge = *self.area.outline, self.area.land.shore if self.area.land else None
        self._law = given.min_speed_m_s, given.speed_m_s, given.pause_s, *edge
        self._key, self._draws = new_key(self.rng), 0
        self._steady = self._steady_state() if given.start == "steady" else None

    def _steady_state(self) -> tuple[Floats, Floats]:
        """Return positions and legs as found at a random time (Le Boudec and Vojnović).

        Such a time falls in a leg and its pause with a chance in proportion to their duration.
        """
        given, rng, count = self.settings, self.rng, self.count
        low_m_s, ratio = given.min_speed_m_s, given.speed_m_s / given.min_speed_m_s
        pace_s_m = (math.log(ratio) / (ratio - 1) if ratio > 1 else 1) / low_m_s  # mean of 1 / v
        longest_s = given.pause_s + pace_s_m * math.hypot(*self.area.size_m)
        to_m, way_m, todo = np.empty((count, 2)), np.empty((count, 2)), np.arange(count)
        while len(todo):
            to_m[todo] = self.area.uniform(len(todo), rng)
            way_m[todo] = to_m[todo] - self.area.uniform(len(todo), rng)
            lasts_s = given.pause_s + pace_s_m * np.hypot(*way_m[todo].T)
            if self.area.land:
                lasts_s *= self.area.land.is_dry(to_m[todo], to_m[todo] - way_m[todo])
            todo = todo[rng.uniform(0, longest_s, len(todo)) >= lasts_s]

        length_m, share_left = np.hypot(*way_m.T), rng.random(count)
        walks = rng.uniform(-given.pause_s, pace_s_m * length_m) >= 0
        leg_s = length_m / (low_m_s * ratio ** rng.random(count))  # slow legs last longer
        ends_s = share_left * np.where(walks, leg_s, given.pause_s)
        way_m[~walks] = 0
        legs = np.column_stack([way_m / leg_s[:, None], ends_s])
        return to_m - way_m * share_left[:, None], legs

    def begin_episode(self, users_m: Floats) -> None:
        self._legs, self._now_s = points(np.zeros((self.count, 3))), 0.0
        if self._steady:
            users_m[:], self._legs[:] = self._steady

    def move(self, users_m: Floats, time_s: float) -> None:
        span_s, draws = (self._now_s, time_s), (self._key, self._draws)
        self.threads.run(_move, self.count, users_m, self._legs, *span_s, *draws, *self._law)
        self._now_s = time_s
        self._draws += self.count
