"""Which counts the filter takes in, and what they say of the rate of fading."""

import math
from typing import Any, Final, TypeAlias

import numpy as np

from abm.kernels import Floats, Singles, brief_kernel
from abm.learning.cooperative.footprints import Footprints, Grid, Row, lay, touch, weigh
from abm.learning.cooperative.kalman import correct, forecast
from abm.learning.cooperative.peers import Peer, Peers, reckon_m

GAUGE_RATE, GAUGE_TARGET = 0.05, 0.07  # η and λ
LEAST_Q, FIRST_Q, MOST_Q = 1e-4, 0.003, 0.05

# These only save work. A count is news after a flight of `MOVED` footprint units, or unchanged
# after `UNCHANGED_HOPS`. Beyond `NEAR` units, only `FAR_COUNTS` are taken at a time, in rotation.
MOVED, UNCHANGED_HOPS, NEAR, FAR_COUNTS = 0.25, 8, 3.0, 6

Gauge: TypeAlias = Any
GAUGE: Final = np.dtype(
    [
        *((name, float) for name in ("hop_s", "q", "rate")),
        *((name, float) for name in ("squared", "expected")),  # Σe² and ΣS, of counts after a move
        ("turn", np.int64),
    ]
)


@brief_kernel
def _units(grid: Grid, east_m: float, north_m: float) -> float:
    return math.sqrt((east_m / grid.unit_x_m) ** 2 + (north_m / grid.unit_y_m) ** 2)


@brief_kernel
def _as_at(own: Peer, track: Peers, time_s: float) -> Peer:
    """Return its own state that is nearest in time to a message that came late."""
    if time_s < own.sent_s:
        for past in track:
            if past.known and abs(past.sent_s - time_s) < abs(own.sent_s - time_s):
                own = past
    return own


@brief_kernel
def _match(gauge: Gauge, normalised: float, moved: float, hops: float, stations: int) -> None:
    """Equation 4: covariance matching, on e²/S. A small move explains a part of that."""
    ratio = min(normalised / (GAUGE_TARGET + moved / 2), 9.0)  # so that no one outlier decides
    gauge.q *= math.exp(gauge.rate * min(hops, 4.0) / min(stations, 8) * (ratio - 1))
    gauge.q = min(max(gauge.q, LEAST_Q), MOST_Q)


@brief_kernel
def take_in(
    gauge: Gauge,
    grid: Grid,
    mean: Floats,
    floor: Floats,
    covariance: Singles,
    h: Row,
    prints: Footprints,
    peers: Peers,
    track: Peers,
    me: int,
) -> int:
    """Correct the map by the counts that are news, and return how many those were."""
    stations, own, taken = len(peers), peers[me], 0
    track[gauge.turn % len(track)] = own
    gauge.turn += 1
    first = gauge.turn * FAR_COUNTS % stations
    for turn in range(stations):
        sender = first + turn - stations * (first + turn >= stations)
        peer = peers[sender]
        is_far = _units(grid, peer.x_m - own.x_m, peer.y_m - own.y_m) > NEAR
        if not peer.known or (is_far and turn >= FAR_COUNTS):
            continue
        climbed = abs(peer.altitude_m - peer.used_altitude_m) / max(peer.altitude_m, 1.0)
        moved = _units(grid, peer.x_m - peer.used_x_m, peer.y_m - peer.used_y_m) + climbed
        hovers = peer.x_m == peer.to_x_m and peer.y_m == peer.to_y_m
        hops, changed = (peer.sent_s - peer.used_s) / gauge.hop_s, peer.part != peer.used_part
        if moved <= (0.0 if hovers else MOVED) and hops < (1 if changed else UNCHANGED_HOPS):
            continue

        lay(prints[0], grid, peer.x_m, peer.y_m, peer.a_m, peer.b_m)
        prints[0].jams, is_full, peer.take = peer.own_fleet, peer.served >= peer.capacity, 1.0
        if is_full:
            lone = forecast(h[: weigh(h, grid, prints[0], prints[:0], False)], mean)
            peer.take = peer.served / max(lone, peer.served)
        near, is_sure = 1, True
        for number in range(stations):
            other = _as_at(own, track, peer.sent_s) if number == me else peers[number]
            if number != sender and other.known:
                x_m, y_m = reckon_m(other, peer.sent_s)
                lay(prints[near], grid, x_m, y_m, other.a_m, other.b_m)
                prints[near].take, prints[near].jams = other.take, other.own_fleet
                if touch(prints[0], prints[near]):
                    near += 1
                    is_sure &= own.sent_s - other.heard_s < other.period_s
        row = h[: weigh(h, grid, prints[0], prints[1:near], False)]
        squared, expected = correct(mean, floor, covariance, row, peer.part, is_full)
        if moved > MOVED:
            gauge.squared, gauge.expected = gauge.squared + squared, gauge.expected + expected

        # A change in the ground that it serves is a neighbour's move, and a silent one may be gone.
        cells = row["share"].sum() if is_sure else math.nan
        moved += MOVED * abs(cells - peer.used_cells)
        if gauge.rate and moved < MOVED:
            _match(gauge, changed * squared / expected, moved, hops, stations)
        peer.used_x_m, peer.used_y_m, peer.used_altitude_m = peer.x_m, peer.y_m, peer.altitude_m
        peer.used_part, peer.used_s, peer.used_cells = peer.part, peer.sent_s, cells
        taken += 1
    return taken
