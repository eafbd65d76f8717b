"""The best placement on a cover: who searches, in what order, and with how much of the work."""

from typing import Final

import numpy as np

from abm.analysis.optimum import highs
from abm.analysis.optimum.annealing import anneal, sweep_work
from abm.analysis.optimum.branching import branch
from abm.analysis.optimum.cover import Cover
from abm.analysis.optimum.prices import round_work, set_prices
from abm.kernels import Floats, Ints

FIRST_SHARE: Final = 2e6
MAX_ROUNDS: Final = 2_000
LEAST_ROUNDS: Final = 30
# Branching keeps a state for each station and site.
MAX_STATES: Final = 2_000_000


class Search:
    """Holds the best `placement` so far, its `value`, and a `bound` on every placement's.

    A user under several stations is worth `shared`: 1, or 0 where they jam each other.
    """

    def __init__(self, cover: Cover, start: Ints, shared: float, may_stack: bool) -> None:
        self.cover, self.stations, self._rules = cover, len(start), (shared, may_stack)
        self.value, self.placement = anneal(cover, start, *self._rules, 0, 0)
        self.bound = cover.weights.sum()
        self._prices, self._rounds, self._price_bound = cover.weights, 0, np.inf
        self._can_branch = self.stations * cover.site_count <= MAX_STATES
        if self._can_branch:
            self._east = np.full((self.stations + 1, cover.site_count + 1), np.inf)

    @property
    def is_open(self) -> bool:
        return self.value < self.bound

    def run(self, work: float) -> None:
        """Search in ever longer turns, so that an easy problem pays for no more than it needs."""
        share, left, turn = FIRST_SHARE, 0.8 * work, 0
        while self.is_open and left > 0:
            share, turn = share if 2 * share < left else left, turn + 1
            self._anneal(share / 8, key=turn)
            self._price(share / 2)  # it soon converges, or meets its cap
            spent = self._solve_fewer(share / 4) if turn > 1 else 0
            self._branch(self.value, share * 3 / 4 - spent)
            share, left = 2 * share, left - share

        shared, _ = self._rules
        if self.is_open and shared and highs.is_affordable(self.cover, work):
            placement, bound = highs.improve(self.cover, self.stations, int(self.value), work)
            if placement is not None:
                self._offer(*anneal(self.cover, placement, *self._rules, 0, 0))
            self._cap(bound)
        # With no proof in reach, halve the gap for as long as the work lasts.
        left = 0.2 * work
        while self.is_open and left > 0:
            left = self._branch((self.value + self.bound) // 2, left)

    def all_above(self, floor: float, most: int, work: float) -> Floats | None:
        """Return a row for each placement worth more than `floor`: its sites, then its value.

        Return None if they are more than `most`, or the work runs out.
        """
        if not self._can_branch:
            return None
        found = np.empty((most + 2, self.stations + 1))
        count, left = self._run_branch(floor, found, work)
        return found[:count] if left >= 0 else None

    def _run_branch(self, floor: float, found: Floats, work: float) -> tuple[int, float]:
        given = self.cover, self._prices, *self._rules
        return branch(*given, float(floor), self._east, found, float(work))

    def _offer(self, value: float, placement: Ints) -> None:
        if value > self.value:
            self.value, self.placement = value, placement

    def _cap(self, bound: float) -> None:
        self.bound = max(self.value, min(self.bound, np.floor(bound + 0.001)))

    def _anneal(self, work: float, key: int) -> None:
        sweeps = int(work / sweep_work(self.cover, self.stations))
        if sweeps >= 2 or key == 1:
            self._offer(*anneal(self.cover, np.full(self.stations, -1), *self._rules, sweeps, key))

    def _price(self, work: float) -> None:
        rounds = int(
            np.clip(work / round_work(self.cover, self.stations), LEAST_ROUNDS, MAX_ROUNDS)
        )
        if self.is_open and rounds > self._rounds:
            bound, prices = set_prices(self.cover, self.stations, self.value, rounds)
            self._rounds = rounds
            if bound < self._price_bound:
                self._price_bound, self._prices = bound, prices
            self._cap(bound)

    def _solve_fewer(self, work: float) -> float:
        """Solve for 1, 2, ... stations on the sites from each one on. Return the work spent."""
        left = work if self.is_open and self._can_branch else 0
        for stations in range(1, self.stations - 1):
            if left > 0 and np.isinf(best := self._east[stations])[0]:
                floor, found = best[np.isfinite(best)].max(initial=-1), np.empty((1, stations + 1))
                _, left = self._run_branch(floor, found, left)
        return work - max(left, 0)

    def _branch(self, floor: float, work: float) -> float:
        """Try to show that no placement is worth more than `floor`. Return the work left."""
        if not (self.is_open and self._can_branch):
            return -1
        found = np.empty((1, self.stations + 1))
        count, left = self._run_branch(floor, found, work)
        if count:
            self._offer(found[0, -1], found[0, :-1].astype(np.int64))
        if left >= 0:
            self._cap(floor)
        return left
