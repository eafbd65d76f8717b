"""The most that stations can be worth wherever they are, from their best link budget alone."""

from functools import lru_cache
from typing import Final

import numpy as np

from abm.analysis.optimum.footprints import DISTANCES, above_origin, along_x
from abm.analysis.optimum.problem import Problem, Subfleet
from abm.kernels import Floats
from abm.world import Fleet
from abm.world.objective.built_in import LogRate
from abm.world.radio.budget import ShadowedRadio
from abm.world.radio.shadowing import WIDEST_DRAW
from abm.world.service import Service

DRAWS: Final = 8_192  # of shadowing, for its distribution


def most_per_station(problem: Problem, subfleet: Subfleet) -> float:
    """Bound a station's part of the objective: as if every user had its best signal at once."""
    service, users = problem.service, max(len(each.users_m) for each in problem.instants)
    given, snr = service.terms[subfleet.fleet.index], best_snrs(problem, subfleet)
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


def log_rate_bound(problem: Problem, counts: list[int]) -> float:
    """Bound the sum of log rates by equal shares of the most throughput, one for each user."""
    service, users = problem.service, len(problem.users_m)
    if type(service.objective) is not LogRate or problem.weights is not None:
        return np.inf
    if problem.edges is not None or not users:
        return np.inf
    fleets = np.repeat([subfleet.fleet.index for subfleet in problem.subfleets], counts)
    snr = np.repeat([best_snrs(problem, subfleet)[0] for subfleet in problem.subfleets], counts)
    of_fixed = [service.links(problem.users_m, each).max() for each in problem.fixed[:, None]]
    terms = service.terms[np.append(fleets, problem.fixed["fleet"])]
    bit_s = (terms["band_hz"] * terms["beams"]) @ np.log2(1 + np.append(snr, of_fixed))
    return service.objective.most(np.array([users]), np.array([bit_s]), service.people).item()


def best_snrs(problem: Problem, subfleet: Subfleet) -> Floats:
    """Return the best SNR that each of equal shares of the users can have, from the best down."""
    return _best_snrs(problem.service, subfleet.fleet, problem.expected)


@lru_cache(maxsize=8)
def _best_snrs(service: Service, fleet: Fleet, expected: bool) -> Floats:
    radio, (lowest_m, highest_m) = fleet.radio, fleet.radio.altitude_span_m
    altitudes_m = np.unique(np.geomspace(lowest_m, highest_m, 9))
    if not (isinstance(radio, ShadowedRadio) and radio.law.fades):
        ray_m = np.linspace(0, radio.reach_at_m(altitudes_m).max(), DISTANCES)
        return service.links(along_x(ray_m), above_origin(fleet, altitudes_m)).max().reshape(1)
    # At any one elevation, the lowest altitude has the least loss.
    radio, ray_m = radio.at(lowest_m), lowest_m * np.tan(np.radians(np.arange(0, 90, 0.5)))
    with np.errstate(divide="ignore"):
        clear_db = 10 * np.log10(radio.snr(ray_m)) + radio.excess_db(ray_m)
    chance, los_db, sigma_los_db, nlos_db, sigma_nlos_db = radio.mixture(ray_m, lowest_m)
    if expected:
        rng = np.random.default_rng(0)
        hidden, (los, nlos) = rng.random((DRAWS, 1)), rng.normal(size=(2, DRAWS, 1))
    else:  # the luckiest draw in line of sight, and the luckiest out of it
        hidden = np.array([[0.0], [1.0]])
        los = nlos = np.full((2, 1), WIDEST_DRAW)
    loss_db = np.where(hidden < chance, los_db - sigma_los_db * los, nlos_db - sigma_nlos_db * nlos)
    snr = np.sort(10 ** ((clear_db - loss_db).max(axis=1) / 10))[::-1]
    snr = snr if expected else snr[:1]
    return np.where(snr > radio.min_sinr, snr, 0)
