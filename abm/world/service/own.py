"""Service by a user's own radio, which answers for its fleet with `serve`."""

from typing import Any, Final

import numpy as np

from abm.kernels import Floats, Ints, points
from abm.state import States, copied, positions_m
from abm.world.objective import Served
from abm.world.radio.base import UNSERVED, Radio
from abm.world.service.terms import SLACK, Terms

UNWRITTEN: Final = np.iinfo(np.int16).min


def stations_m(radio: Radio, stations: States) -> Floats:
    """Return the positions as the radio takes them."""
    if radio.takes_altitudes:
        return points(np.column_stack([positions_m(stations), stations["altitude_m"]]))
    return points(positions_m(stations))


def serve_the_rest(
    radio: Radio, fleet: int, users_m: Floats, stations: States, server: Ints
) -> None:
    """Give the users who are still unserved to a fleet's stations.

    A radio that takes no altitudes is asked once for each, from the lowest up.
    """
    numbers = np.flatnonzero(stations["up"] & (stations["fleet"] == fleet))
    groups = [(radio, numbers)] if len(numbers) else []
    if radio.climbs and not radio.takes_altitudes:
        altitudes_m = stations["altitude_m"][numbers]
        groups = [(radio.at(h), numbers[altitudes_m == h]) for h in np.unique(altitudes_m).tolist()]
    for level, among in groups:
        found = np.full(len(server), UNWRITTEN, np.int16)
        level.serve(users_m, stations_m(level, stations)[among].copy("F"), found)
        if found.min() < UNSERVED or found.max() >= len(among):
            problem = "should write each user's station, or -1, as in server[:] = ..."
            raise radio.misuse("serve", problem)
        np.copyto(server, among[found], "unsafe", where=(server < 0) & (found >= 0))


def has_sinr(radio: Radio) -> bool:
    has_own = hasattr(radio, "sinr") and hasattr(radio.settings, "bandwidth_hz")
    return has_own and (radio.takes_altitudes or not radio.climbs)


def sinr_from(radio: Any, fleet: int, users_m: Floats, stations: States) -> Floats:
    """Return what a radio's own `sinr` gives for its fleet's stations that are up."""
    among = stations["up"] & (stations["fleet"] == fleet)
    if not (among.any() and has_sinr(radio)):
        return np.zeros(len(users_m))
    sinr = np.asarray(radio.sinr(users_m, stations_m(radio, stations)[among].copy("F")), float)
    if sinr.shape != (len(users_m),):
        raise radio.misuse("sinr", "should return one ratio for each user")
    return np.where(sinr > 0, sinr, 0.0)


def admit_the_rest(
    radio: Radio,
    fleet: int,
    users: Served,
    stations: States,
    terms: Terms,
    demand_bit_s: float,
) -> None:
    """Serve the rest within a fleet's room: best SINR first or, with no `sinr`, nearest first.

    Those turned away are offered again to the stations that are not full. That is left out where
    stations interfere, since `serve` would then miss the interference from the full ones.
    """
    users_m, server, given = users.positions_m, users.station, terms[fleet]
    interferes = radio.overlap == "unserved" or getattr(radio.settings, "interference", False)
    open_, band_hz = copied(stations), given["band_hz"]
    left = np.tile([given["max_users"], band_hz * given["beams"] * SLACK], (len(stations), 1))
    while True:
        waiting = server < 0
        serve_the_rest(radio, fleet, users_m, open_, server)
        sinr = sinr_from(radio, fleet, users_m, open_)
        offered = np.flatnonzero(waiting & (server >= 0))
        np.maximum(users.sinr, sinr, out=users.sinr, where=waiting)
        users.sinr[offered] = sinr[offered]
        if not (demand_bit_s or given["max_users"] < np.inf):
            return
        apart_m = np.hypot(*(users_m[offered] - positions_m(stations)[server[offered]]).T)
        offered = offered[np.lexsort((apart_m, -sinr[offered]))]
        takes = np.column_stack([np.ones(len(sinr)), np.zeros(len(sinr))])
        if demand_bit_s:
            needs_hz = demand_bit_s / np.maximum(np.log2(1 + sinr), 1e-100)
            takes[:, 1] = np.where(needs_hz <= band_hz, users.people * needs_hz, np.inf)
        filled = False
        for number in np.unique(server[offered]):
            own = offered[server[offered] == number]
            fits = (np.cumsum(takes[own], axis=0) <= left[number]).all(axis=1)
            left[number] -= takes[own[fits]].sum(axis=0)
            if not fits.all():
                server[own[~fits]], open_["up"][number], filled = UNSERVED, False, True
        if interferes or not filled:
            return
