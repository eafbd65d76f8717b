"""The state of the world, in arrays, and what changes it."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from abm.kernels import Bools, Floats
from abm.scenario import Scenario
from abm.scenario.events import Failure
from abm.state import ON_STATION, STATION, States, copied, positions_m
from abm.world.airframe import PoweredAirframe
from abm.world.area import Area
from abm.world.energy import PoweredFlights
from abm.world.fleet import Fleet, Point3
from abm.world.flights import Flights
from abm.world.population import Population
from abm.world.radio.base import UNSERVED
from abm.world.renumbering import Renumbering
from abm.world.service import Service
from abm.world.service.ledger import Ledger
from abm.world.service.tally import counter
from abm.world.streams import stream


def make_fleets(scenario: Scenario, area: Area) -> list[Fleet]:
    fleets: list[Fleet] = []
    for index, (name, alone) in enumerate(scenario.by_fleet.items()):
        fleets.append(Fleet(name, alone, area, index, fleets[-1].numbers.stop if fleets else 0))
    return fleets


class World:
    """Users, stations and who serves whom. It keeps no time: the model says when things happen.

    `earlier` is the world of a run that differs only in its seed. What needs no seed is shared.
    """

    def __init__(self, scenario: Scenario, earlier: "World | None" = None) -> None:
        self.scenario = scenario
        self.area: Area = earlier.area if earlier else Area(scenario)
        self.fleets: list[Fleet] = earlier.fleets if earlier else make_fleets(scenario, self.area)
        self._renumbering: Renumbering = (
            earlier._renumbering if earlier else Renumbering(self.fleets)
        )
        radios, users = [fleet.radio for fleet in self.fleets], scenario.user_count
        self.service: Service = (
            earlier.service.for_seed(scenario.seed)
            if earlier
            else Service(radios, self.area.size_m, users)
        )
        # The first fleet that moves. Whatever speaks of "the sites" or "the radio" means its own.
        self.lead = next((fleet for fleet in self.fleets if fleet.airframe.moves), self.fleets[0])
        self.sites, self.radio = self.lead.sites, self.lead.radio

        before = earlier.population if earlier else None
        self.population: Population = Population(scenario, self.area, before)
        self.users_m, self.mobility = self.population.positions_m, self.population.mobility
        self.stations = np.zeros(scenario.station_count, STATION)
        self._failures = np.zeros(len(self.stations), int)  # that are in force, for each station
        step_s = scenario.time.step_s
        self.flights = (
            PoweredFlights(self.stations, step_s, self.fleets)
            if any(isinstance(fleet.airframe, PoweredAirframe) for fleet in self.fleets)
            else Flights(self.stations, step_s)
        )
        self.server = np.full(users, UNSERVED, np.int16)

        self._choose_service()
        self._starts_rngs = [stream(scenario.seed, "starts", fleet.index) for fleet in self.fleets]
        self.begin_episode()

    def _choose_service(self) -> None:
        """Bind the calls of a step, so that counting heads pays for nothing more."""
        arrays, service = (self.users_m, self.stations, self.server), self.service
        self._move_users: Callable[[float], bool] = self.population.move
        self._reassign: Callable[[int], None] | None = None
        keeps = self.scenario.output.service or not service.counts_heads
        self.ledger = Ledger(service, *arrays, self._move_users) if keeps else None
        if ledger := self.ledger:
            self._move_users = ledger.move_users
            self._assign, self._count = ledger.assign, ledger.count
            return
        self._assign = service.assigner(*arrays)
        if any(fleet.airframe.moves and not fleet.settings.speed_m_s for fleet in self.fleets):
            self._reassign = service.reassigner(*arrays, self.flights.before_jump)
        self._count = counter(self.server, self.stations, service.threads)

    @property
    def weights(self) -> Floats | None:
        """What multiplies each user's worth now, if the objective remembers."""
        return self.ledger.weights if self.ledger else None

    def begin_episode(self) -> None:
        if self.ledger:
            self.ledger.begin_episode()
        self.population.begin_episode()
        for fleet, rng in zip(self.fleets, self._starts_rngs, strict=True):
            self.stations[fleet.rows] = fleet.starts(rng)
        self.flights.begin_episode()
        self._failures[:] = 0
        self._apply_failures()

    def move(self, time_s: float) -> None:
        """Move users and stations on by one step, to `time_s`, and measure the coverage."""
        moved = self._move_users(time_s)
        if self.flights.steps_aloft:
            moved = self.flights.fly(time_s) or moved
        if moved:
            self._assign()
            self._count()

    def measure(self) -> None:
        """Work out who serves whom, and each station's count."""
        self._assign()
        self._count()

    def jump(self, station: int, to_m: Point3, site: int) -> bool:
        """Move a station at once, and measure, unless one holds that point. Return whether."""
        if not self.flights.jump(station, to_m, site):
            return False
        if self._reassign:
            self._reassign(station)
        else:
            self._assign()
        self._count()
        return True

    def served_alone(self, station: int) -> float:
        """Count the station's users whom no other station would serve in its absence.

        With limits or another objective, return how much less that would be without it.
        """
        others = copied(self.stations)
        others["up"][station] = False
        if not self.service.counts_heads:
            others["power_w"][station] = 0
            without = self.service.value(self.users_m, others, self.weights)
            return float(self.stations["objective"].sum()) - without
        own_m = self.users_m.T.compress(self.server == station, axis=1).T
        return int(np.count_nonzero(self.service.servers(own_m, others) < 0))

    def sites_as_of(self, fleet: Fleet) -> Callable[[States], None] | None:
        """Return what rewrites each heard site as the nearest of one fleet's own, if any differ."""
        if len(self.fleets) == 1 or not fleet.airframe.moves:
            return None
        return partial(self._renumbering.apply, fleet.index)

    def struck_by(self, event: Failure) -> list[int]:
        """Return the stations that a failure would take down, were it to begin now."""
        if event.station is not None:
            return [event.station]
        among = [
            fleet.index
            for fleet in self.fleets
            if (fleet.name == event.fleet if event.fleet else not fleet.airframe.moves)
        ]
        struck = np.isin(self.stations["fleet"], among)
        if event.centre_m and event.radius_m:
            struck &= np.hypot(*(positions_m(self.stations) - event.centre_m).T) <= event.radius_m
        return np.flatnonzero(struck).tolist()

    def set_failed(self, stations: Iterable[int], failed: bool) -> None:
        """Begin or end a failure. Where two overlap, a station returns after the later one."""
        self._failures[list(stations)] += 1 if failed else -1
        self._apply_failures()

    def remove_station(self, station: int) -> None:
        """Take a station out for the rest of the run. It stops where it is."""
        self.flights.removed[station] = True
        self.flights.halt(station, self.stations["site"].item(station))
        self._apply_failures()

    def _apply_failures(self) -> None:
        failed = (self._failures > 0) | self.flights.removed
        changed = np.flatnonzero(failed != self.flights.failed).tolist()
        self.flights.failed[:] = failed
        self.stations["up"] = ~failed & (self.stations["duty"] == ON_STATION)
        self.measure()
        for station in changed:
            self.flights.on_failure(station)

    @property
    def failed(self) -> Bools:
        """For each station, whether a failure is in force, be it on station or away."""
        return self.flights.failed.copy()

    @property
    def chargers_m(self) -> Floats:
        """Those of all fleets, as rows."""
        return np.vstack([fleet.airframe.chargers_m for fleet in self.fleets])

    @property
    def full_batteries_wh(self) -> Floats:
        """What each station's battery holds when full; NaN where it has none."""
        each_wh = [fleet.airframe.battery_wh or np.nan for fleet in self.fleets]
        return np.repeat(each_wh, [len(fleet.numbers) for fleet in self.fleets])

    @property
    def optimum_follows_learner(self) -> bool:
        """Whether the optimum depends on what the stations did, so that no share of it can rank."""
        has_battery = any(fleet.airframe.battery_wh for fleet in self.fleets)
        return has_battery or self.service.objective.remembers
