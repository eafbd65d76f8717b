"""A fleet: a run of stations that share an airframe, a radio, sites and a kind of learner."""

from functools import cached_property
from typing import TypeAlias

import numpy as np

from abm.kernels import Floats, Ints
from abm.scenario import KINDS, Scenario
from abm.scenario.fleets import table_of
from abm.state import States, hovering
from abm.world.airframe import Airframe
from abm.world.area import Area
from abm.world.fitting import read_points
from abm.world.radio import Radio
from abm.world.sites import Sites

Point3: TypeAlias = tuple[float, float, float]  # x, y and altitude


class Fleet:
    """What stays the same about a fleet through a run, and from one seed to another.

    `scenario` is that in which it is the only one, and `first` is its first station's number.
    """

    def __init__(self, name: str, scenario: Scenario, area: Area, index: int, first: int) -> None:
        self.name, self.scenario, self.index, self._area = name, scenario, index, area
        self.settings = given = scenario.stations
        self.numbers = range(first, first + given.count)
        self.rows = slice(first, first + given.count)  # of the world's stations
        self.airframe: Airframe = KINDS["airframe"][given.airframe.kind](scenario)
        self.radio: Radio = KINDS["radio"][scenario.radio.kind](scenario)
        self.radio.check()

    @cached_property
    def start_m(self) -> Floats | None:
        """Where its stations start, unless that is drawn for each episode."""
        if self.settings.path:
            return read_points(self.settings, table_of(self.name), self._area)
        return np.array(self.settings.start_m) if self.settings.start_m else None

    @cached_property
    def sites(self) -> Sites:
        """Those of towers are where they stand."""
        given, reach_m = self.settings.sites, self.radio.reach_m
        altitudes_m = np.unique(given.altitudes_m or self.settings.altitude_m)
        if given.path:
            points_m = read_points(given, f"{table_of(self.name)}.sites", self._area)
            return Sites.listed(points_m, altitudes_m, reach_m)
        if self.start_m is not None and not self.airframe.moves:
            return Sites.listed(self.start_m, altitudes_m, reach_m)
        return Sites.lattice(self._area, given.spacing_m or self.radio.site_spacing_m, altitudes_m)

    def starts(self, rng: np.random.Generator) -> States:
        """Return its stations as an episode begins."""
        if self.start_m is not None:
            return self._given_starts
        return self.on_sites(rng.choice(len(self.sites), len(self.numbers), replace=False))

    @cached_property
    def _given_starts(self) -> States:
        altitudes_m = np.asarray(self.settings.start_altitudes_m or self.settings.altitude_m)
        states = hovering(np.asarray(self.start_m), altitudes_m, self.index)
        points_m = states[["x_m", "y_m", "altitude_m"]].tolist()
        states["site"] = [self.sites.nearest(point_m) for point_m in points_m]
        return states

    def on_sites(self, sites: Ints) -> States:
        """Return stations of this fleet that hover on these sites."""
        states = hovering(self.sites.positions_m[sites], self.sites.altitudes_m[sites], self.index)
        states["site"] = sites
        return states

    def within_bounds(self, x_m: float, y_m: float, altitude_m: float) -> Point3:
        """Return the nearest point at which its stations may be."""
        lowest_m, highest_m = self.radio.altitude_span_m
        x_m, y_m = self._area.nearest(np.array((x_m, y_m))).tolist()
        return x_m, y_m, min(max(altitude_m, lowest_m), highest_m)
