"""The kernel that finds each user's strongest station and its SINR.

A loss with arctangents and powers is too dear to work out for every user and station, so the
SNR is interpolated in a table over the squared ground distance. The table's points are the
floats with a 9-bit fraction, so that a distance's own bits are its index.
"""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, kernel
from abm.world.radio.base import BATCH, UNSERVED

# The low bits of a float, which say how far it is from one point of the table to the next.
BETWEEN_BITS: Final = 52 - 9
# Nothing is received from further than this, about 95,000 km.
FURTHEST_M2: Final = 2.0**53


def table_distances_m(altitude_m: float) -> Floats:
    """Return the table's ground distances: 0.1% apart or less, from 2⁻²⁰ of the altitude on."""
    nearest_m2 = 4.0 ** (np.floor(np.log2(altitude_m)) - 20)
    first, last = np.array([nearest_m2, FURTHEST_M2]).view(np.int64) >> BETWEEN_BITS
    return np.sqrt((np.arange(first, last + 2) << BETWEEN_BITS).view(np.float64))


@kernel
def _look_up(ground_m2: Floats, table: Floats, nearest_m2: float) -> None:
    """Replace each squared distance by the SNR there."""
    for i in range(len(ground_m2)):
        held_m2 = ground_m2[i] if ground_m2[i] < FURTHEST_M2 else FURTHEST_M2  # NaN too
        ground_m2[i] = max(held_m2, nearest_m2)
    bits, first = ground_m2.view(np.int64), np.float64(nearest_m2).view(np.int64)
    for i in range(len(ground_m2)):
        index = np.uint64((bits[i] - first) >> BETWEEN_BITS)
        share = (bits[i] & (2**BETWEEN_BITS - 1)) * 2.0**-BETWEEN_BITS
        ground_m2[i] = table[index] + share * (table[index + np.uint64(1)] - table[index])


@kernel
def serve(
    start: int,
    stop: int,
    users_m: Floats,
    stations_m: Floats,
    server: Ints,
    sinr: Floats,
    min_sinr: float,
    interferes: float,
    table: Floats,
    edge_m2: float,
    altitude_m2: float,
    snr_at_1_m: float,
) -> None:
    """Write each user's station, and its SINR too unless `sinr` is empty.

    The SNR comes from `table`, which begins at `edge_m2`. With an empty table it is that of free
    space, inside a cone that ends at `edge_m2`.
    """
    rows, best = np.empty((3, BATCH)), np.zeros(BATCH, np.int64)
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        x, y, found = users_m[first:last, 0], users_m[first:last, 1], server[first:last]
        snr, signal, others = rows[0, : len(x)], rows[1], rows[2]
        signal[:], others[:] = 0.0, 1.0
        for station in range(len(stations_m)):
            at_x, at_y = stations_m[station, 0], stations_m[station, 1]
            for i in range(len(x)):
                snr[i] = (x[i] - at_x) ** 2 + (y[i] - at_y) ** 2
            if len(table):
                _look_up(snr, table, edge_m2)
            else:
                for i in range(len(x)):
                    snr[i] = snr_at_1_m / (snr[i] + altitude_m2) if snr[i] <= edge_m2 else 0.0
            for i in range(len(x)):
                best[i] += (station - best[i]) & -np.int64(snr[i] > signal[i])
                others[i] += interferes * min(snr[i], signal[i])
                signal[i] = max(snr[i], signal[i])
        for i in range(len(x)):
            found[i] = best[i] if signal[i] > min_sinr * others[i] else UNSERVED
        for i in range(len(x) if len(sinr) else 0):
            sinr[first + i] = signal[i] / others[i]
