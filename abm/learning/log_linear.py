"""Log-linear learning: try a move, and keep it with a chance that grows with the shared gain.

The total coverage is a potential of the stations' game, so under this rule a placement's long-run
probability grows as exp(coverage / temperature) (Blume, 1993; Marden and Shamma, 2012).
"""

import math
from typing import Annotated, Final

import numpy as np
from pydantic import Field

from abm import scenario
from abm.kernels import Bools, Floats, Ints, kernel, random_share
from abm.learning.base import Learner, Policy
from abm.learning.observation import AGE_S, SERVED, SITE, X_M, Y_M, Observation
from abm.learning.saved import numbers
from abm.learning.travel import hop_s, site_toward
from abm.scenario import Share

# The chances to make a trial in each round of cooling.
TURNS_PER_ROUND: Final = 125
# Of those, the first are left for the way back to the best placement; and where stations fly,
# the last are left for all to arrive, since only then is a placement heard.
RETURN_TURNS, QUIET_TURNS = 2, 4
# A trial looks for a site this many footprint units clear of the others, by the radio's overlap.
CLEARANCE: Final = {"served": 0.8, "depends": 1.2, "unserved": 1.5}
DRAWS_PER_TRIAL: Final = 20
# A move's gain is summed over the stations within this many footprint units of its ends.
SPHERE: Final = {"served": 2.0, "depends": 4.0, "unserved": 2.0}

Temperature = Annotated[float, Field(ge=0.000001, le=1000)]


@kernel
def _within(points_m: Floats, sites_m: Floats, site: int, reach_m: Floats, units: float) -> Bools:
    """Which points lie within some footprint units of a site. One at NaN does not."""
    found = np.empty(len(points_m), np.bool_)
    for i in range(len(points_m)):
        u = (points_m[i, X_M] - sites_m[site, 0]) / reach_m[0]
        v = (points_m[i, Y_M] - sites_m[site, 1]) / reach_m[1]
        found[i] = u * u + v * v < units * units
    return found


@kernel
def _propose(
    heard: Floats,
    me: int,
    sites_m: Floats,
    neighbours: Ints,
    reach_m: Floats,
    spacing_m: Floats,
    clearance: float,
    far_chance: float,
    key: int,
) -> int:
    """Draw a site to try: clear of the other stations, if one of the first few draws is."""
    home = site = int(heard[me, SITE])
    for first in range(0, 4 * DRAWS_PER_TRIAL, 4):
        if random_share(key, first) < far_chance:
            site = int(random_share(key, first + 1) * len(sites_m))
        else:
            # One site along each axis; on a fine lattice, anything up to half a footprint.
            stride = random_share(key, first + 1)
            x_m = spacing_m[0] * max(1.0, reach_m[0] / spacing_m[0] / 2) ** stride
            y_m = spacing_m[1] * max(1.0, reach_m[1] / spacing_m[1] / 2) ** stride
            x_m = sites_m[home, 0] + x_m * (int(3 * random_share(key, first + 2)) - 1)
            y_m = sites_m[home, 1] + y_m * (int(3 * random_share(key, first + 3)) - 1)
            site = site_toward(sites_m, neighbours, home, x_m, y_m)
        crowded = _within(heard, sites_m, site, reach_m, clearance)
        crowded[me] = False
        if site != home and not crowded.any():
            break
    return site


@kernel
def _is_settled(heard: Floats, among: Bools, sites_m: Floats) -> bool:
    """Whether none of these stations was in flight."""
    for station in range(len(heard)):
        site = int(heard[station, SITE])
        if among[station] and site >= 0:
            x_m, y_m = heard[station, X_M], heard[station, Y_M]
            if x_m != sites_m[site, 0] or y_m != sites_m[site, 1]:
                return False
    return True


@kernel
def _compare(
    heard: Floats, before: Floats, me: int, reach_m: Floats, units: float
) -> tuple[float, float, bool]:
    """Set what is heard beside what was heard before, and then keep it in `before`.

    Return the age of the newest row that shows a move; the age of the oldest row; and whether
    this station's count changed although nobody within `units` of it moved.
    """
    moved_s, oldest_s, changed = np.inf, 0.0, heard[me, SERVED] != before[me, SERVED]
    for station in range(len(heard)):
        row, last = heard[station], before[station]
        if row[SITE] >= 0:
            oldest_s = max(oldest_s, row[AGE_S])
        if max(row[SITE], last[SITE]) >= 0 and (row[X_M] != last[X_M] or row[Y_M] != last[Y_M]):
            moved_s = min(moved_s, row[AGE_S])
            for x_m, y_m in ((row[X_M], row[Y_M]), (last[X_M], last[Y_M])):
                u, v = (x_m - heard[me, X_M]) / reach_m[0], (y_m - heard[me, Y_M]) / reach_m[1]
                changed &= not u * u + v * v < units * units
        for column in range(len(row)):
            last[column] = row[column]
    return moved_s, oldest_s, changed


class LogLinear(Learner, kind="log_linear"):
    """Tries nearby sites, keeps them by their gain, cools down, and ends on the best heard."""

    class Settings(scenario.Settings):
        temperature: Temperature = 0.08
        """At the start of each round of cooling, as a share of a station's mean count."""
        final_temperature: Temperature = 0.02
        """At the end of each round, and after the search."""
        trial_chance: Share = 0.4
        """The chance of making a trial at each turn."""
        far_chance: Share = 0.05
        """The least chance of trying any site, not a nearby one. A low count raises it."""
        search_share: Share = 0.45
        """The search ends at this share of the last episode."""

    listens = True
    values_label = "Best coverage heard from here (users)"

    def setup(self) -> None:
        briefing = self.briefing
        self._reach_m, self._spacing_m = np.array(briefing.reach_m), np.array(briefing.spacing_m)
        self._sphere, self._flies = SPHERE[briefing.overlap], briefing.speed_m_s is not None
        # How far a move can be felt at all: interference has no edge.
        self._felt = math.inf if briefing.overlap == "depends" else self._sphere
        # Where stations move at once, every second decision is left for going back. The
        # broadcast that follows it then shows a placement with no trial in it.
        decisions = math.ceil(hop_s(briefing) / briefing.decide_every_s) if self._flies else 2
        self._turn_s = decisions * briefing.decide_every_s
        self._best_sites, self._best_covered = np.full(briefing.stations, -1), -1
        self._best_from = np.full(len(self.sites_m), -1, np.int32)

    def begin_episode(self, episode: int) -> None:
        time = self.briefing.time
        share = self.settings.search_share if episode == time.episodes - 1 else 1
        turns = 0 if self.briefing.frozen else int(share * time.steps * time.step_s / self._turn_s)
        rounds = max(1, round(turns / TURNS_PER_ROUND))
        self._round_turns = turns // rounds
        self._search_turns = rounds * self._round_turns
        self._before = np.full((self.briefing.stations, AGE_S + 1), -1.0)
        self._moved_s = self._lag_s = 0.0
        self._turn, self._holds, self._home = -1, True, -1
        self._back: int | None = None

    def listen(self, seen: Observation) -> None:
        """Remember the best placement heard, for as long as the users keep still."""
        heard, me = seen.heard, self.station
        moved_s, self._lag_s, changed = _compare(heard, self._before, me, self._reach_m, self._felt)
        self._moved_s = max(self._moved_s, seen.time_s - moved_s)
        # A station that moves at once may have come near unheard, unless every row is fresh.
        if changed and (self._flies or not self._lag_s):
            self._best_covered, self._holds = -1, False
        if seen.time_s - self._lag_s < self._moved_s:
            return  # the counts are not all of one placement
        if seen.covered > self._best_from.item(seen.site):
            self._best_from[seen.site] = seen.covered
        if seen.covered > self._best_covered and self._all_settled(seen):
            self._best_sites, self._best_covered = seen.sites, seen.covered

    def choose(self, seen: Observation) -> int | None:
        if self._back is not None:
            site, self._back = self._back, None
            return site
        turn = int(seen.time_s / self._turn_s + 1e-9)
        if self._home >= 0 or turn == self._turn:
            return None
        searches, turns = turn < self._search_turns, self._round_turns
        since = turn % turns if searches else turn - self._search_turns
        # A flight may have hidden the start of this round.
        returns = since < RETURN_TURNS + self._lag_s / self._turn_s or turn - since > self._turn
        self._turn = turn
        if self.briefing.frozen or (returns and self._best_covered >= 0):
            return self._place_in_best(seen)
        chance = self.settings.trial_chance / (1 + self._lag_s / self._turn_s)
        if not searches:
            self._holds = self._holds and self._finds_best(seen)
            chance = 0 if self._holds else chance / 2
        elif self._flies and since >= turns - QUIET_TURNS:
            chance = 0
        if self.random.random() >= chance:
            return None
        return self._begin_trial(seen, since / turns if searches else 1)

    def _finds_best(self, seen: Observation) -> bool:
        """Whether the best placement is as good as it was, or the others are still on their way."""
        if seen.covered >= self._best_covered or seen.time_s - self._lag_s < self._moved_s:
            return True
        return not self._all_settled(seen)

    def _all_settled(self, seen: Observation) -> bool:
        return _is_settled(seen.heard, seen.sites >= 0, self.sites_m)

    def _place_in_best(self, seen: Observation) -> int | None:
        """Share out the best placement's sites: to those on them, then by station's number."""
        free = [site for site in self._best_sites.tolist() if site >= 0]
        waiting = []
        for station, site in enumerate(seen.sites.tolist()):
            if site in free:
                free.remove(site)
            elif site >= 0:
                waiting.append(station)
        if self.station not in waiting:
            return seen.site
        place = waiting.index(self.station)
        return free[place] if place < len(free) else None

    def _begin_trial(self, seen: Observation, cooled: float) -> int | None:
        given, heard, sites_m, reach_m = self.settings, seen.heard, self.sites_m, self._reach_m
        usual = max(1.0, seen.covered / np.count_nonzero(heard[:, SITE] >= 0))
        site = _propose(
            heard,
            self.station,
            sites_m,
            self.briefing.neighbours,
            reach_m,
            self._spacing_m,
            CLEARANCE[self.briefing.overlap],
            max(given.far_chance, 1 - seen.served / usual),
            self.random.getrandbits(62),
        )
        near = _within(heard, sites_m, site, reach_m, self._sphere)
        near |= _within(heard, sites_m, seen.site, reach_m, self._sphere)
        near[self.station] = False
        if site == seen.site or (self._flies and not _is_settled(heard, near, sites_m)):
            return None  # a neighbour's flight would be mistaken for this move's gain
        near[self.station] = True
        self._home, self._near, self._counts = seen.site, near, seen.counts[near]
        self._arrived_s = math.inf
        share = given.temperature * (given.final_temperature / given.temperature) ** cooled
        self._temperature = share * usual
        return site

    def learn(self, seen: Observation) -> None:
        """Judge a trial, once the neighbours' counts since its arrival have come in."""
        if self._home < 0:
            return
        self._arrived_s = min(self._arrived_s, seen.time_s)
        gain = 0.0
        for row, before in zip(seen.heard[self._near].tolist(), self._counts.tolist(), strict=True):
            if row[SITE] < 0:
                continue
            if seen.time_s - row[AGE_S] < self._arrived_s:
                return
            gain += row[SERVED] - before
        self.updates += 1
        # The logit rule, 1 / (1 + exp(−gain / temperature)), in a form that cannot overflow.
        if self.random.random() < (1 + math.tanh(gain / self._temperature / 2)) / 2:
            self.policy_changes += seen.site != self._home
        else:
            self._back = self._home
        self._home = -1

    def site_values(self) -> Floats:
        return np.where(self._best_from >= 0, self._best_from, np.nan)

    def policy(self) -> Policy:
        return {
            "best_sites": self._best_sites,
            "best_covered": np.array(self._best_covered),
            "best_from": self._best_from.copy(),
        }

    def restore(self, policy: Policy) -> None:
        stations, sites = self.briefing.stations, len(self.sites_m)
        self._best_sites[:] = numbers(policy, "best_sites", (stations,), -1, sites - 1)
        self._best_from[:] = numbers(policy, "best_from", (sites,), -1, 2**31 - 1)
        self._best_covered = int(numbers(policy, "best_covered", (), -1))
