"""Admission: each station takes users, best signal first, while it has room.

The result is that of going through all links from the best SINR down, and making each whose user
is still free and whose station has room. It is found with no sort of all users, by deferred
acceptance (Gale and Shapley, 1962): a station that is over-full drops its worst, and they try the
next best station that would have them. A histogram of each station's signals says where to cut.
"""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, kernel
from abm.state import States
from abm.world.radio.base import UNSERVED
from abm.world.radio.channel import Laws
from abm.world.service.links import link_sinrs
from abm.world.service.shares import spectral_efficiency
from abm.world.service.terms import SLACK, Terms

# A link's rank is its SINR's bits, with the user's number in the lowest, so that none are equal.
USER_MASK: Final = (1 << 24) - 1
# The histogram has four bins to an octave of SINR, from 2⁻¹² up.
BINS: Final = 256
BIN_SHIFT: Final = 50
FIRST_BIN: Final = (1023 - 12) * 4
BLOCK: Final = 128
FITS: Final = -1
END: Final = -1


@kernel
def _rank(sinr: float, user: int) -> int:
    return (np.float64(sinr).view(np.int64) | USER_MASK) - user  # type: ignore[return-value]


@kernel
def _bin(rank: int) -> np.uint64:
    return np.uint64(min(max((rank >> BIN_SHIFT) - FIRST_BIN, 0), BINS - 1))


@kernel
def _needs_hz(out: Floats, sinr: Floats, demand_bit_s: float) -> None:
    if not demand_bit_s:
        out[:] = 0
        return
    spectral_efficiency(out, sinr)
    for i in range(len(out)):
        out[i] = demand_bit_s / out[i]


@kernel
def _cut(histogram: Floats, room_users: float, room_hz: float) -> tuple[int, float, float]:
    """Return the bin in which a station fills up, or FITS, and the room that those above leave."""
    for index in range(BINS - 1, -1, -1):
        if histogram[index, 0] > room_users or histogram[index, 1] > room_hz:
            return index, room_users, room_hz
        room_users, room_hz = room_users - histogram[index, 0], room_hz - histogram[index, 1]
    return FITS, room_users, room_hz


@kernel
def _offer(
    best: Ints, best_sinr: Floats, users: Ints, sinr: Floats, station: int, threshold: int
) -> None:
    """Make a station each user's best, where it is better and the link passes its threshold."""
    for i in range(len(users)):
        offer = sinr[i] if _rank(sinr[i], users[i]) > threshold else 0.0
        best[i] += (station - best[i]) & -np.int64(offer > best_sinr[i])
        best_sinr[i] = max(offer, best_sinr[i])


@kernel
def admit(
    users_m: Floats,
    stations: States,
    server: Ints,
    sinr: Floats,
    laws: Laws,
    tables: Floats,
    leaks: Floats,
    terms: Terms,
    demand_bit_s: float,
) -> None:
    """Mend `server` and `sinr`, which hold each user's first choice. The demand is per user."""
    count, users = len(stations), len(server)
    needs_hz, histograms = np.empty(users), np.zeros((count, BINS, 2))
    # Each station's users, as a linked list.
    heads, after = np.full(count, END, np.int32), np.empty(users, np.int32)
    _needs_hz(needs_hz, sinr, demand_bit_s)
    waiting = np.empty(users + 1, np.int32)
    applicants = 0
    for user in range(users):
        waiting[applicants] = user
        applicants += server[user] >= 0

    # A station takes no rank at or below its threshold. `left` is its room above its cut.
    thresholds, cuts = np.zeros(count, np.int64), np.full(count, FITS)
    left, changed = np.empty((count, 2)), np.zeros(count, np.bool_)
    ranks, rows = np.empty(users, np.int64), np.empty((count, BLOCK))
    x_m, y_m, offered_hz = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    best, best_sinr = np.empty(BLOCK, np.int64), np.empty(BLOCK)
    shares_one_band = len(laws) == 1 and laws[0].interferes > 0
    while True:
        # 1. The applicants join their stations, which find where they are over-full.
        for user in waiting[:applicants]:
            own, place = np.uint16(server[user]), _bin(_rank(sinr[user], user))
            histograms[own, place, 0] += 1
            histograms[own, place, 1] += needs_hz[user]
            after[user], heads[own], changed[own] = heads[own], user, True
        lowest = np.iinfo(np.int64).max
        for number in range(count):
            if changed[number]:
                given = terms[stations[number].fleet]
                room_hz = given.band_hz * given.beams * SLACK
                cut, left[number, 0], left[number, 1] = _cut(
                    histograms[number], given.max_users, room_hz
                )
                cuts[number], changed[number] = cut, False
                if cut > 0:
                    thresholds[number] = max(thresholds[number], (cut + FIRST_BIN) << BIN_SHIFT)
            if stations[number].up:
                lowest = min(lowest, thresholds[number])
        # 2. The station with the highest cut goes first: those whom it drops can hardly displace
        # anyone from one that is already cut. Only the bin at its cut needs sorting.
        full = np.argmax(cuts)
        if cuts[full] == FITS:
            return

        cut, user, drops, borderline = cuts[full], heads[full], 0, 0
        heads[full], cuts[full], histograms[full, : cut + 1] = END, FITS, 0.0
        while user != END:
            rank, following = _rank(sinr[user], user), after[user]
            index = np.int64(_bin(rank))
            waiting[drops], ranks[borderline] = user, -rank
            drops, borderline = drops + (index < cut), borderline + (index == cut)
            after[user] = heads[full]
            heads[full] = user if index > cut else heads[full]
            user = following
        room_users, room_hz = left[full, 0], left[full, 1]
        for rank in -np.sort(ranks[:borderline]):
            user = USER_MASK - (rank & USER_MASK)
            room_users, room_hz = room_users - 1, room_hz - needs_hz[user]
            if room_users >= 0 and room_hz >= 0:
                histograms[full, cut, 0] += 1
                histograms[full, cut, 1] += needs_hz[user]
                after[user], heads[full] = heads[full], user
            else:
                thresholds[full], waiting[drops] = max(thresholds[full], rank), user
                drops += 1

        # 3. Those who were dropped apply to their best station that would have them.
        retrying = 0
        for user in waiting[:drops]:
            server[user], waiting[retrying] = UNSERVED, user
            # On one band, the product of two stations' SINRs is below 1.
            jammed = shares_one_band and sinr[user] * laws[0].min_sinr > 1
            retrying += _rank(sinr[user], user) > lowest and not jammed
        applicants = 0
        for first in range(0, retrying, BLOCK):
            block = waiting[first : min(first + BLOCK, retrying)]
            size = len(block)
            for i, user in enumerate(block):
                x_m[i], y_m[i] = users_m[user, 0], users_m[user, 1]
            link_sinrs(rows, x_m[:size], y_m[:size], stations, laws, tables, leaks, True)
            best[:], best_sinr[:] = UNSERVED, 0.0
            for number in range(count):
                if number != full:
                    _offer(best, best_sinr, block, rows[number], number, thresholds[number])
            _needs_hz(offered_hz[:size], best_sinr, demand_bit_s)
            for i, user in enumerate(block):
                if best[i] >= 0:
                    server[user], sinr[user], needs_hz[user] = best[i], best_sinr[i], offered_hz[i]
                    waiting[applicants] = user
                    applicants += 1
