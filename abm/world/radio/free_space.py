"""The free-space radio: a downward cone, with noise and interference from the other stations."""

import math
from typing import Annotated, Final

import numpy as np
from pydantic import Field

from abm import scenario
from abm.kernels import Floats, Ints, kernel
from abm.scenario import InputError
from abm.world.radio.base import BATCH, UNSERVED, Radio

SPEED_OF_LIGHT_M_S: Final = 299_792_458.0

Decibels = Annotated[float, Field(ge=-300, le=300)]
Positive = Annotated[float, Field(ge=1e-9, le=1e15)]


@kernel
def _serve(
    start: int,
    stop: int,
    users_m: Floats,
    stations_m: Floats,
    server: Ints,
    cone_m2: float,
    altitude_m2: float,
    noise: float,
    min_sinr: float,
) -> None:
    """Serve each user from the strongest station, where its SINR is above `min_sinr`.

    Powers, `noise` too, are in units of the power received at 1 m, so a station gives 1 / d².
    """
    strongest, others, best = np.empty(BATCH), np.empty(BATCH), np.empty(BATCH, np.int64)
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        x, y, found = users_m[first:last, 0], users_m[first:last, 1], server[first:last]
        strongest[:], others[:] = 0.0, noise
        for station in range(len(stations_m)):
            at_x, at_y = stations_m[station, 0], stations_m[station, 1]
            for i in range(len(x)):
                ground_m2 = (x[i] - at_x) ** 2 + (y[i] - at_y) ** 2
                power = 1 / (ground_m2 + altitude_m2) if ground_m2 <= cone_m2 else 0.0
                best[i] += (station - best[i]) & -np.int64(power > strongest[i])
                others[i] += min(power, strongest[i])
                strongest[i] = max(power, strongest[i])
        for i in range(len(x)):
            found[i] = best[i] if strongest[i] > min_sinr * others[i] else UNSERVED


class FreeSpace(Radio, kind="free_space"):
    """Power received is P (c / 4π f d)² inside the cone (Friis), and nothing outside it."""

    class Settings(scenario.Settings):
        beam_deg: Annotated[float, Field(ge=0.01, lt=180)] = 60
        """The cone's full angle."""
        frequency_hz: Positive = 2.4e9
        min_sinr_db: Decibels = 40
        power_w: Positive = 1
        bandwidth_hz: Positive = 200e3
        noise_dbm_hz: Decibels = -174

    def setup(self) -> None:
        given, altitude_m2 = self.settings, self.altitude_m**2
        at_1_m_w = given.power_w * (SPEED_OF_LIGHT_M_S / (4 * math.pi * given.frequency_hz)) ** 2
        noise = 10 ** ((given.noise_dbm_hz - 30) / 10) * given.bandwidth_hz / at_1_m_w
        min_sinr = 10 ** (given.min_sinr_db / 10)
        cone_m2 = altitude_m2 * math.tan(math.radians(given.beam_deg / 2)) ** 2
        self._budget = cone_m2, altitude_m2, noise, min_sinr

        reach_m2 = min(cone_m2, 1 / (noise * min_sinr) - altitude_m2)
        if reach_m2 <= 0:
            snr_db = -10 * math.log10(noise * altitude_m2)
            problem = f"no user can reach it: the best SNR is {snr_db:.1f} dB; use less than that"
            raise InputError(problem, "radio.min_sinr_db")
        self.reach_m = (math.sqrt(reach_m2),) * 2
        # Two cones jam each other if even a user below one and on the rim of the other is lost.
        best_sinr = 1 / altitude_m2 / (noise + 1 / (altitude_m2 + cone_m2))
        if reach_m2 == cone_m2 and best_sinr <= min_sinr:
            self.overlap = "unserved"

    def serve(self, users_m: Floats, stations_m: Floats, server: Ints) -> None:
        self.threads.run(_serve, len(server), users_m, stations_m, server, *self._budget)
