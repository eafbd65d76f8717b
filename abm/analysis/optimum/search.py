"""The best placement on a cover: who searches, in what order, and with how much of the work."""

from typing import Final

import numpy as np

from abm.analysis.optimum import highs
from abm.analysis.optimum.annealing import anneal, sweep_work
from abm.analysis.optimum.branching import BETTER, branch
from abm.analysis.optimum.cover import FIRST, STOP, Cover, restricted
from abm.analysis.optimum.lagrangian import profits, round_work, set_multipliers
from abm.kernels import Floats, Ints

FIRST_TURN_WORK: Final = 2e6
MAX_ROUNDS: Final = 2_000
LEAST_ROUNDS: Final = 30
# Branching keeps a state for each station and site.
MAX_STATES: Final = 2_000_000
# The search moves to a smaller cover once the bound has ruled out this share of the sites.
RULED_OUT: Final = 0.4


class Search:
    """Holds the best `placement` so far, its `value`, and a `bound` on every placement's.

    A user under several stations is worth `overlap_worth`: 1, or 0 where they jam each other. Only
    placements worth more than `known` are sought, until one is worth `enough`. Differences of
    less than 1 are not.
    """

    def __init__(
        self,
        cover: Cover,
        spans: Ints,
        start: Ints,
        overlap_worth: float,
        known: float = 0,
        enough: float = np.inf,
    ) -> None:
        self.cover, self.spans, self.stations = cover, spans, len(spans)
        self._overlap_worth = overlap_worth
        self.value, self.placement = anneal(cover, spans, start, overlap_worth, 0, 0)
        self.bound, self._known, self._enough = cover.weights.sum(), known, enough
        self._is_whole = not (cover.weights % 1).any()
        self.multipliers, self._rounds, self._lagrangian_bound = cover.weights / 2, 0, np.inf
        self._can_branch = self.stations * cover.site_count <= MAX_STATES
        if self._can_branch:  # as `branch` describes them
            self._suffix_bounds = np.full((self.stations + 1, cover.site_count + 1), np.inf)

    @property
    def cutoff(self) -> float:
        return max(self.value, self._known)

    @property
    def is_open(self) -> bool:
        return self.bound >= self.cutoff + 0.9995 and self.value < self._enough

    def run(self, work: float, turn_work: float = FIRST_TURN_WORK) -> None:
        """Search in ever longer turns, so that an easy problem pays for no more than it needs."""
        closing_work = 0.2 * work
        left, turn = 0.8 * work, 0
        turn_work = max(turn_work, min(left, LEAST_ROUNDS * round_work(self.cover, self.stations)))
        while self.is_open and left > 0:
            turn_work, turn = turn_work if 2 * turn_work < left else left, turn + 1
            self._anneal(turn_work / 8, key=turn)
            self._relax(turn_work / 2)  # it soon converges, or meets its cap
            if self.is_open and self._search_core(left + closing_work - turn_work / 2, turn_work):
                return
            spent = self._solve_fewer(turn_work / 4) if turn > 1 else 0
            self._branch(self.cutoff, turn_work / 2 - spent)
            turn_work, left = 2 * turn_work, left - turn_work

        if self.is_open and self._overlap_worth and highs.is_affordable(self.cover, work):
            placement, bound = highs.improve(self.cover, self.spans, work)
            if placement is not None:
                self._offer(*anneal(self.cover, self.spans, placement, self._overlap_worth, 0, 0))
            self._cap(bound)
        # With no proof in reach, halve the gap for as long as the work lasts.
        left = closing_work
        while self.is_open and left > 0:
            left = self._branch(self.cutoff + (self.bound - self.cutoff) // 2, left)

    def _search_core(self, work: float, turn_work: float) -> bool:
        """Search only the sites that a better placement could use, if they are few. Say whether.

        This is reduced-cost fixing. With a station forced onto a site, the bound falls by what that
        site's profit lacks of the least among those that its fleet takes.
        """
        profit = profits(self.cover, self.multipliers)
        kept = np.zeros(len(profit), bool)
        for (first, stop, _), count in zip(
            *np.unique(self.spans, axis=0, return_counts=True), strict=True
        ):
            least = np.sort(profit[first:stop])[-count:][0]
            kept[first:stop] = (
                self._lagrangian_bound - least + profit[first:stop] >= self.cutoff + BETTER
            )
        kept[self.placement] = True
        if not self._overlap_worth or kept.mean() > 1 - RULED_OUT:
            return False
        numbers, spans = np.append(0, kept.cumsum()), self.spans.copy()
        spans[:, [FIRST, STOP]] = numbers[spans[:, [FIRST, STOP]]]
        cover, start = restricted(self.cover, kept), numbers[self.placement]
        core = Search(cover, spans, start, self._overlap_worth, self._known, self._enough)
        core.bound = min(core.bound, self.bound)
        core.run(work, turn_work / 4)
        self._offer(core.value, np.flatnonzero(kept)[core.placement])
        self._cap(max(core.bound, self.cutoff + BETTER))
        return True

    def all_above(self, cutoff: float, most: int, work: float) -> Floats | None:
        """Return a row for each placement worth more than `cutoff`: its sites, then its value.

        Return None if they are more than `most`, or the work runs out.
        """
        if not self._can_branch:
            return None
        found = np.empty((most + 2, self.stations + 1))
        count, left = self._run_branch(cutoff, found, work)
        return found[:count] if left >= 0 else None

    def _run_branch(self, cutoff: float, found: Floats, work: float) -> tuple[int, float]:
        spans = self.spans[1 - found.shape[1] :]
        given = self.cover, spans, self.multipliers, self._overlap_worth
        return branch(*given, float(cutoff), self._suffix_bounds, found, float(work))

    def _offer(self, value: float, placement: Ints) -> None:
        if value > self.value:
            self.value, self.placement = value, placement

    def _cap(self, bound: float) -> None:
        bound = np.floor(bound + 0.0005) if self._is_whole else bound
        self.bound = max(self.cutoff, min(self.bound, bound))

    def _anneal(self, work: float, key: int) -> None:
        sweeps = int(work / sweep_work(self.cover, self.stations))
        empty = np.full(self.stations, -1)
        if sweeps >= 2 or (key == 1 and not self._known):
            self._offer(*anneal(self.cover, self.spans, empty, self._overlap_worth, sweeps, key))

    def _relax(self, work: float) -> None:
        rounds = int(
            np.clip(work / round_work(self.cover, self.stations), LEAST_ROUNDS, MAX_ROUNDS)
        )
        if self.is_open and rounds > self._rounds:
            bound, multipliers = set_multipliers(
                self.cover, self.spans, self.multipliers, self.cutoff, rounds
            )
            self._rounds = rounds
            if bound < self._lagrangian_bound:
                self._lagrangian_bound, self.multipliers = bound, multipliers
            self._cap(bound)

    def _solve_fewer(self, work: float) -> float:
        """Solve for 1, 2, ... stations on the sites from each one on. Return the work spent."""
        left = work if self.is_open and self._can_branch else 0
        for stations in range(1, self.stations - 1):
            best, first = self._suffix_bounds[stations], self.spans[-stations, FIRST]
            if left > 0 and np.isinf(best[0]):
                cutoff, found = best[np.isfinite(best)].max(initial=-1), np.empty((1, stations + 1))
                _, left = self._run_branch(cutoff, found, left)
                best[:first] = best[first]
        return work - max(left, 0)

    def _branch(self, cutoff: float, work: float) -> float:
        """Try to show that no placement is worth more than `cutoff`. Return the work left."""
        if not (self.is_open and self._can_branch):
            return -1
        found = np.empty((1, self.stations + 1))
        count, left = self._run_branch(cutoff, found, work)
        if count:
            self._offer(found[0, -1], found[0, :-1].astype(np.int64))
        if left >= 0:
            self._cap(max(cutoff, self.value) + BETTER)
        return left
