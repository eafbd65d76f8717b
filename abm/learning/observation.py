"""All that a learner may know of the present."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from abm.kernels import Floats, Ints

# The columns of `Observation.heard`.
X_M, Y_M, SERVED, SITE, AGE_S = range(5)
HEARD_COLUMNS: Final = 5


@dataclass(slots=True)
class Observation:
    """What one station has measured, and heard over the link."""

    time_s: float
    """Since the episode began."""
    site: int
    """The site that it is on or flying to; off the lattice, the nearest one."""
    served: int
    """The users that it serves."""
    covered: int
    """Its own count plus the last counts that it heard: the global coverage, as it knows it."""
    heard: Floats
    """A row for each station. One that is unheard or forgotten reads NaN, NaN, 0, -1, inf."""
    alone: int = 0
    """The users that only it covers. Measured if the learner sets `measures_alone`."""

    @property
    def positions_m(self) -> Floats:
        return self.heard[:, :SERVED]

    @property
    def counts(self) -> Floats:
        return self.heard[:, SERVED]

    @property
    def sites(self) -> Ints:
        """The site that each station was on or flying to."""
        return self.heard[:, SITE].astype(np.int64)

    @property
    def ages_s(self) -> Floats:
        """How long ago each row was measured."""
        return self.heard[:, AGE_S]
