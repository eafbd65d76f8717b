"""Upper bounds that hold for any number of stations, gathered as a problem is solved."""

from typing import Final, NamedTuple

import numpy as np

from abm.analysis.optimum.footprints import footprint_of, is_shadowed
from abm.analysis.optimum.lagrangian import profits
from abm.analysis.optimum.link_bounds import best_snrs, log_rate_bound, most_per_station
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.raster import raster_bound
from abm.analysis.optimum.reach import LEAST_COVER_WORK, Demand, Reach
from abm.kernels import Floats, Ints
from abm.state import States, hovering
from abm.world.service.bounds import upper_bounds

# Of bounding what a station on one site is worth.
WORK_PER_INSTANT, WORK_PER_USER = 50_000, 30
NO_BOUND: Final = np.inf


class Separable(NamedTuple):
    """A constant, and for each subfleet the most that its first, second... station can add."""

    constant: float
    gains: list[Floats]

    def of(self, counts: list[int]) -> float:
        """Further stations add as much as the last that is listed."""
        return self.constant + sum(
            gains[np.arange(count).clip(max=len(gains) - 1)].sum()
            for gains, count in zip(self.gains, counts, strict=True)
        )


class Bounds:
    """`everyone` is the weight of all users who could be served at all."""

    def __init__(self, problem: Problem, demand: Demand, reach: Reach | None, work: float) -> None:
        self._problem, self._demand = problem, demand
        self.everyone = demand.base + demand.weights.sum()
        if problem.expected:  # some are hidden even from straight above
            shares = [np.mean(best_snrs(problem, subfleet) > 0) for subfleet in problem.subfleets]
            self.everyone = min(self.everyone, demand.base + sum(shares) * len(problem.users_m))
        self._on_reach: list[Separable] = []
        self._on_worth: Separable | None = None
        self._site_worths: Floats | None = None
        if problem.service.has_limits or not problem.counts_users:
            self._bound_worths(reach, work)

    def objective(self, counts: list[int]) -> float:
        """Bound the objective of so many stations of each subfleet, or fewer."""
        return min(
            self.reached(counts) if self._problem.counts_users else NO_BOUND,
            self._on_worth.of(counts) if self._on_worth else NO_BOUND,
            log_rate_bound(self._problem, counts),
        )

    def reached(self, counts: list[int]) -> float:
        """Bound the weight of the users within their reach."""
        return min([self.everyone, *(each.of(counts) for each in self._on_reach)])

    def on_sites(self, sites: Ints) -> Floats | float:
        """Bound the objective of each placement, given as a row of the cover's sites."""
        if self._site_worths is None or not self._on_worth:
            return NO_BOUND
        return self._on_worth.constant + self._site_worths[sites].sum(axis=1)

    def add_lagrangian(self, reach: Reach, multipliers: Floats) -> None:
        by_subfleet = np.split(reach.unit * profits(reach.cover, multipliers), reach.firsts[1:-1])
        constant = self._demand.base + (reach.cover.weights - multipliers).sum() * reach.unit
        gains = [np.append(np.sort(each)[::-1], 0) for each in by_subfleet]
        self._on_reach.append(Separable(constant, gains))

    def add_raster(self, problem: Problem, work: float) -> None:
        """Add the Lagrangian bound of the whole plane, tuned to this problem's counts."""
        demand = self._demand
        if not len(demand.weights) or any(map(is_shadowed, problem.subfleets)):
            return
        axes_m = np.array(
            [footprint_of(problem, subfleet).outer_m for subfleet in problem.subfleets]
        )
        counts = np.bincount(problem.subfleet_of)
        constant, gains = raster_bound(demand.users_m, demand.weights, axes_m, counts, work)
        self._on_reach.append(Separable(demand.base + constant, list(gains[:, None])))

    def _bound_worths(self, reach: Reach | None, work: float) -> None:
        """Bound each station's part of the objective, on each site if the work allows."""
        problem = self._problem

        def most(stations: States) -> Floats:
            instants = problem.instants
            parts = [upper_bounds(at.service, at.users_m, stations, at.weights) for at in instants]
            return np.sum(parts, axis=0)

        gains = [np.full(1, most_per_station(problem, subfleet)) for subfleet in problem.subfleets]
        site_work = WORK_PER_INSTANT * len(problem.instants) + WORK_PER_USER * len(problem.users_m)
        is_affordable = reach and len(reach.points_m) * site_work <= max(work, LEAST_COVER_WORK)
        if reach and reach.exact and is_affordable and not problem.anywhere:
            indices = [subfleet.fleet.index for subfleet in problem.subfleets]
            fleets = np.repeat(indices, np.diff(reach.firsts))
            self._site_worths = most(hovering(reach.points_m[:, :2], reach.points_m[:, 2], fleets))
            by_subfleet = np.split(self._site_worths, reach.firsts[1:-1])
            gains = [
                worths.max(keepdims=True) if subfleet.may_stack else np.sort(worths)[::-1]
                for subfleet, worths in zip(problem.subfleets, by_subfleet, strict=True)
            ]
        self._on_worth = Separable(most(problem.fixed).sum(), gains)
