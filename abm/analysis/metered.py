"""The figures of a run that meters its service: outage, throughput, fairness and load."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.events import BEFORE_SPAN
from abm.analysis.usage import Usage, meter_of, spread, steps_before, usage_so_far
from abm.model import CoverageModel
from abm.results.probes import Probe
from abm.results.table import write_table
from abm.world.service.meter import HANDOVERS, LONGEST_OUTAGE, Meter

# Each edge of an event's spans keeps a copy of every user's sums.
MOST_EVENTS: Final = 3


class MeterProbe(Probe):
    """Writes service.parquet, loads.parquet and service_curves.parquet."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._service, meter = model.world.service, meter_of(model)
        self._spans = dict(self._event_spans()) if meter else {}
        self._so_far = {0: usage_so_far(meter)} if meter else {}

    def _event_spans(self) -> Iterable[tuple[str, tuple[int, int]]]:
        first, stop, time = self.presence.first, self.presence.stop, self.time
        for number, event in enumerate(self.model.settings.events[:MOST_EVENTS]):
            start = min(first + time.step_at(event.at_s), stop)
            end = min(first + time.step_at(event.at_s + event.for_s), stop) if event.for_s else stop
            before = max(first, start - math.ceil(BEFORE_SPAN * (stop - first)))
            yield f"event_{number}_before_", (before if start < stop else stop, start)
            yield f"event_{number}_during_", (start, end)
            if event.for_s:
                yield f"event_{number}_after_", (end, stop)

    def steps(self) -> Iterable[int]:
        return steps_before(edge for span in self._spans.values() for edge in span)

    def look(self) -> None:
        if meter := meter_of(self.model):
            self._so_far[self.model.steps_done] = usage_so_far(meter)

    def finish(self, summary: dict[str, Any]) -> None:
        if not (meter := meter_of(self.model)):
            return
        usage, steps = usage_so_far(meter), self.model.steps_done
        whole = self._of_span(usage, 0, steps)
        summary |= {("run_" if "rate" in key else "") + key: each for key, each in whole.items()}
        summary |= self._of_users(meter, usage) | self._of_stations(meter)
        for prefix, (first, stop) in self._spans.items():
            known = first in self._so_far and stop in self._so_far
            during = self._so_far[stop].since(self._so_far[first]) if known else usage.since(usage)
            figures = self._of_span(during, first, stop)
            summary |= {prefix + key: each for key, each in figures.items()}
        if steps:
            self._write_users(meter, usage)
            self._write_stations(meter)
            self._write_curves(meter)

    def _of_span(self, usage: Usage, first: int, stop: int) -> dict[str, float | None]:
        figures = {"outage_share": usage.outage_share(), "coverage_jain": usage.coverage_jain()}
        if not self._service.has_sinr:
            return figures
        mean, p5, jain = spread(usage.rates, usage.present)
        total = float(usage.rates.sum()) * self._service.people
        return figures | {
            "throughput_bit_s": None if mean is None else self.presence.mean(total, first, stop),
            "rate_mean_bit_s": mean,
            "rate_p5_bit_s": p5,
            "rate_jain": jain,
        }

    def _of_users(self, meter: Meter, usage: Usage) -> dict[str, float | None]:
        step_s, seen = self.time.step_s, usage.present > 0
        longest_s = meter.counts[LONGEST_OUTAGE][seen] * step_s
        hours = usage.present.sum(dtype=float) * step_s / 3_600
        handovers = meter.counts[HANDOVERS].sum(dtype=float)
        return {
            "longest_outage_s": float(longest_s.max()) if hours else None,
            "mean_longest_outage_s": float(longest_s.mean()) if hours else None,
            "handovers_per_h": float(handovers / hours) if hours else None,
        }

    def _of_stations(self, meter: Meter) -> dict[str, float | None]:
        if not self._service.has_limits:
            return {}
        sums = meter.by_station[meter.by_station["up"] > 0]
        return {
            "load_share": float(sums["load"].sum() / sums["up"].sum()) if len(sums) else None,
            "busiest_load_share": float((sums["load"] / sums["up"]).max()) if len(sums) else None,
        }

    def _write_users(self, meter: Meter, usage: Usage) -> None:
        seen = np.flatnonzero(usage.present)
        present, served, rates = (each[seen] for each in usage)
        write_table(
            self.folder / "service.parquet",
            user=seen.astype(np.int32),
            present_s=present * self.time.step_s,
            outage_share=1 - served / present,
            longest_outage_s=meter.counts[LONGEST_OUTAGE][seen] * self.time.step_s,
            handovers=meter.counts[HANDOVERS][seen],
            **({"rate_bit_s": rates / present} if self._service.has_sinr else {}),
        )

    def _write_stations(self, meter: Meter) -> None:
        sums = meter.by_station
        up = np.where(sums["up"] > 0, sums["up"], np.nan)
        write_table(
            self.folder / "loads.parquet",
            station=np.arange(len(sums), dtype=np.int32),
            up_share=sums["up"] / meter.steps,
            active_people=sums["served"] * self._service.people / up,
            **({"load_share": sums["load"] / up} if self._service.has_limits else {}),
        )

    def _write_curves(self, meter: Meter) -> None:
        first = np.arange(0, meter.steps, meter.width)
        sums, steps = meter.curves[: len(first)], np.minimum(meter.width, meter.steps - first)
        present, rated = (
            np.where(sums[key] > 0, sums[key], np.nan) for key in ("present", "rated")
        )
        rates = {
            "throughput_bit_s": sums["rate"] * self._service.people / steps,
            "rate_jain": sums["jain"] / rated,
        }
        write_table(
            self.folder / "service_curves.parquet",
            run_step=first,
            steps=steps,
            outage_share=1 - sums["served"] / present,
            **(rates if self._service.has_sinr else {}),
        )
