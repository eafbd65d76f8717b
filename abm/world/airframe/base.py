"""What every kind of airframe provides, and the two that cost nothing to run."""

import math
from typing import ClassVar

import numpy as np

from abm.kernels import Floats
from abm.scenario import InputError, Kind, Scenario


class Airframe(Kind):
    """Says how fast one fleet's stations go. They fly straight, and climb evenly on the way."""

    family = "airframe"
    # Whether its stations have a learner to send them anywhere.
    moves: ClassVar[bool] = True
    # In place of the default of `altitude_m`, which suits a high-altitude platform.
    usual_altitude_m: ClassVar[float | None] = None
    # What a full battery holds, if it has one, and where that is charged.
    battery_wh: float | None = None
    chargers_m: Floats = np.empty((0, 2))

    def __init__(self, scenario: Scenario) -> None:
        self.settings, self.scenario = scenario.stations.airframe, scenario
        self.speed_m_s = scenario.stations.speed_m_s or math.inf
        self.climb_m_s = scenario.stations.climb_m_s or self.speed_m_s
        self.setup()

    def ground_speed_m_s(self, east_m: float, north_m: float) -> float:
        """Return the speed of a flight with this offset."""
        return self.speed_m_s


class Ideal(Airframe, kind="ideal"):
    """Flies for ever at no cost, and turns at once."""


class Tower(Airframe, kind="tower"):
    """Stands on the ground, where `start_m` or a file of places puts it."""

    moves, usual_altitude_m = False, 25.0

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given = scenario.stations
        if not (given.start_m or given.path):
            raise InputError("is missing; give the towers start_m, or a path", "stations.start_m")
        leaves = dict(given.leaves())
        for key in ("speed_m_s", "free", "sites.path", "sites.altitudes_m"):
            if leaves[key]:
                raise InputError("is for stations that move; leave it out", f"stations.{key}")
        return scenario
