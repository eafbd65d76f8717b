"""The optimum at one instant of a run, within the work that the run can spare."""

import zlib
from dataclasses import replace
from typing import Final

import numpy as np

from abm.analysis.optimum.problem import Optimum, Problem, placement_of
from abm.analysis.optimum.reach import reach_work
from abm.analysis.optimum.solving import WORK, least_work, solve
from abm.kernels import Floats, Ints
from abm.scenario import Scenario
from abm.scenario.events import Crowd
from abm.state import States
from abm.world import World

# Up to this many samples share the run's own work. Each further one gets as much as they do.
USUAL_SAMPLES: Final = 20
# Well under 1, since both kinds of work are estimates.
SHARE_OF_RUN: Final = 0.6
# What even the shortest run may spend, so that a small world gets its proof.
LEAST_WORK: Final = 1e8
LEAST_WORK_IF_STILL: Final = 1e9
# Free stations get the work for a proof wherever their cover costs no more: up to 1,000 places.
MOST_EXACT_WORK: Final = 6e8
SMALL_CROWD: Final = 10_000


def _run_work(world: World) -> float:
    """Estimate the work of the run. The learner plays no part, so all get one optimum."""
    scenario, time = world.scenario, world.scenario.time
    users, stations = scenario.user_count, scenario.station_count
    moving = 0 if world.mobility.still else 1_000 + users * (1 + min(stations, 16) / 8)
    decisions = stations * min(1, time.step_s / scenario.decide_every_s)
    return time.total_steps * (500 + 4_000 * decisions + moving)


def is_still(world: World) -> bool:
    """Whether only a failure can change the optimum."""
    crowds = any(isinstance(event, Crowd) for event in world.scenario.events)
    has_batteries = np.isfinite(world.full_batteries_wh).any()
    return world.mobility.still and not (crowds or has_batteries or world.weights is not None)


def event_steps(scenario: Scenario) -> set[int]:
    """Return the steps of an episode at which an event begins or ends."""
    time = scenario.time
    times_s = (each.at_s + after_s for each in scenario.events for after_s in (0, each.for_s or 0))
    return {step for step in map(time.step_at, times_s) if step < time.steps}


def stations_up(world: World) -> Ints:
    return np.flatnonzero(world.stations["up"])


def at_nearest_sites(world: World, problem: Problem, stations: States) -> Floats:
    """Return the placement in which each station that is up is on its nearest site, unless free."""
    moves = np.isin(stations["fleet"], [subfleet.fleet.index for subfleet in problem.subfleets])
    points_m = placement_of(stations[moves & world.stations["up"]])
    subfleets = (problem.subfleets[number] for number in problem.subfleet_of)
    return np.reshape(
        [p.nearest(at_m) for p, at_m in zip(subfleets, points_m, strict=True)], (-1, 3)
    )


def checksum(world: World) -> int:
    """Return a number that is equal for two instants that pose the same problem."""
    total = zlib.crc32(stations_up(world).data)
    if world.weights is not None:
        total = zlib.crc32(world.weights.data, total)
    return zlib.crc32(np.ascontiguousarray(world.users_m.T).data, total)


class Yardstick:
    """`affordable` is how many solves the run pays for. The same problem is never solved twice."""

    def __init__(self, world: World) -> None:
        scenario, earned = world.scenario, SHARE_OF_RUN * _run_work(world)
        self.still = is_still(world)
        work = max(earned, LEAST_WORK_IF_STILL if self.still else LEAST_WORK)
        budget = work if scenario.user_count <= SMALL_CROWD else earned
        self.affordable = budget / least_work(problem := Problem.of(world))
        asked = scenario.output.optimum_samples
        solves = min(USUAL_SAMPLES if asked == "auto" else asked, USUAL_SAMPLES)
        solves = min(solves, 1 + len(scenario.events) if self.still else int(self.affordable))
        self.work = min(WORK, work / max(1, solves))
        if problem.anywhere and problem.overlap == "served":
            exact = reach_work(problem, problem.present().users_m)
            self.work = max(self.work, 3 * exact if exact <= MOST_EXACT_WORK else 0)
        self.last: Optimum | None = None
        self._solved: dict[int, Optimum] = {}

    def solve(self, world: World, effort: float = 1) -> Optimum:
        if (key := checksum(world)) not in self._solved:
            start_m = self.last.placement if self.last else None
            self._solved[key] = solve(Problem.of(world), effort * self.work, start_m)
        self.last = self._solved[key]
        return self.last


def at_least_held(best: Optimum, world: World, held: list[States]) -> Optimum:
    """Raise an answer that is not proved to what the run's stations reach now, or would on sites.

    `held` holds earlier states of all the stations, to be tried too.
    """
    if best.proved:
        return best
    problem = Problem.of(world)
    for stations in (world.stations, *held):
        placement = at_nearest_sites(world, problem, stations)
        other = problem.answer(placement, best.bound, best.objective_bound)
        if best.objective < other.objective <= best.objective_bound:
            best = other
    if (now := min(world.stations["objective"].sum(), best.objective_bound)) > best.objective:
        covered = min(int(world.stations["served"].sum()), best.bound)
        return replace(best, covered=covered, objective=float(now))
    return best
