"""How far a fleet's stations reach, and the most that one can be worth, wherever it is."""

from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from abm.analysis.optimum.problem import Party, Problem
from abm.kernels import Floats, points
from abm.state import States, hovering
from abm.world import Fleet
from abm.world.objective.built_in import LogRate
from abm.world.radio.budget import ShadowedRadio
from abm.world.radio.channel import FOOTPRINT
from abm.world.radio.shadowing import WIDEST_DRAW
from abm.world.service import Service
from abm.world.service.bounds import link_chances

ALTITUDES: Final = 257
DISTANCES: Final = 2_048
# The radio is asked about users a little beyond the reach that it states.
MARGIN: Final = 1.02
# A lucky draw of shadowing may carry any distance.
ENDLESS_M: Final = 1e8
DRAWS: Final = 8_192


class Footing(NamedTuple):
    """A lone station reaches `axes_m` from `altitude_m`, and never beyond `outer_m`."""

    altitude_m: float
    axes_m: Floats
    outer_m: Floats


def footing(problem: Problem, party: Party) -> Footing:
    """Return that of the altitude from which the party's stations reach furthest."""
    if party.sites:
        return max(layers(problem, party), key=lambda each: each.axes_m.prod())
    return _footing(problem.service, party.fleet, *party.fleet.radio.altitude_span_m)


def is_shadowed(party: Party) -> bool:
    return bool((law := party.fleet.radio.law) and law.fades)


def layers(problem: Problem, party: Party) -> list[Footing]:
    """Return that of each altitude of the party's sites."""
    altitudes_m = np.unique(party.sites.altitudes_m).tolist() if party.sites else []
    return [_footing(problem.service, party.fleet, each_m, each_m) for each_m in altitudes_m]


@lru_cache(maxsize=128)
def _footing(service: Service, fleet: Fleet, lowest_m: float, highest_m: float) -> Footing:
    radio, law = fleet.radio, fleet.radio.law
    altitudes_m = np.geomspace(lowest_m, highest_m, ALTITUDES if lowest_m < highest_m else 1)
    stated_m = np.maximum(radio.reach_at_m(altitudes_m), 1e-6)
    if law and law.shape == FOOTPRINT:
        altitude_m = min(max(radio.altitude_m, lowest_m), highest_m)
        return Footing(altitude_m, stated_m[0], stated_m[0])
    if not law:  # it states only a box, and the ellipse must hold that
        best = stated_m.prod(axis=1).argmax()
        return Footing(altitudes_m[best], stated_m[best], MARGIN * 2**0.5 * stated_m.max(axis=0))

    def edges(altitudes_m: Floats, near_m: float, far_m: float) -> Floats:
        """Return for each altitude the last distance that is served, and the next one."""
        ray_m = np.linspace(near_m, far_m, DISTANCES)
        stations = _above_origin(fleet, altitudes_m)
        if law.fades:
            chances = link_chances(service, _along_x(ray_m), stations)
            served = chances > chances.max() / 2
        else:
            served = service.links(_along_x(ray_m), stations) > 0
        last = (served * np.arange(DISTANCES)).max(axis=1).clip(max=DISTANCES - 2)
        return ray_m[np.column_stack([last, last + 1])]

    coarse_m = edges(altitudes_m, 0, 1.1 * stated_m.max())
    best = coarse_m[:, 0].argmax()
    inner_m, outer_m = coarse_m[best]
    if law.fades:
        return Footing(altitudes_m[best], np.full(2, outer_m), np.full(2, ENDLESS_M))
    for _ in range(3):
        ((inner_m, outer_m),) = edges(altitudes_m[best : best + 1], inner_m, outer_m)
    # At one elevation the loss grows with the altitude, so the reach grows no faster than that.
    between_m = coarse_m[:-1, 1] * altitudes_m[1:] / altitudes_m[:-1]
    outer_m = max(outer_m, between_m.max(initial=0))
    return Footing(altitudes_m[best], np.full(2, max(inner_m, 1e-6)), np.full(2, outer_m))


def _along_x(distances_m: Floats) -> Floats:
    return points(np.column_stack([distances_m, np.zeros(len(distances_m))]))


def _above_origin(fleet: Fleet, altitudes_m: Floats) -> States:
    return hovering(np.zeros((len(altitudes_m), 2)), altitudes_m, fleet.index)


def most_anywhere(problem: Problem, party: Party) -> float:
    """Bound a station's part of the objective: as if every user had its best signal at once."""
    service, users = problem.service, max(len(each.users_m) for each in problem.instants)
    given, snr = service.terms[party.fleet.index], best_snrs(problem, party)
    bit_s_hz, each = np.log2(1 + snr[snr > 0]), users / len(snr)
    if not len(bit_s_hz) or not users:
        return 0.0
    needs_hz = np.append(0, np.cumsum(each * service.people * service.demand_bit_s / bit_s_hz))
    fit = len(bit_s_hz) * each
    if service.demand_bit_s:
        room_hz = given["band_hz"] * given["beams"]
        fit = np.interp(room_hz, needs_hz, each * np.arange(len(needs_hz)))
    count = np.floor([min(fit * (1 + 1e-9), given["max_users"])])
    used_hz = given["band_hz"] * np.minimum(given["beams"], count * service.people)
    (most,) = service.objective.most(count, used_hz * bit_s_hz[0], service.people)
    if problem.weights is not None and count[0]:
        heaviest = np.sort(problem.weights)[-int(count[0]) :]
        most *= heaviest.mean() if problem.counts_users else heaviest[-1]
    return float(most) * len(problem.instants)


def most_shared(problem: Problem, counts: list[int]) -> float:
    """Bound the sum of log rates by equal shares of the most throughput, one for each user."""
    service, users = problem.service, len(problem.users_m)
    if type(service.objective) is not LogRate or problem.weights is not None:
        return np.inf
    if problem.edges is not None or not users:
        return np.inf
    fleets = np.repeat([party.fleet.index for party in problem.parties], counts)
    snr = np.repeat([best_snrs(problem, party)[0] for party in problem.parties], counts)
    of_fixed = [service.links(problem.users_m, each).max() for each in problem.fixed[:, None]]
    terms = service.terms[np.append(fleets, problem.fixed["fleet"])]
    bit_s = (terms["band_hz"] * terms["beams"]) @ np.log2(1 + np.append(snr, of_fixed))
    return service.objective.most(np.array([users]), np.array([bit_s]), service.people).item()


def best_snrs(problem: Problem, party: Party) -> Floats:
    """Return the best SNR that each of equal shares of the users can have, from the best down."""
    return _best_snrs(problem.service, party.fleet, problem.expected)


@lru_cache(maxsize=8)
def _best_snrs(service: Service, fleet: Fleet, expected: bool) -> Floats:
    radio, (lowest_m, highest_m) = fleet.radio, fleet.radio.altitude_span_m
    altitudes_m = np.unique(np.geomspace(lowest_m, highest_m, 9))
    if not (isinstance(radio, ShadowedRadio) and radio.law.fades):
        ray_m = np.linspace(0, radio.reach_at_m(altitudes_m).max(), DISTANCES)
        return service.links(_along_x(ray_m), _above_origin(fleet, altitudes_m)).max().reshape(1)
    # At any one elevation, the lowest altitude has the least loss.
    radio, ray_m = radio.at(lowest_m), lowest_m * np.tan(np.radians(np.arange(0, 90, 0.5)))
    with np.errstate(divide="ignore"):
        clear_db = 10 * np.log10(radio.snr(ray_m)) + radio.excess_db(ray_m)
    chance, los_db, sigma_los_db, nlos_db, sigma_nlos_db = radio.mixture(ray_m, lowest_m)
    hidden, los, nlos = np.array([[[0.0], [1.0]], *[[[WIDEST_DRAW]] * 2] * 2])
    if expected:
        rng = np.random.default_rng(0)
        hidden, (los, nlos) = rng.random((DRAWS, 1)), rng.normal(size=(2, DRAWS, 1))
    loss_db = np.where(hidden < chance, los_db - sigma_los_db * los, nlos_db - sigma_nlos_db * nlos)
    snr = -np.sort(-(10 ** ((clear_db - loss_db).max(axis=1) / 10)))[: None if expected else 1]
    return np.where(snr > radio.min_sinr, snr, 0)
