"""Every table of a scenario, with its defaults and limits."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, model_validator

from abm.scenario.area import AreaSettings
from abm.scenario.errors import InputError
from abm.scenario.events import Event
from abm.scenario.fields import (
    LEFT_OUT,
    MAX_STEPS,
    Count,
    Index,
    InputFile,
    Length,
    Moment,
    Seconds,
    Settings,
    Share,
    limit,
    table,
)
from abm.scenario.fleets import MAIN_FLEET, FleetName, FleetSettings, Stations
from abm.scenario.kinds import kind_of
from abm.scenario.output import Output

MAX_USERS: Final = 10_000_000
MAX_EPISODES: Final = 1_000_000
MAX_FLEETS: Final = 100

Seed = Annotated[Index, limit(2**63 - 1)]


class Time(Settings):
    step_s: Seconds = 60
    steps: Annotated[Count, limit(MAX_STEPS)] = 21_600
    """Per episode."""
    episodes: Annotated[Count, limit(MAX_EPISODES)] = 1

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if self.total_steps > MAX_STEPS:
            raise InputError(f"times episodes is past the limit; use {MAX_STEPS:,} in all", "steps")
        return self

    @property
    def total_steps(self) -> int:
        return self.steps * self.episodes

    @property
    def final_from(self) -> int:
        """The run's step at which the second half of the last episode begins."""
        return self.total_steps - self.steps + self.steps // 2

    def step_at(self, time_s: float) -> int:
        """Return the first step at or after a time."""
        return math.ceil(time_s / self.step_s - 1e-9)


class Users(Settings):
    count: Annotated[Count, limit(MAX_USERS)] | None = None
    """Left out: a file's rows, or 500."""
    people: Annotated[float, Field(ge=1e-9, le=1e15)] | None = None
    """Whom the users stand for. Left out: a weighted file's total, or else count."""
    active_share: Annotated[float, Field(ge=1e-9, le=1)] = 1
    """The share of those people who use the network at once."""
    demand_bit_s: Annotated[float, Field(ge=1e-3, le=1e15)] | None = None
    """An active person is covered only at this rate or more."""
    layout_seed: Seed | None = None
    """The seed of the placement alone. Left out: the run's seed."""
    placement: Annotated[Any, kind_of("placement")] = table()
    mobility: Annotated[Any, kind_of("mobility")] = table()

    @model_validator(mode="after")
    def _check_outsiders(self) -> Self:
        if getattr(self.placement, "outside", None) == "keep" and self.mobility.kind != "static":
            problem = '"keep" is for static users; use "redraw", or the mobility kind "static"'
            raise InputError(problem, "placement.outside")
        return self


class LinkSettings(Settings):
    graph: Literal["complete", "ring", "line", "star", "empty"] = "complete"
    broadcast_every_s: Seconds | None = None
    """Left out: at every decision."""
    delay_s: Moment = 0
    loss: Share = 0
    """The chance that one receiver misses one broadcast."""
    forget_after_s: Seconds | None = None
    """Left out: three broadcast periods."""
    range_m: Length | None = None
    """Stations further apart than this, in a straight line, do not hear each other."""


class PolicySettings(Settings):
    path: InputFile
    """A policy.npz to start from."""
    frozen: bool = False
    """Neither learn nor explore."""


class Scenario(Settings):
    seed: Seed = 1
    time: Time = table()
    area: AreaSettings | None = None
    users: Users = table()
    stations: Stations = table()
    fleets: dict[FleetName, FleetSettings] = table()
    radio: Annotated[Any, kind_of("radio")] = table()
    objective: Annotated[Any, kind_of("objective")] = table()
    link: LinkSettings = table()
    learner: Annotated[Any, kind_of("learner")] = table()
    policy: PolicySettings | None = None
    model: Annotated[Any, kind_of("model", optional=True)] = None
    events: tuple[Event, ...] = ()
    output: Output = table()
    # Kept so that a later override of one key still moves the defaults that follow from it.
    _given: "Scenario | None" = None
    _name: str = ""

    @model_validator(mode="before")
    @classmethod
    def _only_fleets(cls, tables: Any) -> Any:
        """With [fleets] and no [stations], there are no others."""
        if isinstance(tables, dict) and isinstance(tables.get("fleets"), dict):
            fleets = {key: each for key, each in tables["fleets"].items() if each is not LEFT_OUT}
            if len(fleets) > MAX_FLEETS:  # before each is checked, and gets its sites
                problem = f"are {len(fleets):,}, which is past the limit; use at most {MAX_FLEETS}"
                raise InputError(problem, "fleets")
            tables = tables | {"fleets": fleets}
            if fleets and tables.get("stations", LEFT_OUT) is LEFT_OUT:
                tables["stations"] = {"count": 0}
        return tables

    @property
    def as_given(self) -> "Scenario":
        """The settings from which this scenario was completed."""
        return self._given or self

    @property
    def name(self) -> str:
        """That of the file which it was loaded from, if any. It is no setting."""
        return self._name

    def completed_from(self, given: "Scenario", name: str = "") -> Self:
        copy = self.model_copy()
        copy._given, copy._name = given, name
        return copy

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """An edited copy counts as given, so that `load` checks the edit and keeps it."""
        copy = super().model_copy(update=update, deep=deep)
        if update:
            copy._given = None
        return copy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.leaves()))

    @property
    def kinds(self) -> dict[str, Any]:
        """The settings of each family's chosen kind, apart from those in `fleets`."""
        return {
            "mobility": self.users.mobility,
            "placement": self.users.placement,
            "airframe": self.stations.airframe,
            "radio": self.radio,
            "objective": self.objective,
            "learner": self.learner,
        } | ({"model": self.model} if self.model else {})

    @property
    def by_fleet(self) -> dict[str, "Scenario"]:
        """For each fleet, in the stations' order, the scenario in which it is the only one.

        So a radio, a learner or an airframe finds its own fleet under `stations`.
        """
        alone: dict[str, Any] = {"fleets": {}}
        main = self.model_copy(update=alone) if self.fleets else self
        views = {MAIN_FLEET: main} if self.stations.count else {}
        for name, fleet in self.fleets.items():
            own = {"radio": fleet.radio or self.radio, "learner": fleet.learner or self.learner}
            views[name] = self.model_copy(update=alone | own | {"stations": fleet})
        return views

    @property
    def station_count(self) -> int:
        return sum(fleet.count for fleet in (self.stations, *self.fleets.values()))

    # The properties below give the default where the key is left out.

    @property
    def user_count(self) -> int:
        return self.users.count or 500

    @property
    def active_people_per_user(self) -> float:
        return (self.users.people or self.user_count) * self.users.active_share / self.user_count

    @property
    def decide_every_s(self) -> float:
        """That of the fleet which decides most often."""
        periods_s = (
            fleet.decide_every_s or self.time.step_s
            for fleet in (self.stations, *self.fleets.values())
            if fleet.count and fleet.moves
        )
        return min(periods_s, default=self.time.step_s)

    @property
    def broadcast_every_s(self) -> float:
        return self.link.broadcast_every_s or self.decide_every_s

    @property
    def forget_after_s(self) -> float:
        return self.link.forget_after_s or 3 * max(self.broadcast_every_s, self.time.step_s)
