"""Where a log-linear station makes its next trial: the proposal of its Markov chain."""

import math
from typing import Final

import numpy as np

from abm.kernels import Bools, Floats, Ints, kernel, random_share
from abm.learning.base import Briefing
from abm.learning.observation import Observation
from abm.learning.travel import site_toward, widest_reach_m
from abm.state import States

# A trial looks for a site this many footprint units clear of the others, by the radio's overlap.
CLEARANCE: Final = {"served": 0.8, "depends": 1.2, "unserved": 1.5}
DRAWS_PER_TRIAL: Final = 20
# Where the sites repeat at several altitudes, this share of the nearby trials goes up or down.
CLIMB_CHANCE: Final = 0.4
# A trial settles the question for the sites within this many footprint units.
TRIED_WITHIN: Final = 0.5


@kernel
def within(points_m: Floats, sites_m: Floats, site: int, reach_m: Floats, units: float) -> Bools:
    """Which points lie within some footprint units of a site. One at NaN does not.

    `reach_m` has a row for each point, or one for all.
    """
    found = np.empty(len(points_m), np.bool_)
    for i in range(len(points_m)):
        u = (points_m[i, 0] - sites_m[site, 0]) / reach_m[i % len(reach_m), 0]
        v = (points_m[i, 1] - sites_m[site, 1]) / reach_m[i % len(reach_m), 1]
        found[i] = u * u + v * v < units * units
    return found


@kernel
def _is_clear(heard: States, me: int, sites_m: Floats, site: int, clear_m: Floats) -> bool:
    """Whether a site is outside the ellipse `clear_m` about each other station's destination."""
    for other in range(len(heard)):
        theirs = heard[other].site
        u = (sites_m[theirs, 0] - sites_m[site, 0]) / clear_m[0]
        v = (sites_m[theirs, 1] - sites_m[site, 1]) / clear_m[1]
        if other != me and theirs >= 0 and u * u + v * v < 1:
            return False
    return True


@kernel
def _note(
    counts: Floats, passing: Ints, heard: States, sites_m: Floats, neighbours: Ints, layer: int
) -> None:
    """Credit each count to the site nearest to its sender: of one pass in flight, the largest."""
    for station in range(len(heard)):
        row, last = heard[station], passing[station]
        if row.site >= 0:
            last = row.site // layer * layer + last % layer  # in the layer that it is bound for
            site = passing[station] = site_toward(sites_m, neighbours, last, row.x_m, row.y_m)
            if site != last or site == row.site or not counts[site] > row.served:
                counts[site] = row.served


@kernel
def _richest(
    counts: Floats, tried: Bools, heard: States, me: int, sites_m: Floats, clear_m: Floats
) -> int:
    """Return the clear, untried site with the largest count above its own; or else its own site."""
    best, most = heard[me].site, heard[me].served
    for site in range(len(counts)):
        if counts[site] > most and not tried[site] and _is_clear(heard, me, sites_m, site, clear_m):
            best, most = site, counts[site]
    return best


@kernel
def _draw(
    counts: Floats,
    heard: States,
    me: int,
    sites_m: Floats,
    clear_m: Floats,
    neighbours: Ints,
    reach_m: Floats,
    spacing_m: Floats,
    far_chance: float,
    key: int,
) -> int:
    """Draw a site: clear of the others and not heard to be empty, if one of the first few is."""
    home = site = heard[me].site
    for first in range(0, 4 * DRAWS_PER_TRIAL, 4):
        if random_share(key, first) < far_chance:
            site = int(random_share(key, first + 1) * len(sites_m))
        elif (
            neighbours.shape[1] > 4
            and random_share(key, 4 * DRAWS_PER_TRIAL + first) < CLIMB_CHANCE
        ):
            site = neighbours[home, 4 + (random_share(key, first + 3) < 0.5)]
            site = home if site < 0 else site
        else:
            # One site along each axis; on a fine lattice, anything up to half a footprint.
            stride = random_share(key, first + 1)
            x_m = spacing_m[0] * max(1.0, reach_m[0] / spacing_m[0] / 2) ** stride
            y_m = spacing_m[1] * max(1.0, reach_m[1] / spacing_m[1] / 2) ** stride
            x_m = sites_m[home, 0] + x_m * (int(3 * random_share(key, first + 2)) - 1)
            y_m = sites_m[home, 1] + y_m * (int(3 * random_share(key, first + 3)) - 1)
            site = site_toward(sites_m, neighbours, home, x_m, y_m)
        empty = counts[site] == 0 and not heard[me].served
        if site != home and not empty and _is_clear(heard, me, sites_m, site, clear_m):
            break
    return site


class Proposer:
    """Remembers the last count heard from each site, in flight too, and picks sites to try."""

    def __init__(self, briefing: Briefing, station: int) -> None:
        self._station, self._sites_m = station, briefing.sites_m
        self._neighbours, self._spacing_m = briefing.neighbours, np.array(briefing.spacing_m)
        self._reach_m, self._fleet = widest_reach_m(briefing), briefing.fleet
        self._layer = len(self._sites_m) // len(np.unique(briefing.site_altitudes_m))
        self._clear_m = CLEARANCE[briefing.overlap] * self._reach_m
        self._counts = np.full(len(briefing.sites_m), math.nan)
        self._tried = np.zeros(len(briefing.sites_m), bool)
        self._passing = np.zeros(len(briefing.fleet), np.int64)

    def begin_round(self) -> None:
        self._tried[:] = False

    def note(self, seen: Observation) -> None:
        own = seen.heard[self._fleet.start : self._fleet.stop]
        _note(self._counts, self._passing, own, self._sites_m, self._neighbours, self._layer)

    def strike_off(self, site: int) -> None:
        """Keep `richest` from a site that is being tried, until the next round."""
        self._tried |= within(self._sites_m, self._sites_m, site, self._reach_m[None], TRIED_WITHIN)

    def richest(self, seen: Observation) -> int:
        """Return an untried site where more were served than here; or else its own site."""
        fleet = seen.heard, self._station, self._sites_m, self._clear_m
        return _richest(self._counts, self._tried, *fleet)

    def draw(self, seen: Observation, far_chance: float, key: int) -> int:
        fleet = seen.heard, self._station, self._sites_m, self._clear_m
        lattice = self._neighbours, self._reach_m, self._spacing_m
        return _draw(self._counts, *fleet, *lattice, far_chance, key)
