"""Some instants of a run, on which the real service evaluates any placement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from abm.analysis.optimum.problem import Problem
from abm.kernels import Bools, Floats, Ints
from abm.state import States, hovering
from abm.world import World
from abm.world.service import Service


class Instant(NamedTuple):
    time_s: float
    users_m: Floats  # those who are present
    up: Bools


@dataclass(frozen=True)
class Span:
    """A placement has a row of x, y and altitude for each of the world's stations, towers too."""

    world: World
    service: Service
    instants: list[Instant]

    @property
    def movers(self) -> Ints:
        """The stations that are no towers, and are up at some instant."""
        moves = np.array([fleet.airframe.moves for fleet in self.world.fleets])
        ever_up = np.any([each.up for each in self.instants], axis=0)
        return np.flatnonzero(moves[self.world.stations["fleet"]] & ever_up)

    def states(self, placement: Floats, up: Bools) -> States:
        stations = hovering(placement[:, :2], placement[:, 2], self.world.stations["fleet"])
        stations["up"] = up
        return stations

    def problem(self, instant: Instant, placement: Floats) -> Problem:
        """Pose an instant's problem. `placement` says where the towers are."""
        problem = Problem.of(self.world, self.states(placement, instant.up))
        return replace(problem, users_m=instant.users_m, service=self.service)

    def evaluate(self, placements: Floats) -> tuple[float, float]:
        """Return the mean count and objective of one placement, or of one for each instant."""
        each = np.broadcast_to(placements, (len(self.instants), *placements.shape[-2:]))
        totals = np.zeros(2)
        for instant, placement in zip(self.instants, each, strict=True):
            _, stations = self.service.measured(instant.users_m, self.states(placement, instant.up))
            totals += stations["served"].sum(), stations["objective"].sum()
        covered, objective = (totals / len(each)).tolist()
        return covered, objective

    def valuer(self, users_m: Floats, stations: States) -> Callable[[], float]:
        """Return what gives the objective of these stations as they then are. It binds once."""
        users = self.service.blank(users_m, np.empty(len(users_m), np.int16))
        admit = self.service.admitter(users, stations)
        count = self.service.valuer(users, stations, np.empty(len(stations)))

        def value() -> float:
            admit()
            count()
            return float(stations["objective"].sum())

        return value

    def thinned(self, most: int) -> "Span":
        """Keep one instant at random from each of equal parts, so as to keep time with no cycle."""
        parts = np.array_split(np.arange(len(self.instants)), min(max(most, 1), len(self.instants)))
        rng = np.random.default_rng(0)
        return replace(self, instants=[self.instants[rng.choice(part)] for part in parts])
