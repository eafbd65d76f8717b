"""The free-space radio: a downward cone, with noise and interference from the other stations."""

import math
from typing import Annotated, Final

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints, kernel
from abm.scenario import Scenario
from abm.world.radio.base import BATCH, UNSERVED
from abm.world.radio.budget import (
    MAX_DB,
    Budget,
    Decibels,
    Positive,
    SinrRadio,
    Watts,
    free_space_loss_db,
)

# More than any station's number, so that a sum of marks tells one cone from several.
MARK: Final = 1 << 32


@kernel
def _serve_alone(
    start: int, stop: int, users_m: Floats, stations_m: Floats, server: Ints, cone_m2: float
) -> None:
    """Serve the users who are under exactly one cone."""
    marks = np.empty(BATCH, np.int64)
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        x, y, found = users_m[first:last, 0], users_m[first:last, 1], server[first:last]
        marks[:] = -MARK
        for station in range(len(stations_m)):
            at_x, at_y = stations_m[station, 0], stations_m[station, 1]
            for i in range(len(x)):
                under = (x[i] - at_x) ** 2 + (y[i] - at_y) ** 2 <= cone_m2
                marks[i] += (MARK + station) & -np.int64(under)
        for i in range(len(x)):
            found[i] = marks[i] if np.uint64(marks[i]) < np.uint64(MARK) else UNSERVED


class FreeSpace(SinrRadio, kind="free_space"):
    """Power received is P (c / 4π f d)² inside the cone (Friis), and nothing outside it."""

    class Settings(Budget):
        beam_deg: Annotated[float, Field(ge=0.01, lt=180)] = 60
        """The cone's full angle."""
        frequency_hz: Positive = 2.4e9
        power_w: Watts = 1
        """What each station transmits."""
        bandwidth_hz: Positive = 200e3
        noise_figure_db: Decibels = 0
        min_sinr_db: Decibels = 40
        """A user is served above this. Left out with `power_w`: at most the SNR on the rim."""
        interference: bool = True
        """Whether all stations share one band. If not, each has `bandwidth_hz` to itself."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        """With neither power nor threshold given, serve the whole cone from any altitude."""
        given = scenario.radio
        if {"power_w", "min_sinr_db"} & given.model_fields_set:
            return scenario
        rim_m = np.array(scenario.stations.altitude_m / math.cos(math.radians(given.beam_deg / 2)))
        rim_db = given.spare_db() - float(free_space_loss_db(rim_m, given.frequency_hz))
        least_db = max(-MAX_DB, float(math.floor(rim_db)))
        return scenario.changed("radio.min_sinr_db", min(given.min_sinr_db, least_db))

    def loss_db(self, ground_m: Floats) -> Floats:
        loss_db = free_space_loss_db(
            np.hypot(ground_m, self.altitude_m), self.settings.frequency_hz
        )
        return np.where(ground_m**2 <= self._cone_m2, loss_db, np.inf)

    def setup(self) -> None:
        given, altitude_m2 = self.settings, self.altitude_m**2
        self._cone_m2 = altitude_m2 * math.tan(math.radians(given.beam_deg / 2)) ** 2
        super().setup()
        below = self.snr(np.zeros(1)).item()
        self.law = np.empty(0), self._cone_m2, altitude_m2, below * altitude_m2
        # Two cones jam each other if even a user below one and on the rim of the other is lost.
        rim = below * altitude_m2 / (altitude_m2 + self._cone_m2)
        if given.interference and below / (1 + rim) <= self.min_sinr < rim:
            self.overlap = "unserved"

    def serve(self, users_m: Floats, stations_m: Floats, server: Ints) -> None:
        if self.overlap == "unserved":
            self.threads.run(_serve_alone, len(server), users_m, stations_m, server, self._cone_m2)
        else:
            super().serve(users_m, stations_m, server)
