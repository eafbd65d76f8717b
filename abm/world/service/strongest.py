"""The general rule: each user takes the best SINR among the stations that can serve it."""

import numpy as np

from abm.kernels import Floats, Ints, kernel
from abm.state import States
from abm.world.radio.base import UNSERVED
from abm.world.radio.channel import BATCH, Laws, signal
from abm.world.radio.shadowing import SHADE_ROWS, draw_shades, shade


@kernel
def _offer(
    server: Ints, sinr: Floats, best: Ints, strongest: Floats, noise: Floats, min_sinr: float
) -> None:
    """Let each user take one fleet's strongest station, if that serves it better."""
    for i in range(len(server)):
        before, ratio = sinr[i], strongest[i] / noise[i]
        serves, unserved, better = strongest[i] > min_sinr * noise[i], server[i] < 0, ratio > before
        takes = (serves & (unserved | better)) | (unserved & better)
        # A mask in place of a branch, so that the loop is vectorised.
        server[i] += (best[i] - server[i]) & -np.int64(takes & serves)
        sinr[i] = ratio if takes else before


@kernel
def serve(
    start: int,
    stop: int,
    users_m: Floats,
    stations: States,
    server: Ints,
    laws: Laws,
    tables: Floats,
    leaks: Floats,
    sinr: Floats,
) -> None:
    """Write each user's station. Unless `sinr` is empty, write its SINR, or if unserved its best.

    `leaks[f, g]` turns the SNR of a station of fleet g into its interference with fleet f.
    """
    # For each fleet: a user's strongest station, its signal, and the noise with the other signals.
    bests = np.zeros((len(laws), BATCH), np.int64)
    signals, noises = np.empty((len(laws), BATCH)), np.empty((len(laws), BATCH))
    scratch, chosen = np.empty(BATCH), np.empty(BATCH)
    shades = np.empty((len(laws), SHADE_ROWS, BATCH), np.float32)
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        x, y, found = users_m[first:last, 0], users_m[first:last, 1], server[first:last]
        snr = scratch[: len(x)]
        signals[:, : len(x)], noises[:, : len(x)] = 0.0, 1.0
        draw_shades(shades, x, y, laws, tables)
        for number in range(len(stations)):
            if not stations[number].up:
                continue
            fleet = stations[number].fleet
            signal(snr, x, y, stations[number], laws[fleet], tables)
            if laws[fleet].fades:
                shade(snr, x, y, stations[number], laws[fleet], shades[fleet])
            best, strongest, noise = bests[fleet], signals[fleet], noises[fleet]
            interferes = laws[fleet].interferes
            for i in range(len(x)):
                best[i] += (number - best[i]) & -np.int64(snr[i] > strongest[i])
                noise[i] += interferes * min(snr[i], strongest[i])
                strongest[i] = max(snr[i], strongest[i])

        found[:], chosen[:] = UNSERVED, 0.0
        for fleet in range(len(laws)):
            noise = scratch[: len(x)]
            for i in range(len(x)):
                noise[i] = noises[fleet, i]
            for other in range(len(laws)):
                leak = leaks[fleet, other]
                if leak:
                    for i in range(len(x)):
                        noise[i] += leak * (signals[other, i] + noises[other, i] - 1)
            _offer(found, chosen, bests[fleet], signals[fleet], noise, laws[fleet].min_sinr)
        wanted = sinr[first:last]
        for i in range(len(wanted)):
            wanted[i] = chosen[i]
