"""Completing a scenario's terms of service, and refusing those that cannot be met."""

import math
from typing import Final

from abm.scenario import KINDS, InputError, Scenario
from abm.scenario.schema import MAX_USERS
from abm.world.placement.file import FromFile
from abm.world.radio import Radio
from abm.world.service.radios import has_sinr, typical_throughput_bit_s
from abm.world.service.terms import SLACK, max_users

# A user is served whole or not at all. With room for this many, a station loses a tenth at most.
ROOM_FOR_USERS: Final = 10
FEWEST_PEOPLE, MOST_PEOPLE = 2, 1e15


def with_people(scenario: Scenario) -> Scenario:
    """Let the users of a weighted file stand for its total."""
    kind = KINDS["placement"][scenario.users.placement.kind]
    if scenario.users.people or not issubclass(kind, FromFile):
        return scenario
    total = kind.rows(scenario).people
    if total is None or not FEWEST_PEOPLE <= total <= MOST_PEOPLE:  # then they are no people
        return scenario
    return scenario.changed("users.people", total)


def check_terms(radio: Radio) -> None:
    """Refuse what needs rates from a radio that has none, and a sample that is too coarse."""
    scenario = radio.scenario
    demand_bit_s, people = scenario.users.demand_bit_s, scenario.active_people_per_user
    if not has_sinr(radio):
        problem = f"needs rates, which the radio {radio.kind} does not give"
        cure = "use a radio with a link budget, such as air_to_ground"
        if demand_bit_s:
            raise InputError(f"{problem}; {cure}", "users.demand_bit_s")
        if KINDS["objective"][scenario.objective.kind].needs_rates:
            raise InputError(f"{problem}; {cure}", "objective.kind")
    if capacity := scenario.stations.capacity:
        if capacity < min(people, 1):
            raise InputError("is less than one person; use 1 or more", "stations.capacity")
        if max_users(capacity, people) * people < capacity * (1 - 1 / ROOM_FOR_USERS):
            _refuse_if_coarse(scenario, capacity, f"a stations.capacity of {capacity:,g}")
    if demand_bit_s:
        room = max(1.0, typical_throughput_bit_s(radio) / demand_bit_s)
        _refuse_if_coarse(scenario, room, f"a band that gives about {room:,.0f} their demand")


def _refuse_if_coarse(scenario: Scenario, room: float, what: str) -> None:
    people = scenario.active_people_per_user
    most = max(1.0, room / ROOM_FOR_USERS)
    if people <= most * SLACK:
        return
    count = math.ceil(scenario.user_count * people / most / SLACK)
    cure = f"use {count:,} or more" if count <= MAX_USERS else "lower users.active_share"
    problem = f"makes each user stand for {people:,.4g} active people, too coarse for {what}"
    raise InputError(f"{problem}; {cure}", "users.count")
