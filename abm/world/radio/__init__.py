"""Which station serves which user. Importing a module enters its kinds in the registry."""

from abm.world.radio import air_to_ground, footprint, free_space, ntn
from abm.world.radio.base import Radio

__all__ = ["Radio", "air_to_ground", "footprint", "free_space", "ntn"]
