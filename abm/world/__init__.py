"""Area, sites, users, stations and radio. Arrays in, arrays out."""

from abm.world.area import Area
from abm.world.mobility import Mobility
from abm.world.placement import Placement
from abm.world.radio import Radio
from abm.world.sites import Sites
from abm.world.world import World

__all__ = ["Area", "Mobility", "Placement", "Radio", "Sites", "World"]
