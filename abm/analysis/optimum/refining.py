"""The search by the radio itself, for when a cover only says whom a placement might serve."""

import math
from dataclasses import replace
from typing import Final

import numpy as np

from abm.analysis.optimum.annealing import anneal, sweep_work, temperature
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.reach import Reach
from abm.analysis.optimum.search import Search
from abm.kernels import Ints, points

MAX_SWEEPS: Final = 3_000
MAX_LISTED_SITES: Final = 4_000_000
TRIALS_PER_STATION: Final = 200
USERS_PER_STATION: Final = 200
# A share of the cover's temperature: the placement is good already, and should not melt.
WARMTH: Final = 0.25


def refine(
    problem: Problem, reach: Reach, relaxed: Search, starts: list[Ints], work: float
) -> tuple[int, int, Ints]:
    """Return the users served, a bound and the placement.

    `relaxed` has searched for the placement that reaches most users, served or not.
    """
    starts = [*starts, reach.sites[relaxed.placement]]
    if problem.radio.overlap != "served":
        starts += _apart(problem, reach, 0.15 * work)
    best, bound = _Best(problem, starts), int(relaxed.bound)

    # An easy problem is settled by the first, short turn.
    for origins, share in (([best.placement], 0.01), (starts, 0.3)):
        for origin in origins:
            if best.covered < bound:
                best.offer(_wander(problem, origin, share * work / len(origins)))
        if best.covered < bound and len(reach.sites) == len(problem.sites):
            bound = min(bound, _try_all(problem, reach, relaxed, best, 0.15 * work, bound))
    if best.covered > bound:  # the radio serves users beyond the reach that it states
        bound = int(np.count_nonzero(~np.isnan(problem.users_m[:, 0])))
    return best.covered, bound, best.placement


def _apart(problem: Problem, reach: Reach, work: float) -> list[Ints]:
    """Return good placements for radios on which an overlap loses all, or half, of its users."""
    cover, empty = reach.cover, np.full(problem.stations, -1)
    jammed = Search(cover, empty, 0.0, problem.may_stack)
    jammed.run(0.8 * work)
    sweeps = min(MAX_SWEEPS, int(0.2 * work / sweep_work(cover, problem.stations)))
    _, halved = anneal(cover, empty, 0.5, problem.may_stack, sweeps, 0)
    return [reach.sites[jammed.placement], reach.sites[halved]]


class _Best:
    def __init__(self, problem: Problem, placements: list[Ints]) -> None:
        self._problem, self.covered, self.placement = problem, -1, placements[0]
        for placement in placements:
            self.offer(placement)

    def offer(self, placement: Ints) -> None:
        if (covered := self._problem.covered(placement)) > self.covered:
            self.covered, self.placement = covered, placement


def _try_all(
    problem: Problem, reach: Reach, relaxed: Search, best: _Best, work: float, bound: int
) -> int:
    """Try every placement that reaches more users than the best one serves. Return a bound."""
    trials = int(work / problem.covered_work)
    most = min(10 * trials, MAX_LISTED_SITES // problem.stations)
    rows = relaxed.all_above(best.covered, most, work / 2)
    if rows is None:
        return bound
    for trial, row in enumerate(rows[np.argsort(-rows[:, -1], kind="stable")].astype(np.int64)):
        if row[-1] <= best.covered:
            break
        if trial >= trials:
            return int(row[-1])
        best.offer(reach.sites[row[:-1]])
    return best.covered


def _wander(problem: Problem, start: Ints, work: float) -> Ints:
    """Anneal by moving one station at a time, mostly not far. A large crowd is sampled."""
    stations, rng = problem.stations, np.random.default_rng(0)
    users = max(work / (TRIALS_PER_STATION * stations**2), USERS_PER_STATION * stations)
    if 2 * users < len(problem.users_m):
        sample = rng.choice(len(problem.users_m), int(users), replace=False)
        problem = replace(problem, users_m=points(problem.users_m[sample]))
    trials = int(min(work / problem.covered_work, 20 * stations * len(problem.sites)))

    sites_m = problem.sites.positions_m
    cells = np.rint((sites_m - sites_m.min(axis=0)) / problem.sites.spacing_m).astype(np.int64)
    numbers = np.full(cells.max(axis=0) + 1, -1)
    numbers[*cells.T] = np.arange(len(cells))
    lengths = max(numbers.shape) ** rng.random((trials, 1)) ** 2
    steps = np.rint(lengths * rng.normal(size=(trials, 2))).astype(np.int64)

    placement, best = start.copy(), start
    covered = most = problem.covered(start)
    for trial, step in enumerate(steps):
        station = trial % stations
        before = placement[station]
        site = numbers[*(cells[before] + step) % numbers.shape]
        if site in (-1, before) or (not problem.may_stack and site in placement):
            continue
        placement[station] = site
        heat = WARMTH * temperature(most / stations, trial / trials)
        if (now := problem.covered(placement)) < covered + heat * math.log(1 - rng.random()):
            placement[station] = before
            continue
        covered = now
        if covered > most:
            most, best = covered, placement.copy()
    return best
