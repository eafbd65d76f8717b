"""Observations and the state, as arrays scaled for a neural network."""

from typing import Final

import numpy as np

from abm.env.control import Control
from abm.kernels import Floats, Singles, brief_kernel
from abm.learning import observation as heard
from abm.world.fleet import SERVED, SITE, UP, X_M, Y_M

# A station's x, y and count, the x and y of its site, and one figure more.
PER_STATION: Final = 6
PER_USER: Final = 3


@brief_kernel
def _describe(
    out: Singles, x_m: float, y_m: float, served: float, site: float, sites: Floats, scale: Floats
) -> None:
    out[0], out[1] = max(0.0, x_m) / scale[0], max(0.0, y_m) / scale[1]
    out[2], out[3], out[4] = served / scale[2], sites[int(site), 0], sites[int(site), 1]


@brief_kernel
def _as_heard(out: Singles, known: Floats, sites: Floats, scale: Floats, progress: float) -> None:
    for me in range(len(known)):
        for sender, row in enumerate(known[me]):
            if row[heard.SITE] >= 0:
                place = 0 if sender == me else sender + (sender < me)
                part = out[me, PER_STATION * place :]
                x_m, y_m = row[heard.X_M], row[heard.Y_M]
                _describe(part, x_m, y_m, row[heard.SERVED], row[heard.SITE], sites, scale)
                part[5] = 1 / (1 + row[heard.AGE_S] / scale[3])
        out[me, -1] = progress


@brief_kernel
def _as_is(out: Singles, status: Floats, sites: Floats, scale: Floats, progress: float) -> None:
    for station in range(len(status)):
        part, row = out[PER_STATION * station :], status[station]
        _describe(part, row[X_M], row[Y_M], row[SERVED], row[SITE], sites, scale)
        part[5] = row[UP]
    out[-1] = progress


class Features:
    """Positions are shares of the area's size, and counts are shares of all users."""

    def __init__(self, control: Control) -> None:
        self._control, world = control, control.model.world
        self._size_m = world.area.size_m
        self._sites = world.sites.positions_m / self._size_m
        self._scale = np.array([*self._size_m, control.users, control.scenario.broadcast_every_s])
        self.size = PER_STATION * control.stations + 1
        self.state_size = self.size + PER_USER * control.users

    def of_stations(self, known: Floats) -> Singles:
        """Return a row for each station: its own figures, the others' as heard, and the time."""
        out = np.zeros((len(known), self.size), np.float32)
        _as_heard(out, known, self._sites, self._scale, self._control.progress)
        return out

    def of_fleet(self) -> Singles:
        """Return every station's true figures, then the time."""
        out = np.empty(self.size, np.float32)
        _as_is(out, self._control.status, self._sites, self._scale, self._control.progress)
        return out

    def of_world(self) -> Singles:
        """Return the fleet's, then each user's x, y and 1 (served), 0 (not) or -1 (absent)."""
        world = self._control.model.world
        users = np.column_stack([world.users_m / self._size_m, world.server >= 0])
        users[np.isnan(users[:, 0])] = 0, 0, -1
        return np.concatenate([self.of_fleet(), users.ravel()], dtype=np.float32)
