"""The best placement on the sites, sampled during a run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.optimum.problem import Optimum, Problem
from abm.analysis.optimum.solving import WORK, least_work, solve
from abm.model import CoverageModel
from abm.results.folder import whole_file
from abm.results.probes import Probe, spread
from abm.results.table import Table
from abm.scenario.events import Crowd
from abm.world import World

# Up to this many samples share the run's own work. More of them get more in proportion.
USUAL_SAMPLES: Final = 20
# Well under 1, since both kinds of work are estimates.
SHARE_OF_RUN: Final = 0.6
# What even the shortest run may spend, so that a small world gets its proof.
LEAST_WORK: Final = 1e8
LEAST_WORK_IF_STILL: Final = 1e9
SMALL_CROWD: Final = 10_000


def _run_work(world: World) -> float:
    """Estimate the work of the run. The learner plays no part, so all get one optimum."""
    scenario, time = world.scenario, world.scenario.time
    users, stations = scenario.user_count, scenario.stations.count
    moving = 0 if world.mobility.still else 1_000 + users * (1 + min(stations, 16) / 8)
    decisions = stations * min(1, time.step_s / scenario.decide_every_s)
    return time.total_steps * (500 + 4_000 * decisions + moving)


def _plan(world: World, still: bool) -> tuple[int, float]:
    """Return the number of samples, and the work for each one that has to be solved."""
    scenario, asked = world.scenario, world.scenario.output.optimum_samples
    scale = max(1, asked / USUAL_SAMPLES)
    earned = scale * SHARE_OF_RUN * _run_work(world)
    work = max(earned, scale * (LEAST_WORK_IF_STILL if still else LEAST_WORK))
    if still:  # only a failure changes the answer
        count = asked if scenario.events else min(asked, 1)
        solves = min(count, 1 + len(scenario.events))
    else:
        budget = work if scenario.user_count <= SMALL_CROWD else earned
        affordable = int(budget / least_work(Problem.of(world)))
        count = solves = min(asked, max(1, affordable))
    return count, min(WORK, work / max(1, solves))


class OptimumProbe(Probe):
    """Writes optimum.parquet, and the last sample's placement to best.npz."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._table = Table(folder / "optimum.parquet")
        self._last: Optimum | None = None
        self._last_step = 0
        self._final: list[tuple[int, int]] = []
        self._by_stations: dict[int, Optimum] = {}

        world, events = model.world, model.settings.events
        self._still = world.mobility.still and not any(isinstance(each, Crowd) for each in events)
        self._count, self._work = _plan(world, self._still)

    def steps(self) -> Iterable[int]:
        """Half of the samples fall in the summary's span. If some must go, the others go first."""
        time, asked = self.time, self.model.settings.output.optimum_samples
        late = min(self._count, asked - asked // 2)
        early = spread(time.total_steps - time.steps, time.final_from, self._count - late)
        return early + spread(time.final_from, time.total_steps, late)

    def _solve(self) -> Optimum:
        problem = Problem.of(self.model.world)
        if not (self._still and problem.stations in self._by_stations):
            start_m = self._last.positions_m if self._last else None
            self._by_stations[problem.stations] = solve(problem, self._work, start_m)
        return self._by_stations[problem.stations]

    def look(self) -> None:
        model = self.model
        self._last = best = self._solve()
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
