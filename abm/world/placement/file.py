"""Users at the places that a file lists."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints
from abm.scenario import InputError, Scenario
from abm.scenario.places import PlaceOptions
from abm.scenario.schema import MAX_USERS
from abm.world.fitting import fit_area
from abm.world.placement.base import Placement, PlacementSettings
from abm.world.placement.laid import laid
from abm.world.streams import stream


def draw_rows(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Give each row its share of `count`, rounded up or down at random and without bias.

    This is systematic sampling (Madow, 1949), over the rows in a random order.
    """
    rows = rng.permutation(np.flatnonzero(weights))
    ends = np.cumsum(weights[rows] / weights.max())
    marks = (np.arange(count) + rng.random()) * (ends[-1] / count)
    return np.sort(rows[np.searchsorted(ends[:-1], marks, side="right")])


class Rows(NamedTuple):
    """A file's places, in the area's own metres."""

    positions_m: Floats
    weights: Floats  # ones, in a file without any
    people: float | None  # the total, in a file with weights


class FromFile(Placement, kind="file"):
    """Users at a file's places: one for each row, or drawn in proportion to the rows' weights."""

    class Settings(PlacementSettings, PlaceOptions):
        scatter_m: Annotated[float, Field(ge=0, le=100_000)] = 0
        """The standard deviation, along each axis, of users about their place."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        places = laid(scenario := fit_area(scenario))
        given, users = scenario.users.placement, scenario.users
        capacities = (each.stations.capacity for each in scenario.by_fleet.values())
        total_matters = not users.people and (users.demand_bit_s or any(capacities))
        unsaid = given.density is None and not given.is_saved_copy
        if total_matters and unsaid and places.may_be_densities():
            raise places.density_question(given)
        if scenario.users.count or places.weights is not None:
            return scenario
        if len(places.positions_m) > MAX_USERS:
            problem = f"the file's rows are past the limit; draw at most {MAX_USERS:,} of them"
            raise InputError(problem, "users.count")
        return scenario.changed("users.count", len(places.positions_m))

    @classmethod
    def rows(cls, scenario: Scenario, side_m: float | None = None) -> Rows:
        """Return the file's places that have any weight, from which the users are drawn.

        A cell or polygon that is larger than a square of `side_m` is given as several points.
        """
        places = laid(scenario)
        positions_m, given = places.positions_m.copy(), places.weights
        weights = np.ones(len(positions_m)) if given is None else given.copy()
        people = None if given is None else float(given.sum())
        if side_m and (pieces := places.pieces(side_m)).max() > 1:
            rows = np.arange(len(pieces)).repeat(pieces)
            drawn_m = places.draw(rows, stream(scenario.seed, "placement"))
            positions_m = np.where(pieces[rows, None] > 1, drawn_m, positions_m[rows])
            weights = (weights / pieces)[rows]
        return Rows(positions_m, weights, people)

    def place(self, count: int) -> Floats:
        places, scatter_m = laid(self.scenario), self.settings.scatter_m
        rows: Ints = np.arange(len(places.positions_m))
        if places.weights is not None or count != len(rows):
            weights = np.ones(len(rows)) if places.weights is None else places.weights
            rows = draw_rows(weights, count, self.rng)
            self.groups = np.cumsum(np.diff(rows, prepend=rows[0]) > 0)
        users_m = places.draw(rows, self.rng)
        if not scatter_m:
            return users_m
        if self.keeps_outsiders:
            return self.rng.normal(users_m, scatter_m)
        return self.area.scatter(users_m, scatter_m, self.rng, "users.placement.scatter_m")
