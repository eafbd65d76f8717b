"""How a station shares its band among those whom it serves, and what that adds up to."""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, brief_kernel, kernel
from abm.state import States
from abm.world.service.tally import tally
from abm.world.service.terms import Terms

ROOT_HALF_BITS: Final = int(np.float64(math.sqrt(0.5)).view(np.int64))
# log2((1 + t) / (1 − t)) / t as a series in t², from the highest power down.
SERIES: Final = tuple(2 / math.log(2) / odd for odd in range(15, 0, -2))


@kernel
def spectral_efficiency(out: Floats, sinr: Floats) -> None:
    """Write log2(1 + SINR), to 13 digits. The library's logarithm takes one number at a time."""
    for i in range(len(out)):
        bits = np.float64(1 + sinr[i]).view(np.int64)
        octave = (bits - ROOT_HALF_BITS) >> 52
        within = np.int64(bits - (octave << 52)).view(np.float64)
        t, series = (within - 1 if octave else sinr[i]) / (within + 1), 0.0
        for term in SERIES:
            series = series * (t * t) + term
        out[i] = np.int32(octave) + t * series


@brief_kernel
def _totals(server: Ints, values: Floats, stations: int) -> Floats:
    """Return the sum of the values of each station's users, after that of the unserved."""
    # Neighbours often share a station; four tables keep their additions from queueing.
    sums = np.zeros((stations + 1, 4))
    for i in range(len(values)):
        sums[np.uint16(server[i] + 1), i & 3] += values[i]
    return sums[:, 0] + sums[:, 1] + sums[:, 2] + sums[:, 3]


@brief_kernel
def share_bands(
    server: Ints,
    sinr: Floats,
    rate_bit_s: Floats,
    stations: States,
    loads: Floats,
    terms: Terms,
    people: float,
    demand_bit_s: float,
) -> None:
    """Write each user's rate, and each station's count and load: the share of its room in use.

    Each active person gets the band that the demand needs, and an equal part of what is left,
    but no more than one beam.
    """
    tally(server, stations)
    spectral_efficiency(rate_bit_s, sinr)  # in bit/s/Hz, until the last loop
    # Row 0 is for the unserved.
    needs_hz = np.zeros(len(stations) + 1)
    if demand_bit_s:
        needs_hz = _totals(server, demand_bit_s / rate_bit_s, len(stations))
    spare_hz, beam_hz = np.zeros(len(stations) + 1), np.zeros(len(stations) + 1)
    for number in range(len(stations)):
        given, count = terms[stations[number].fleet], stations[number].served
        whole_hz, needed_hz = given.band_hz * given.beams, people * needs_hz[number + 1]
        loads[number] = max(count / given.max_users, needed_hz / whole_hz if demand_bit_s else 0.0)
        spare_hz[number + 1] = max(whole_hz - needed_hz, 0.0) / (people * max(count, 1))
        beam_hz[number + 1] = given.band_hz
    for i in range(len(rate_bit_s)):
        row, bit_s_hz = np.uint16(server[i] + 1), rate_bit_s[i]
        rate_bit_s[i] = min(demand_bit_s + spare_hz[row] * bit_s_hz, beam_hz[row] * bit_s_hz)


@brief_kernel
def add_up(server: Ints, worth: Floats, stations: States, cost_per_w: float) -> bool:
    """Write each station's part of the objective. Return whether all are finite."""
    parts = _totals(server, worth, len(stations))[1:]
    for number, station in enumerate(stations):
        station.objective = parts[number] - cost_per_w * station.power_w
    return math.isfinite(parts.sum())
