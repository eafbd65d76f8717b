"""Where users start. Importing a module enters its kinds in the registry."""

from abm.world.placement import drawn, file
from abm.world.placement.base import Placement

__all__ = ["Placement", "drawn", "file"]
