"""How much of a run's objective comes from its choice of sites, not from flying between them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.optimum.problem import Problem, placement_of
from abm.analysis.yardstick import at_nearest_sites
from abm.model import CoverageModel
from abm.results.probes import Probe

MOST_LOOKS: Final = 100
# A look costs a few steps, so a short run of a large crowd gets fewer.
STEPS_PER_LOOK: Final = 50
SMALL_USER_LOOKS: Final = 1_000_000
ON_SITE_M: Final = 1e-3


class OnSitesProbe(Probe):
    """Samples the objective with each station that is not free at its nearest site.

    The run's own is a control variate.
    """

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        # The run's own objective at each look, and that at the sites.
        self._looks: list[tuple[float, float]] = []
        self._between: list[bool] = []

    def steps(self) -> Iterable[int]:
        settings, presence = self.model.settings, self.presence
        may_leave = any(
            fleet.airframe.moves and not fleet.settings.free
            for fleet in self.model.world.fleets
            if fleet.settings.speed_m_s or fleet.start_m is not None
        )
        if not (may_leave and settings.output.optimum_samples):
            return ()
        affordable = max(
            self.time.steps // STEPS_PER_LOOK, SMALL_USER_LOOKS // settings.user_count, 4
        )
        looks = min(MOST_LOOKS, affordable)
        return presence.scatter(presence.final_from, presence.stop, looks, settings.seed)

    def look(self) -> None:
        world = self.model.world
        problem, stations = Problem.of(world), world.stations
        at_sites = at_nearest_sites(world, problem, stations)
        now = placement_of(stations[stations["up"]][problem.numbers])
        between = np.abs(at_sites - now).max(axis=1) > ON_SITE_M
        self._between += between.tolist()
        own = there = stations["objective"].sum()
        if between.any():
            cost = world.service.cost_per_w * stations["power_w"].sum()
            there = problem.evaluate(at_sites)[0] - cost
        self._looks.append((own, there))

    def finish(self, summary: dict[str, Any]) -> None:
        summary.update(on_sites_share=None, between_sites_share=None)
        # A user's own objective may have no bound.
        if bound := summary["optimum_objective_bound"] or summary["optimum_objective"]:
            value = self._at_sites(summary["final_objective"])
            summary["on_sites_share"] = float(np.clip(value / bound, 0, 1))
            summary["between_sites_share"] = float(np.mean(self._between or [False]))

    def _at_sites(self, final: float) -> float:
        if not any(self._between):
            return final
        own, at_sites = np.transpose(self._looks)
        slope = np.mean((own - own.mean()) * at_sites) / own.var() if own.var() else 0
        return float(at_sites.mean() + np.clip(slope, 0, 1) * (final - own.mean()))
