"""Whom a plan is for: a file's own rows or the scenario's users, over the whole run."""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from abm.analysis.optimum.footprints import footprint_of
from abm.analysis.optimum.problem import Problem, Subfleet, placement_of
from abm.kernels import Bools, Floats, Ints, points
from abm.scenario import KINDS, InputError, Scenario
from abm.scenario.events import Crowd, Failure
from abm.scenario.fleets import MAX_STATIONS, table_of
from abm.state import hovering, positions_m
from abm.world import World
from abm.world.placement.file import FromFile
from abm.world.placement.laid import laid
from abm.world.population import Population
from abm.world.service.terms import SLACK

# Under limits or shadowing, the people are split into about so many equal users.
EQUAL_USERS: Final = 100_000
# Moving users are taken at up to so many instants, and at fewer where that is too many in all.
MOST_INSTANTS, FEWEST_INSTANTS, MOST_MOVING = 400, 24, 200_000
INSTANTS_UNDER_LIMITS: Final = 24
LEAST_MOVING_FROM_FILE: Final = 8_000
PIECES_PER_REACH: Final = 8
# As shares of a station's reach: how far apart the users of one place are put so that each has
# its own shadowing, and the decorrelation distance that goes with that.
SCATTER, DECORRELATION = 2e-3, 1e-5


@dataclass(frozen=True)
class Census:
    """The problem of placing the planned fleet, at its largest, for the most coverage.

    1 of that objective stands for `unit` people, of `people` in all. `basis` says who they are.
    `places_m` has the place that each of the problem's users stands for. `down_m` has those
    of the other fleets' stations that fail, and so are not counted on.
    """

    problem: Problem
    unit: float
    people: float
    basis: str
    places_m: Floats
    down_m: Floats

    @property
    def each_people(self) -> Floats:
        weights = self.problem.weights
        return self.unit * (np.ones(len(self.problem.users_m)) if weights is None else weights)


def take_census(world: World) -> Census:
    scenario, service = world.scenario, world.service
    users_m, weights, edges, people, basis = _people(world)
    is_split = service.has_limits or service.shadowed
    if is_split:
        rows = _equal_users(world, weights, people, len(edges) - 1)
        users_m, edges = users_m[rows], np.searchsorted(rows, edges)
        world = _world_of(world, len(rows) / (len(edges) - 1), people)
    fleet = world.lead
    sites = fleet.sites if fleet.settings.sites.path else None
    subfleet = Subfleet(fleet, min(MAX_STATIONS - scenario.station_count + 1, len(users_m)), sites)
    if sites and not (subfleet.may_stack and service.has_limits):  # a second on a site adds nothing
        subfleet = replace(subfleet, count=min(subfleet.count, len(sites)))
    is_other, fails = world.stations["fleet"] != fleet.index, _ever_failing(world)
    others = world.stations[is_other & world.stations["up"] & ~fails]
    at_m = placement_of(others)
    fixed = hovering(at_m[:, :2], at_m[:, 2], others["fleet"])
    problem = Problem(points(users_m), None, (subfleet,), fixed, world.service, world.area)
    if service.shadowed:
        scatter_m = SCATTER * footprint_of(problem, subfleet).axes_m
        offsets_m = np.random.default_rng(0).uniform(-scatter_m, scatter_m, users_m.shape)
        problem = replace(problem, users_m=points(users_m + offsets_m), expected=True)
        basis += ", and on the mean over the draws of shadowing"
    if service.has_limits and len(edges) > 2:
        problem = replace(problem, edges=edges)
    if not is_split and np.ptp(weights):
        problem = replace(problem, weights=weights)
    total = len(users_m) if problem.weights is None else weights.sum()
    down_m = positions_m(world.stations)[is_other & fails]
    return Census(problem, people / total, people, basis, users_m, down_m)


def _ever_failing(world: World) -> Bools:
    """Mark the stations that fail at any time of the run, were none of them to move."""
    time, fails = world.scenario.time, np.zeros(len(world.stations), bool)
    for event in world.scenario.events:
        if isinstance(event, Failure) and time.step_at(event.at_s) < time.steps:
            fails[world.struck_by(event)] = True
    return fails


def _people(world: World) -> tuple[Floats, Floats, Ints, float, str]:
    """Return the places, their weights, where each instant's begin, the people, and in words."""
    scenario = world.scenario
    people, kind = scenario.users.people, KINDS["placement"][scenario.users.placement.kind]
    is_still = world.mobility.still and not any(isinstance(each, Crowd) for each in scenario.events)
    if is_still and issubclass(kind, FromFile):
        users_m, weights, _ = kind.rows(scenario)
        places, reach_m = len(users_m), min(world.radio.reach_m)
        basis = f"the file's {places:,} place" + "s" * (places > 1)
        # A cell counts at its centre, unless one station could not hold it.
        has_polygons = laid(scenario).places.positions.table.shapes is not None
        if has_polygons or len(kind.rows(scenario, reach_m).weights) > places:
            users_m, weights, _ = kind.rows(scenario, reach_m / PIECES_PER_REACH)
            basis += f", spread over {len(users_m):,} points" * (len(users_m) > places)
        # With no people given, a run holds each of its users against the limits as one person.
        people = people or (scenario.user_count if world.service.has_limits else places)
        return users_m, weights, np.array([0, len(users_m)]), people, basis
    people = people or scenario.user_count
    if issubclass(kind, FromFile) and kind.rows(scenario).people:
        scenario = scenario.changed("users.count", max(scenario.user_count, LEAST_MOVING_FROM_FILE))
    count, basis = scenario.user_count, f"{scenario.user_count:,} user"
    basis += "s" * (count > 1)
    instants = [world.users_m]
    if not is_still:
        most = int(np.clip(MOST_MOVING // count, FEWEST_INSTANTS, MOST_INSTANTS))
        instants = _replay(
            scenario, world, INSTANTS_UNDER_LIMITS if world.service.has_limits else most
        )
        basis += f" at {len(instants):,} instants of the run"
    instants = [each_m[~np.isnan(each_m[:, 0])] for each_m in instants]
    if not (edges := np.cumsum([0, *map(len, instants)]))[-1]:
        raise InputError("are absent all through the run, so there is nobody to plan for", "users")
    present = edges[-1] / len(instants) / count
    return np.vstack(instants), np.ones(edges[-1]), edges, people * present, basis


def _replay(scenario: Scenario, world: World, most: int) -> list[Floats]:
    """Return the users at a random step of each of equal parts of the run, if any are there."""
    population, time = Population(scenario, world.area, None), scenario.time
    crowds = [event for event in scenario.events if isinstance(event, Crowd)]
    rng = np.random.default_rng(scenario.seed)
    # Users who are rarely present need closer looks, so the run is gone through again.
    for looks in (most, 30 * most, time.total_steps):
        edges = np.unique(np.linspace(0, time.total_steps, looks + 1).astype(int))
        steps, instants = set(rng.integers(edges[:-1], edges[1:]).tolist()), list[Floats]()
        for run_step in range(max(steps) + 1):
            if step := run_step % time.steps:
                population.move(step * time.step_s)
            else:
                population.begin_episode()
                gatherings = {}
            for number, crowd in enumerate(crowds):
                if step == time.step_at(crowd.at_s):
                    gatherings[number] = population.gather(crowd)
                if crowd.for_s and step == time.step_at(crowd.at_s + crowd.for_s):
                    gatherings[number].disperse()
            if run_step in steps and not np.isnan(population.positions_m[:, 0]).all():
                instants.append(population.positions_m.copy())
        if 2 * len(instants) > most or looks >= time.total_steps:
            break
        population = Population(scenario, world.area, None)
    return instants[:: max(1, len(instants) // most)] or [population.positions_m]


def _equal_users(world: World, weights: Floats, people: float, instants: int) -> Ints:
    """Return the place of each of equal users. No place gains or loses as much as one."""
    places, shadowed = len(weights), world.service.shadowed
    if not np.ptp(weights):
        most = EQUAL_USERS if shadowed else min(EQUAL_USERS, people * instants)
        each = max(1, int(most / places + 1e-9))
        counts = places * np.arange(each, each + each // 4 + 2)
        count = _fitting_capacity(world, people * instants, counts)
        return np.repeat(np.arange(places), count // places)
    is_few = not (shadowed or (weights % 1).any()) and weights.sum() <= EQUAL_USERS
    if is_few and weights.sum() == people:
        count = int(people)
    else:
        least = max(EQUAL_USERS, min(places, 10 * EQUAL_USERS))
        count = _fitting_capacity(world, people, np.arange(least, least + least // 10))
    ends = np.cumsum(weights)
    return np.searchsorted(ends[:-1], (np.arange(count) + 0.5) * (ends[-1] / count))


def _fitting_capacity(world: World, people: float, counts: Ints) -> int:
    """Return the first of these numbers of users that leaves the least of a station's room unused.

    A user is served whole, so any remainder would be lost at every station.
    """
    if not (capacity := world.lead.settings.capacity):
        return int(counts[0])
    users_each = capacity * counts / (people * world.scenario.users.active_share)
    return int(counts[(np.floor(users_each * SLACK) / users_each).round(9).argmax()])


def _world_of(world: World, users: float, people: float) -> World:
    """Return a world for its service alone, in which so many users stand for the people."""
    scenario = world.scenario
    # Only the ratio matters, so the world need not place them all.
    scenario = scenario.changed("users.people", people / users * scenario.user_count)
    for fleet in world.fleets:
        if (law := fleet.radio.law) and law.fades:
            key = "radio" if table_of(fleet.name) == "stations" else f"fleets.{fleet.name}.radio"
            tiny_m = DECORRELATION * world.radio.reach_m[0]
            radio = fleet.radio.settings.changed("decorrelation_m", (tiny_m, tiny_m))
            scenario = scenario.changed(key, radio)
    return World(scenario)
