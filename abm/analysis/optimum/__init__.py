"""The best placement of the stations on the sites, and a bound that no placement there exceeds."""

from dataclasses import dataclass

import numpy as np

from abm.analysis.optimum.annealing import anneal
from abm.analysis.optimum.cover import Survey
from abm.analysis.optimum.prices import set_prices
from abm.kernels import Floats
from abm.world import World


@dataclass(frozen=True)
class Optimum:
    covered: int
    bound: int
    positions_m: Floats

    @property
    def proved(self) -> bool:
        return self.covered == self.bound


def best_placement(world: World) -> Optimum:
    """Place the stations that are up, for the users who are present."""
    radio, stations, sites_m = world.radio, world.failures.count(0), world.sites.positions_m
    if not stations:
        return Optimum(0, 0, np.empty((0, 2)))
    survey = Survey(world.users_m, sites_m, 1.05 * np.array(radio.reach_m))
    cover, kept = survey.cover(lambda users_m, at_m: radio.servers(users_m, at_m) >= 0, stations)
    shared = float(radio.overlap == "served")
    value, placed = anneal(cover, np.full(stations, -1), shared, False, 200, 0)
    bound, _ = set_prices(cover, stations, value, 300)
    positions_m = sites_m[kept[placed]]
    covered = int(np.count_nonzero(radio.servers(world.users_m, positions_m) >= 0))
    return Optimum(covered, max(covered, int(bound + 1e-6)), positions_m)
