"""Making each station's learner, and telling it the map and the timetable."""

import numpy as np

from abm.kernels import Floats
from abm.learning import Briefing, Learner
from abm.learning.central import Controller, Follower
from abm.learning.policy import restore_policy
from abm.scenario import KINDS
from abm.world import Fleet, World
from abm.world.streams import stream


def make_learners(world: World) -> dict[int, Learner]:
    """Return the learners by their stations' numbers. Towers have none."""
    scenario, learners = world.scenario, {}
    reach_by_altitude_m = tuple(map(_reach_by_altitude_m, world.fleets))
    for fleet in world.fleets:
        if not fleet.airframe.moves:
            continue
        settings, briefing = fleet.scenario.learner, _brief(world, fleet, reach_by_altitude_m)
        kind, first = KINDS["learner"][settings.kind], fleet.numbers.start
        for station in fleet.numbers:
            rng = stream(scenario.seed, "learner", station)
            if not issubclass(kind, Controller):
                learners[station] = kind(settings, station, briefing, rng)
            elif station == first:
                learners[station] = controller = kind(settings, station, briefing, rng, world=world)
            else:
                learners[station] = Follower(controller, station, rng)
    if scenario.policy:
        restore_policy(list(learners.values()), scenario.policy.path)
    return learners


def _reach_by_altitude_m(fleet: Fleet) -> Floats:
    """Return rows of an altitude and the two semi-axes that are served from it."""
    given = fleet.settings
    spread_m = np.linspace(*given.altitude_span_m, 17)
    altitudes_m = np.union1d(spread_m, [given.altitude_m, *(given.sites.altitudes_m or ())])
    return np.column_stack([altitudes_m, fleet.radio.reach_at_m(altitudes_m)])


def _brief(world: World, fleet: Fleet, reach_by_altitude_m: tuple[Floats, ...]) -> Briefing:
    scenario, given, sites = world.scenario, fleet.settings, fleet.sites
    reaches_m = [each.radio.reach_m for each in world.fleets for _ in each.numbers]
    return Briefing(
        stations=scenario.station_count,
        fleet=fleet.numbers,
        fleet_index=fleet.index,
        users=scenario.user_count,
        user_worth=world.service.user_worth(world.users_m, fleet.index, scenario.station_count),
        size_m=world.area.settings.size_m,
        is_ellipse=world.area.is_ellipse,
        on_ground=world.area.contains,
        sites_m=sites.positions_m.copy("F"),
        site_altitudes_m=sites.altitudes_m.copy(),
        spacing_m=sites.spacing_m,
        neighbours=sites.neighbours.copy(),
        reach_m=fleet.radio.reach_m,
        reaches_m=np.array(reaches_m, float),
        reach_by_altitude_m=reach_by_altitude_m,
        capacities=world.service.terms["max_users"][world.stations["fleet"]].astype(float),
        counts_users=scenario.objective.kind == "coverage",
        speeds_m_s=np.array(
            [each.airframe.speed_m_s for each in world.fleets for _ in each.numbers]
        ),
        overlap=fleet.radio.overlap,
        speed_m_s=given.speed_m_s,
        climb_m_s=given.climb_m_s or given.speed_m_s,
        ground_speed_m_s=fleet.airframe.ground_speed_m_s,
        free=given.free,
        altitude_m=given.altitude_m,
        altitude_range_m=given.altitude_span_m,
        battery_wh=fleet.airframe.battery_wh,
        full_batteries_wh=world.full_batteries_wh.copy(),
        chargers_m=fleet.airframe.chargers_m.copy(),
        decide_every_s=max(fleet.scenario.decide_every_s, scenario.time.step_s),
        broadcast_every_s=max(scenario.broadcast_every_s, scenario.time.step_s),
        time=scenario.time,
        frozen=bool(scenario.policy and scenario.policy.frozen),
    )
