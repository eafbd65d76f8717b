"""Stations on their way: straight flights, and moves that are made at once."""

import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Bools, bind, brief_kernel
from abm.state import STATION, States
from abm.world.airframe import Airframe
from abm.world.fleet import Point3

# How far a station goes in each whole step of its flight, and how many steps are left.
FLIGHT: Final = np.dtype([("east_m", float), ("north_m", float), ("up_m", float), ("steps", int)])
A_COMMAND: Final = (int, float, float, float, int)  # a station, a point and its site


@brief_kernel
def fly_on(stations: States, flights: NDArray[np.void]) -> None:
    for number in range(len(stations)):
        station, flight = stations[number], flights[number]
        if flight.steps > 1:
            station.x_m += flight.east_m
            station.y_m += flight.north_m
            station.altitude_m += flight.up_m
        elif flight.steps == 1:
            station.x_m, station.y_m = station.to_x_m, station.to_y_m
            station.altitude_m = station.to_altitude_m
        flight.steps = max(flight.steps - 1, 0)


@brief_kernel
def _aim(
    stations: States, number: int, x_m: float, y_m: float, altitude_m: float, site: int
) -> None:
    station = stations[number]
    station.to_x_m, station.to_y_m, station.to_altitude_m, station.site = x_m, y_m, altitude_m, site


@brief_kernel
def _jump(
    stations: States,
    removed: Bools,
    before: States,
    number: int,
    x_m: float,
    y_m: float,
    altitude_m: float,
    site: int,
) -> bool:
    for index, other in enumerate(stations):
        is_there = other.x_m == x_m and other.y_m == y_m and other.altitude_m == altitude_m
        if is_there and not removed[index]:
            return False
    before[0] = station = stations[number]
    station.x_m, station.y_m, station.altitude_m = x_m, y_m, altitude_m
    _aim(stations, number, x_m, y_m, altitude_m, site)
    return True


class Flights:
    """Carries out commands, on the stations' states."""

    def __init__(self, stations: States, step_s: float) -> None:
        self._step_s, self._flights = step_s, np.zeros(len(stations), FLIGHT)
        self.steps_left, self.steps_aloft = self._flights["steps"], 0  # until the last flight ends
        # The world writes these. A station that is removed counts as failed too.
        self.failed, self.removed = np.zeros(len(stations), bool), np.zeros(len(stations), bool)
        # Told of each station whose failure begins or ends.
        self.on_failure: Callable[[int], None] = lambda _: None
        self.point_of: Callable[[int], Any] = stations[["x_m", "y_m", "altitude_m"]].item
        # The state of the station that jumped last, before it did.
        self.before_jump = np.zeros(1, STATION)
        self._fly = bind(fly_on, stations, self._flights)
        self._aim = bind(_aim, stations, then=A_COMMAND)
        self._jump = bind(_jump, stations, self.removed, self.before_jump, then=A_COMMAND)

    def begin_episode(self) -> None:
        self.steps_left[:] = self.steps_aloft = 0

    def depart(self, station: int, to_m: Point3, site: int, airframe: Airframe) -> int:
        """Start a flight, as fast as both speed and climb allow. Return the steps that it takes."""
        if to_m == (from_m := self.point_of(station)):
            return 0
        east_m, north_m, up_m = to_m[0] - from_m[0], to_m[1] - from_m[1], to_m[2] - from_m[2]
        step_m = airframe.ground_speed_m_s(east_m, north_m) * self._step_s
        climb_m = airframe.climb_m_s * self._step_s
        duration = max(math.hypot(east_m, north_m) / step_m, abs(up_m) / climb_m, 1e-9)  # in steps
        steps = max(1, math.ceil(min(duration, 2.0**62) - 1e-9))
        self._aim(station, *to_m, site)
        self._flights[station] = east_m / duration, north_m / duration, up_m / duration, steps
        self.steps_aloft = max(self.steps_aloft, steps)
        return steps

    def fly(self, time_s: float) -> bool:
        """Make the step that ends at this time. Return whether coverage may have changed."""
        self._fly()
        self.steps_aloft -= 1
        return True

    def halt(self, station: int, site: int) -> None:
        """End a station's flight where it is."""
        self._aim(station, *self.point_of(station), site)
        self.steps_left[station] = 0

    def send_to_charge(self, station: int) -> None:
        """Have it turn for the nearest charger, if it has one in reach."""

    def jump(self, station: int, to_m: Point3, site: int) -> bool:
        """Move at once, unless a station holds that point. Return whether it moved."""
        return self._jump(station, *to_m, site)
