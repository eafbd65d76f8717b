"""The two scenarios of a plan: the one that poses it, and the one that starts the fleet there."""

from contextlib import suppress
from typing import Any, Final

from abm.kernels import Floats
from abm.loading import load
from abm.scenario import InputError, Scenario
from abm.scenario.events import Failure
from abm.scenario.fleets import MAIN_FLEET, table_of
from abm.scenario.reading import Source, blaming, read

Pairs = list[tuple[str, Any]]
# Tried in turn where a run would refuse the scenario's own sample as too coarse.
FINER_SAMPLES: Final = (2_000, 10_000, 50_000, 250_000, 1_000_000, 10_000_000)


class PlanScenarios:
    """`posed` has one station in the planned fleet, which is the first that moves."""

    def __init__(self, source: Source, overrides: Pairs) -> None:
        self._source, self._overrides = source, overrides
        with blaming(source, overrides):
            self._given = read(source, overrides)
            self._name = _first_that_moves(self._given)
        self._table = table_of(self._name)
        learner_key = "learner" if self._name == MAIN_FLEET else f"{self._table}.learner"
        self._stay = learner_key, {"kind": "stay"}
        plain = [self._stay, ("objective", {"kind": "coverage"})]

        # The numbers that the planned stations have as given. Only a failure can name one.
        self._numbers = range(0)
        if any(isinstance(e, Failure) and e.station is not None for e in self._given.events):
            counts = [each.stations.count or 0 for each in self._load(plain).by_fleet.values()]
            place = [*self._given.by_fleet].index(self._name)
            self._numbers = range(sum(counts[:place]), sum(counts[: place + 1]))
        self.posed = self._load([*plain, *self._resized(1)])

    def left_out(self) -> list[str]:
        """Name what the scenario has and a plan does not allow for."""
        fails = any(
            isinstance(each, Failure) and (each.fleet == self._name or self._is_planned(each))
            for each in self._given.events
        )
        airframes = [each.stations.airframe for each in self.posed.by_fleet.values()]
        has_battery = any(getattr(each, "battery_wh", None) for each in airframes)
        found = {"failures of the planned stations": fails, "batteries": has_battery}
        return [name for name, is_there in found.items() if is_there]

    def placed(self, positions_m: Floats, altitudes_m: Floats, free: bool) -> Scenario:
        """Return the scenario that starts the fleet there. Unless it names a learner, it stays."""
        table, stations = self._table, self._given.by_fleet[self._name].stations
        if not len(positions_m):
            if len(self._given.by_fleet) == 1:  # a scenario needs a station
                return self.posed
            gone = ("stations", {"count": 0}) if self._name == MAIN_FLEET else (table, None)
            return self._load([("events", self._events(0)), gone])
        is_level = stations.altitude_range_m is None and not stations.sites.altitudes_m
        changes = [
            *self._resized(len(positions_m)),
            (f"{table}.start_m", positions_m.tolist()),
            (f"{table}.start_altitudes_m", None if is_level else altitudes_m.tolist()),
            (f"{table}.free", stations.free or free),
        ]
        if "learner" in self._given.model_fields_set or getattr(stations, "learner", None):
            with suppress(InputError):  # it may not suit so many stations, or free ones
                return self._load(changes)
        return self._load([*changes, self._stay])

    def _resized(self, count: int) -> Pairs:
        starts = [
            (f"{self._table}.{key}", None) for key in ("start_m", "start_altitudes_m", "path")
        ]
        return [*starts, (f"{self._table}.count", count), ("events", self._events(count))]

    def _is_planned(self, failure: Failure) -> bool:
        return failure.station is not None and failure.station in self._numbers

    def _events(self, count: int) -> list[dict[str, Any]]:
        """Return the events for a fleet of this size. A later fleet's stations get new numbers."""
        events = []
        for event in self._given.events:
            table = event.model_dump(exclude_none=True)
            if isinstance(event, Failure):
                if self._is_planned(event):
                    if table["station"] >= self._numbers.start + count:
                        continue
                elif event.station is not None and event.station >= self._numbers.stop:
                    table["station"] += count - len(self._numbers)
                elif event.fleet == self._name and not count:
                    continue
            events.append(table)
        return events

    def _load(self, changes: Pairs) -> Scenario:
        """Load it with a count of users that its limits allow, and without a saved policy."""
        changes = [*self._overrides, *changes, ("policy", None)]
        try:
            return load(self._source, changes)
        except InputError as error:
            for count in FINER_SAMPLES if error.key == "users.count" else ():
                with suppress(InputError):
                    return load(self._source, [*changes, ("users.count", count)])
            raise


def _first_that_moves(given: Scenario) -> str:
    for name, alone in given.by_fleet.items():
        if alone.stations.moves:
            return name
    raise InputError("has no fleet that moves, so there is none to plan; add one", "stations")
