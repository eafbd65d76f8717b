"""The kernels of `cooperative`'s planner: a best response to where the others are heading."""

import math
from typing import Any, Final, TypeAlias

import numpy as np

from abm.kernels import Floats, Ints, Singles, brief_kernel, random_share
from abm.learning.cooperative.footprints import Footprints, Grid, Row, lay, touch, weigh
from abm.learning.cooperative.kalman import forecast, variance
from abm.learning.cooperative.peers import Peers, reach_m

DRAWS: Final = 48
MOST_ROUNDS: Final = 200  # of the compass search, whose gains can be endless and tiny

Point: TypeAlias = tuple[float, float, float]
Scene: TypeAlias = Any
Terms: TypeAlias = Any
TERMS: Final = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("free", "rounded", "lowest_m", "highest_m", "climb_m_s"),
            *("bonus", "horizon_s"),
        )
    ]
)


@brief_kernel
def _bounded(terms: Terms, grid: Grid, x_m: float, y_m: float, altitude_m: float) -> Point:
    half_x_m, half_y_m = grid.columns * grid.cell_x_m / 2, grid.rows * grid.cell_y_m / 2
    u, v = min(max(x_m / half_x_m - 1, -1.0), 1.0), min(max(y_m / half_y_m - 1, -1.0), 1.0)
    out = max(1.0, terms.rounded * math.sqrt(u * u + v * v))
    altitude_m = min(max(altitude_m, terms.lowest_m), terms.highest_m)
    return (u / out + 1) * half_x_m, (v / out + 1) * half_y_m, altitude_m


@brief_kernel
def _utility(scene: Scene, point_m: Point) -> float:
    """Equation 6: the users that it would add at a point, with the bonus, after the flight."""
    terms, grid, mean, floor, covariance, h, prints, heading, own, profile_m = scene
    a_m, b_m = reach_m(profile_m, point_m[2])
    lay(prints[0], grid, point_m[0], point_m[1], a_m, b_m)
    prints[0].jams, near = 1.0, 1
    for other in heading:
        if touch(prints[0], other):
            prints[near] = other
            near += 1
    row = h[: weigh(h, grid, prints[0], prints[1:near], True)]
    users = forecast(row, mean) + terms.bonus * math.sqrt(variance(row, mean, floor, covariance))
    flight_s = math.hypot(point_m[0] - own.x_m, point_m[1] - own.y_m) / own.speed_m_s
    flight_s = max(flight_s, abs(point_m[2] - own.altitude_m) / terms.climb_m_s)
    # On its way, it serves about half as many.
    return min(users, own.capacity) * math.exp(-flight_s / 2 / terms.horizon_s)


@brief_kernel
def _best_site(
    scene: Scene, sites_m: Floats, altitudes_m: Floats, neighbours: Ints, home: int, key: int
) -> tuple[int, float]:
    """Weigh sites that are spread over all, and then climb the lattice from the best."""
    best, most, around, count = home, -np.inf, -1, min(DRAWS, len(sites_m))
    todo = np.empty(DRAWS + 10, np.int64)
    for i in range(count):
        todo[i] = min(int((i + random_share(key, 0)) * len(sites_m) / count), len(sites_m) - 1)
    todo[count] = home
    count += 1
    while count:
        for site in todo[:count]:
            if site >= 0:
                utility = _utility(scene, (sites_m[site, 0], sites_m[site, 1], altitudes_m[site]))
                if utility > most:
                    best, most = site, utility
        count = 0
        if best != around and len(sites_m) > DRAWS:
            around = best
            for way in range(neighbours.shape[1]):
                site = todo[count] = neighbours[best, way]
                count += 1
                if way < 4 and site >= 0:  # and the diagonal to its left
                    todo[count] = neighbours[site, (2, 3, 1, 0)[way]]
                    count += 1
    return best, most


@brief_kernel
def _climb(scene: Scene, best_m: Point, most: float) -> tuple[Point, float]:
    """Compass search: step along each axis, and halve the stride where no step gains."""
    terms, grid, stride = scene[0], scene[1], 0.4
    span_m = terms.highest_m - terms.lowest_m
    for _ in range(MOST_ROUNDS):
        if stride <= 0.04:
            break
        before = most
        for way in range(6 if span_m else 4):
            step, axis = stride * (1 - 2 * (way % 2)), way // 2
            x_m = best_m[0] + (axis == 0) * step * grid.unit_x_m
            y_m = best_m[1] + (axis == 1) * step * grid.unit_y_m
            point_m = _bounded(terms, grid, x_m, y_m, best_m[2] + (axis == 2) * step * span_m)
            utility = _utility(scene, point_m)
            if utility > most:
                best_m, most = point_m, utility
        if most == before:
            stride /= 2
    return best_m, most


@brief_kernel
def respond(
    terms: Terms,
    grid: Grid,
    mean: Floats,
    floor: Floats,
    covariance: Singles,
    h: Row,
    prints: Footprints,
    peers: Peers,
    me: int,
    profile_m: Floats,
    sites_m: Floats,
    altitudes_m: Floats,
    neighbours: Ints,
    home: int,
    key: int,
) -> tuple[int, Point, float]:
    """Return the best site or point, and how much more utility it has than staying."""
    own, heading, others = peers[me], prints[len(peers) + 1 :], 0
    for number, peer in enumerate(peers):
        if peer.known and number != me:
            lay(heading[others], grid, peer.to_x_m, peer.to_y_m, peer.to_a_m, peer.to_b_m)
            heading[others].take, heading[others].jams = peer.take, peer.own_fleet
            others += 1
    scene = terms, grid, mean, floor, covariance, h, prints, heading[:others], own, profile_m
    here_m = own.x_m, own.y_m, own.altitude_m
    held = _utility(scene, here_m)
    if not terms.free:
        site, most = _best_site(scene, sites_m, altitudes_m, neighbours, home, key)
        return site, here_m, most - held
    best_m, most = _climb(scene, here_m, held)
    far_m, far_most = here_m, -np.inf
    for draw in range(0, 3 * DRAWS, 3):
        u, v, up = random_share(key, draw), random_share(key, draw + 1), random_share(key, draw + 2)
        x_m, y_m = u * grid.columns * grid.cell_x_m, v * grid.rows * grid.cell_y_m
        if draw % 4 == 0:  # on a large map, few would be near
            x_m, y_m = own.x_m + (6 * u - 3) * grid.unit_x_m, own.y_m + (6 * v - 3) * grid.unit_y_m
        point_m = _bounded(
            terms, grid, x_m, y_m, terms.lowest_m + up * (terms.highest_m - terms.lowest_m)
        )
        utility = _utility(scene, point_m)
        if (
            utility > far_most
            and abs(x_m - own.x_m) / grid.unit_x_m + abs(y_m - own.y_m) / grid.unit_y_m > 1
        ):
            far_m, far_most = point_m, utility
    far_m, far_most = _climb(scene, far_m, far_most)
    if far_most > most:
        best_m, most = far_m, far_most
    return home, best_m, most - held
