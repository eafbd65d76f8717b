"""The settings of timed events."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from abm.scenario.errors import InputError, suggest
from abm.scenario.fields import Length, Moment, Point, Seconds, Settings, Share, Speed


class Timed(Settings):
    at_s: Moment
    """When it begins, in each episode."""
    for_s: Seconds | None = None
    """How long it lasts. Left out: to the end of the episode."""


class Failure(Timed):
    """A station neither serves, sends, hears nor decides."""

    kind: Literal["failure"] = "failure"
    station: Annotated[int, Field(ge=0)]


class Crowd(Timed):
    """Some users travel to one place, and afterwards back to where they would have been."""

    kind: Literal["crowd"] = "crowd"
    centre_m: Point
    sigma_m: Length
    share: Share = 0.5
    speed_m_s: Annotated[Speed, Field(gt=0)] = 15


def _by_kind(table: Any) -> Any:
    if not isinstance(table, dict):
        raise ValueError("should be a table, under [[events]]")
    kinds: dict[str, type[Timed]] = {"crowd": Crowd, "failure": Failure}
    name = str(table.get("kind"))
    if name not in kinds:
        raise InputError(f"unknown kind of event; {suggest(name, kinds)}", "kind")
    return kinds[name].model_validate(table)


Event = Annotated[Failure | Crowd, BeforeValidator(_by_kind)]
