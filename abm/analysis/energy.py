"""A run's energy and what it bought, its time on station, and each battery over time."""

from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.kernels import Bools, Ints
from abm.model import CoverageModel
from abm.results.probes import Probe
from abm.results.recorder import CURVE_POINTS
from abm.results.table import Table
from abm.state import DUTIES, LANDED, ON_STATION, States
from abm.world.energy import PoweredFlights
from abm.world.energy.craft import TOTALS
from abm.world.energy.legs import HOUR_S

USER_HOURS_PER_KWH: Final = 1_000 / 3_600  # in one user-second for each Wh


class EnergyProbe(Probe):
    """Writes batteries.parquet: a row at each change of duty, and at evenly spaced steps."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._stations = np.flatnonzero(np.isfinite(model.world.full_batteries_wh))
        self._table = Table(folder / "batteries.parquet")
        self._width = -(-self.time.total_steps // CURVE_POINTS)
        self._duties = np.full((1, len(self._stations)), ON_STATION)
        self._done = self._on_station = self._final = self._landings = 0
        self._fewest, self._first_landing_s = len(self._stations), np.inf
        self._is_powered = isinstance(model.world.flights, PoweredFlights)
        self._final_j = 0.0

    def watch(self, rows: States) -> None:
        if not (self._is_powered and len(rows)):
            return
        run_step = np.arange(self._done, self._done + len(rows))
        is_final = (run_step >= self.presence.final_from) & (run_step < self.presence.stop)
        self._done += len(rows)
        self._final_j += float(rows["power_w"][is_final].sum()) * self.time.step_s
        if len(self._stations):
            self._watch_batteries(rows, run_step, is_final)

    def _watch_batteries(self, rows: States, run_step: Ints, is_final: Bools) -> None:
        episode, step = np.divmod(run_step, self.time.steps)
        duties = rows["duty"][:, self._stations]
        changed = duties != np.vstack([self._duties, duties[:-1]])
        self._duties = duties[-1:]

        serving = np.count_nonzero(rows["up"][:, self._stations], axis=1)
        final = serving[is_final]
        self._on_station += int(serving.sum())
        self._final += int(final.sum())
        self._fewest = int(final.min(initial=self._fewest))
        landed, _ = np.nonzero(changed & (duties == LANDED))
        self._landings += len(landed)
        times_s = step[landed] * self.time.step_s
        self._first_landing_s = float(times_s.min(initial=self._first_landing_s))

        due = (run_step % self._width == 0) | (step == 0) | (step == self.time.steps - 1)
        row, column = np.nonzero(changed | due[:, None])
        if len(row):
            self._table.append(
                episode=episode[row].astype(np.int32),
                step=step[row],
                station=self._stations[column].astype(np.int32),
                battery_wh=rows["battery_wh"][row, self._stations[column]],
                duty=np.array(DUTIES)[duties[row, column]],
            )

    def finish(self, summary: dict[str, Any]) -> None:
        self._table.close()
        if not isinstance(flights := self.model.world.flights, PoweredFlights):
            return
        summary |= {name: float(flights.crafts[name].sum()) for name in TOTALS}
        used_wh = summary["propulsion_wh"] + summary["payload_wh"]
        user_s = (summary["mean_covered"] or 0) * summary["occupied_steps"] * self.time.step_s
        summary["user_hours_per_kwh"] = USER_HOURS_PER_KWH * user_s / used_wh if used_wh else None
        if "rate_mean_bit_s" in summary:
            final = self.presence.final_from, self.presence.stop
            rate_bit_s, used_j = summary["rate_mean_bit_s"], self._final_j
            summary["bits_per_joule"] = self._bits_per_joule(rate_bit_s, final, used_j)
        if "run_rate_mean_bit_s" in summary:
            rate_bit_s, used_j = summary["run_rate_mean_bit_s"], used_wh * HOUR_S
            summary["run_bits_per_joule"] = self._bits_per_joule(
                rate_bit_s, (0, self._done), used_j
            )
        if not len(self._stations):
            return
        station_steps = self._done * len(self._stations)
        final_steps, finished = self.presence.stop - self.presence.final_from, summary["finished"]
        summary |= {
            "on_station_share": self._on_station / station_steps if station_steps else None,
            "final_on_station": self._final / final_steps if finished else None,
            "fewest_on_station": self._fewest if finished else None,
            "landed_for_good": self._landings,
            "first_landing_s": self._first_landing_s if self._landings else None,
        }

    def _bits_per_joule(
        self, rate_bit_s: float | None, span: tuple[int, int], used_j: float
    ) -> float | None:
        """`rate_bit_s` is the mean of the people who are active and present in a span of steps."""
        if rate_bit_s is None or not used_j:
            return None
        user_s = float(self.presence.user_steps.over(*span)) * self.time.step_s
        return rate_bit_s * self.model.world.service.people * user_s / used_j
