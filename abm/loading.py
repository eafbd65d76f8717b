"""`load`: a scenario that is checked against its world, with every default filled in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import abm.learning  # noqa: F401  (enters the learners in the registry)
from abm.readers import checking_once
from abm.scenario import KINDS, InputError, Scenario
from abm.scenario.errors import shown, suggest
from abm.scenario.events import Crowd, Failure
from abm.scenario.fleets import MAIN_FLEET, MAX_SITES_IN_ALL, MAX_STATIONS, Stations, table_of
from abm.scenario.overrides import Overrides, as_pairs
from abm.scenario.reading import Source, blaming, read
from abm.world import Airframe, Area, Fleet
from abm.world.fitting import fit_area, read_points
from abm.world.layer import read_layer
from abm.world.service.checks import check_terms, with_people


def load(scenario: Source, overrides: Overrides = None) -> Scenario:
    """Return a checked, frozen scenario, or raise `InputError`.

    `scenario` is a path, a bundled name, a dict of tables or a loaded scenario. `overrides` is
    a dict of dotted keys, or a list of "KEY=VALUE" texts; they apply in order.
    """
    pairs = as_pairs(overrides)
    if isinstance(scenario, Scenario) and scenario.as_given is not scenario and not pairs:
        return scenario
    with blaming(scenario, pairs), checking_once():
        given = read(scenario, pairs)
        _check_used(given, [key for key, _ in pairs])
        whole = fit_area(_with_start_altitudes(given))
        for family in ("mobility", "placement"):
            whole = KINDS[family][whole.kinds[family].kind].complete(whole)
        area = Area(whole)
        whole = whole.changed("area", area.settings).changed("users.count", whole.user_count)
        whole = _complete_fleets(with_people(whole), area)
        whole = KINDS["objective"][whole.objective.kind].complete(whole)
        for key in ("broadcast_every_s", "forget_after_s"):
            whole = whole.changed(f"link.{key}", getattr(whole, key))
        _check_events(whole, area)
        if whole.output.backdrop:
            read_layer(whole.output.backdrop, area.settings)
    name = (
        Path(scenario).stem if isinstance(scenario, str | Path) else getattr(scenario, "name", "")
    )
    return whole.completed_from(given, name)


def _check_used(scenario: Scenario, overridden: list[str]) -> None:
    """Refuse a world with no station, and an override of a table that no fleet reads."""
    if scenario.stations.count:
        return
    if not scenario.fleets:
        raise InputError("is 0, and there are no [fleets]; use 1 or more", "stations.count")
    for key in overridden:
        family, dot, rest = key.partition(".")
        if family == MAIN_FLEET and dot and "stations.count" not in overridden:
            name = max(scenario.fleets, key=lambda name: scenario.fleets[name].moves)
            cure = f"set fleets.{name}.{rest}, or add some with stations.count"
            raise InputError(f"changes nothing, as all stations are in [fleets]; {cure}", key)
        if family not in ("radio", "learner"):
            continue
        fleets = {
            name: getattr(fleet, family)
            for name, fleet in scenario.fleets.items()
            if family == "radio" or fleet.moves
        }
        if fleets and all(fleets.values()):
            cure = f"set fleets.{next(iter(fleets))}.{key}"
            raise InputError(f"changes nothing, as each fleet has its own {family}; {cure}", key)


def _airframe(fleet: Stations) -> type[Airframe]:
    return KINDS["airframe"][fleet.airframe.kind]


def _with_start_altitudes(scenario: Scenario) -> Scenario:
    """With no altitude_m, start at the lowest sites, in mid-range, or as the airframe has it."""
    for name, alone in scenario.by_fleet.items():
        given = alone.stations
        if "altitude_m" in given.model_fields_set:
            continue
        if given.sites.altitudes_m:
            start_m = min(given.sites.altitudes_m)
        elif given.altitude_range_m:
            start_m = sum(given.altitude_range_m) / 2
        else:
            start_m = _airframe(given).usual_altitude_m or given.altitude_m
        scenario = scenario.changed(f"{table_of(name)}.altitude_m", start_m)
    return scenario


def _complete_fleets(scenario: Scenario, area: Area) -> Scenario:
    stations = sites = 0
    for name, alone in scenario.by_fleet.items():
        with _within(name, scenario):
            alone, own_sites = _complete_fleet(name, alone, area)
        stations, sites = stations + alone.stations.count, sites + own_sites
        _check_total(stations, MAX_STATIONS, "stations")
        _check_total(sites, MAX_SITES_IN_ALL, "sites")
        own = {"radio": alone.radio, "learner": alone.learner}
        if name == MAIN_FLEET:
            scenario = scenario.model_copy(update=own | {"stations": alone.stations})
            continue
        if not alone.stations.moves:
            if scenario.fleets[name].learner:
                raise InputError(
                    "is for stations that move; leave it out", f"fleets.{name}.learner"
                )
            own["learner"] = None
        scenario = scenario.changed(f"fleets.{name}", alone.stations.model_copy(update=own))
    return scenario


def _check_total(count: int, most: int, things: str) -> None:
    if count > most:
        problem = f"hold {count:,} {things} or more in all, which is past the limit"
        raise InputError(f"{problem}; use at most {most:,}", "fleets")


@contextmanager
def _within(name: str, scenario: Scenario) -> Iterator[None]:
    """Give the keys in a fleet's errors as they stand in the file."""
    try:
        yield
    except InputError as error:
        if name == MAIN_FLEET:
            raise
        key, problem = error.key, error.problem.replace("stations.", f"fleets.{name}.")
        table, dot, rest = key.partition(".")
        if table == MAIN_FLEET:
            key = f"fleets.{name}{dot}{rest}"
        elif table in ("radio", "learner") and getattr(scenario.fleets[name], table):
            key, problem = f"fleets.{name}.{key}", problem.replace(f" {table}.", " its ")
        raise InputError(problem, key, error.source) from None


def _complete_fleet(name: str, alone: Scenario, area: Area) -> tuple[Scenario, int]:
    """Return a fleet's own scenario with its defaults, and the number of its sites."""
    alone = _with_count(name, alone, area)
    _check_start_altitudes(alone.stations)
    airframe = _airframe(alone.stations)
    alone = KINDS["radio"][alone.radio.kind].complete(airframe.complete(alone))
    fleet = Fleet(name, alone, area, 0, 0)
    check_terms(fleet.radio)
    if not airframe.moves:
        return alone, alone.stations.count
    sites, count = fleet.sites, alone.stations.count
    if count > len(sites) and not (alone.stations.free and fleet.start_m is not None):
        more = "a smaller stations.sites.spacing_m" if sites.on_lattice else "more sites"
        problem = f"{count} stations do not fit on {len(sites)} sites"
        raise InputError(f"{problem}; use fewer, or {more}", "stations.count")
    alone = alone.changed("stations.sites.spacing_m", tuple(map(float, sites.spacing_m)))
    alone = alone.changed("stations.decide_every_s", alone.decide_every_s)
    return KINDS["learner"][alone.learner.kind].complete(alone), len(sites)


def _check_start_altitudes(given: Stations) -> None:
    low_m, high_m = given.altitude_span_m
    if not all(low_m <= each_m <= high_m for each_m in given.start_altitudes_m or ()):
        cure = f"use {low_m:g} to {high_m:g}, or widen altitude_range_m"
        raise InputError(f"is outside the fleet's altitudes; {cure}", "stations.start_altitudes_m")


def _with_count(name: str, alone: Scenario, area: Area) -> Scenario:
    """Take a fleet's count from its starts, where it has those."""
    given = alone.stations
    starts = len(read_points(given, table_of(name), area) if given.path else given.start_m or ())
    key = "stations.path" if given.path else "stations.start_m"
    if not starts or not given.count:
        return alone
    if "count" in given.model_fields_set and starts != given.count:
        cure = "give one for each, or leave count out"
        raise InputError(f"has {starts} points for {given.count} stations; {cure}", key)
    if starts > MAX_STATIONS:
        raise InputError(
            f"has {starts:,} points, past the limit; give at most {MAX_STATIONS:,}", key
        )
    for number, point_m in enumerate(given.start_m or ()):
        _check_inside(point_m, area, f"stations.start_m[{number}]", of_station=True)
    return alone.changed("stations.count", starts)


def _check_events(scenario: Scenario, area: Area) -> None:
    for number, event in enumerate(scenario.events):
        key = f"events[{number}]"
        if isinstance(event, Crowd):
            _check_inside(event.centre_m, area, f"{key}.centre_m")
            if event.sigma_m > 2 * area.size_m.max():
                raise InputError("is over twice the area's size; make it smaller", f"{key}.sigma_m")
        else:
            _check_failure(event, scenario, area, key)


def _check_failure(event: Failure, scenario: Scenario, area: Area, key: str) -> None:
    count, fleets = scenario.station_count, scenario.by_fleet
    if event.station is not None and event.station >= count:
        problem = f"there is no station {event.station}; use 0 to {count - 1}"
        raise InputError(problem, f"{key}.station")
    if event.fleet and event.fleet not in fleets:
        problem = f"there is no fleet {shown(event.fleet)}; {suggest(event.fleet, fleets)}"
        raise InputError(problem, f"{key}.fleet")
    if event.centre_m:
        _check_inside(event.centre_m, area, f"{key}.centre_m", of_station=True)
        if not event.fleet and all(each.stations.moves for each in fleets.values()):
            problem = f"is missing, and there are no towers to fail; use one of {', '.join(fleets)}"
            raise InputError(problem, f"{key}.fleet")


def _check_inside(
    point_m: tuple[float, float], area: Area, key: str, of_station: bool = False
) -> None:
    holds = area.airspace if of_station else area.contains
    if not holds(np.array([point_m]))[0]:
        problem = f"{list(point_m)} is outside the {area.settings.shape}"
        raise InputError(f"{problem}; move it toward {area.centre_m.tolist()}", key)
