"""The settings of a fleet: stations that share an airframe, a radio and a learner."""

import re
from typing import Annotated, Any, Final, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from abm.scenario.errors import InputError, shown
from abm.scenario.fields import Count, Index, Length, Point, Seconds, Size, Speed, limit, table
from abm.scenario.kinds import KINDS, kind_of
from abm.scenario.places import PointSettings

MAX_STATIONS: Final = 1_000
MAX_SITES: Final = 100_000  # of one fleet
MAX_SITES_IN_ALL: Final = 1_000_000
MAIN_FLEET: Final = "stations"


def _check_name(name: str) -> str:
    if name == MAIN_FLEET or not re.fullmatch(r"[^\W\d][\w-]{0,39}", name):
        raise InputError(
            f"{shown(name)} cannot name a fleet; use another word, with no space or dot"
        )
    return name


def _low_and_high(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("should be two numbers, as [lowest, highest]")
    return value


FleetName = Annotated[str, AfterValidator(_check_name)]
Pace = Annotated[Speed, Field(ge=0.000001)]


def table_of(fleet: str) -> str:
    """Return the dotted key of a fleet's table."""
    return fleet if fleet == MAIN_FLEET else f"fleets.{fleet}"


class SiteSettings(PointSettings):
    spacing_m: Size | None = None
    """Left out: the semi-axes of a station's footprint."""
    altitudes_m: Annotated[tuple[Length, ...], Field(min_length=1, max_length=100)] | None = None
    """The sites repeat at each. Left out: they are at the stations' altitude_m."""


class Stations(PointSettings):
    count: Annotated[Index, limit(MAX_STATIONS)] = 4
    altitude_m: Length = 20e3
    """Where they can change it, that at which they start."""
    speed_m_s: Pace | None = None
    """Along the ground. Left out: stations move at once, and in turn."""
    climb_m_s: Pace | None = None
    """Up or down. Left out: speed_m_s."""
    decide_every_s: Seconds | None = None
    """Left out: at every step."""
    free: bool = False
    """Whether they may go to any point of the area, and not only to sites."""
    altitude_range_m: Annotated[tuple[Length, Length], BeforeValidator(_low_and_high)] | None = None
    """With free: they may choose their altitude too."""
    capacity: Annotated[float, Field(gt=0, le=1e15)] | None = None
    """The most active people that each serves at once. Left out: any number."""
    start_m: Annotated[tuple[Point, ...], Field(min_length=1)] | None = None
    """Left out: distinct random sites."""
    start_altitudes_m: tuple[Length, ...] | None = None
    """One for each of start_m, where they can change their altitude. Left out: altitude_m."""
    sites: SiteSettings = table()
    airframe: Annotated[Any, kind_of("airframe")] = table()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.path and self.start_m:
            raise InputError("and path both say where the stations start; leave one out", "start_m")
        altitudes_m = self.start_altitudes_m
        if altitudes_m is not None and len(altitudes_m) != len(self.start_m or ()):
            raise InputError("does not match start_m; give one for each", "start_altitudes_m")
        if self.climb_m_s and not self.speed_m_s:
            raise InputError(
                "is for stations that fly; add speed_m_s, or leave it out", "climb_m_s"
            )
        if not self.altitude_range_m:
            return self
        low_m, high_m = self.altitude_range_m
        if not self.free:
            cure = "add free = true, or give sites.altitudes_m in its place"
            raise InputError(f"is for free flight; {cure}", "altitude_range_m")
        if low_m > high_m:
            raise InputError("runs downward; give the lowest altitude first", "altitude_range_m")
        given = {"sites.altitudes_m": self.sites.altitudes_m or ()}
        given["altitude_m"] = (self.altitude_m,) if "altitude_m" in self.model_fields_set else ()
        for key, altitudes_m in given.items():
            if not all(low_m <= each_m <= high_m for each_m in altitudes_m):
                raise InputError(f"is outside altitude_range_m; use {low_m:g} to {high_m:g}", key)
        return self

    @property
    def moves(self) -> bool:
        """Whether its stations have a learner to send them anywhere. Towers have none."""
        return bool(KINDS["airframe"][self.airframe.kind].moves)

    @property
    def altitude_span_m(self) -> tuple[float, float]:
        """The lowest and the highest altitude that a station can have."""
        altitudes_m = self.altitude_range_m or (self.altitude_m, *(self.sites.altitudes_m or ()))
        return min(altitudes_m), max(altitudes_m)


class FleetSettings(Stations):
    count: Annotated[Count, limit(MAX_STATIONS)] = 4
    radio: Annotated[Any, kind_of("radio", optional=True)] = None
    """Left out: the scenario's."""
    learner: Annotated[Any, kind_of("learner", optional=True)] = None
    """Left out: the scenario's. Towers have none."""
