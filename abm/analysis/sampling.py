"""The best placement, sampled during a run, and the run's share of it."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.optimum.problem import Optimum, Problem
from abm.analysis.optimum.solving import tidied
from abm.analysis.strata import Strata, Stratum
from abm.analysis.yardstick import USUAL_SAMPLES, Yardstick, at_least_held, checksum, event_steps
from abm.kernels import Floats
from abm.model import CoverageModel
from abm.results.folder import whole_file
from abm.results.probes import Probe
from abm.results.table import write_table
from abm.state import States, copied

# In half an episode, before any change is seen. A longer run can pay to look for a briefer peak.
MOST_FIRST_STRATA: Final = 200
# Where solving is costly, a sample stands until its placement's coverage changes by this share.
STEADY: Final = 0.01
LEAST_EFFORT: Final = 0.1
TIDY_WORK: Final = 2e7
FIGURES: Final = (
    *("optimum_covered", "optimum_bound", "optimum_proved", "optimum_share", "optimum_share_low"),
    *("final_shortfall_users", "episode_optimum_covered", "shortfall_users", "shortfall_share"),
    *("optimum_objective", "optimum_objective_bound"),
)


def sums_between(probe: Probe, edges: Any, values: Floats) -> Floats:
    """Sum, between each two of the run's steps, a figure that has a value at each sample.

    Within its stratum, a sample's value is taken to keep its ratio to the users who are present.
    """
    steps, firsts, stops = probe.read("optimum", "run_step", "first_step", "stop_step")
    mass, ratios = probe.presence.user_steps, values / probe.presence.at(steps)
    so_far = np.append(0, np.cumsum(ratios * mass.over(firsts, stops)))
    within = np.maximum(np.searchsorted(firsts, edges, "right") - 1, 0)
    ends = np.clip(edges, firsts[within], stops[within])
    return np.diff(so_far[within] + ratios[within] * mass.over(firsts[within], ends))


class OptimumProbe(Probe):
    """Writes optimum.parquet, and the last sample's placement to best.npz."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._asked = model.settings.output.optimum_samples
        self._yardstick = Yardstick(model.world)
        fewest = np.clip(2 * self._yardstick.affordable**0.5, USUAL_SAMPLES / 2, MOST_FIRST_STRATA)
        self._strata = Strata(self.presence, model.settings.seed, int(fewest))
        self._cuts = {self.presence.first + step for step in event_steps(model.settings)}
        self._rows: list[dict[str, Any]] = []
        self._best: Optimum | None = None
        self._beside_best: dict[str, Any] = {}  # more for best.npz
        self._unsolved = 0  # looks since the last sample
        self._held = dict.fromkeys(("ever", "lately"), (-np.inf, copied(model.world.stations)))

    def steps(self) -> Iterable[int]:
        for stratum in self._plan() if self._asked else ():
            self._stratum = stratum
            yield stratum.step

    def _plan(self) -> Iterator[Stratum]:
        first, stop = self.presence.first, self.presence.stop
        if self._yardstick.still:
            edges = sorted({first, stop, *(cut for cut in self._cuts if cut < stop)})
            spans = itertools.pairwise(edges) if self.presence.at(first) else ()
            return (Stratum(start, end - 1, end) for start, end in spans)
        if self._asked == "auto":
            return self._strata.adaptive(self._cuts)
        affordable = self._yardstick.affordable * max(1, self._asked / USUAL_SAMPLES)
        count = int(np.clip(affordable, 1, self._asked))
        late = min(count, self._asked - self._asked // 2)
        return self._strata.fixed(count - late, late)

    def watch(self, rows: States) -> None:
        """Keep the run's best placements, to try where the optimum is not proved."""
        if not self._asked:
            return
        values = rows["objective"].sum(axis=1)
        for span, (most, _) in self._held.items():
            if values.max() > most:
                self._held[span] = values.max(), copied(rows[values.argmax()])

    def look(self) -> None:
        if self._is_steady():
            self._rows[-1]["stop_step"] = self._stratum.stop
            self._unsolved += 1
        else:
            self._sample()
        if found := self._yardstick.last:
            bound = found.objective_bound if np.isfinite(found.objective_bound) else found.objective
            self._strata.note((found.objective + bound) / 2, self._stratum.step)
        if self._best and self._stratum.stop == self.presence.stop:
            self.conclude(Problem.of(self.model.world), self._best)

    def conclude(self, problem: Problem, best: Optimum) -> None:
        """Take the last look. Only its placement is shown, so only that is worth tidying."""
        if not self._unsolved:
            self._best = tidied(problem, best, TIDY_WORK)

    def _is_steady(self) -> bool:
        """Whether to spare a solve that the run does not pay for, since little has changed."""
        last, world = self._yardstick.last, self.model.world
        if self._asked != "auto" or self._yardstick.still or not last or not last.objective:
            return False
        is_affordable = (self._unsolved + 1) * self._yardstick.affordable >= USUAL_SAMPLES
        if is_affordable or self._stratum.first in {self.presence.final_from, *self._cuts}:
            return False
        problem = Problem.of(world)
        if not np.array_equal(problem.placed_fleets, last.fleets):
            return False
        return abs(problem.evaluate(last.placement)[0] / last.objective - 1) <= STEADY

    def _sample(self) -> None:
        model, last, effort = self.model, self._yardstick.last, 1.0
        if last and not last.proved and self._asked == "auto" and not self._yardstick.still:
            # An open problem spends all that it is given, so more samples each get less.
            self._strata.fewest = USUAL_SAMPLES // 2
            effort = max(LEAST_EFFORT, self._strata.fewest / self._strata.per_half)
        found = self._yardstick.solve(model.world, effort)
        held = [stations for _, stations in self._held.values()]
        self._best = best = at_least_held(found, model.world, held)
        self._unsolved, self._held["lately"] = 0, (-np.inf, held[-1])
        self._rows.append(
            {
                "episode": np.int32(model.episode),
                "step": model.episode_step,
                "run_step": model.steps_done - 1,
                "time_s": float(model.time_s),
                "covered": np.int32(best.covered),
                "bound": np.int32(best.bound),
                "proved": found.proved,
                "achieved": np.int32(model.covered),
                "first_step": self._stratum.first,
                "stop_step": self._stratum.stop,
                "holds": self._yardstick.still,
                "checksum": checksum(model.world),
                "objective": best.objective,
                "objective_bound": best.objective_bound,
                "achieved_objective": model.world.stations["objective"].sum(),
            }
        )

    def finish(self, summary: dict[str, Any]) -> None:
        summary.update(dict.fromkeys(FIGURES))
        summary["optimum_anywhere"] = any(each.settings.free for each in self.model.world.fleets)
        if not self._best:
            return
        columns = {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}
        write_table(self.folder / "optimum.parquet", **columns)
        with whole_file(self.folder / "best.npz") as file:
            arrays = {
                key: getattr(self._best, key) for key in ("positions_m", "altitudes_m", "fleets")
            }
            np.savez(file, **arrays, **self._beside_best, step=self._rows[-1]["step"])
        if not summary["finished"]:
            return
        final, whole = summary["final_covered"], summary["episode_covered"]
        value, first = summary["final_objective"], self.presence.final_from
        best, bound, proved = self._means(columns, ("covered", "bound"), first, final)
        whole_best, _, _ = self._means(columns, ("covered", "bound"), self.presence.first, whole)
        worth, most, _ = self._means(columns, ("objective", "objective_bound"), first, value)
        summary.update(
            optimum_covered=best,
            optimum_bound=bound,
            optimum_proved=proved,
            optimum_objective=worth,
            optimum_objective_bound=most if np.isfinite(most) else None,
            optimum_share=value / worth if worth else None,
            optimum_share_low=value / most if most else None,
            final_shortfall_users=best - final,
            episode_optimum_covered=whole_best,
            shortfall_users=whole_best - whole,
            shortfall_share=(whole_best - whole) / whole_best if whole_best else None,
        )

    def _means(
        self, columns: dict[str, Any], names: tuple[str, str], first: int, held: float
    ) -> tuple[float, float, bool]:
        """Return the optimum's mean from `first` on, its bound's, and whether it is proved."""
        span = first, self.presence.stop
        steps = self.presence.occupied.over(*span)
        # Rounding takes off the last bits that the ratios leave on a whole number.
        best, bound = (
            float(sums_between(self, span, columns[name])[0].round(5) / steps)
            if np.isfinite(columns[name]).all()
            else np.inf
            for name in names
        )
        proved = bool(columns["proved"][columns["stop_step"] > first].all())
        return best if proved else max(best, min(held, bound)), bound, proved
