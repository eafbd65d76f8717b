"""How users move. Importing a module enters its kinds in the registry."""

from abm.world.mobility import commute, drift, gauss_markov, random_walk, random_waypoint, trace
from abm.world.mobility.base import Mobility

__all__ = [
    "Mobility",
    "commute",
    "drift",
    "gauss_markov",
    "random_walk",
    "random_waypoint",
    "trace",
]
