"""The choice of method for each problem.

A cover says whom each placement reaches. Where that is whom it serves, the search on the cover is
the answer. Elsewhere it gives a bound and a start, and the service itself judges from there on.
Effort is counted as work, in units of about one machine operation, so an answer always repeats.
"""

from typing import Final

import numpy as np

from abm.analysis.optimum.annealing import anneal, sweep_work
from abm.analysis.optimum.drifting import drift
from abm.analysis.optimum.footing import best_snrs, footing, is_shadowed, most_anywhere, most_shared
from abm.analysis.optimum.lagrangian import pays, round_work, set_multipliers
from abm.analysis.optimum.problem import TOLERANCE, Optimum, Problem
from abm.analysis.optimum.raster import raster_bound
from abm.analysis.optimum.reach import Demand, Reach, find_reach
from abm.analysis.optimum.refining import settle, wander
from abm.analysis.optimum.search import MAX_ROUNDS, Search
from abm.kernels import Floats, Ints
from abm.state import States, hovering
from abm.world.service.bounds import upper_bounds

# Merging users into cells has its own cost, so an exact cover may always take this much.
LEAST_COVER_WORK: Final = 1e8
COVER_WORK_PER_USER: Final = 200
MAX_SWEEPS: Final = 3_000
LARGE: Final = 2e7  # stations times the pairs of a cover
MAX_LISTED_SITES: Final = 4_000_000
MOST_WORK_PER_USER: Final = 30  # of bounding one site's worth


class Solver:
    """Solves a problem, or the same with fewer stations, and keeps what holds for any number."""

    def __init__(self, problem: Problem, work: float) -> None:
        self.problem = problem = problem.present()
        self._demand = Demand.of(problem)
        least = LEAST_COVER_WORK + COVER_WORK_PER_USER * len(problem.users_m)
        self.reach = find_reach(problem, self._demand, max(work / 2, least))
        self._everyone = self._demand.base + self._demand.weights.sum()
        if problem.expected:  # some are hidden even from straight above
            shares = [np.mean(best_snrs(problem, party) > 0) for party in problem.parties]
            self._everyone = min(
                self._everyone, self._demand.base + sum(shares) * len(problem.users_m)
            )
        # Each bound is a constant, and for each party what its first, second... station can add.
        self._reach_bounds: list[tuple[float, list[Floats]]] = []
        self._worth_bounds: list[tuple[float, list[Floats]]] = []
        self._site_worths: Floats | None = None
        if problem.service.has_limits or not problem.counts_users:
            self._bound_worths(work / 4)

    def _bound_worths(self, work: float) -> None:
        """Bound each station's part of the objective, on each site if the work allows."""
        problem, reach = self.problem, self.reach
        users_m = problem.users_m

        def most(stations: States) -> Floats:
            parts = [
                upper_bounds(at.service, at.users_m, stations, at.weights)
                for at in problem.instants
            ]
            return np.sum(parts, axis=0)

        each = [np.full(1, most_anywhere(problem, party)) for party in problem.parties]
        site_work = 50_000 * len(problem.instants) + MOST_WORK_PER_USER * len(users_m)
        is_paid = reach and len(reach.points_m) * site_work <= max(work, LEAST_COVER_WORK)
        if reach and reach.exact and is_paid and not problem.anywhere:
            fleets = np.repeat([p.fleet.index for p in problem.parties], np.diff(reach.firsts))
            stations = hovering(reach.points_m[:, :2], reach.points_m[:, 2], fleets)
            self._site_worths = most(stations)
            each = [
                worths.max(keepdims=True) if party.may_stack else -np.sort(-worths)
                for party, worths in zip(
                    problem.parties, np.split(self._site_worths, reach.firsts[1:-1]), strict=True
                )
            ]
        self._worth_bounds.append((most(problem.fixed).sum(), each))

    def most(self, counts: list[int]) -> float:
        """Bound the objective of so many stations of each party, or fewer."""
        reached = self._most_reached(counts) if self.problem.counts_users else np.inf
        return min(reached, _lowest(self._worth_bounds, counts), most_shared(self.problem, counts))

    def _most_reached(self, counts: list[int]) -> float:
        return min(self._everyone, _lowest(self._reach_bounds, counts))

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
            self._bound_by_raster(problem, work)
            return
        rounds = int(min(work / round_work(reach.cover, problem.count), MAX_ROUNDS)) + 1
        floor = max(0.0, known - self._demand.base) / reach.unit
        _, multipliers = set_multipliers(
            reach.cover, reach.spans(problem), reach.cover.weights / 2, floor, rounds
        )
        self._bound_by_multipliers(reach, multipliers)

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
        counts, best = [party.count for party in problem.parties], _Best(problem, enough)
        if start is not None:
            best.offer(problem.allowed(start))
        is_plain, reach = problem.overlap != "depends", self.reach
        share = work if is_plain and (not reach or reach.exact) else work / 4
        relaxed, reached = None, np.inf
        is_slow = self.is_large(counts)
        if is_slow:
            share /= 2 if bounding else 1
            best.offer(self._drift(problem, start, 1.0, share))
        if reach and (bounding or not is_slow):
            relaxed = self._search(problem, reach, best, share)
            reached = self._worth(relaxed.bound)
        elif bounding:
            self._bound_by_raster(problem, share)
        reached = min(reached, self._most_reached(counts))
        best.bound = min(self.most(counts), reached if problem.counts_users else np.inf)

        was_exact = relaxed and best.value >= self._worth(relaxed.value) * (1 - 1e-9)
        if is_plain and (was_exact if relaxed else _has_discs(problem)):
            if problem.anywhere and best.is_open and not is_slow:
                best.offer(self._drift(problem, None, 1.0, work / 8))
        elif best.is_open:
            self._refine(problem, best, relaxed, work)
        present = len(problem.users_m)
        if best.value > best.bound * (1 + TOLERANCE):  # a radio serves beyond its stated reach
            reached, best.bound = present, self._everyone if problem.counts_users else np.inf
        is_weighted = problem.counts_users and problem.weights is not None
        seats = problem.service.terms["max_users"][problem.states(best.placement)["fleet"]].sum()
        seats *= len(problem.instants)
        return problem.answer(
            best.placement, min(present if is_weighted else reached, seats), best.bound
        )

    def _worth(self, on_cover: float) -> float:
        return self._demand.base + on_cover * (self.reach.unit if self.reach else 1)

    def _search(self, problem: Problem, reach: Reach, best: "_Best", work: float) -> Search:
        """Search the cover for what is served, where it can say, and else for what is reached."""
        start = reach.nearest(problem, best.placement) if best.tried else np.full(problem.count, -1)
        is_jammed = reach.exact and problem.overlap == "unserved"
        known, enough = 0.0, np.inf
        if problem.overlap == "served" and reach.exact:
            known, enough = (np.array([best.value, best.enough]) - self._demand.base) / reach.unit
            if enough < np.inf:  # then nothing less need be sought
                known = max(known, (np.ceil(enough) if reach.unit == 1 else enough) - 1)
        shared = float(not is_jammed)
        search = Search(reach.cover, reach.spans(problem), start, shared, max(0.0, known), enough)
        search.run(work)
        best.offer(reach.placement(problem, self._demand, search.placement))
        self._bound_by_multipliers(reach, search.multipliers)
        return search

    def _bound_by_multipliers(self, reach: Reach, multipliers: Floats) -> None:
        pay = np.split(reach.unit * pays(reach.cover, multipliers), reach.firsts[1:-1])
        left = self._worth((reach.cover.weights - multipliers).sum())
        self._reach_bounds.append((left, [np.append(-np.sort(-each), 0) for each in pay]))

    def _drift(self, problem: Problem, start: Floats | None, shared: float, work: float) -> Floats:
        footings = [footing(problem, problem.parties[party]) for party in problem.party_of]
        axes_m = np.array([each.axes_m for each in footings])
        start_m = np.full(axes_m.shape, np.nan) if start is None else start[:, :2]
        given = self._demand.users_m, self._demand.weights, start_m, axes_m, problem.area
        centres_m = drift(*given, shared, work)
        return problem.allowed(np.column_stack([centres_m, [each.altitude_m for each in footings]]))

    def _bound_by_raster(self, problem: Problem, work: float) -> None:
        if not len(self._demand.weights) or any(map(is_shadowed, problem.parties)):
            return
        axes_m = np.array([footing(problem, party).outer_m for party in problem.parties])
        counts = np.bincount(problem.party_of)
        left, pay = raster_bound(self._demand.users_m, self._demand.weights, axes_m, counts, work)
        self._reach_bounds.append((self._demand.base + left, list(pay[:, None])))

    def _refine(self, problem: Problem, best: "_Best", relaxed: Search | None, work: float) -> None:
        starts, reach = list(best.tried), self.reach
        if any(party.fleet.radio.overlap != "served" for party in problem.parties):
            starts += self._apart(problem, 0.15 * work)
        if problem.service.has_limits or problem.service.shadowed or not problem.counts_users:
            starts += [settle(problem, each, 0.3 * work / len(starts)) for each in starts]
        for each in starts[len(best.tried) :]:
            best.offer(each)
        # Where the work is short for so many stations, it all goes to the best start.
        if work / problem.judge_work < 1_000 * problem.count:
            starts = [best.placement]
        # An easy problem is settled by the first, short turn.
        for origins, share in (([best.placement], 0.01), (starts, 0.4)):
            for origin in origins:
                if best.is_open:
                    best.offer(wander(problem, origin, share * work / len(origins)))
            if best.is_open and relaxed and reach and reach.exact and not problem.anywhere:
                self._try_all(problem, reach, relaxed, best, 0.15 * work)
        if best.is_open and problem.anywhere:
            best.offer(wander(problem, best.placement, 0.2 * work, warmth=0.02))

    def _apart(self, problem: Problem, work: float) -> list[Floats]:
        """Return good placements for radios where an overlap loses all, or half, of its users."""
        if problem.anywhere or not (reach := self.reach):
            return [self._drift(problem, None, shared, work / 2) for shared in (0.0, 0.5)]
        cover, spans, empty = reach.cover, reach.spans(problem), np.full(problem.count, -1)
        jammed = Search(cover, spans, empty, 0.0)
        jammed.run(0.8 * work)
        sweeps = min(MAX_SWEEPS, int(0.2 * work / sweep_work(cover, problem.count)))
        _, halved = anneal(cover, spans, empty, 0.5, sweeps, 0)
        return [problem.allowed(reach.points_m[sites]) for sites in (jammed.placement, halved)]

    def _try_all(
        self, problem: Problem, reach: Reach, relaxed: Search, best: "_Best", work: float
    ) -> None:
        """Try every placement that no bound rules out, from the most promising down."""
        if problem.overlap != "depends":  # the cover left out sites that seemed alike
            return
        trials = int(work / problem.judge_work)
        floor = (best.value - self._demand.base) / reach.unit if problem.counts_users else -1
        rows = relaxed.all_above(
            floor, min(10 * trials, MAX_LISTED_SITES // problem.count), work / 2
        )
        if rows is None:
            return
        sites: Ints = rows[:, :-1].astype(int)
        bounds = self._demand.base + reach.unit * rows[:, -1]
        bounds += 0 if problem.counts_users else np.inf
        if self._site_worths is not None:
            bounds = np.minimum(bounds, self._worth_bounds[0][0] + self._site_worths[sites].sum(1))
        for trial, row in enumerate(np.argsort(-bounds, kind="stable")):
            best.bound = min(best.bound, max(bounds[row], best.value))
            if trial >= trials or not best.is_open:
                return
            best.offer(reach.points_m[sites[row]], keep=False)
        best.bound = best.value


class _Best:
    """The best of the placements that have been judged, and a bound on all."""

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
        self.tried += [placement] * keep
        if (value := self._problem.judge(placement)[0]) > self.value:
            self.value, self.placement = value, placement


def _has_discs(problem: Problem) -> bool:
    """Whether `drift` has already searched the very problem."""
    return all(party.fleet.radio.disc and not party.sites for party in problem.parties)


def _lowest(bounds: list[tuple[float, list[Floats]]], counts: list[int]) -> float:
    """Further stations add as much as the last that is listed."""
    return min(
        (
            constant
            + sum(
                each[np.arange(n).clip(max=len(each) - 1)].sum()
                for each, n in zip(adds, counts, strict=True)
            )
            for constant, adds in bounds
        ),
        default=np.inf,
    )
