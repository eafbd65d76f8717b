"""How far a fleet's stations reach, and from which altitude they reach furthest."""

from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from abm.analysis.optimum.problem import Problem, Subfleet
from abm.kernels import Floats, points
from abm.state import States, hovering
from abm.world import Fleet
from abm.world.radio.channel import FOOTPRINT
from abm.world.service import Service
from abm.world.service.bounds import link_chances

ALTITUDES: Final = 257
DISTANCES: Final = 2_048
# The radio is asked about users a little beyond the reach that it states.
MARGIN: Final = 1.02
# A lucky draw of shadowing may carry any distance.
ENDLESS_M: Final = 1e8


class Footprint(NamedTuple):
    """A lone station reaches `axes_m` from `altitude_m`, and never beyond `outer_m`."""

    altitude_m: float
    axes_m: Floats
    outer_m: Floats


def footprint_of(problem: Problem, subfleet: Subfleet) -> Footprint:
    """Return that of the altitude from which the subfleet's stations reach furthest."""
    if subfleet.sites:
        return max(layers(problem, subfleet), key=lambda each: each.axes_m.prod())
    return _footprint(problem.service, subfleet.fleet, *subfleet.fleet.radio.altitude_span_m)


def is_shadowed(subfleet: Subfleet) -> bool:
    return bool((law := subfleet.fleet.radio.law) and law.fades)


def layers(problem: Problem, subfleet: Subfleet) -> list[Footprint]:
    """Return that of each altitude of the subfleet's sites."""
    altitudes_m = np.unique(subfleet.sites.altitudes_m).tolist() if subfleet.sites else []
    return [_footprint(problem.service, subfleet.fleet, each_m, each_m) for each_m in altitudes_m]


@lru_cache(maxsize=128)
def _footprint(service: Service, fleet: Fleet, lowest_m: float, highest_m: float) -> Footprint:
    radio, law = fleet.radio, fleet.radio.law
    altitudes_m = np.geomspace(lowest_m, highest_m, ALTITUDES if lowest_m < highest_m else 1)
    stated_m = np.maximum(radio.reach_at_m(altitudes_m), 1e-6)
    if law and law.shape == FOOTPRINT:
        altitude_m = min(max(radio.altitude_m, lowest_m), highest_m)
        return Footprint(altitude_m, stated_m[0], stated_m[0])
    if not law:  # it states only a box, and the ellipse must hold that
        best = stated_m.prod(axis=1).argmax()
        return Footprint(altitudes_m[best], stated_m[best], MARGIN * 2**0.5 * stated_m.max(axis=0))

    def edges(altitudes_m: Floats, near_m: float, far_m: float) -> Floats:
        """Return for each altitude the last distance that is served, and the next one."""
        ray_m = np.linspace(near_m, far_m, DISTANCES)
        stations = above_origin(fleet, altitudes_m)
        if law.fades:
            chances = link_chances(service, along_x(ray_m), stations)
            served = chances > chances.max() / 2
        else:
            served = service.links(along_x(ray_m), stations) > 0
        last = (served * np.arange(DISTANCES)).max(axis=1).clip(max=DISTANCES - 2)
        return ray_m[np.column_stack([last, last + 1])]

    coarse_m = edges(altitudes_m, 0, 1.1 * stated_m.max())
    best = coarse_m[:, 0].argmax()
    inner_m, outer_m = coarse_m[best]
    if law.fades:
        return Footprint(altitudes_m[best], np.full(2, outer_m), np.full(2, ENDLESS_M))
    for _ in range(3):
        ((inner_m, outer_m),) = edges(altitudes_m[best : best + 1], inner_m, outer_m)
    # At one elevation the loss grows with the altitude, so the reach grows no faster than that.
    between_m = coarse_m[:-1, 1] * altitudes_m[1:] / altitudes_m[:-1]
    outer_m = max(outer_m, between_m.max(initial=0))
    return Footprint(altitudes_m[best], np.full(2, max(inner_m, 1e-6)), np.full(2, outer_m))


def along_x(distances_m: Floats) -> Floats:
    return points(np.column_stack([distances_m, np.zeros(len(distances_m))]))


def above_origin(fleet: Fleet, altitudes_m: Floats) -> States:
    return hovering(np.zeros((len(altitudes_m), 2)), altitudes_m, fleet.index)
