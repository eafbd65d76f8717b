"""What every kind of learner provides, and what it is told before the run."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Bools, Floats, Ints, new_key
from abm.learning.observation import Observation
from abm.scenario import Kind
from abm.scenario.schema import Time

Policy: TypeAlias = dict[str, NDArray[Any]]
# A site, (x_m, y_m) or (x_m, y_m, altitude_m); "charge"; or None.
Choice: TypeAlias = int | tuple[float, ...] | Literal["charge"] | None


@dataclass(frozen=True)
class Briefing:
    """The map and the timetable. It says nothing of where the users are."""

    stations: int
    """Of all fleets."""
    fleet: range
    """The numbers of its own fleet's stations. All that follows is of that fleet."""
    fleet_index: int
    """Its fleet's place among the world's, as in a state's `fleet`."""
    users: int
    user_worth: float
    """The objective's scale: what a typical served user adds to it. Under coverage, exactly 1."""
    size_m: tuple[float, float]
    is_ellipse: bool
    """Whether stations keep to the ellipse in that box."""
    on_ground: Callable[[Floats], Bools]
    """Which of some points lie in the area, and on land."""
    sites_m: Floats
    site_altitudes_m: Floats
    spacing_m: tuple[float, float]
    neighbours: Ints
    """For each site, the next one to the east, west, north and south; -1 where there is none.

    Where the sites repeat at several altitudes, two more columns hold the next one up and down.
    """
    reach_m: tuple[float, float]
    """The semi-axes of a lone station's footprint, from `altitude_m`."""
    reaches_m: Floats
    """The same for each station of every fleet, as rows."""
    reach_by_altitude_m: tuple[Floats, ...]
    """For each fleet, rows of an altitude that it can have and the two semi-axes from there."""
    capacities: Floats
    """For each station of every fleet, the most users that it serves at once; or infinite."""
    counts_users: bool
    """Whether the objective is the number of users served."""
    speeds_m_s: Floats
    """For each station of every fleet; infinite for one that moves at once, or never."""
    overlap: str
    """Whether a user under two footprints is "served" or "unserved", or it "depends"."""
    speed_m_s: float | None
    """None where stations move at once."""
    climb_m_s: float | None
    ground_speed_m_s: Callable[[float, float], float]
    """That of a flight with this offset to the east and the north."""
    free: bool
    """Whether `choose` may return a point."""
    altitude_m: float
    altitude_range_m: tuple[float, float]
    """The lowest and the highest altitude that it can have."""
    battery_wh: float | None
    """What a full battery holds; None where there is none."""
    full_batteries_wh: Floats
    """The same for each station of every fleet; NaN where there is none."""
    chargers_m: Floats
    """As rows. Where there are any, `choose` may return "charge"."""
    decide_every_s: float
    broadcast_every_s: float
    time: Time
    frozen: bool
    """Whether to act on a saved policy without exploring. `learn` is then never called."""

    @property
    def jamming(self) -> float:
        """`overlap` as the share of users under two footprints whom neither station serves."""
        return {"served": 0.0, "depends": 0.5, "unserved": 1.0}[self.overlap]


class Learner(Kind):
    """One station's mind. The station calls `choose`, goes there, and then calls `learn`."""

    family = "learner"
    # Whether `Observation.alone` is measured, which costs a pass over the users.
    measures_alone = False
    # Whether it is given `Observation.users_m`, which no real station knows.
    sees_users = False
    # Whether `listen` is called.
    listens: ClassVar[bool] = False
    # Whether `preview` is called.
    previews: ClassVar[bool] = False
    # What `site_values` holds, for a figure's scale.
    values_label = "Learnt value"

    def __init__(
        self, settings: Any, station: int, briefing: Briefing, rng: np.random.Generator
    ) -> None:
        self.settings, self.station, self.briefing = settings, station, briefing
        self.sites_m = briefing.sites_m
        # For single draws, `random` is ten times as fast as `rng`.
        self.rng, self.random = rng, random.Random(new_key(rng))
        self.epsilon: float | None = None
        # How many updates it has made, and how many of them changed a greedy choice.
        self.updates = self.policy_changes = 0
        self.setup()

    def begin_episode(self, episode: int) -> None:
        """Prepare for a fresh start. What was learnt stays."""

    def choose(self, seen: Observation) -> Choice:
        """Return the site or, in free flight, the point to go to; or None to hold the position."""
        raise self.misuse("choose", "is missing; define it")

    def learn(self, seen: Observation) -> None:
        """Learn from what the last choice led to."""

    def listen(self, seen: Observation) -> None:
        """Take in what was heard at a broadcast time, in flight too."""

    def preview(self, seen: Observation) -> None:
        """Take in what is known at a decision time, before any station has had its turn."""

    def site_values(self) -> Floats | None:
        """Return what it thinks of each site, to be drawn; NaN where it has no opinion."""
        return None

    def policy(self) -> Policy:
        """Return what it has learnt, as arrays of numbers or text."""
        return {}

    def restore(self, policy: Policy) -> None:
        """Start from what `policy` returned. Raise InputError where it does not fit."""
        raise self.misuse("restore", "is missing; define it to start from a policy")
