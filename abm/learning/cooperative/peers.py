"""What a station remembers of every station, so that a poor link does not make them vanish."""

import math
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Floats, brief_kernel
from abm.learning.base import Briefing
from abm.state import States

# A station is given up once its silence is this many times as long as is usual for it.
PATIENCE: Final = 6

Peer: TypeAlias = Any
Peers: TypeAlias = NDArray[np.void]
PEER: Final = np.dtype(
    [
        ("known", np.bool_),
        ("own_fleet", np.bool_),
        *(
            (name, np.float64)
            for name in (
                *("speed_m_s", "capacity"),
                # From its last message.
                *("x_m", "y_m", "altitude_m", "to_x_m", "to_y_m", "to_altitude_m"),
                *("served", "part", "sent_s"),
                *("a_m", "b_m", "to_a_m", "to_b_m"),  # its footprint's semi-axes, then and there
                *("heard_s", "period_s"),  # when that came, and the time between two broadcasts
                "missed",  # how many broadcasts are lost, on average, between two that come
                # The last of its messages that the filter took in.
                *("used_x_m", "used_y_m", "used_altitude_m", "used_part", "used_s"),
                "used_cells",  # how many cells' worth of ground it served then
                "take",  # the share of the users in its footprint that its capacity admits
            )
        ),
    ],
    align=True,
)


@brief_kernel
def reach_m(profile_m: Floats, altitude_m: float) -> tuple[float, float]:
    """Interpolate the semi-axes in rows of an altitude and two semi-axes."""
    for row in range(1, len(profile_m)):
        low, high = profile_m[row - 1], profile_m[row]
        if low[0] <= altitude_m < high[0]:
            up = (altitude_m - low[0]) / (high[0] - low[0])
            return low[1] + up * (high[1] - low[1]), low[2] + up * (high[2] - low[2])
    row = 0 if altitude_m < profile_m[0, 0] else -1
    return profile_m[row, 1], profile_m[row, 2]


@brief_kernel
def remember(peers: Peers, profiles_m: Floats, heard: States, now_s: float, worth: float) -> None:
    """Keep each station's last message, for longer the more rarely that station is heard.

    `worth` turns a part of the objective into users. At 0, the count stands for the part.
    """
    for station in range(len(peers)):
        peer, news = peers[station], heard[station]
        # Both are in broadcasts, from the first one that was missed.
        silent, patience = (now_s - peer.heard_s) / peer.period_s - 1, PATIENCE * peer.missed
        if news.up and now_s - news.age_s - peer.sent_s > 1e-3 * peer.period_s:
            peer.missed += (min(max(silent, 0.0), patience + 1) - peer.missed) / PATIENCE
            peer.sent_s, peer.heard_s = now_s - news.age_s, now_s
        elif not news.up or silent > patience:
            peer.known &= silent <= patience
            continue
        if news.altitude_m != peer.altitude_m:
            peer.a_m, peer.b_m = reach_m(profiles_m[news.fleet], news.altitude_m)
        if news.to_altitude_m != peer.to_altitude_m:
            peer.to_a_m, peer.to_b_m = reach_m(profiles_m[news.fleet], news.to_altitude_m)
        peer.x_m, peer.y_m, peer.altitude_m = news.x_m, news.y_m, news.altitude_m
        peer.to_x_m, peer.to_y_m, peer.to_altitude_m = news.to_x_m, news.to_y_m, news.to_altitude_m
        peer.known, peer.served = True, news.served
        peer.part = max(0.0, news.objective / worth) if worth else news.served


@brief_kernel
def reckon_m(peer: Peer, time_s: float) -> tuple[float, float]:
    """Return where a station has got to since its last message: dead reckoning."""
    east_m, north_m = peer.to_x_m - peer.x_m, peer.to_y_m - peer.y_m
    if time_s <= peer.sent_s or not (east_m or north_m):
        return peer.x_m, peer.y_m
    flown = min(1.0, peer.speed_m_s * (time_s - peer.sent_s) / math.hypot(east_m, north_m))
    return peer.x_m + flown * east_m, peer.y_m + flown * north_m


def unheard_peers(briefing: Briefing) -> Peers:
    peers = np.zeros(briefing.stations, PEER)
    peers["own_fleet"][briefing.fleet], peers["speed_m_s"] = True, briefing.speeds_m_s
    peers["capacity"], peers["take"] = briefing.capacities if briefing.counts_users else np.inf, 1
    peers["period_s"], peers["missed"] = briefing.broadcast_every_s, 0.5
    peers["altitude_m"] = peers["to_altitude_m"] = np.nan
    peers["sent_s"] = peers["heard_s"] = peers["used_s"] = -np.inf
    return peers


def padded_profiles_m(briefing: Briefing) -> Floats:
    """Return the fleets' reaches by altitude as one array, each with its last row repeated."""
    each_m = briefing.reach_by_altitude_m
    rows = np.arange(max(map(len, each_m)))
    return np.array([profile_m.take(rows, axis=0, mode="clip") for profile_m in each_m])
