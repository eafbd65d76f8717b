"""The chargers' places, as SimPy resources, and each station's trips to them."""

import simpy
from simpy.events import ProcessGenerator

from abm.clock import EVENTS, Clock
from abm.world import World
from abm.world.energy import PoweredFlights


def charging_trips(world: World, clock: Clock) -> list[ProcessGenerator]:
    """Return one episode's processes: one for each station that has a charger."""
    if not isinstance(world.flights, PoweredFlights) or not len(world.chargers_m):
        return []
    chargers = Chargers(world, world.flights, clock)
    fleets = [fleet for fleet in world.fleets if len(fleet.airframe.chargers_m)]
    return [chargers.trips(station) for fleet in fleets for station in fleet.numbers]


class Chargers:
    """First come, first served. A station that fails gives up its place, and queues anew."""

    def __init__(self, world: World, flights: PoweredFlights, clock: Clock) -> None:
        self._flights, self._clock = flights, clock
        self._places = [
            simpy.Resource(clock, fleet.airframe.settings.charger_places or len(fleet.numbers))
            for fleet in world.fleets
            for _ in fleet.airframe.chargers_m
        ]
        self._low_batteries: dict[int, simpy.Event] = {}  # of the stations that are not on a trip
        self._changes: dict[int, simpy.Event] = {}  # a failure's next start or end, on the ground
        flights.on_low_battery, flights.on_failure = self._announce_low, self._announce_change

    def trips(self, station: int) -> ProcessGenerator:
        """Whenever its battery is low: land, wait for a place, charge to the full, and go back."""
        clock, flights = self._clock, self._flights
        if station in flights.first_take_offs:
            yield clock.at(flights.first_take_offs[station], EVENTS)
            yield from self._recover(station)
            flights.take_off(station)
        while True:
            self._low_batteries[station] = low_battery = clock.event()
            charger, landing_step = yield low_battery
            yield clock.at(landing_step, EVENTS)

            yield from self._charge(station, charger)
            flights.take_off(station)

    def _charge(self, station: int, charger: int) -> ProcessGenerator:
        clock, flights = self._clock, self._flights
        while True:
            yield from self._recover(station)
            self._changes[station] = failure = clock.event()
            with self._places[charger].request() as place:
                yield place | failure
                if not failure.triggered:
                    yield clock.timeout(flights.plug_in(station)) | failure
            if not failure.triggered:
                return
            flights.unplug(station)

    def _recover(self, station: int) -> ProcessGenerator:
        """Wait until no failure holds the station."""
        while self._flights.failed[station]:
            self._changes[station] = recovery = self._clock.event()
            yield recovery

    def _announce_low(self, station: int, charger: int, landing_step: int) -> None:
        self._low_batteries.pop(station).succeed((charger, landing_step))

    def _announce_change(self, station: int) -> None:
        if change := self._changes.pop(station, None):
            change.succeed()
