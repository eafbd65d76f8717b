"""What a changing crowd does to a run. Every measure is of the last episode."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.kernels import Floats, Ints
from abm.model import CoverageModel
from abm.results.probes import Probe

# A user who is served at less than this share of the samples is rarely served.
RARELY: Final = 0.1
# Demand is compared at pairs of instants so many steps apart.
LAG_STEPS: Final = 60
MOST_PAIRS: Final = 16
# The multiples of this spread evenly, and never keep time with a daily cycle.
GOLDEN: Final = (math.sqrt(5) - 1) / 2
# Coverage has recovered when it is back at this share of its level before the event.
RECOVERED: Final = 0.9
# As shares of the episode: the span that sets that level, and the window that smooths noise.
LEVEL_SPAN: Final = 0.1
WINDOW_SPAN: Final = 0.05
# A longer episode's coverage is averaged into so many spans.
MOST_SPANS: Final = 1 << 17


def demand_map(users_m: Floats, size_m: Floats, cell_m: tuple[float, float]) -> Ints:
    """Count the present users in each cell of a grid that begins at the origin."""
    columns, rows = np.ceil(size_m / cell_m).astype(int).tolist()
    column = np.floor(users_m[:, 0] / cell_m[0]).clip(0, columns - 1)
    cells = column * rows + np.floor(users_m[:, 1] / cell_m[1]).clip(0, rows - 1)
    return np.bincount(cells[cells >= 0].astype(np.intp), minlength=columns * rows)


def demand_change(before: Ints, after: Ints) -> float:
    """Return the least share of users who must change cell, come or go, to turn map into map."""
    gained, lost = np.maximum(after - before, 0).sum(), np.maximum(before - after, 0).sum()
    return float(max(gained, lost) / max(before.sum(), after.sum(), 1))


def recovery(covered: Floats, least: float, falls_within: int, window: int) -> int | None:
    """Return the step at which coverage, having fallen below `least`, is back.

    That is 0 if it does not fall within so many steps, and None if it does not come back. A fall
    or a return counts only where the mean over the next `window` steps agrees.
    """
    sums, steps = np.append(0, covered.cumsum()), np.arange(len(covered))
    stops = np.minimum(steps + window, len(covered))
    low, stays_low = covered < least, sums[stops] - sums[steps] < least * (stops - steps)
    falls = np.flatnonzero((low & stays_low)[:falls_within])
    if not len(falls):
        return 0
    returns = np.flatnonzero(~low & ~stays_low & (steps > falls[0]))
    return int(returns[0]) if len(returns) else None


class MeasuresProbe(Probe):
    """Adds the shortfall, the recovery times, the change of demand and the rarely served."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        steps, users = self.time.steps, model.settings.user_count
        self._first = self.time.total_steps - steps
        self._lag = min(LAG_STEPS, steps // 2)
        # A look costs a few steps, so a short run of a large crowd gets fewer.
        pairs = min(MOST_PAIRS, max(1, steps // 200, 200_000 // users))
        shares = (0.5 + GOLDEN * np.arange(pairs)) % 1
        self._starts = {int(share * (steps - self._lag)) for share in shares}
        self._maps: dict[int, Ints] = {}
        self._changes: list[float] = []
        self._served, self._present = np.zeros((2, users), np.uint8)
        self._width = -(-steps // MOST_SPANS) if model.settings.events else steps
        self._covered = np.zeros(-(-steps // self._width))

    def steps(self) -> Iterable[int]:
        ends = {start + self._lag for start in self._starts}
        return [self._first + step for step in sorted(self._starts | ends)]

    def look(self) -> None:
        world, step = self.model.world, self.model.episode_step
        self._served += world.server >= 0
        self._present += ~np.isnan(world.users_m[:, 0])
        demand = demand_map(world.users_m, world.area.size_m, world.sites.spacing_m)
        if step - self._lag in self._maps:
            self._changes.append(demand_change(self._maps.pop(step - self._lag), demand))
        if step in self._starts:
            self._maps[step] = demand

    def watch(self, rows: Floats) -> None:
        stop = self.model.steps_done - self._first
        if stop <= 0:
            return
        served = rows[-stop:, :, 2]
        if len(self._covered) == 1:
            self._covered += served.sum()
            return
        spans = np.arange(stop - len(served), stop) // self._width
        self._covered[spans[0] : spans[-1] + 1] += np.bincount(spans - spans[0], served.sum(axis=1))

    def finish(self, summary: dict[str, Any]) -> None:
        figures = {
            **self._shortfall(),
            "demand_change_per_h": self._demand_change_per_h(),
            "rarely_served_share": self._rarely_served_share(),
            **self._recoveries(),
        }
        summary.update(figures if summary["finished"] else dict.fromkeys(figures))

    def _shortfall(self) -> dict[str, float | None]:
        users = share = None
        if samples := self.read("optimum", "step", "covered"):
            steps, covered = samples
            # Each sample stands for the steps that are nearest to it.
            at = steps + 0.5
            spans = np.diff([0, *(at[1:] + at[:-1]) / 2, self.time.steps])
            best = float(np.average(covered, weights=spans))
            users = best - self._covered.sum().item() / self.time.steps
            share = users / best if best else None
        return {"shortfall_users": users, "shortfall_share": share}

    def _demand_change_per_h(self) -> float | None:
        lag_h = self._lag * self.time.step_s / 3_600
        return float(np.mean(self._changes)) / lag_h if self._changes else None

    def _rarely_served_share(self) -> float | None:
        seen = np.count_nonzero(self._present)
        return float(np.sum(self._served < RARELY * self._present) / seen) if seen else None

    def _recoveries(self) -> dict[str, float | None]:
        time, width, count = self.time, self._width, len(self._covered)
        covered = self._covered / np.minimum(width, time.steps - width * np.arange(count))
        span = math.ceil(LEVEL_SPAN * count)
        figures: dict[str, float | None] = {}
        for number, event in enumerate(self.model.settings.events):
            start = time.step_at(event.at_s) // width
            end = time.step_at(event.at_s + event.for_s) // width if event.for_s else count
            window = max(1, min(end - start, math.ceil(WINDOW_SPAN * count)))
            origins = {"recovery_s": start} | ({"end_recovery_s": end} if event.for_s else {})
            for name, origin in origins.items():
                taken = None
                if start > 0 and origin < count:
                    least = RECOVERED * covered[max(0, start - span) : start].mean()
                    taken = recovery(covered[origin:], least, span, window)
                taken_s = None if taken is None else taken * width * time.step_s
                figures[f"event_{number}_{name}"] = taken_s
        return figures
