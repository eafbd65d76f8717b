"""Counting the users that each station serves."""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, brief_kernel, kernel

# Up to this many stations, a vector pass for each beats one pass of scattered additions.
FEW_STATIONS: Final = 8
SLOTS: Final = 1 << 10  # one for each station up to the limit, and one for the unserved


@brief_kernel
def tally(server: Ints, served: Floats) -> None:
    if len(served) <= FEW_STATIONS:
        for station in range(len(served)):
            count = np.int32(0)
            for i in range(len(server)):
                count = np.int32(count + (server[i] == np.int16(station)))
            served[station] = count
        return
    # Neighbours often share a station; four tables keep their additions from queueing.
    counts = np.zeros((SLOTS, 4), np.int32)
    for i in range(len(server)):
        counts[(server[i] + 1) & (SLOTS - 1), i & 3] += 1
    for station in range(len(served)):
        served[station] = counts[station + 1].sum()


@kernel
def tally_part(start: int, stop: int, server: Ints, stations: int) -> Floats:
    served = np.empty(stations)
    tally(server[start:stop], served)
    return served
