"""Log-linear learning: try a move, and keep it with a chance that grows with the shared gain.

The objective is a potential of the stations' game, so under this rule a placement's long-run
probability grows as exp(objective / temperature) (Blume, 1993; Marden and Shamma, 2012).
"""

import math
from typing import Annotated, Any, Final

import numpy as np
from pydantic import Field

from abm import scenario
from abm.kernels import Bools, Floats, kernel
from abm.learning.base import Learner, Policy
from abm.learning.observation import Observation
from abm.learning.proposals import Proposer, within
from abm.learning.saved import numbers
from abm.learning.travel import hop_s, widest_reach_m
from abm.scenario import Share
from abm.state import UNHEARD, States

# The chances to make a trial in each round of cooling.
TURNS_PER_ROUND: Final = 125
# Of those, the first are left for the way back to the best placement; and where stations fly,
# the last are left for all to arrive, though never more than a tenth.
RETURN_TURNS, QUIET_TURNS = 2, 4
# A search of fewer turns makes its trials more often, and does not end in a full rest.
FEW_TURNS: Final = 60
# A move's gain is summed over the stations within this many footprint units of its ends.
SPHERE: Final = {"served": 2.0, "depends": 4.0, "unserved": 2.0}

Temperature = Annotated[float, Field(ge=0.000001, le=1000)]


@kernel
def _in_flight(heard: States) -> Bools:
    """Which stations were heard to be on their way."""
    flying = np.empty(len(heard), np.bool_)
    for station, row in enumerate(heard):
        there = row.x_m == row.to_x_m and row.y_m == row.to_y_m
        flying[station] = row.site >= 0 and not (there and row.altitude_m == row.to_altitude_m)
    return flying


@kernel
def _compare(
    heard: States, before: States, me: int, reaches_m: Floats, units: float
) -> tuple[float, float, bool]:
    """Set what is heard beside what was heard before, and then keep it in `before`.

    Return the age of the newest row that shows a move; the age of the oldest row; and whether
    this station's count changed although nobody within `units` of it moved.
    """
    moved_s, oldest_s, changed = np.inf, 0.0, heard[me].objective != before[me].objective
    for station in range(len(heard)):
        row, last = heard[station], before[station]
        if row.site >= 0:
            oldest_s = max(oldest_s, row.age_s)
        stayed = row.x_m == last.x_m and row.y_m == last.y_m and row.altitude_m == last.altitude_m
        if max(row.site, last.site) >= 0 and not stayed:
            moved_s = min(moved_s, row.age_s)
            for x_m, y_m in ((row.x_m, row.y_m), (last.x_m, last.y_m)):
                u = (x_m - heard[me].x_m) / reaches_m[station, 0]
                v = (y_m - heard[me].y_m) / reaches_m[station, 1]
                changed &= not u * u + v * v < units * units
        before[station] = row
    return moved_s, oldest_s, changed


def _usual(seen: Observation, user_worth: float) -> float:
    """Return the mean part of the stations that are heard, and at least one user's."""
    return max(user_worth, seen.objective / np.count_nonzero(seen.heard["site"] >= 0))


def _rows(seen: Observation, among: Bools) -> list[tuple[Any, float, float]]:
    """Return the position, the part and the age of the news of each of some stations."""
    columns = seen.positions_m, seen.parts, seen.ages_s
    return list(zip(*(column[among].tolist() for column in columns), strict=True))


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
        self._worth = briefing.user_worth
        self._reach_m, self._proposer = widest_reach_m(briefing), Proposer(briefing, self.station)
        # For each station, the mean of its own semi-axes and that station's.
        self._between_m = (self._reach_m + briefing.reaches_m) / 2
        self._between_m[briefing.fleet] = self._reach_m
        self._sphere, self._flies = SPHERE[briefing.overlap], briefing.speed_m_s is not None
        # How far a move can be felt at all: interference has no edge.
        self._felt = math.inf if briefing.overlap == "depends" else self._sphere
        # Where stations move at once, every second decision is left for going back. The
        # broadcast that follows it then shows a placement with no trial in it.
        decisions = math.ceil(hop_s(briefing) / briefing.decide_every_s) if self._flies else 2
        self._turn_s = decisions * briefing.decide_every_s
        self._best_sites, self._best_value = np.full(briefing.stations, -1), -1.0
        self._best_from = np.full(len(self.sites_m), -1.0)
        time = briefing.time
        self._episode_turns = time.steps * time.step_s / self._turn_s
        turns = (time.episodes - 1 + self.settings.search_share) * self._episode_turns
        self._haste = max(1.0, FEW_TURNS / max(turns, 1.0))

    def begin_episode(self, episode: int) -> None:
        share = self.settings.search_share if episode == self.briefing.time.episodes - 1 else 1
        turns = int(share * self._episode_turns)
        rounds = max(1, round(turns / TURNS_PER_ROUND))
        self._round_turns = turns // rounds
        self._search_turns = rounds * self._round_turns
        self._before = UNHEARD.repeat(self.briefing.stations)
        self._before["objective"] = np.nan
        self._moved_s = self._lag_s = 0.0
        self._turn, self._holds, self._home = -1, True, -1
        self._back: int | None = None

    def listen(self, seen: Observation) -> None:
        """Remember the best placement heard, for as long as the users keep still."""
        heard, me = seen.heard, self.station
        self._proposer.note(seen)
        moved_s, self._lag_s, changed = _compare(
            heard, self._before, me, self._between_m, self._felt
        )
        self._moved_s = max(self._moved_s, seen.time_s - moved_s)
        # A station that moves at once may have come near unheard, unless every row is fresh.
        if changed and (self._flies or not self._lag_s):
            self._best_value, self._holds = -1, False
        if self._is_of_one_placement(seen):
            if seen.objective / self._worth > self._best_from.item(seen.site):
                self._best_from[seen.site] = seen.objective / self._worth
            self._note_placement(seen)

    def _is_of_one_placement(self, seen: Observation) -> bool:
        """Whether every count was taken since the last move that was heard."""
        return seen.time_s - self._lag_s >= self._moved_s

    def _note_placement(self, seen: Observation) -> None:
        """Keep the stations' sites if they beat the best. Those still on their way count for 0."""
        if seen.objective > self._best_value:
            value = seen.objective - float(seen.parts @ _in_flight(seen.heard))
            if value > self._best_value:
                self._best_sites, self._best_value = seen.sites, value

    def choose(self, seen: Observation) -> int | None:
        if self._back is not None:
            site, self._back = self._back, None
            return site
        turn = int(seen.time_s / self._turn_s + 1e-9)
        if self._home >= 0 or turn == self._turn:
            return None
        searches, turns = turn < self._search_turns, self._round_turns
        since = turn % turns if searches else turn - self._search_turns
        begins = turn - since > self._turn  # a flight may have hidden the start of this round
        self._turn = turn
        if self.briefing.frozen:
            return self._place_in_best(seen)
        if begins or (since % TURNS_PER_ROUND == 0 and not self._holds):
            self._proposer.begin_round()
        if begins:
            self._note_placement(seen)  # on a poor link, no placement may have been heard whole
        returns = begins or since < RETURN_TURNS + self._lag_s / self._turn_s
        # A short search has too few quiet turns to hear its best, so the present may be better.
        if returns and self._best_value > (0 if self._haste == 1 else seen.objective):
            return self._place_in_best(seen)

        if searches:
            rests = self._flies and turns - since <= min(QUIET_TURNS, turns / 10)
            pace = self._haste
        else:
            rests = self._holds = self._holds and self._finds_best(seen)
            pace = 0.5
        if rests and self._haste == 1 and seen.covered:
            return None
        # After a short search, it still tries sites heard of, and any site if it serves nobody.
        if not seen.served and seen.covered < self.briefing.users:
            pace = self._haste
        elif rests:
            pace = 0
        chance = pace * self.settings.trial_chance / (1 + self._lag_s / self._turn_s)
        site = self._propose(seen, chance)
        if site == seen.site:
            return None
        return self._begin_trial(seen, site, since / turns if searches else 1)

    def _finds_best(self, seen: Observation) -> bool:
        """Whether the best placement is as good as it was, or the others are still on their way."""
        if seen.objective >= self._best_value or not self._is_of_one_placement(seen):
            return True
        return bool(_in_flight(seen.heard).any())

    def _place_in_best(self, seen: Observation) -> int | None:
        """Share out the best placement's sites: to those on them, then by station's number."""
        fleet, waiting = self.briefing.fleet, []
        free = [site for site in self._best_sites[fleet].tolist() if site >= 0]
        for station, site in zip(fleet, seen.sites[fleet].tolist(), strict=True):
            if site in free:
                free.remove(site)
            elif site >= 0:
                waiting.append(station)
        if self.station not in waiting:
            return seen.site
        place = waiting.index(self.station)
        return free[place] if place < len(free) else None

    def _propose(self, seen: Observation, chance: float) -> int:
        """Return the site to try, or its own. A flight is dear, so what was heard comes first."""
        follows = self._flies and self.settings.trial_chance > 0
        site = self._proposer.richest(seen) if follows else seen.site
        if site != seen.site or self.random.random() >= chance:
            return site
        far_chance = max(self.settings.far_chance, 1 - seen.part / _usual(seen, self._worth))
        return self._proposer.draw(seen, far_chance, self.random.getrandbits(62))

    def _begin_trial(self, seen: Observation, site: int, cooled: float) -> int | None:
        given, heard, sites_m, reach_m = self.settings, seen.heard, self.sites_m, self._between_m
        self._proposer.strike_off(site)
        near = within(seen.positions_m, sites_m, site, reach_m, self._sphere)
        near |= within(seen.positions_m, sites_m, seen.site, reach_m, self._sphere)
        near[self.station] = False
        if self._flies and seen.served and _in_flight(heard)[near].any():
            return None  # a neighbour's flight would be mistaken for this move's gain
        self._home, self._home_part, self._arrived_s = seen.site, seen.part, math.inf
        self._near, self._near_rows = near, _rows(seen, near)
        share = given.temperature * (given.final_temperature / given.temperature) ** cooled
        self._temperature = share * _usual(seen, self._worth)
        return site

    def learn(self, seen: Observation) -> None:
        """Judge a trial, once the neighbours' counts since its arrival have come in."""
        if self._home < 0:
            return
        self._arrived_s = min(self._arrived_s, seen.time_s)
        gain = float(seen.part - self._home_part)
        for (point_m, part, age_s), (before_m, before, _) in zip(
            _rows(seen, self._near), self._near_rows, strict=True
        ):
            if point_m != before_m:
                continue  # it fell silent, or its change is that of its own move
            if seen.time_s - age_s < self._arrived_s:
                return
            gain += part - before
        self.updates += 1
        # The logit rule, 1 / (1 + exp(−gain / temperature)), in a form that cannot overflow.
        keeps = self.random.random() < (1 + math.tanh(gain / self._temperature / 2)) / 2
        if keeps or (gain >= 0 and self._home_part <= 0):
            self.policy_changes += seen.site != self._home
        else:
            self._back = self._home
        self._home = -1

    def site_values(self) -> Floats:
        return np.where(self._best_from >= 0, self._best_from, np.nan)

    def policy(self) -> Policy:
        return {
            "best_sites": self._best_sites,
            "best_covered": np.array(self._best_value),
            "best_from": self._best_from.copy(),
        }

    def restore(self, policy: Policy) -> None:
        stations, sites = self.briefing.stations, len(self.sites_m)
        self._best_sites[:] = numbers(policy, "best_sites", (stations,), -1, sites - 1)
        self._best_from[:] = numbers(policy, "best_from", (sites,), -1, 2**31 - 1)
        self._best_value = float(numbers(policy, "best_covered", (), -1))
