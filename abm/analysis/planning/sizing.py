"""Fleet sizing: quick solves find the number of stations roughly, and long ones lower it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Final

import numpy as np

from abm.analysis.optimum.problem import Optimum, Problem
from abm.analysis.optimum.solver import Solver
from abm.analysis.optimum.solving import TIDY_SHARE, solve, tidied
from abm.kernels import Floats

# As multiples of the work of a long solve.
QUICK_WORK: Final = 0.04
CURVE_WORK: Final = 0.02  # for each further point of the curve
POLISH_WORK: Final = 0.12  # for the number that is chosen
COVER_WORK: Final = 8
BOUND_WORK: Final = 1.5
MOST_LONG_SOLVES: Final = 4
MOST_GROWTH: Final = 3  # of the number, from one try to the next
# More stations have stopped helping when they add less than this share.
LEAST_GAIN: Final = 3e-4
CURVE_POINTS: Final = 12
ROUNDING: Final = 1 - 1e-12


class Sizing:
    """`best` holds the best placement known for each number that has been tried."""

    def __init__(
        self, problem: Problem, goal: float, work: float, tell: Callable[[], None]
    ) -> None:
        self._problem, self.goal, self._work, self._tell = problem, goal * ROUNDING, work, tell
        self.most_stations = problem.count
        self.best: dict[int, Optimum] = {}
        self._solver: Solver | None = None

    @property
    def chosen(self) -> int:
        """The fewest that are known to meet the goal, or else to serve the most."""
        most = max(each.objective for each in self.best.values())
        level = self.goal if self.is_met else most * (1 - 1e-9)
        return min(count for count, each in self.best.items() if each.objective >= level)

    @property
    def is_met(self) -> bool:
        return any(each.objective >= self.goal for each in self.best.values())

    @property
    def ceiling(self) -> float:
        """The most that any number of stations could serve if none jammed another."""
        return (
            self._solver.bounds.objective([self.most_stations]) * (1 - 1e-9) if self._solver else 0
        )

    def bound(self, count: int) -> float:
        """Return the most that exactly so many stations could serve."""
        bounds = [self._solver.bounds.objective([count]) if self._solver else np.inf]
        never_falls = self._problem.overlap == "served"
        for tried, each in self.best.items():
            if tried == count or (never_falls and tried > count):
                bounds.append(each.objective_bound)
        return min(bounds)

    def fewest_possible(self, level: float) -> int | None:
        counts = range(self.most_stations + 1)
        return next((count for count in counts if self.bound(count) >= level), None)

    def run(self) -> None:
        self.best[0] = solve(self._problem.with_counts([0]), 0)
        if self.is_met:
            return
        self._solver = Solver(self._problem, COVER_WORK * self._work)
        self._grow()
        if not self.is_met:
            self._climb()
        self._narrow(QUICK_WORK * self._work, 20, self._last_failed())
        if (count := self.chosen) > self._fewest() and self._solver.is_large([count]):
            self._solver.tighten(
                [max(1, round(0.96 * count))], 0.98 * self.level, BOUND_WORK * self._work
            )
        self._narrow(self._work, MOST_LONG_SOLVES, 0)
        if (count := self.chosen) and not (
            self.best[count].proved or self._solver.is_large([count])
        ):
            self._try(count, POLISH_WORK * self._work)
        self._drop_spares()

    def fill_curve(self) -> None:
        """Solve quickly for enough numbers to draw the people served against the stations."""
        chosen = self.chosen
        last = min(self.most_stations, chosen + 1 + chosen // 10)
        for count in np.unique(np.linspace(0, last, CURVE_POINTS + 1).round().astype(int)).tolist():
            if self._solver and all(abs(count - tried) > last / 30 for tried in self.best):
                self._try(count, CURVE_WORK * self._work)

    def balance_loads(self) -> None:
        """Among placements that are as good as the chosen one, prefer even loads."""
        count = self.chosen
        problem = self._problem.with_counts([count])
        self.best[count] = tidied(problem, self.best[count], TIDY_SHARE * self._work)

    @property
    def level(self) -> float:
        """What a plan must serve: the goal, or where that is not met, the most that is known."""
        return self.goal if self.is_met else self.best[self.chosen].objective * (1 - 1e-9)

    def _fewest(self) -> int:
        return self.fewest_possible(self.level) or 0

    def _last_failed(self) -> int:
        return max((count for count in self.best if count < self.chosen), default=0)

    def _grow(self) -> None:
        """Add stations until they meet the goal, or stop helping."""
        count, idle = max(1, self.fewest_possible(self.goal) or 1), 0
        ceiling = self.ceiling
        is_sharp = self._problem.overlap == "served" and not self._problem.expected
        least_gain = 0 if is_sharp else LEAST_GAIN
        while True:
            before = max(self.best)
            most = max(each.objective for each in self.best.values())
            now = self._try(count, QUICK_WORK * self._work)
            idle = idle + 1 if now <= most * (1 + least_gain) else 0
            if now >= min(self.goal, ceiling) or idle == 2 or count == self.most_stations:
                return
            slope = max((now - self.best[before].objective) / (count - before), 1e-300)
            more = min(1.3 * (self.goal - now) / slope + 1, (MOST_GROWTH - 1) * count)
            count = min(self.most_stations, count + max(int(more), count // 8, 1))

    def _climb(self) -> None:
        """Look on both sides of the best number, as interference may make more serve fewer."""
        if self._problem.overlap != "served":
            for _ in range(8):
                counts, chosen = sorted(self.best), self.chosen
                near = counts[max(0, counts.index(chosen) - 1) : counts.index(chosen) + 2]
                furthest = max(near, key=lambda count: abs(count - chosen))
                if abs(furthest - chosen) > 1 and not self.is_met:
                    self._try((furthest + chosen) // 2, QUICK_WORK * self._work)
        if not self.is_met and self.chosen:
            self._try(self.chosen, self._work)

    def _narrow(self, work: float, most_solves: int, failed: int) -> None:
        """Close in between a number that has failed with this work, and one that does it."""
        for turn in range(most_solves):
            enough, level = self.chosen, self.level
            if (least := max(failed + 1, self._fewest())) >= enough:
                return
            if not failed:
                # With more work than before, a few per cent fewer may do.
                count = enough - 1 - int(self._spare(enough, level) + 0.02 * enough * (turn == 0))
            else:
                values = self.best[failed].objective, self.best[enough].objective
                share = np.clip((level - values[0]) / (values[1] - values[0]), 0.1, 0.8)
                count = math.ceil(failed + share * (enough - failed))
            count = min(max(count, least), enough - 1)
            if self._try(count, work) < level:
                failed = count

    def _drop_spares(self) -> None:
        """A placement that has improved since fewer were tried may do without its idlest."""
        while (count := self.chosen - 1) >= max(1, self._fewest()):
            start = self._resized(count + 1, count)
            if self._problem.with_counts([count]).evaluate(start)[0] < self.level:
                return
            self._try(count, QUICK_WORK * self._work, start)
            if self.chosen > count:
                return

    def _spare(self, count: int, level: float) -> float:
        """Estimate how many more than one of these stations could go."""
        fewer = max(tried for tried in self.best if tried <= 0.8 * count)
        slope = (self.best[count].objective - self.best[fewer].objective) / (count - fewer)
        return max(0, (self.best[count].objective - level) / max(slope, 1e-300) - 1)

    def _try(self, count: int, work: float, start: Floats | None = None) -> float:
        assert self._solver
        bounding = not self._solver.is_large([count])
        enough = self.goal if work >= self._work and self.is_met else np.inf
        if start is None and (near := min(self.best, key=lambda n: (abs(n - count), -n))):
            start = self._resized(near, count)
        found = self._solver.solve(work, start, [count], enough, bounding)
        known = self.best.get(count, found)
        bound = min(found.objective_bound, known.objective_bound)
        better = max(found, known, key=lambda each: each.objective)
        self.best[count] = replace(better, objective_bound=bound)
        self._tell()
        return self.best[count].objective

    def _resized(self, near: int, count: int) -> Floats:
        """Return the placement of `near` stations, less its idlest or with more at the unserved."""
        problem, placement = self._problem.with_counts([near]), self.best[near].placement
        server, rng = problem.evaluate(placement)[1], np.random.default_rng(count)
        if count <= near:
            loads = np.bincount(server + 1, problem.weights, len(problem.fixed) + near + 1)
            return placement[np.argsort(-loads[problem.numbers + 1], kind="stable")[:count]]
        chances = (server < 0) * (1 if problem.weights is None else problem.weights) + 1e-9
        at_m = problem.users_m[rng.choice(len(server), count - near, p=chances / chances.sum())]
        altitudes_m = np.full(count - near, np.median(placement[:, 2]))
        return np.vstack([placement, np.column_stack([at_m, altitudes_m])])
