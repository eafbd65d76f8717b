"""How users move. Importing a module enters its kinds in the registry."""

from abm.world.mobility import random_walk
from abm.world.mobility.base import Mobility

__all__ = ["Mobility", "random_walk"]
