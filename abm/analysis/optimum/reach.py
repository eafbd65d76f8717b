"""A problem's cover: exact where the work allows, and otherwise over cells of users and sites."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from abm.analysis.optimum.candidates import RADIUS, candidates, centre, distinct
from abm.analysis.optimum.cover import Cover, make_cover
from abm.analysis.optimum.footprints import footprint_of, is_shadowed, layers
from abm.analysis.optimum.problem import Problem, Subfleet
from abm.analysis.optimum.user_grid import UserGrid, extent_m, pooled, sort_into_grid, within
from abm.kernels import Floats, Ints, points
from abm.state import hovering

# The sides of the cells to try, in units of a station's reach. With 0, nothing is merged.
CELL_SIDES: Final = (
    0,
    1 / 128,
    1 / 64,
    1 / 45,
    1 / 32,
    1 / 22,
    1 / 16,
    1 / 11,
    1 / 8,
    1 / 6,
    1 / 4,
)
# Merging users into cells has its own cost, so an exact cover may always take this much.
LEAST_COVER_WORK: Final = 1e8
MAX_PAIRS: Final = 60e6
MAX_PLACES: Final = 60_000  # about which circles are drawn
EDGE: Final = RADIUS + 1e-10
# Weights that are not whole are scaled to this sum, since the search ignores differences below 1.
SCALED_TOTAL: Final = 1e6
PROBES: Final = 48
LINKS_AT_ONCE: Final = 1 << 22


@dataclass(frozen=True)
class Demand:
    """The users whom no fixed station reaches, and `base`: the weight of all the others."""

    users_m: Floats
    weights: Floats
    base: float

    @classmethod
    def of(cls, problem: Problem) -> "Demand":
        """Under an objective that does not count users, each has the weight 1."""
        users_m, weights = problem.users_m, problem.weights if problem.counts_users else None
        weights = np.ones(len(users_m)) if weights is None else weights
        reached = np.zeros(len(users_m), bool)
        block = max(1, LINKS_AT_ONCE // max(1, len(users_m)))
        for first in range(0, len(problem.fixed) if len(users_m) else 0, block):
            reached |= problem.service.links(users_m, problem.fixed[first : first + block]).any(0)
        if (left := ~reached & (weights > 0)).all():
            return cls(users_m, weights, 0.0)
        return cls(points(users_m[left]), weights[left], float(weights @ reached))


@dataclass(frozen=True)
class Reach:
    """A cover, in which 1 stands for the weight `unit`, and a station's point for each site.

    No placement serves more than the best one on the cover reaches. If `exact`, nothing was merged
    into cells. Each subfleet's sites run from one of `firsts` to the next.
    """

    cover: Cover
    unit: float
    points_m: Floats
    firsts: Ints
    exact: bool
    work: float

    def spans(self, problem: Problem) -> Ints:
        """Where an overlap is served, two stations on one site never help."""
        is_served, rows = problem.overlap == "served", []
        for subfleet, first, stop in zip(
            problem.subfleets, self.firsts, self.firsts[1:], strict=False
        ):
            apart = (is_served or not subfleet.may_stack) and subfleet.count <= stop - first
            rows.append((first, stop, apart))
        return np.array(rows, np.int64)[problem.subfleet_of]

    def nearest(self, problem: Problem, placement: Floats) -> Ints:
        """Return the nearest sites, with -1 where an earlier station has taken that."""
        sites = np.full(problem.count, -1)
        for station, (first, stop, _) in enumerate(self.spans(problem)):
            offsets_m = self.points_m[first:stop] - placement[station]
            site = first + np.einsum("ij,ij->i", offsets_m, offsets_m).argmin()
            sites[station] = -1 if site in sites else site
        return sites

    def placement(self, problem: Problem, demand: Demand, sites: Ints) -> Floats:
        """Return the stations' points. A free one goes to the centre of those whom it reaches."""
        placement = self.points_m[sites]
        for subfleet, rows in problem.by_subfleet():
            axes_m = footprint_of(problem, subfleet).outer_m
            for point_m in () if subfleet.sites else placement[rows]:
                places = (demand.users_m - point_m[:2]) / axes_m
                if len(places := places[np.hypot(*places.T) <= EDGE]):
                    point_m[:2] += centre(places) * axes_m
        return problem.allowed(placement)


def reach_work(problem: Problem, users_m: Floats, cell_side: float = 0) -> float:
    """Estimate the work of making the cover and of a first search on it."""
    work, pairs = 15.0 * len(users_m), 0.0
    for subfleet in problem.subfleets:
        reach_m = footprint_of(problem, subfleet).outer_m
        if not subfleet.sites and is_shadowed(subfleet):
            return np.inf
        if not subfleet.sites:
            places, near = _places(users_m / reach_m, len(users_m) / MAX_PLACES)
            own = places * near * (1 + near / 200)
            work, pairs = work + 5e3 * places + 150 * places * near + 40 * own, pairs + own
            continue
        sites, near = _sites(subfleet, reach_m, cell_side)
        users: float = len(users_m)
        if cell_side:
            users = min(users, float(np.prod(extent_m(users_m)[1] / reach_m / cell_side + 1)))
        own, groups = users * near, min(users, 2 * sites * (1 + near))
        work, pairs = work + 4 * own + 10_000 * min(sites, own) + 100 * groups * near, pairs + own
    return work if pairs <= MAX_PAIRS else np.inf


def _places(places: Floats, excess: float) -> tuple[float, float]:
    """Estimate the number of distinct places, and of those within two radii of one."""
    if excess > 1:  # the same share of places would be new in the rest
        some = places[:: int(excess) + 1]
        if len(distinct(some)) > len(some) / 3:
            return np.inf, np.inf
    places = distinct(places)
    return len(places), _near(places, 2)


def _near(places: Floats, radius: float) -> float:
    probes = places[:: len(places) // PROBES + 1]
    near = [(np.square(places - each).sum(axis=1) <= radius**2).sum() for each in probes]
    return float(np.mean(near or [0]))


def _sites(subfleet: Subfleet, reach_m: Floats, cell_side: float) -> tuple[float, float]:
    """Estimate the number of sites that are kept, and of those that are asked about each user."""
    assert subfleet.sites
    sites, levels = len(subfleet.sites), len(np.unique(subfleet.sites.altitudes_m))
    if subfleet.sites.on_lattice:
        near = 5 * levels / np.prod(subfleet.sites.spacing_m / reach_m)
    else:
        near = _near(subfleet.sites.positions_m / reach_m, 1.26)
    kept = min(1, 5 * levels / cell_side**2 / near) if cell_side else 1
    return sites * kept, min(sites, near) * kept


def find_reach(problem: Problem, demand: Demand, work: float) -> Reach | None:
    """Return the finest cover that the work pays for; on sites, with no draws, always one."""
    if problem.anywhere or problem.service.shadowed:
        cost = reach_work(problem, demand.users_m)
        return survey(problem, demand, 0, cost) if cost <= work else None
    costs = [reach_work(problem, demand.users_m)]
    if costs[0] > work:
        costs += [
            max(work, reach_work(problem, demand.users_m, cell_side))
            for cell_side in CELL_SIDES[1:]
        ]
    # Cells loosen the bound, so they must at least halve the work.
    best = int(np.argmin(costs)) if 2 * min(costs) < costs[0] else 0
    return survey(problem, demand, CELL_SIDES[best], costs[best])


def survey(problem: Problem, demand: Demand, cell_side: float, work: float = 0) -> Reach:
    """Make the cover. With cells, one point stands for each, and the reach widens by the error."""
    reach_m = np.min(
        [footprint_of(problem, subfleet).outer_m for subfleet in problem.subfleets], axis=0
    )
    users_m, weights, error = demand.users_m, demand.weights, 0.0
    unit = weights.sum() / SCALED_TOTAL if (weights % 1).any() or weights.sum() > 1e12 else 1.0
    if cell_side:
        users_m, weights, error = pooled(users_m, weights, cell_side * reach_m)
    grid = sort_into_grid(users_m, weights / unit, reach_m)
    parts = []
    for subfleet in problem.subfleets:
        found = _layers(problem, subfleet, grid, cell_side * reach_m, error)
        own_m, own, reached = (np.concatenate(each) for each in zip(*found, strict=True))
        # Sites that reach nobody are all alike, unless they interfere from beyond their reach.
        kept = (own > 0) | (np.cumsum(own == 0) <= subfleet.count) | (problem.overlap == "depends")
        parts.append((own_m[kept], own[kept], reached))
    points_m, sizes, users = zip(*parts, strict=True)
    firsts = np.cumsum([0, *map(len, sizes)])
    cover = make_cover(grid.weights, np.concatenate(sizes), np.concatenate(users))
    return Reach(cover, unit, np.vstack(points_m), firsts, not cell_side, work)


def _layers(
    problem: Problem, subfleet: Subfleet, grid: UserGrid, cell_m: Floats, user_error: float
) -> Iterator[tuple[Floats, Ints, Ints]]:
    """Yield for each altitude the points, how many users each reaches, and those users."""
    users_m = np.column_stack([grid.x_m, grid.y_m])
    for altitude_m, axes_m, outer_m in layers(problem, subfleet) or [
        footprint_of(problem, subfleet)
    ]:
        error = 0.0
        if subfleet.sites:
            centres_m = subfleet.sites.positions_m[subfleet.sites.altitudes_m == altitude_m]
        elif len(users_m):
            centres_m = candidates(distinct(users_m / outer_m)) * outer_m
        else:
            centres_m = problem.area.centre_m[None]
        if cell_m.all():
            centres_m, _, error = pooled(centres_m, np.ones(len(centres_m)), cell_m)
        wide_m = outer_m * (EDGE + (error + user_error) * (cell_m / outer_m).max())
        sizes, users = within(grid, points(centres_m), points(np.tile(wide_m, (len(centres_m), 1))))
        if subfleet.sites and not cell_m.all() and not subfleet.fleet.radio.disc:
            stations = hovering(centres_m, altitude_m, subfleet.fleet.index)
            each = np.split(users, sizes.cumsum()[:-1])
            for site in np.flatnonzero(sizes):
                links = problem.service.links(users_m[each[site]], stations[site : site + 1])
                if subfleet.fleet.radio.law or subfleet.fleet.radio.overlap != "depends":
                    each[site] = each[site][links[0] > 0]
                else:  # a full station may leave users to a second one
                    places = (users_m[each[site]] - centres_m[site]) / axes_m
                    each[site] = each[site][(links[0] > 0) | (np.hypot(*places.T) < 1 / EDGE)]
            sizes, users = np.array([len(some) for some in each]), np.concatenate(each)
        yield np.column_stack([centres_m, np.full(len(sizes), altitude_m)]), sizes, users
