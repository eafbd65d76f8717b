"""What every kind of mobility provides, and the kind that stands still."""

from typing import ClassVar

import numpy as np

from abm.kernels import Floats, Ints, Threads
from abm.scenario import Kind, Scenario
from abm.world.area import Area


class Mobility(Kind):
    """Moves all the users, in place. `users_m` has shape (users, 2); NaN is an absent user."""

    family = "mobility"
    still: ClassVar[bool] = False

    def __init__(
        self, scenario: Scenario, area: Area, groups: Ints, rng: np.random.Generator
    ) -> None:
        self.settings, self.scenario, self.area = scenario.users.mobility, scenario, area
        self.count, self.step_s = scenario.user_count, scenario.time.step_s
        self.groups, self.rng, self.threads = groups, rng, Threads()
        self.setup()

    def begin_episode(self, users_m: Floats) -> None:
        """Prepare for step 0. The users are back at their placement."""

    def move(self, users_m: Floats, time_s: float) -> object:
        """Move the users on by one step, to where they are at `time_s`. Return nothing."""
        raise self.misuse("move", "is missing; define it")


class Static(Mobility, kind="static"):
    """Users stay where they were placed."""

    still = True

    def move(self, users_m: Floats, time_s: float) -> None:
        pass
