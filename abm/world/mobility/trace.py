"""Users who replay a recorded trace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from abm.kernels import Bools, Floats, Ints, kernel, points
from abm.scenario import InputError, Scenario
from abm.scenario.fields import MAX_STEPS, Moment
from abm.scenario.places import TraceOptions
from abm.scenario.schema import MAX_USERS
from abm.world.area import Area
from abm.world.fitting import check_inside, fit_area
from abm.world.fixes import fixes_of
from abm.world.frame import lay
from abm.world.land import Land
from abm.world.mobility.base import Mobility

if TYPE_CHECKING:
    from abm.readers.fixes import Fixes

# A fix within this share of a step from a step's time is on that step.
ON_STEP: Final = 1e-6
# With `time.step_s` left out, a trace no longer than this is replayed second by second.
SHORT_TRACE_S: Final = 21_600


class Legs(NamedTuple):
    """Straight stretches, by first step and then by user, so that a run reads them in order."""

    steps: Ints
    users: Ints
    from_m: Floats  # at the first step; NaN for an absence
    change_m: Floats  # in each step after that
    lasts: Bools  # whether it has any such step


def cut_into_legs(
    fixes: Fixes, fixes_m: Floats, step_s: float, settings: Trace.Settings, land: Land | None
) -> Legs:
    """Begin a leg at each step that is the first since a user's latest fix."""
    at = (fixes.times_s - settings.start_s) / step_s
    steps = np.ceil(at - ON_STEP).clip(0)
    last = np.append(fixes.users[1:] != fixes.users[:-1], True)
    next_steps = np.roll(steps, -1)
    begins = np.flatnonzero((last | (next_steps > steps)) & (steps <= MAX_STEPS))
    begins = begins[np.argsort(steps[begins], kind="stable")]
    last, steps, late = last[begins], steps[begins], (steps - at)[begins]
    ends = begins + ~last

    from_m, gap_s = fixes_m[fixes.rows[begins]], fixes.times_s[ends] - fixes.times_s[begins]
    stays = fixes.positions.table.stays if settings.stay is None else settings.stay
    joined = np.where(last, stays, ~fixes.leaves[begins])
    if land:  # a bridge or a ferry
        joined &= land.is_dry(from_m, fixes_m[fixes.rows[ends]])
    share = np.where(joined, step_s / np.where(last, 1, gap_s), np.nan)
    change_m = (fixes_m[fixes.rows[ends]] - from_m) * share[:, None]
    from_m = np.where((late <= ON_STEP)[:, None], from_m, from_m + change_m * late[:, None])
    return Legs(
        steps.astype(np.int64),
        fixes.users[begins].astype(np.uint32),
        np.ascontiguousarray(from_m),
        np.ascontiguousarray(change_m),
        last | (next_steps[begins] > steps + 1),
    )


@kernel
def _replay(
    start: int,
    stop: int,
    step: int,
    users_m: Floats,
    heading_m: Floats,
    steps: Ints,
    users: Ints,
    from_m: Floats,
    change_m: Floats,
    lasts: Bools,
) -> None:
    """Move users along their legs, and put those who begin a new one at its start."""
    first = np.searchsorted(steps, step)
    due = users[first : np.searchsorted(steps, step + 1)]
    first, end = first + np.searchsorted(due, start), first + np.searchsorted(due, stop)
    if end - first < stop - start:  # or else all of them begin a leg
        for axis in range(2):
            at, heading = users_m[start:stop, axis], heading_m[start:stop, axis]
            for i in range(stop - start):
                at[i] += heading[i]
    for leg in range(np.uint64(first), np.uint64(end)):  # unsigned: no check for wrapping round
        user = users[leg]
        users_m[user, 0], users_m[user, 1] = from_m[leg, 0], from_m[leg, 1]
        if lasts[leg]:
            heading_m[user, 0], heading_m[user, 1] = change_m[leg, 0], change_m[leg, 1]


def _laid(fixes: Fixes, scenario: Scenario) -> Floats:
    users, area = len(fixes.ids), Area(scenario)
    if scenario.users.count != users:
        problem = f"the trace has {users:,} users; leave the count out, or --set users.count=none"
        raise InputError(problem, "users.count")
    fixes_m = lay(fixes.positions, area.settings)
    check_inside(fixes.positions, outside := ~area.contains(fixes_m), area)
    fixes_m[outside] = np.nan
    return fixes_m


def _fit_time(scenario: Scenario, duration_s: float) -> Scenario:
    given = scenario.time.model_fields_set
    if "step_s" not in given and duration_s <= SHORT_TRACE_S:
        scenario = scenario.changed("time.step_s", 1.0)
    if "steps" in given:
        return scenario
    steps = int(duration_s / scenario.time.step_s + ON_STEP) + 1
    if steps * scenario.time.episodes > MAX_STEPS:
        problem = f"the trace lasts {duration_s:g} s, over {MAX_STEPS:,} steps in all; give fewer"
        raise InputError(problem, "time.steps")
    return scenario.changed("time.steps", steps)


class Trace(Mobility, kind="trace"):
    """Each user goes straight from one recorded fix to the next, and is absent outside them."""

    class Settings(TraceOptions):
        start_s: Moment = 0
        """How long after the earliest fix each episode begins."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        settings = scenario.users.mobility
        if scenario.users.placement.kind == "file":
            problem = "a trace places its own users; leave [users.placement] out"
            raise InputError(problem, "users.placement.kind")
        fixes = fixes_of(settings)
        if len(fixes.ids) > MAX_USERS:
            problem = f"is past the limit of {MAX_USERS:,} users; cut it"
            raise InputError(problem, source=settings.path)
        last_s = float(fixes.times_s.max())
        if settings.start_s > last_s:
            problem = f"is after the trace's end; use at most {last_s:g}"
            raise InputError(problem, "users.mobility.start_s")
        count = None if settings.was_saved_by_0_1 else scenario.users.count
        scenario = scenario.changed("users.count", count or len(fixes.ids))
        scenario = fit_area(_fit_time(scenario, last_s - settings.start_s))
        _laid(fixes, scenario)
        return scenario

    def setup(self) -> None:
        fixes = fixes_of(self.settings)
        self.ids: list[str] = fixes.ids.to_pylist()
        fixes_m = _laid(fixes, self.scenario)
        self._legs = cut_into_legs(fixes, fixes_m, self.step_s, self.settings, self.area.land)
        self._heading_m = points(np.zeros((self.count, 2)))

    def begin_episode(self, users_m: Floats) -> None:
        users_m[:] = np.nan
        self.move(users_m, 0)

    def move(self, users_m: Floats, time_s: float) -> None:
        step = round(time_s / self.step_s)
        self.threads.run(_replay, self.count, step, users_m, self._heading_m, *self._legs)
