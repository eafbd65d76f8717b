"""What every kind of placement provides."""

from typing import Literal

import numpy as np

from abm.kernels import Floats, Ints
from abm.scenario import Kind, Scenario, Settings
from abm.world.area import Area


class PlacementSettings(Settings):
    outside: Literal["redraw", "keep"] = "redraw"
    """What becomes of a user who falls outside the area. Only static users can be kept."""


class Placement(Kind):
    """Places the users, once for the whole run."""

    family = "placement"
    Settings = PlacementSettings

    def __init__(self, scenario: Scenario, area: Area, rng: np.random.Generator) -> None:
        self.settings, self.scenario, self.area = scenario.users.placement, scenario, area
        self.rng = rng
        # The cluster of each user, for mobility that moves them together.
        self.groups: Ints = np.zeros(scenario.user_count, np.int32)
        self.keeps_outsiders = getattr(self.settings, "outside", None) == "keep"
        self.setup()

    def place(self, count: int) -> Floats:
        """Return the users' positions in metres, of shape (count, 2)."""
        raise self.misuse("place", "is missing; define it")
