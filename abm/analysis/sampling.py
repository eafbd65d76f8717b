"""The best placement on the sites, sampled during a run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from abm.analysis.optimum import Optimum, best_placement
from abm.model import CoverageModel
from abm.results.folder import whole_file
from abm.results.probes import Probe, spread
from abm.results.table import Table


class OptimumProbe(Probe):
    """Writes optimum.parquet, and the last sample's placement to best.npz."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._table = Table(folder / "optimum.parquet")
        self._last: Optimum | None = None
        self._last_step = 0
        self._final: list[tuple[int, int]] = []

    def steps(self) -> Iterable[int]:
        settings, time = self.model.settings, self.time
        count = settings.output.optimum_samples
        if self.model.world.mobility.still and not settings.events:
            count = min(count, 1)
        early = spread(time.total_steps - time.steps, time.final_from, count // 2)
        return early + spread(time.final_from, time.total_steps, count - len(early))

    def look(self) -> None:
        model = self.model
        self._last = best = best_placement(model.world)
        self._last_step, run_step = model.episode_step, model.steps_done - 1
        if run_step >= self.time.final_from:
            self._final.append((best.covered, best.bound))
        self._table.append(
            episode=np.int32(model.episode),
            step=np.int64(model.episode_step),
            run_step=np.int64(run_step),
            time_s=float(model.time_s),
            covered=np.int32(best.covered),
            bound=np.int32(best.bound),
            proved=best.proved,
            achieved=np.int32(model.covered),
        )

    def finish(self, summary: dict[str, Any]) -> None:
        self._table.close()
        if self._last:
            with whole_file(self.folder / "best.npz") as file:
                np.savez(file, positions_m=self._last.positions_m, step=self._last_step)
        covered = bound = proved = share = None
        if self._final and summary["finished"]:
            covered, bound = np.mean(self._final, axis=0).tolist()
            proved = covered == bound
            share = summary["final_covered"] / covered if covered else None
        summary.update(
            optimum_covered=covered, optimum_bound=bound, optimum_proved=proved, optimum_share=share
        )
