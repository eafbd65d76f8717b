"""The terms of service: whom the users stand for, what they need, and what stations can give."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from abm.scenario import Scenario
from abm.world.radio import Radio

# A fleet's terms as the kernels read them. `max_users` is its capacity in users.
TERMS: Final = np.dtype([("max_users", float), ("band_hz", float), ("beams", float)])
Terms = NDArray[np.void]
# What fits exactly fits, whatever the rounding.
SLACK: Final = 1 + 1e-12


def max_users(capacity: float | None, people: float) -> float:
    """Return how many whole users fit in a capacity, if each stands for so many active people."""
    return math.floor(capacity / people * SLACK) if capacity else math.inf


def terms_of(radios: Sequence[Radio], scenario: Scenario) -> Terms:
    rows = [
        (
            max_users(radio.scenario.stations.capacity, scenario.active_people_per_user),
            getattr(radio.settings, "bandwidth_hz", 0),
            getattr(radio.settings, "beams", 1),
        )
        for radio in radios
    ]
    return np.array(rows, TERMS)
