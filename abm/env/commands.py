"""Actions from outside: their space, their check, and the choice that each stands for."""

import math
import random
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import attrgetter, index
from typing import Any, Final, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from abm.clock import Cadence
from abm.env.options import Options
from abm.learning import Briefing, Observation
from abm.learning.actions import ACTIONS
from abm.learning.base import Choice
from abm.scenario import InputError
from abm.scenario.errors import shown

Masks: TypeAlias = NDArray[np.int8]
# One station's way from a checked action, and what it sees, to its choice.
Steer: TypeAlias = Callable[[Any, Observation], Choice]

# The share of its range of altitudes that a station with no rate of climb crosses in one move.
INSTANT_CLIMB: Final = 0.1
# Above this, the last figure of a velocity is the command to charge.
CHARGE_FROM: Final = 0.5


def whole(value: Any, key: str) -> int:
    """Return a whole number of any type, such as the 3.0 of an array of floats."""
    try:
        return index(value)
    except TypeError:
        if isinstance(value, float | np.floating) and float(value).is_integer():
            return int(value)
        raise InputError(f"should be a whole number, not {shown(value)}", key) from None


class Numbered:
    """One of the learners' action sets, with the numbers of the fleet that has most."""

    def __init__(self, options: Options, fleets: Sequence[Briefing]) -> None:
        self._name = options.actions
        sets = (ACTIONS[self._name](told, random.Random(0)) for told in fleets)
        widest = max(sets, key=attrgetter("count"))
        self.keep_on = widest.count if widest.hold is None else widest.hold
        self.count = max(widest.count, self.keep_on + 1) + options.charging
        self._charge = self.count - 1 if options.charging else None
        # The mask of a station that cannot decide.
        self.closed: Masks = (np.arange(self.count) == self.keep_on).astype(np.int8)

    def space(self, stations: int | None = None) -> spaces.Space:
        """Return one station's space, or that of so many together."""
        if stations is None:
            return spaces.Discrete(self.count)
        return spaces.MultiDiscrete([self.count] * stations)

    def split(self, action: Any, stations: int) -> list[Any]:
        """Return each station's part of a whole fleet's action."""
        actions = action if isinstance(action, np.ndarray) else np.asarray(action, dtype=object)
        if actions.shape != (stations,):
            problem = f"has the shape {actions.shape}; give one number for each station"
            raise InputError(problem, "action")
        return actions.tolist()

    def checked(self, given: Any, agent: str) -> int:
        action = given if type(given) is int else whole(given, agent)
        if not 0 <= action < self.count:
            raise InputError(f"there is no action {action}; use 0 to {self.count - 1}", agent)
        return action

    def all_checked(self, given: Collection[Any], agents: Sequence[str]) -> list[int]:
        """Return what `checked` would for each, with no call of Python's for each."""
        try:
            actions = [*map(index, given)]
            if min(actions) >= 0 and max(actions) < self.count:
                return actions
        except TypeError:
            pass
        return [*map(self.checked, given, agents)]

    def open_at_sites(self, told: Briefing) -> Masks:
        """Return the mask of a station that can decide, for each site of its fleet."""
        mask = self.closed.copy()
        mask[: ACTIONS[self._name](told, random.Random(0)).count] = 1
        if self._charge is not None:
            mask[self._charge] = len(told.chargers_m) > 0
        masks = np.broadcast_to(mask, (len(told.sites_m), self.count))
        if self._name == "move":
            masks, moves = masks.copy(), np.insert(told.neighbours >= 0, self.keep_on, True, axis=1)
            masks[:, : moves.shape[1]] = moves
        return masks

    def steer(self, station: int, told: Briefing, draws: random.Random) -> Steer:
        actions = ACTIONS[self._name](told, draws)
        charge = self._charge if len(told.chargers_m) else None

        def choice(action: int, seen: Observation) -> Choice:
            if action < actions.count:
                return actions.destination(seen.site, action)
            return "charge" if action == charge else None

        return choice


class Velocity:
    """East, north and perhaps up, as shares of what a station can go by its next decision."""

    def __init__(self, options: Options, fleets: Sequence[Briefing]) -> None:
        self._climbs = any(np.ptp(told.altitude_range_m) for told in fleets)
        self._charges = options.charging
        self.count = 2 + self._climbs + self._charges
        self.keep_on = np.zeros(self.count, np.float32)
        self.keep_on.flags.writeable = False
        # A Box has no mask, so this one says only whether the station can decide.
        self.closed: Masks = np.zeros(1, np.int8)

    def space(self, stations: int | None = None) -> spaces.Space:
        return spaces.Box(-1, 1, ((stations or 1) * self.count,), np.float32)

    def split(self, action: Any, stations: int) -> list[Any]:
        actions = np.asarray(action, dtype=object)
        if actions.shape not in ((stations * self.count,), (stations, self.count)):
            cure = f"give {self.count} numbers for each station, {stations * self.count} in all"
            raise InputError(f"has the shape {actions.shape}; {cure}", "action")
        return actions.reshape(stations, self.count).tolist()

    def checked(self, given: Any, agent: str) -> list[float]:
        """Clip each figure to the space: a Gaussian policy's draws stray outside it."""
        figures = given.tolist() if hasattr(given, "tolist") else given
        try:
            is_valid = len(figures) == self.count and all(map(math.isfinite, figures))
        except (TypeError, OverflowError):
            is_valid = False
        if not (is_valid and isinstance(figures, list | tuple)):
            problem = f"should be {self.count} numbers from -1 to 1, not {shown(figures)}"
            raise InputError(problem, agent)
        return [-1.0 if each < -1 else 1.0 if each > 1 else float(each) for each in figures]

    def all_checked(self, given: Collection[Any], agents: Sequence[str]) -> list[list[float]]:
        return [*map(self.checked, given, agents)]

    def open_at_sites(self, told: Briefing) -> Masks:
        return np.broadcast_to(np.int8(1), (len(told.sites_m), 1))

    def steer(self, station: int, told: Briefing, draws: random.Random) -> Steer:
        return partial(self._choice, station, told, Cadence(told.decide_every_s, told.time.step_s))

    def _choice(
        self, me: int, told: Briefing, decisions: Cadence, action: list[float], seen: Observation
    ) -> Choice:
        if self._charges and action[-1] > CHARGE_FROM and len(told.chargers_m):
            return "charge"
        east, north, up = action[0], action[1], action[2] if self._climbs else 0.0
        if not (east or north or up):
            return None
        if told.climb_m_s is None:  # it moves at once
            east_m, north_m = told.spacing_m
            up_m = INSTANT_CLIMB * (told.altitude_range_m[1] - told.altitude_range_m[0])
        else:
            step = round(seen.time_s / told.time.step_s)
            left_s = (decisions.due_from(step + 1) - step) * told.time.step_s
            east_m = north_m = told.ground_speed_m_s(east, north) * left_s
            up_m = told.climb_m_s * left_s
        # A diagonal is no faster than an axis, or the station would miss its next decision.
        length, own = max(1.0, math.hypot(east, north)), seen.heard[me]
        x_m, y_m = own["x_m"] + east / length * east_m, own["y_m"] + north / length * north_m
        return x_m, y_m, own["altitude_m"] + up * up_m


def make_commands(options: Options, fleets: Sequence[Briefing]) -> Numbered | Velocity:
    """`fleets` holds the briefing of each fleet that moves."""
    if options.charging and not any(len(told.chargers_m) for told in fleets):
        cure = "give the airframe chargers_m, or leave it out"
        raise InputError(f"is for stations that have chargers; {cure}", "charging")
    return (Velocity if options.actions == "velocity" else Numbered)(options, fleets)
