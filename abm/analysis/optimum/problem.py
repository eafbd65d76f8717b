"""The question that the optimum answers, and its answer."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Final, Literal, Self

import numpy as np

from abm import state
from abm.kernels import Floats, Ints, points
from abm.state import States
from abm.world import Area, Fleet, Sites, World
from abm.world.objective.built_in import Coverage
from abm.world.service import Service

# Where values are not whole numbers, a bound within this share of the best proves it.
TOLERANCE: Final = 2e-6


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best placement found. None is worth more than `objective_bound`, nor serves over `bound`.

    `stations` holds the states of those that were placed: the ones that move, and are up.
    """

    covered: int
    bound: int
    objective: float
    objective_bound: float
    stations: States
    anywhere: bool = False
    """Whether any of them is free of the sites."""

    @property
    def proved(self) -> bool:
        return self.objective >= self.objective_bound

    @property
    def positions_m(self) -> Floats:
        return state.positions_m(self.stations).copy()

    @property
    def altitudes_m(self) -> Floats:
        return self.stations["altitude_m"].copy()

    @property
    def fleets(self) -> Ints:
        """Each station's fleet, by its place among the scenario's."""
        return self.stations["fleet"].astype(int)

    @property
    def placement(self) -> Floats:
        return placement_of(self.stations)


def placement_of(stations: States) -> Floats:
    return np.column_stack([state.positions_m(stations), stations["altitude_m"]])


@dataclass(frozen=True, eq=False)
class Subfleet:
    """The stations of one fleet that are to be placed: on `sites`, or with None, anywhere."""

    fleet: Fleet
    count: int
    sites: Sites | None

    @property
    def may_stack(self) -> bool:
        """Stations that fly may end on one site. Those that move at once can only start on one."""
        given = self.fleet.settings
        start_m = given.start_m or ()
        return not self.sites or given.speed_m_s is not None or len(set(start_m)) < len(start_m)

    def nearest(self, point_m: Floats) -> tuple[float, float, float]:
        if self.sites:
            return self.sites.points_m[self.sites.nearest(tuple(point_m))]
        return self.fleet.within_bounds(*point_m)


@dataclass(frozen=True)
class Problem:
    """Place the subfleets' stations beside the `fixed` ones, for the most of the objective.

    A placement has a row of x, y and altitude for each of those stations, subfleet by subfleet.
    `weights` multiply the users' worth. Energy is left out: it follows from the way flown.
    With `edges`, the users between each two are those of one instant, and the instants add up.
    `expected` says that every user has draws of its own, and so stands for the mean over them.
    """

    users_m: Floats
    weights: Floats | None
    subfleets: tuple[Subfleet, ...]
    fixed: States
    service: Service
    area: Area
    edges: Ints | None = None
    expected: bool = False

    @classmethod
    def of(cls, world: World, stations: States | None = None) -> Self:
        """Pose the world's problem as it is now, or for other states of its stations."""
        stations = world.stations if stations is None else stations
        subfleets, stays = [], stations["up"].copy()
        for fleet in world.fleets:
            if fleet.airframe.moves and (count := int(stays[fleet.rows].sum())):
                subfleets.append(
                    Subfleet(fleet, count, None if fleet.settings.free else fleet.sites)
                )
                stays[fleet.rows] = False
        given = placement_of(stations[stays])
        fixed = state.hovering(given[:, :2], given[:, 2], stations["fleet"][stays])
        return cls(world.users_m, world.weights, tuple(subfleets), fixed, world.service, world.area)

    def without_sites(self) -> Self:
        """Return the problem in which every station may go anywhere."""
        return replace(self, subfleets=tuple(replace(each, sites=None) for each in self.subfleets))

    def with_counts(self, counts: list[int]) -> Self:
        """Return the problem with so many stations in each subfleet."""
        subfleets = (replace(each, count=n) for each, n in zip(self.subfleets, counts, strict=True))
        return replace(self, subfleets=tuple(subfleets))

    @cached_property
    def subfleet_of(self) -> Ints:
        """The subfleet of each station that is to be placed."""
        return np.repeat(
            np.arange(len(self.subfleets)), [subfleet.count for subfleet in self.subfleets]
        )

    @property
    def count(self) -> int:
        return len(self.subfleet_of)

    @property
    def anywhere(self) -> bool:
        return any(subfleet.sites is None for subfleet in self.subfleets)

    @property
    def counts_users(self) -> bool:
        """Whether the objective is the weight of those who are served."""
        return type(self.service.objective).worth is Coverage.worth

    @property
    def overlap(self) -> Literal["served", "unserved", "depends"]:
        """What becomes of a user whom several stations reach."""
        fleets = {*self._all["fleet"].tolist()}
        rules = {self.service.radios[fleet].overlap for fleet in fleets}
        if self.service.has_limits or not self.counts_users:
            return "depends"
        if rules <= {"served"}:
            return "served"
        return rules.pop() if len(fleets) == 1 and not self.anywhere else "depends"

    @property
    def placed_fleets(self) -> Ints:
        return np.array([subfleet.fleet.index for subfleet in self.subfleets], int)[
            self.subfleet_of
        ]

    @cached_property
    def _fleets(self) -> Ints:
        return np.append(self.placed_fleets, self.fixed["fleet"])

    @cached_property
    def _all(self) -> States:
        """All stations in the world's order, which settles ties."""
        stations = state.hovering(np.zeros((len(self._fleets), 2)), 1.0, self._fleets)
        stations[self.count :] = self.fixed
        return stations[self._fleets.argsort(kind="stable")]

    @cached_property
    def numbers(self) -> Ints:
        """Where the placed stations stand among all of `states`."""
        return self._fleets.argsort(kind="stable").argsort()[: self.count]

    def states(self, placement: Floats) -> States:
        stations = state.copied(self._all)
        for name, values in zip(("x_m", "y_m", "altitude_m"), placement.T, strict=True):
            stations[name][self.numbers] = values
        return stations

    def placed(self, placement: Floats) -> States:
        return state.hovering(placement[:, :2], placement[:, 2], self.placed_fleets)

    def evaluate(self, placement: Floats) -> tuple[float, Ints]:
        """Return the objective and each user's station, as the service itself gives them."""
        if self.edges is not None:
            values, servers = zip(
                *(each.evaluate(placement) for each in self.instants), strict=True
            )
            return sum(values), np.concatenate(servers)
        stations = self.states(placement)
        if not self.counts_users:
            users, stations = self.service.measured(self.users_m, stations, self.weights)
            return float(stations["objective"].sum()), users.station
        server = self.service.servers(self.users_m, stations)
        if self.weights is None:
            return float(np.count_nonzero(server >= 0)), server
        return float(self.weights @ (server >= 0)), server

    @cached_property
    def instants(self) -> list[Self]:
        if self.edges is None:
            return [self]
        whole = replace(self, edges=None)
        return [whole._of_users(np.arange(*span)) for span in pairwise(self.edges)]

    @property
    def evaluation_work(self) -> float:
        """An estimate of the operations in one call of `evaluate`."""
        plain = self.counts_users and not self.service.has_limits
        per_instant, per_user = 15_000, 2 + len(self._fleets)
        if not plain:  # admission and rates
            per_instant, per_user = 60_000, 2 * per_user + 20
        per_user *= 3 if self.service.shadowed else 1
        return per_instant * len(self.instants) + per_user * len(self.users_m)

    def answer(self, placement: Floats, bound: float, objective_bound: float) -> Optimum:
        """Evaluate a placement, and list each fleet's stations from west to east."""
        placement = placement[np.lexsort([*placement.T[::-1], self.subfleet_of])]
        objective, server = self.evaluate(placement)
        covered = int(np.count_nonzero(server >= 0))
        if self.counts_users and self.weights is None:
            bound = objective_bound = np.floor(min(bound, objective_bound) + 1e-6)
        elif objective >= objective_bound * (1 - TOLERANCE):
            objective_bound = objective
        bounds = max(covered, int(bound)), max(objective, float(objective_bound))
        return Optimum(
            covered, bounds[0], objective, bounds[1], self.placed(placement), self.anywhere
        )

    def by_subfleet(self) -> Iterator[tuple[Subfleet, slice]]:
        """Yield each subfleet with its rows of a placement."""
        first = 0
        for subfleet in self.subfleets:
            yield subfleet, slice(first, first + subfleet.count)
            first += subfleet.count

    def allowed(self, placement: Floats) -> Floats:
        """Return the nearest placement that keeps to the rules."""
        placement = placement.copy()
        for subfleet, rows in self.by_subfleet():
            taken: dict[tuple[float, float, float], None] = {}
            for point_m in placement[rows]:
                nearest_m = subfleet.nearest(point_m)
                if subfleet.sites and not subfleet.may_stack and nearest_m in taken:
                    apart_m = np.linalg.norm(subfleet.sites.points_m - point_m, axis=1)
                    spare = (
                        subfleet.sites.points_m[site] for site in apart_m.argsort(kind="stable")
                    )
                    nearest_m = next((each for each in spare if each not in taken), nearest_m)
                point_m[:], taken[nearest_m] = nearest_m, None
        return placement

    def present(self) -> Self:
        """Return the problem without the absent users."""
        here = ~np.isnan(self.users_m[:, 0])
        return self if here.all() else self._of_users(np.flatnonzero(here))

    def _of_users(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        edges = None if self.edges is None else np.searchsorted(rows, self.edges)
        return replace(self, users_m=points(self.users_m[rows]), weights=weights, edges=edges)

    def sampled(self, count: int) -> Self:
        """Return the problem for so many of the users, each of whom stands for more people."""
        every = len(self.users_m) / count
        rows = ((np.arange(count) + np.random.default_rng(0).random(count)) * every).astype(int)
        return replace(self._of_users(rows), service=rescaled(self.service, every))


def rescaled(service: Service, factor: float) -> Service:
    """Return the service of users who each stand for so many times more people."""
    service = copy.copy(service)
    service.people, service.terms = service.people * factor, service.terms.copy()
    service.terms["max_users"] = np.maximum(np.rint(service.terms["max_users"] / factor), 1)
    return service
