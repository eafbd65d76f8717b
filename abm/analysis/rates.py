"""Each user's mean rate over the final span: from the meter, or else from a sample of instants."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.usage import Usage, meter_of, spread, steps_before, usage_so_far
from abm.model import CoverageModel
from abm.results.probes import Probe
from abm.results.table import write_table
from abm.world.objective import Served

# A look costs about as much as 30 steps of a small crowd, or 3 of a large one.
STEPS_PER_LOOK: Final = 300
MOST_LOOKS: Final = 400
FEWEST_LOOKS, FEWEST_OF_A_SMALL_CROWD = 8, 100
SMALL_CROWD: Final = 5_000
FIGURES: Final = ("rate_mean_bit_s", "rate_p5_bit_s", "rate_jain")


class RatesProbe(Probe):
    """Writes each user's mean to user_rates.parquet, and the last instant to rates.parquet."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        users, span = model.settings.user_count, (self.presence.final_from, self.presence.stop)
        self._applies, self._meter = model.world.service.has_sinr, meter_of(model)
        self._steps: list[int] = []
        if not self._applies:
            return
        fewest = max(FEWEST_LOOKS, FEWEST_OF_A_SMALL_CROWD * SMALL_CROWD // max(users, SMALL_CROWD))
        looks = min(MOST_LOOKS, max(fewest, self.time.total_steps // STEPS_PER_LOOK))
        if self._meter:
            self._steps = steps_before(span)
        else:
            looks = min(looks, int(self.presence.occupied.over(*span)))
            self._steps = self.presence.scatter(*span, looks, model.settings.seed)
        self._usage = Usage(np.zeros(users, int), np.zeros(users, int), np.zeros(users))

    def steps(self) -> Iterable[int]:
        return self._steps

    def look(self) -> None:
        world, is_last = self.model.world, self.model.steps_done > self._steps[-1]
        if world.ledger and (meter := meter_of(self.model)):
            users, self._usage = world.ledger.users, usage_so_far(meter).since(self._usage)
        else:
            users, _ = world.service.measured(world.users_m, world.stations)
            now = ~np.isnan(world.users_m[:, 0]), users.station >= 0, users.rate_bit_s
            for total, each in zip(self._usage, now, strict=True):
                np.add(total, each, out=total)
        if is_last:
            self._write_instant(users)
            self._write_means()

    def _write_instant(self, users: Served) -> None:
        present = np.flatnonzero(~np.isnan(users.positions_m[:, 0]))
        write_table(
            self.folder / "rates.parquet",
            episode=np.int32(self.model.episode),
            step=np.int64(self.model.episode_step),
            user=present.astype(np.int32),
            station=users.station[present].astype(np.int32),
            sinr_db=10 * np.log10(np.where(users.sinr > 0, users.sinr, np.nan)[present]),
            rate_bit_s=users.rate_bit_s[present],
        )

    def _write_means(self) -> None:
        present, _, rates = self._usage
        seen = np.flatnonzero(present)
        write_table(
            self.folder / "user_rates.parquet",
            user=seen.astype(np.int32),
            steps=present[seen].astype(np.int32),
            rate_bit_s=rates[seen] / present[seen],
        )

    def finish(self, summary: dict[str, Any]) -> None:
        if not self._applies:
            return
        present, served, rates = self._usage
        for prefix, steps in (("", present), ("served_", served)):
            for name, figure in zip(FIGURES, spread(rates, steps), strict=True):
                summary[prefix + name] = figure if summary["finished"] else None
        if not self._meter:
            summary["rate_instants"] = len(self._steps)
