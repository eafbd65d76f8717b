"""The users: where they were placed, and where mobility and events have taken them."""

import numpy as np

from abm.kernels import Floats, Ints, points
from abm.scenario import KINDS, Scenario
from abm.scenario.events import Crowd
from abm.world.area import Area
from abm.world.gathering import Gathering
from abm.world.mobility import Mobility
from abm.world.placement import Placement
from abm.world.streams import stream


def _placed(scenario: Scenario, area: Area, seed: int) -> tuple[Floats, Ints]:
    """Return the users' positions and groups."""
    kind, count = KINDS["placement"][scenario.users.placement.kind], scenario.user_count
    placement: Placement = kind(scenario, area, stream(seed, "placement"))
    users_m = points(placement.place(count))
    if users_m.shape != (count, 2):
        raise placement.misuse("place", f"gave the shape {users_m.shape}; return ({count}, 2)")
    strays = ~(area.contains(users_m) | np.isnan(users_m[:, 0]))
    if strays.any() and not placement.keeps_outsiders:
        problem = f"put {strays.sum():,} users outside the area; area.scatter draws inside it"
        raise placement.misuse("place", problem)
    return users_m, placement.groups


class Population:
    """`earlier` is that of a run which differs only in its seed, and may share its placement."""

    def __init__(self, scenario: Scenario, area: Area, earlier: "Population | None") -> None:
        self._scenario, self._area, seed = scenario, area, scenario.seed
        layout_seed = scenario.users.layout_seed
        if earlier and layout_seed is not None:
            self._layout: tuple[Floats, Ints] = earlier._layout
        else:
            self._layout = _placed(scenario, area, seed if layout_seed is None else layout_seed)
        placed_m, groups = self._layout
        kind = KINDS["mobility"][scenario.users.mobility.kind]
        self.mobility: Mobility = kind(scenario, area, groups, stream(seed, "mobility"))
        self.positions_m = points(placed_m)
        # A stream for each crowd, so that taking one away leaves the others as they were.
        crowds = (event for event in scenario.events if isinstance(event, Crowd))
        self._crowd_rngs = {id(each): stream(seed, "events", i) for i, each in enumerate(crowds)}
        # Those who were removed walk on unseen, so that nobody else's way changes.
        self._removed: list[int] = []
        self._unseen_m: list[list[float]] | Floats = []

    def begin_episode(self) -> None:
        self.positions_m[:] = self._layout[0]
        self.mobility.begin_episode(self.positions_m)
        self._gatherings: list[Gathering] = []
        self._hide_removed()

    def move(self, time_s: float) -> bool:
        """Move the users on by one step, to `time_s`. Return whether any may have moved."""
        if self._gatherings or self._removed:
            self._move_with_exceptions(time_s)
        elif self.mobility.still:
            return False
        elif self.mobility.move(self.positions_m, time_s) is not None:
            raise self.mobility.misuse("move", "returned a value; write users_m[:] = ... instead")
        return True

    def _move_with_exceptions(self, time_s: float) -> None:
        users_m = self.positions_m
        if self._removed:
            users_m[self._removed] = self._unseen_m
        for gathering in reversed(self._gatherings):
            gathering.lift(users_m)
        self.mobility.move(users_m, time_s)
        self._gatherings = [each for each in self._gatherings if each.travel(users_m)]
        self._hide_removed()

    def _hide_removed(self) -> None:
        if self._removed:
            self._unseen_m = self.positions_m[self._removed]
            self.positions_m[self._removed] = np.nan

    def remove(self, user: int) -> None:
        """Make a user absent for the rest of the run."""
        if not isinstance(self._unseen_m, list):
            self._unseen_m = self._unseen_m.tolist()
        self._removed.append(user)
        self._unseen_m.append(self.positions_m[user].tolist())
        self.positions_m[user] = np.nan

    def gather(self, event: Crowd) -> Gathering:
        step_s, rng = self._scenario.time.step_s, self._crowd_rngs[id(event)]
        gathering = Gathering(event, self.positions_m, self._area, step_s, rng)
        self._gatherings.append(gathering)
        return gathering
