"""Whose service can have changed when one station has moved. The rest need no measuring."""

import numpy as np

from abm.kernels import Floats, Ints, brief_kernel
from abm.state import States
from abm.world.radio.channel import Laws, signal


@brief_kernel
def find_disturbed(
    users_m: Floats,
    stations: States,
    server: Ints,
    laws: Laws,
    tables: Floats,
    before: States,
    numbers: Ints,
    found_m: Floats,
    moved: int,
) -> int:
    """List them in `numbers`, and their positions in `found_m`. Return how many they are.

    `before` holds the station's state before its move.
    """
    x, y, law = users_m[:, 0], users_m[:, 1], laws[stations[moved].fleet]
    now, then = np.empty(len(x)), np.zeros(len(x))
    signal(now, x, y, stations[moved], law, tables)
    interference = False
    for each in laws:
        interference |= each.interferes > 0
    if interference:
        signal(then, x, y, before[0], law, tables)
    # An interferer disturbs whoever hears it at all.
    floor = 0.0 if law.interferes else law.min_sinr
    rival = np.empty(1)
    count = 0
    for i in range(len(x)):
        if not ((now[i] > floor) | (then[i] > floor) | (server[i] == moved)):
            continue
        if not interference and server[i] >= 0 and server[i] != moved:
            station = stations[server[i]]
            signal(rival, x[i : i + 1], y[i : i + 1], station, laws[station.fleet], tables)
            if rival[0] > now[i]:
                continue
        numbers[count], found_m[count, 0], found_m[count, 1] = i, x[i], y[i]
        count += 1
    return count
