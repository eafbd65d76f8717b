"""The stations' rows: where each one is, where it is going, and what it serves."""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats, brief_kernel, direct
from abm.scenario import Scenario
from abm.world.sites import Sites

# The columns of `Fleet.status`. A station broadcasts its row while it is up.
X_M, Y_M, SERVED, SITE, UP = range(5)
STATUS_COLUMNS: Final = 5
# The columns of a flight.
TO_X_M, TO_Y_M, STEP_X_M, STEP_Y_M, STEPS_LEFT = range(5)


@brief_kernel
def _fly(status: Floats, flights: Floats) -> None:
    for station in range(len(status)):
        left = flights[station, STEPS_LEFT]
        if left > 1:
            status[station, X_M] += flights[station, STEP_X_M]
            status[station, Y_M] += flights[station, STEP_Y_M]
        elif left == 1:
            status[station, X_M] = flights[station, TO_X_M]
            status[station, Y_M] = flights[station, TO_Y_M]
        flights[station, STEPS_LEFT] = max(left - 1, 0)


class Fleet:
    """Stations fly straight, at a constant speed, to sites."""

    def __init__(self, scenario: Scenario, sites: Sites, rng: np.random.Generator) -> None:
        self.count, self._start_m = scenario.stations.count, scenario.stations.start_m
        self.status = np.zeros((self.count, STATUS_COLUMNS), order="F")
        self.positions_m, self.served = self.status[:, :SERVED], self.status[:, SERVED]
        self._sites, self._sites_m, self._rng = sites, sites.positions_m.tolist(), rng
        self._step_m = (scenario.stations.speed_m_s or math.inf) * scenario.time.step_s
        self._flights = np.zeros((self.count, 5))
        self.steps_left = self._flights[:, STEPS_LEFT]
        self._fly = direct(_fly, self.status, self._flights)

    def begin_episode(self) -> None:
        if self._start_m:
            self.sites = [self._sites.nearest(point_m) for point_m in self._start_m]
        else:
            self.sites = self._rng.choice(len(self._sites), self.count, replace=False).tolist()
        self.positions_m[:] = self._start_m or self._sites.positions_m[self.sites]
        self.status[:, SITE], self.status[:, UP] = self.sites, 1
        self._flights[:] = 0
        self.steps_aloft = 0  # until the last flight ends

    def depart(self, station: int, site: int) -> int:
        """Start a flight, and return the number of steps that it takes."""
        to_x, to_y = self._sites_m[site]
        dx, dy = to_x - self.status.item(station, X_M), to_y - self.status.item(station, Y_M)
        self.sites[station] = self.status[station, SITE] = site
        if not (dx or dy):
            return 0
        length = math.hypot(dx, dy) / self._step_m
        steps = max(1, math.ceil(length - 1e-9))
        self._flights[station] = to_x, to_y, dx / length, dy / length, steps
        self.steps_aloft = max(self.steps_aloft, steps)
        return steps

    def fly(self) -> None:
        self._fly(self.status, self._flights)
        self.steps_aloft -= 1

    def jump(self, station: int, site: int) -> bool:
        """Move at once, unless another station holds the site. Return whether it moved."""
        status, (to_x, to_y) = self.status, self._sites_m[site]
        if site in self.sites and [to_x, to_y] in self.positions_m.tolist():
            return False
        self.sites[station] = status[station, SITE] = site
        status[station, X_M], status[station, Y_M] = to_x, to_y
        return True
