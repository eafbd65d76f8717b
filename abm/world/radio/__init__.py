"""Which station serves which user. Importing a module enters its kinds in the registry."""

from abm.world.radio import footprint, free_space
from abm.world.radio.base import Radio

__all__ = ["Radio", "footprint", "free_space"]
