"""Service over time: running sums for each user and station, which do not grow with the run."""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, bind, brief_kernel
from abm.state import States
from abm.world.objective import Served
from abm.world.radio.base import UNSERVED

# The rows of `counts`, in steps or in number.
PRESENT, SERVED, OUTAGE, LONGEST_OUTAGE, HANDOVERS, LAST_STATION = range(6)
# The columns of `curves`, each a sum over a bin's steps. RATED counts those with any rate.
CURVE: Final = np.dtype([(name, float) for name in ("present", "served", "rate", "jain", "rated")])
# Sums over the steps, for each station.
LOAD: Final = np.dtype([(name, float) for name in ("up", "served", "load")])
CURVE_POINTS: Final = 1_000


@brief_kernel
def _add(
    users_m: Floats,
    server: Ints,
    rate_bit_s: Floats,
    stations: States,
    loads: Floats,
    counts: Ints,
    rates: Floats,
    by_station: States,
    curves: States,
    point: int,
) -> None:
    x_m, one = users_m[:, 0], np.int32(1)
    present, served, last = counts[PRESENT], counts[SERVED], counts[LAST_STATION]
    outage, longest, handovers = counts[OUTAGE], counts[LONGEST_OUTAGE], counts[HANDOVERS]
    here = np.int32(0)
    for i in range(len(server)):
        is_here = np.int32(not np.isnan(x_m[i]))
        here = np.int32(here + is_here)
        present[i] += is_here
        outage[i] = np.int32(outage[i] + one) & -np.int32(is_here & (server[i] < 0))
    for i in range(len(server)):
        longest[i] = max(longest[i], outage[i])
    for i in range(len(server)):
        now = np.int32(server[i])
        served[i] += now >= 0
        handovers[i] += (now >= 0) & (last[i] >= 0) & (now != last[i])
        last[i] = now
    total = squares = 0.0
    for i in range(len(server)):
        rates[i] += rate_bit_s[i]
        total, squares = total + rate_bit_s[i], squares + rate_bit_s[i] ** 2
    curve = curves[point]
    curve.present += here
    if squares > 0:
        curve.rate += total
        curve.jain += total**2 / (here * squares)
        curve.rated += 1
    for number, station in enumerate(stations):
        curve.served += station.served
        by_station[number].up += station.up
        by_station[number].served += station.served
        by_station[number].load += loads[number]


class Meter:
    """Adds up each step as it ended. `rates` holds each user's sum of rates, in bit/s × steps."""

    def __init__(self, users: Served, stations: States, loads: Floats, total_steps: int) -> None:
        self.counts = np.zeros((LAST_STATION + 1, len(users.station)), np.int32)
        self.rates, self.by_station = np.zeros(len(users.station)), np.zeros(len(stations), LOAD)
        self.steps, self.width = 0, -(-total_steps // CURVE_POINTS)
        self.curves = np.zeros(-(-total_steps // self.width), CURVE)
        now = users.positions_m, users.station, users.rate_bit_s, stations, loads
        sums = self.counts, self.rates, self.by_station, self.curves
        self._add, self._is_early = bind(_add, *now, *sums, then=(int,)), False
        self.begin_episode()

    def begin_episode(self) -> None:
        """Neither an outage nor a handover spans two episodes."""
        self.counts[OUTAGE], self.counts[LAST_STATION] = 0, UNSERVED

    def end_step(self) -> None:
        """Add the step that the world is about to leave, unless `catch_up` has."""
        if self._is_early:
            self._is_early = False
        elif (point := self.steps // self.width) < len(self.curves):
            self._add(point)
            self.steps += 1

    def catch_up(self, steps_done: int) -> None:
        """Add the last finished step now, so that the sums can be read."""
        if self.steps < steps_done:
            self.end_step()
            self._is_early = True
