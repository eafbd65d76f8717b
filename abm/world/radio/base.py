"""What every kind of radio provides."""

from functools import cached_property
from typing import ClassVar, Final, Literal, Self

import numpy as np

from abm.kernels import Floats, Ints
from abm.scenario import Kind, Scenario
from abm.world.radio.channel import Law

UNSERVED: Final = -1
# The altitudes at which a fleet's reach is worked out. It is interpolated between them.
REACH_ALTITUDES: Final = 33


class Radio(Kind):
    """The channel from one fleet's stations to the ground.

    A built-in kind gives its `law`. A user's own may give `serve` in its place.
    """

    family = "radio"
    # The semi-axes of the ground that a lone station serves from `altitude_m`.
    reach_m: tuple[float, float]
    # Whether a user whom two stations reach is served always, never, or by where they are.
    overlap: Literal["served", "unserved", "depends"] = "depends"
    # Whether `serve` takes each station's altitude, as a third column.
    takes_altitudes: ClassVar[bool] = False

    def __init__(self, scenario: Scenario) -> None:
        self.settings, self.scenario = scenario.radio, scenario
        self.altitude_m = scenario.stations.altitude_m
        self.altitude_span_m = scenario.stations.altitude_span_m
        self.setup()

    def check(self) -> None:
        """Refuse a radio that cannot do what its fleet needs."""
        reach_m = np.array(getattr(self, "reach_m", ()), np.float64)
        if reach_m.shape != (2,) or not (np.isfinite(reach_m) & (reach_m > 0)).all():
            raise self.misuse("setup", "should set reach_m to the footprint's two semi-axes")
        if not (self.climbs and self.serves_itself):
            return
        if not (self.takes_altitudes or self.overlap == "served"):
            cure = 'set takes_altitudes = True, or overlap = "served" if stations never interfere'
            raise self.misuse("serve", f"cannot compare stations at different altitudes; {cure}")

    @property
    def serves_itself(self) -> bool:
        """Whether it has its own `serve`, in place of a law."""
        return type(self).serve is not Radio.serve

    @property
    def climbs(self) -> bool:
        """Whether its stations can differ in altitude."""
        return self.altitude_span_m[0] < self.altitude_span_m[1]

    @property
    def site_spacing_m(self) -> tuple[float, float]:
        """That of its fleet's lattice, unless the scenario gives one."""
        return self.reach_m

    def at(self, altitude_m: float) -> Self:
        """Return the same radio for stations that keep to one altitude."""
        if altitude_m == self.altitude_m and not self.climbs:
            return self
        fixed = {"altitude_m": altitude_m, "altitude_range_m": None}
        stations = self.scenario.stations.model_copy(update=fixed).changed(
            "sites.altitudes_m", None
        )
        return type(self)(self.scenario.changed("stations", stations))

    def reach_at_m(self, altitudes_m: Floats) -> Floats:
        """Return the semi-axes that a lone station serves from each altitude, as rows."""
        known_m, reaches_m = self._reach_by_altitude_m
        return np.column_stack([np.interp(altitudes_m, known_m, each) for each in reaches_m.T])

    @cached_property
    def _reach_by_altitude_m(self) -> tuple[Floats, Floats]:
        spread_m = np.geomspace(*self.altitude_span_m, REACH_ALTITUDES if self.climbs else 1)
        of_sites_m = self.scenario.stations.sites.altitudes_m or ()
        known_m = np.union1d(spread_m, [self.altitude_m, *of_sites_m])
        return known_m, np.array([self.at(each_m)._served_reach_m for each_m in known_m.tolist()])

    @property
    def _served_reach_m(self) -> tuple[float, float]:
        return self.reach_m

    @cached_property
    def law(self) -> Law | None:
        """How the signal falls with distance. None for a radio that has its own `serve`."""
        return None

    @cached_property
    def disc(self) -> Law | None:
        """A footprint within which the nearest station serves, where that is exactly the rule."""
        return None

    def serve(self, users_m: Floats, stations_m: Floats, server: Ints) -> None:
        """Write each user's station, or -1, into `server`. A user at NaN is absent: -1."""
        raise self.misuse("serve", "is missing; define it")
