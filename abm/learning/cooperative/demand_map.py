"""One station's belief about where the users are, and will be."""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats, Singles
from abm.learning.base import Briefing, Policy
from abm.learning.cooperative import counts, flow, kalman
from abm.learning.cooperative.cycle import Cycle
from abm.learning.cooperative.footprints import ENTRY, FOOTPRINT, Footprints, Grid, Row
from abm.learning.cooperative.layout import ALL_COVARIANCES, CELL, lay_out
from abm.learning.cooperative.peers import PEER, Peers
from abm.learning.saved import numbers
from abm.learning.travel import hop_s, site_reaches_m
from abm.scenario import InputError

FIRST_VARIANCE: Final = 4.0  # over P₀: ground that was never seen is worth a look
USUAL_MATCH: Final = 1 / 3  # Σe² / ΣS where users stand in crowds
LEAD_HOPS: Final = 1.5  # how far ahead the planner looks
# A cycle has a map for each of these phases, and each fades this much more slowly.
PHASES, PHASE_FADING = 12, 0.3
# A prediction touches every cell, so a map makes one in a hop for each so many cells.
CELLS_PER_HOP: Final = 1_000
TRACK_POINTS: Final = 64


class DemandMap:
    def __init__(self, briefing: Briefing, station: int, fade_s: float | None) -> None:
        self._briefing, self._station, self._hop_s = briefing, station, hop_s(briefing)
        self.layout = layout = lay_out(briefing)
        self.mean, tiles = layout.even.copy(), len(layout.even) // len(layout.prior)
        self.covariance = np.tile(layout.prior * FIRST_VARIANCE, (tiles, 1))
        q, rate = (self._hop_s / fade_s, 0) if fade_s else (counts.FIRST_Q, counts.GAUGE_RATE)
        self.gauge = np.array([(self._hop_s, q, rate, 0, 0, station)], counts.GAUGE)[0]
        # As if five counts had already shown crowds.
        self._prior_expected = 5 * (layout.floor.max() * math.pi / CELL**2) ** 2
        self.cycle = Cycle(self._hop_s / 2)
        self._has_room = layout.cells.size * len(briefing.fleet) <= ALL_COVARIANCES
        self._phases: dict[int, tuple[Floats, Singles]] = {}
        self._least_hops, self._change = max(1.0, layout.cells.size / CELLS_PER_HOP), 0.0
        # The chance that no unheard station stands near a place. It slows the fading.
        self.trust = 1.0

        widest_m = max(each[:, 1:].max() for each in briefing.reach_by_altitude_m)
        spans = 2 * widest_m / np.array([layout.grid["cell_x_m"], layout.grid["cell_y_m"]]) + 6
        # A narrow footprint's soft edge is wider along its long axis, but never by half.
        h = np.zeros(int(np.minimum(1.5 * spans, layout.cells.shape).prod()) + 1, ENTRY)
        self._scratch = h, np.zeros(2 * briefing.stations + 2, FOOTPRINT)

    def begin_episode(self) -> None:
        """The users are back where they began, which is as much change again as there has been."""
        if not self._phases:
            self._fade(self._change)
        self.cycle.begin_episode()
        self._change = self._predicted_s = self._taken = 0.0
        self.velocity = np.zeros((2, *self.layout.cells.shape))  # in cells for each hop
        self._predicted, self._lead = self.mean.copy(), np.zeros(1)
        self._track = np.zeros(TRACK_POINTS, PEER)

    def update(self, peers: Peers, now_s: float, total: float) -> int:
        """Bring the map up to the present, and return how many counts were news."""
        if self._has_room:
            self.cycle.note(now_s, total)
        if self.cycle.period_s:
            if (phase := self._phase_at(now_s)) not in self._phases:
                self._phases[phase] = self.mean.copy(), self.covariance.copy()
            self.mean, self.covariance = self._phases[phase]
        elif self._phases:
            self._phases, self._predicted = {}, self.mean.copy()
        if (hops := (now_s - self._predicted_s) / self._hop_s) >= self._least_hops:
            q = self.gauge["q"] * self.trust * (PHASE_FADING if len(self._phases) == PHASES else 1)
            if self._taken >= 8 or hops * q > 0.01:  # or else too little has changed to matter
                self._predict(hops, q)
                self._predicted_s, self._taken = now_s, 0
        belief = self.layout.grid, self.mean, self.layout.floor, self.covariance, *self._scratch
        taken = counts.take_in(self.gauge, *belief, peers, self._track, self._station)
        self._taken += taken
        return taken

    def _predict(self, hops: float, q: float) -> None:
        layout = self.layout
        if not self._phases:
            flow.steer(
                self.velocity, self.mean, self._predicted, layout.floor, layout.cells, q, hops
            )
            self.mean = flow.advect(self.mean, self.velocity, layout.cells, hops)
            self._lead = flow.advect(self.mean, self.velocity, layout.cells, LEAD_HOPS) - self.mean
        self._fade(hops * q)
        if self.trust == 1 and self._briefing.counts_users:
            kalman.conserve(self.mean, layout.floor, self.covariance, float(self._briefing.users))
        self._predicted, self._change = self.mean.copy(), self._change + hops * q

    def _fade(self, change: float) -> None:
        kalman.predict(self.mean, self.covariance, self.layout.even, self.layout.prior, change)

    def _phase_at(self, time_s: float) -> int:
        return int(self.cycle.phase_at(time_s) * PHASES) % PHASES

    def ahead(self, now_s: float) -> tuple[Grid, Floats, Floats, Singles, Row, Footprints]:
        """Return the belief about the near future, as the planner's kernel takes it."""
        if self._phases and self.cycle.period_s:
            phase = self._phase_at(now_s + LEAD_HOPS * self._hop_s)
            mean, covariance = self._phases.get(phase, (self.mean, self.covariance))
        else:
            mean, covariance = self.mean + self._lead, self.covariance
        return self.layout.grid, mean, self.layout.floor, covariance, *self._scratch

    def unevenness(self) -> float:
        """Return u, from 0 to 1: how far counts have surprised it as much as crowds would."""
        squared, expected = self.gauge["squared"] / USUAL_MATCH, self.gauge["expected"]
        return min(1.0, (squared + self._prior_expected) / (expected + self._prior_expected))

    def lone_counts(self) -> Floats:
        """Return what a lone station would serve from each site."""
        sites = np.ascontiguousarray(self._briefing.sites_m), site_reaches_m(self._briefing)
        return kalman.lone_counts(self.layout.grid, self.mean, *self._scratch, *sites)

    @property
    def unit_m(self) -> Floats:
        return np.array([self.layout.grid["unit_x_m"], self.layout.grid["unit_y_m"]])

    def policy(self) -> Policy:
        """Return one map, or one for each phase; and each cell's variance, over P₀'s."""
        cells, size = self.layout.cells, len(self.layout.prior)
        now = self.mean, self.covariance
        maps = [self._phases.get(phase, now) for phase in range(PHASES if self._phases else 1)]
        variances = np.array([covariance[cells, cells % size] for _, covariance in maps])
        return {
            "unit_m": self.unit_m,
            "means": np.array([mean[cells] for mean, _ in maps]),
            "variances": (variances / self.layout.prior[0, 0]).clip(0, 100),
            "q": np.array(min(self.gauge["q"], 1.0)),
            "cycle": np.array([self.cycle.period_s or 0, self.cycle.first_phase]),
        }

    def restore(self, policy: Policy) -> None:
        if not np.allclose(numbers(policy, "unit_m", (2,)), self.unit_m):
            saved, own = (f"[{x:g}, {y:g}] m" for x, y in (policy["unit_m"], self.unit_m))
            raise InputError(f"maps footprints of {saved}, not {own}; use its radio and altitude_m")
        period_s, self.cycle.first_phase = numbers(policy, "cycle", (2,)).tolist()
        cells, prior, self.cycle.period_s = self.layout.cells, self.layout.prior, period_s or None
        shape = (PHASES if period_s else 1, *cells.shape)
        variances = numbers(policy, "variances", shape, most=100)
        for phase, mean in enumerate(numbers(policy, "means", shape, most=math.ldexp(1, 40))):
            self.mean, sd = np.zeros(len(self.mean)), np.ones(len(self.mean), np.float32)
            self.mean[cells], sd[cells] = mean, np.sqrt(variances[phase])
            tiled = sd.reshape(-1, 1, len(prior))
            self.covariance = (tiled.swapaxes(1, 2) * prior * tiled).reshape(-1, len(prior))
            if period_s:
                self._phases[phase] = self.mean, self.covariance
        q = numbers(policy, "q", (), most=1)
        if self.gauge["rate"]:
            self.gauge["q"] = q
