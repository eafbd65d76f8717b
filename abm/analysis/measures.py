"""What a changing crowd does to a run. Every measure is of the last episode."""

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
MOST_PAIRS: Final = 32
MOST_CELLS: Final = 1_000_000  # more than any lattice has, but a file's sites may be a metre apart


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


class MeasuresProbe(Probe):
    """Adds the change of demand and the rarely served."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        presence, users = self.presence, model.settings.user_count
        steps = presence.stop - presence.first
        self._lag = min(LAG_STEPS, steps // 2)
        # A look costs a few steps, so a short run of a large crowd gets fewer.
        pairs = min(MOST_PAIRS, max(1, steps // 200, 200_000 // users))
        span = presence.first, presence.stop - self._lag
        self._starts = set(presence.scatter(*span, pairs, model.settings.seed))
        size_m, spacing_m = model.world.area.size_m, np.array(model.world.sites.spacing_m)
        self._cell_m = tuple(spacing_m * max(1, np.prod(size_m / spacing_m) / MOST_CELLS) ** 0.5)
        self._maps: dict[int, Ints] = {}
        self._changes: list[float] = []
        self._served, self._present = np.zeros((2, users), np.uint8)

    def steps(self) -> Iterable[int]:
        ends = {start + self._lag for start in self._starts}
        return sorted(self._starts | ends)

    def look(self) -> None:
        world, step = self.model.world, self.model.steps_done - 1
        self._served += world.server >= 0
        self._present += ~np.isnan(world.users_m[:, 0])
        demand = demand_map(world.users_m, world.area.size_m, self._cell_m)
        if step - self._lag in self._maps:
            self._changes.append(demand_change(self._maps.pop(step - self._lag), demand))
        if step in self._starts:
            self._maps[step] = demand

    def finish(self, summary: dict[str, Any]) -> None:
        figures = {
            "demand_change_per_h": self._demand_change_per_h(),
            "rarely_served_share": self._rarely_served_share(),
        }
        summary.update(figures if summary["finished"] else dict.fromkeys(figures))

    def _demand_change_per_h(self) -> float | None:
        lag_h = self._lag * self.time.step_s / 3_600
        return float(np.mean(self._changes)) / lag_h if self._changes else None

    def _rarely_served_share(self) -> float | None:
        seen = np.count_nonzero(self._present)
        return float(np.sum(self._served < RARELY * self._present) / seen) if seen else None
