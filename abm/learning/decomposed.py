"""Q-learning's decomposed rule: a station explains the global reward as a sum over the fleet.

Value decomposition (Guestrin, Koller and Parr, 2002; Sunehag et al., 2017), learnt by Kalman
temporal differences (Geist and Pietquin, 2010). The equations are in `kalman_table`.
"""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats
from abm.learning import kalman_table
from abm.learning.base import Learner, Policy
from abm.learning.exploration import Exploration
from abm.learning.kalman_table import FILTER, LAST_WEIGHT, VALUE, VARIANCE, VISITS
from abm.learning.observation import Observation
from abm.learning.saved import numbers
from abm.learning.travel import hop_s, site_reaches_m, widest_reach_m

# Tuned on seeds from 1000 up, in worlds of platforms and of drones.
PITCH: Final = 0.75  # in footprint radii: closer entries would each have to learn the same users
PRIOR: Final = 0.65  # σ₀, relative to the geometric mean of an even and a fair share of the users
FIRST_Q: Final = 0.002
BONUS: Final = 3.0  # β in a long run
HALF_BONUS_VISITS: Final = 2.0  # β is half that if the fleet can visit each entry only this often
HORIZON_HOPS: Final = 60.0
MOVERS: Final = 3.0  # the most stations that reconsider at one decision, on average
SAVED: Final = {"values": VALUE, "variances": VARIANCE, "visits": VISITS}


class DecomposedQLearning(Learner):
    """What `q_learning` is with `rule = "decomposed"`."""

    kind = "q_learning"
    listens = True
    values_label = "Learnt value (users)"

    def setup(self) -> None:
        told = self.briefing
        self._exploration, self._hop_s = Exploration(self.settings, told), hop_s(told)
        self._optimism = 0.0 if told.frozen else self.settings.initial_value
        self._chance = min(0.5, MOVERS / len(told.fleet))
        self._filter = kf = np.zeros(1, FILTER)[0]
        self._reach_m, self._layered = widest_reach_m(told), bool(np.ptp(told.site_altitudes_m))
        shape = self._lay_out_entries()
        # Each station's and each site's footprint, in radii of the widest of its own.
        self._radii = np.sqrt((told.reaches_m / self._reach_m).prod(axis=1))
        self._site_radii = np.ones(len(self.sites_m))
        if self._layered:
            areas = (site_reaches_m(told) / self._reach_m).prod(axis=1)
            self._site_radii = np.sqrt(areas).clip(1e-6)
        kf["first"], kf["stop"] = told.fleet.start, told.fleet.stop
        kf["offset_variance"] = told.users**2 * (len(told.fleet) < told.stations)

        # The prior: users spread evenly, give or take as much as if they stood in a few crowds.
        even = told.users * min(1, math.pi * math.prod(self._reach_m) / math.prod(told.size_m))
        kf["prior_sd"] = PRIOR * math.sqrt(even * told.users / len(told.fleet))
        kf["jamming"], kf["q"] = told.jamming, FIRST_Q
        self._table = np.zeros((LAST_WEIGHT + 1, *shape))
        self._table[VALUE], self._table[VARIANCE] = even, kf["prior_sd"] ** 2

        # Exploring and far flights pay only in a run that is long enough.
        episode_s = told.time.steps * told.time.step_s
        visits = len(told.fleet) * told.time.episodes * episode_s / self._hop_s / math.prod(shape)
        kf["bonus"] = 0 if told.frozen else BONUS * visits / (visits + HALF_BONUS_VISITS)
        horizon_s = min(HORIZON_HOPS * self._hop_s, episode_s / 2)
        kf["horizon_m"] = horizon_s * (told.speed_m_s or math.inf)

    def _lay_out_entries(self) -> list[int]:
        """Put an entry on each site of a lattice, or on every nth of a fine one."""
        kf, spacing_m = self._filter, np.array(self.briefing.spacing_m)
        first_m, span_m = self.sites_m.min(axis=0), np.ptp(self.sites_m, axis=0)
        pitch_m = spacing_m * np.maximum(1, np.rint(PITCH * (self._reach_m / spacing_m)))
        while np.prod(span_m / pitch_m + 1) > 1_000 + 4 * len(self.sites_m):  # scattered sites
            pitch_m *= 2
        kf["reach_x_m"], kf["reach_y_m"] = self._reach_m
        (kf["first_x_m"], kf["first_y_m"]), (kf["pitch_x_m"], kf["pitch_y_m"]) = first_m, pitch_m
        return [max(2, math.ceil(cells - 1e-6) + 1) for cells in span_m / pitch_m]

    def begin_episode(self, episode: int) -> None:
        self.epsilon: float = self._exploration.begin_episode(episode)
        self._filter["predicted_at"], self._filter["last_reward"] = 0, -1
        self._heard_at_s, self._chosen = -1.0, -1

    def listen(self, seen: Observation) -> None:
        now, reward = seen.time_s / self._hop_s, seen.objective / self.briefing.user_worth
        kalman_table.update(
            self._table, self._filter, seen.positions_m, self._radii_in(seen), reward, now
        )
        self._heard_at_s = seen.time_s
        self.updates += 1

    def learn(self, seen: Observation) -> None:
        if seen.time_s > self._heard_at_s or self.briefing.speed_m_s is None:
            self.listen(seen)

    def choose(self, seen: Observation) -> int | None:
        if self._exploration.varies:
            self.epsilon = self._exploration.update(seen.time_s, seen.objective)
        if self.epsilon and self.random.random() < self.epsilon:
            return self.random.randrange(len(self.sites_m))
        if not self._reconsiders(seen):
            return None
        sites, fleet = (self.sites_m, self._site_radii), (seen.heard, self._radii_in(seen))
        site = kalman_table.best_site(
            self._table, self._filter, *sites, *fleet, self.station, self._optimism
        )
        self.policy_changes += site != self._chosen
        self._chosen = site
        return site

    def _radii_in(self, seen: Observation) -> Floats:
        if self._layered:
            fleet = self.briefing.fleet
            self._radii[fleet] = self._site_radii[seen.heard["site"][fleet]]
        return self._radii

    def _reconsiders(self, seen: Observation) -> bool:
        """Stations that hear the same have one table, so all at once would take the same site.

        The older its news of the others' destinations, the more rarely it does.
        """
        draw = self.random.random() / self._chance
        if draw >= 1:
            return False
        lag = kalman_table.mean_age_s(seen.ages_s) / self.briefing.decide_every_s
        return draw * (1 + lag / 2) < 1

    def site_values(self) -> Floats:
        """Return the users that a lone station would cover from each site."""
        return kalman_table.values_at(self._table, self._filter, self.sites_m)

    def policy(self) -> Policy:
        layers = {name: self._table[layer].copy() for name, layer in SAVED.items()}
        q = np.nan_to_num(self.site_values())[None]  # for readers, in the textbook rule's shape
        return {**layers, "q": q, "process_noise": np.array(self._filter["q"])}

    def restore(self, policy: Policy) -> None:
        for name, layer in SAVED.items():
            self._table[layer] = numbers(policy, name, self._table.shape[1:])
        self._filter["q"] = numbers(policy, "process_noise", (), most=1)
