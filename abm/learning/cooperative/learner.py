"""When a cooperative station listens, plans and makes a small trial."""

import math
from dataclasses import replace
from typing import Annotated, Any, Final

import numpy as np
from pydantic import Field

from abm import scenario
from abm.kernels import Floats
from abm.learning.base import Choice, Learner, Policy
from abm.learning.cooperative import trials
from abm.learning.cooperative.counts import UNCHANGED_HOPS
from abm.learning.cooperative.demand_map import DemandMap
from abm.learning.cooperative.migration import migrated
from abm.learning.cooperative.peers import padded_profiles_m, remember, unheard_peers
from abm.learning.cooperative.planner import TERMS, respond
from abm.learning.observation import Observation
from abm.learning.travel import hop_s
from abm.scenario import Seconds

BONUS: Final = 1.8  # β₀, in standard deviations
HORIZON_HOPS: Final = 20.0
# The least gain that is worth a move, as a share of its count. In free flight it is larger, so
# that the planner does not undo what trials have found.
MARGIN_ON_SITES, MARGIN_FREE = 0.005, 0.015
# The odds against planning at a decision, for each rival that may be choosing unheard.
INERTIA, MOST_RIVALS = 0.5, 4
UNHEARD_REACH: Final = 10.0  # how far an unheard station is felt, in footprints' areas


class Cooperative(Learner, kind="cooperative"):
    """Maps demand from every count that it measures or hears, and flies to where it adds most."""

    class Settings(scenario.Settings):
        curiosity: Annotated[float, Field(ge=0, le=100)] = 1
        """Multiplies the exploration bonus. At 0 it never explores."""
        horizon_s: Seconds | None = None
        """The time in which a flight must pay for itself. Left out: 20 hops."""
        fade_s: Seconds | None = None
        """The time in which the map fades by a factor of e. Left out: gauged from the counts."""

    listens = True
    values_label = "Mapped demand (users under a footprint)"

    def setup(self) -> None:
        given, told = self.settings, self.briefing
        self.map, self._hop_s = DemandMap(told, self.station, given.fade_s), hop_s(told)
        self._profiles_m, self._restored = padded_profiles_m(told), Policy()
        self._worth = 0.0 if told.counts_users else told.user_worth
        self._curiosity = 0.0 if told.frozen else float(given.curiosity)
        self._terms = terms = np.zeros(1, TERMS)[0]
        terms["free"], terms["rounded"] = told.free, told.is_ellipse
        terms["lowest_m"], terms["highest_m"] = low_m, high_m = told.altitude_range_m
        terms["climb_m_s"] = told.climb_m_s or math.inf
        self._episode_s = told.time.steps * told.time.step_s
        self._axes = 2 + (high_m > low_m)
        self._units = np.array([*self.map.unit_m, high_m - low_m or 1.0, self._hop_s])

    def begin_episode(self, episode: int) -> None:
        told = self.briefing
        self.map.begin_episode()
        self._peers = unheard_peers(told)
        self._run_left_s = (told.time.episodes - episode) * self._episode_s
        self._listened_s = self._stayed_s = -math.inf
        self._goal: Choice = None
        self._stayed_with, self._lag, self._was_idle = (0, 0), 0.0, False
        if told.free:
            points = np.full((trials.POINTS, 4), -1e9)  # far away, and long ago
            self._tried = points, np.zeros((told.stations, trials.POINTS), np.float32)

    def listen(self, seen: Observation) -> None:
        self._hear(seen)
        self.updates += self.map.update(self._peers, seen.time_s, seen.covered)

    def _hear(self, seen: Observation) -> None:
        self._listened_s = seen.time_s
        remember(self._peers, self._profiles_m, seen.heard, seen.time_s, self._worth)

    def learn(self, seen: Observation) -> None:
        if isinstance(self._goal, int) and self._goal != seen.site:
            # A station that it cannot hear holds that site, so there is nobody there to serve.
            there, me = replace(seen, heard=seen.heard.copy()), self.station
            there.positions_m[me] = there.destinations_m[me] = self.sites_m[self._goal]
            there.counts[me] = there.parts[me] = 0
            self.listen(there)
        elif self._goal is not None or seen.time_s != self._listened_s:
            self.listen(seen)

    def choose(self, seen: Observation) -> Choice:
        is_due, makes_trials = self._is_due(seen), self.briefing.free and self._curiosity
        if is_due or makes_trials:
            self._hear(seen)
        self._goal = self._plan(seen) if is_due else None
        if self._goal is None and makes_trials:
            self._goal = self._trial(seen)
        return self._goal

    def _situation(self, seen: Observation) -> tuple[int, int]:
        return seen.covered, int(np.count_nonzero(self._peers["known"]))

    def _is_due(self, seen: Observation) -> bool:
        """Best response with inertia: stations with one map would all take the same place."""
        told, hops = self.briefing, (seen.time_s - self._stayed_s) / self._hop_s
        if hops < 1 or (hops < UNCHANGED_HOPS and self._situation(seen) == self._stayed_with):
            return False
        rivals, flies = min(len(told.fleet) - 1, MOST_RIVALS), told.speed_m_s is not None
        return self.random.random() * (1 + INERTIA * rivals * (self._lag + flies)) < 1

    def _plan(self, seen: Observation) -> Choice:
        told, terms, peers = self.briefing, self._terms, self._peers
        sent_s, footprints = peers["sent_s"], self.map.layout.footprints
        known_s = sent_s[peers["known"]]
        self._lag = max(0.0, seen.time_s - known_s.sum() / len(known_s)) / told.decide_every_s
        # An unheard station's moves look like moving users, so one survey would set off another.
        # But a station that again serves nobody has nothing to lose, and may have been jammed.
        unheard = np.count_nonzero(sent_s[told.fleet.start : told.fleet.stop] == -np.inf)
        is_idle, self._was_idle = self._was_idle and not seen.served, not seen.served
        self.map.trust = 1.0 if is_idle else math.exp(-UNHEARD_REACH * unheard / footprints)

        # What is found late in a run is of little use, and on even ground there is little to find.
        left_s = max(0.0, self._run_left_s - seen.time_s)
        of_use = self.map.unevenness() * left_s / (left_s + HORIZON_HOPS * self._hop_s)
        terms["bonus"] = BONUS * self._curiosity * of_use * self.map.trust ** (1 / 3)
        horizon_s = self.settings.horizon_s or HORIZON_HOPS * self._hop_s
        terms["horizon_s"] = min(horizon_s, self._episode_s - seen.time_s + told.decide_every_s)
        fleet = peers, self.station, self._profiles_m[told.fleet_index]
        sites = told.sites_m, told.site_altitudes_m, told.neighbours, seen.site
        key = self.random.getrandbits(62)
        scene: tuple[Any, ...] = *self.map.ahead(seen.time_s), *fleet, *sites, key
        site, point_m, gain = respond(terms, *scene)

        even_share = told.users / max(footprints, told.stations)
        margin = MARGIN_FREE if told.free else MARGIN_ON_SITES
        if gain <= margin * max(peers["part"][self.station], even_share):
            self._stayed_s, self._stayed_with = seen.time_s, self._situation(seen)
            return None
        self.policy_changes += not told.frozen
        return point_m if told.free else site

    def _trial(self, seen: Observation) -> Choice:
        """Note the count here, and return the point close by that promises most."""
        own, fresh_s = self._peers[self.station], seen.time_s - self.briefing.decide_every_s
        if own["served"] >= own["capacity"]:
            return None
        here = (own["x_m"], own["y_m"], own["altitude_m"], seen.time_s) / self._units
        near, counts = trials.note(*self._tried, here, self._peers, self.station, fresh_s)
        if not len(near):
            return None
        terms = self._axes, self.map.gauge["q"], self._curiosity, self.random.getrandbits(62)
        best = trials.most_promising(near, counts, *terms)
        return None if best.tolist() == here.tolist() else tuple((best * self._units)[:3].tolist())

    def site_values(self) -> Floats:
        return self.map.lone_counts()

    def policy(self) -> Policy:
        return self._restored if self.briefing.frozen else self.map.policy()

    def restore(self, policy: Policy) -> None:
        self._restored = policy if self.briefing.frozen else {}
        self.map.restore(migrated(policy, self.briefing, self.map) if "doubt" in policy else policy)
