"""The choice of method for each problem.

A cover says whom each placement reaches. Where that is whom it serves, the search on the cover is
the answer. Elsewhere it gives a bound and a start, and the service itself evaluates from there on.
Effort is counted as work, in units of about one machine operation, so an answer always repeats.
"""

from typing import Final

import numpy as np

from abm.analysis.optimum.annealing import anneal, sweep_work
from abm.analysis.optimum.bounds import Bounds
from abm.analysis.optimum.ellipses import anneal_ellipses
from abm.analysis.optimum.footprints import footprint_of
from abm.analysis.optimum.lagrangian import round_work, set_multipliers
from abm.analysis.optimum.problem import TOLERANCE, Optimum, Problem
from abm.analysis.optimum.reach import LEAST_COVER_WORK, Demand, Reach, find_reach
from abm.analysis.optimum.refining import anneal_on_service, lloyd_steps
from abm.analysis.optimum.search import MAX_ROUNDS, Search
from abm.kernels import Floats, Ints

COVER_WORK_PER_USER: Final = 200
MAX_SWEEPS: Final = 3_000
LARGE: Final = 2e7  # stations times the pairs of a cover
MAX_LISTED_SITES: Final = 4_000_000  # in all the placements that are listed to be tried


class Solver:
    """Solves a problem, or the same with fewer stations, and keeps what holds for any number."""

    def __init__(self, problem: Problem, work: float) -> None:
        self.problem = problem = problem.present()
        self._demand = Demand.of(problem)
        least = LEAST_COVER_WORK + COVER_WORK_PER_USER * len(problem.users_m)
        self.reach = find_reach(problem, self._demand, max(work / 2, least))
        self.bounds = Bounds(problem, self._demand, self.reach, work / 4)

    def is_large(self, counts: list[int]) -> bool:
        """Whether free stations are better found on the users themselves than on the cover."""
        reach = self.reach
        return not reach or (
            self.problem.anywhere and sum(counts) * len(reach.cover.groups) > LARGE
        )

    def tighten(self, counts: list[int], known: float, work: float) -> None:
        """Spend work on the bound alone, for counts near these, which reach about `known`."""
        problem, reach = self.problem.with_counts(counts), self.reach
        if not reach:
            self.bounds.add_raster(problem, work)
            return
        rounds = int(min(work / round_work(reach.cover, problem.count), MAX_ROUNDS)) + 1
        cutoff = max(0.0, known - self._demand.base) / reach.unit
        _, multipliers = set_multipliers(
            reach.cover, reach.spans(problem), reach.cover.weights / 2, cutoff, rounds
        )
        self.bounds.add_lagrangian(reach, multipliers)

    def solve(
        self,
        work: float,
        start: Floats | None = None,
        counts: list[int] | None = None,
        enough: float = np.inf,
        bounding: bool = True,
    ) -> Optimum:
        """Return the best found from the placement `start`.

        With `enough`, it stops once it knows whether that value can be had.
        With `bounding` off, free stations go without a bound that the work does not pay for.
        """
        problem = self.problem.with_counts(counts) if counts else self.problem
        counts = [subfleet.count for subfleet in problem.subfleets]
        best = _Incumbent(problem, enough)
        if start is not None:
            best.offer(problem.allowed(start))
        # First the relaxation in which a user in reach is served. For a simple radio that is all.
        is_simple, reach = problem.overlap != "depends", self.reach
        first_work = work if is_simple and (not reach or reach.exact) else work / 4
        relaxed, reached, is_large = None, np.inf, self.is_large(counts)
        if is_large:
            first_work /= 2 if bounding else 1
            best.offer(self._anneal_ellipses(problem, start, 1.0, first_work))
        if reach and (bounding or not is_large):
            relaxed = self._search(problem, reach, best, first_work)
            reached = self._worth(relaxed.bound)
        elif bounding:
            self.bounds.add_raster(problem, first_work)
        reached = min(reached, self.bounds.reached(counts))
        best.bound = min(self.bounds.objective(counts), reached if problem.counts_users else np.inf)

        if relaxed:
            was_exact = best.value >= self._worth(relaxed.value) * (1 - 1e-9)
        else:
            was_exact = _has_discs(problem)
        if is_simple and was_exact:
            if problem.anywhere and best.is_open and not is_large:
                best.offer(self._anneal_ellipses(problem, None, 1.0, work / 8))
        elif best.is_open:
            self._refine(problem, best, relaxed, work)
        return self._answer(problem, best, reached)

    def _answer(self, problem: Problem, best: "_Incumbent", reached: float) -> Optimum:
        """Return the incumbent with its bounds. `reached` bounds the weight within reach."""
        most_users: float = len(problem.users_m)
        if best.value > best.bound * (1 + TOLERANCE):  # a radio serves beyond its stated reach
            best.bound = self.bounds.everyone if problem.counts_users else np.inf
        elif not problem.counts_users or problem.weights is None:  # then each user weighs 1
            most_users = reached
        capacities = problem.service.terms["max_users"][problem.states(best.placement)["fleet"]]
        most_users = min(most_users, capacities.sum() * len(problem.instants))
        return problem.answer(best.placement, most_users, best.bound)

    def _worth(self, on_cover: float) -> float:
        """Turn a value on the cover into one of the problem."""
        return self._demand.base + on_cover * (self.reach.unit if self.reach else 1)

    def _search(self, problem: Problem, reach: Reach, best: "_Incumbent", work: float) -> Search:
        """Search the cover for what is served, where it can say, and else for what is reached."""
        start = reach.nearest(problem, best.placement) if best.tried else np.full(problem.count, -1)
        is_jammed = reach.exact and problem.overlap == "unserved"
        known, enough = 0.0, np.inf
        if problem.overlap == "served" and reach.exact:
            known, enough = (np.array([best.value, best.enough]) - self._demand.base) / reach.unit
            if enough < np.inf:  # then nothing less need be sought
                known = max(known, (np.ceil(enough) if reach.unit == 1 else enough) - 1)
        overlap_worth = float(not is_jammed)
        search = Search(
            reach.cover, reach.spans(problem), start, overlap_worth, max(0.0, known), enough
        )
        search.run(work)
        best.offer(reach.placement(problem, self._demand, search.placement))
        self.bounds.add_lagrangian(reach, search.multipliers)
        return search

    def _anneal_ellipses(
        self, problem: Problem, start: Floats | None, overlap_worth: float, work: float
    ) -> Floats:
        footprints = [
            footprint_of(problem, problem.subfleets[subfleet]) for subfleet in problem.subfleet_of
        ]
        axes_m = np.array([each.axes_m for each in footprints])
        start_m = np.full(axes_m.shape, np.nan) if start is None else start[:, :2]
        given = self._demand.users_m, self._demand.weights, start_m, axes_m, problem.area
        centres_m = anneal_ellipses(*given, overlap_worth, work)
        return problem.allowed(
            np.column_stack([centres_m, [each.altitude_m for each in footprints]])
        )

    def _refine(
        self, problem: Problem, best: "_Incumbent", relaxed: Search | None, work: float
    ) -> None:
        """Search from several starts, with the service itself as the objective."""
        starts, reach = list(best.tried), self.reach
        if any(subfleet.fleet.radio.overlap != "served" for subfleet in problem.subfleets):
            starts += self._apart(problem, 0.15 * work)
        if problem.service.has_limits or problem.service.shadowed or not problem.counts_users:
            starts += [lloyd_steps(problem, each, 0.3 * work / len(starts)) for each in starts]
        for each in starts[len(best.tried) :]:
            best.offer(each)
        # Where the work is short for so many stations, it all goes to the best start.
        if work / problem.evaluation_work < 1_000 * problem.count:
            starts = [best.placement]
        # An easy problem is settled by the first, short turn.
        for origins, share in (([best.placement], 0.01), (starts, 0.4)):
            for origin in origins:
                if best.is_open:
                    best.offer(anneal_on_service(problem, origin, share * work / len(origins)))
            if best.is_open and relaxed and reach and reach.exact and not problem.anywhere:
                self._try_all(problem, reach, relaxed, best, 0.15 * work)
        if best.is_open and problem.anywhere:
            best.offer(
                anneal_on_service(problem, best.placement, 0.2 * work, relative_temperature=0.02)
            )

    def _apart(self, problem: Problem, work: float) -> list[Floats]:
        """Return good placements for radios where an overlap loses all, or half, of its users."""
        if problem.anywhere or not (reach := self.reach):
            return [
                self._anneal_ellipses(problem, None, overlap_worth, work / 2)
                for overlap_worth in (0.0, 0.5)
            ]
        cover, spans, empty = reach.cover, reach.spans(problem), np.full(problem.count, -1)
        jammed = Search(cover, spans, empty, 0.0)
        jammed.run(0.8 * work)
        sweeps = min(MAX_SWEEPS, int(0.2 * work / sweep_work(cover, problem.count)))
        _, halved = anneal(cover, spans, empty, 0.5, sweeps, 0)
        return [problem.allowed(reach.points_m[sites]) for sites in (jammed.placement, halved)]

    def _try_all(
        self, problem: Problem, reach: Reach, relaxed: Search, best: "_Incumbent", work: float
    ) -> None:
        """Try every placement that no bound rules out, from the most promising down."""
        if problem.overlap != "depends":  # the cover left out sites that seemed alike
            return
        trials = int(work / problem.evaluation_work)
        cutoff = (best.value - self._demand.base) / reach.unit if problem.counts_users else -1
        rows = relaxed.all_above(
            cutoff, min(10 * trials, MAX_LISTED_SITES // problem.count), work / 2
        )
        if rows is None:
            return
        sites: Ints = rows[:, :-1].astype(int)
        bounds = self._demand.base + reach.unit * rows[:, -1]
        if not problem.counts_users:  # then the users in reach bound nothing
            bounds[:] = np.inf
        bounds = np.minimum(bounds, self.bounds.on_sites(sites))
        for trial, row in enumerate(np.argsort(-bounds, kind="stable")):
            best.bound = min(best.bound, max(bounds[row], best.value))
            if trial >= trials or not best.is_open:
                return
            best.offer(reach.points_m[sites[row]], keep=False)
        best.bound = best.value


class _Incumbent:
    """The best of the placements that have been evaluated, and a bound on all."""

    def __init__(self, problem: Problem, enough: float) -> None:
        self._problem, self.enough = problem, enough
        self.value, self.bound = -np.inf, np.inf
        self.tried: list[Floats] = []

    @property
    def is_open(self) -> bool:
        if self.bound < self.enough < np.inf:
            return False
        return self.value < min(self.bound * (1 - TOLERANCE), self.enough)

    def offer(self, placement: Floats, keep: bool = True) -> None:
        if keep:
            self.tried.append(placement)
        if (value := self._problem.evaluate(placement)[0]) > self.value:
            self.value, self.placement = value, placement


def _has_discs(problem: Problem) -> bool:
    """Whether `anneal_ellipses` has already searched the very problem."""
    return all(subfleet.fleet.radio.disc and not subfleet.sites for subfleet in problem.subfleets)
