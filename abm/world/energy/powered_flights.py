"""Flights that cost energy. Stations keep themselves safe; the model shares out the chargers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Bools, Floats, bind, brief_kernel
from abm.state import CHARGING, LANDED, ON_STATION, OUTBOUND, PAYLOAD_OFF, WAITING, States
from abm.world.airframe import Airframe
from abm.world.energy import battery, legs
from abm.world.energy.craft import Craft, Crafts, describe
from abm.world.energy.legs import HOUR_S
from abm.world.energy.sun import DAY_S, SUN_STEP_S, sine_of_elevation
from abm.world.fleet import Fleet, Point3
from abm.world.flights import A_COMMAND, Flights, fly_on

STILL, CHANGED = -1, -2  # whether a step can have changed the service
HOLD: Final = -1  # in place of a site: stay, and only plan


@brief_kernel
def _is_parked(flight: Any, craft: Craft, failed: bool, removed: bool) -> bool:
    """A failed drone stops once its flight is over. A solar wing cannot, so it circles on."""
    return removed or (failed and not flight.steps and not craft.solar_w)


@brief_kernel
def _step(
    stations: States,
    flights: NDArray[np.void],
    crafts: Crafts,
    failed: Bools,
    removed: Bools,
    time_s: float,
) -> int:
    """Pay for the step to `time_s`, make it, and return STILL or CHANGED.

    Where a station must first turn to land, do nothing and return its number.
    """
    for number in range(len(stations)):
        craft = crafts[number]
        is_low = craft.lands and craft.safe_steps <= 0 and stations[number].duty == ON_STATION
        if is_low and not _is_parked(flights[number], craft, failed[number], removed[number]):
            return number
    outcome, known_day, sine = STILL, math.nan, 0.0
    for number in range(len(stations)):
        station, flight, craft = stations[number], flights[number], crafts[number]
        was_up, station.power_w = station.up, 0.0
        if _is_parked(flight, craft, failed[number], removed[number]):
            continue
        if craft.solar_w:
            parts = math.ceil(craft.step_s / SUN_STEP_S)
            for part in range(parts):
                middle_s = time_s - craft.step_s * (1 - (part + 0.5) / parts)
                day = craft.first_day + middle_s / DAY_S
                if day != known_day:
                    sine = sine_of_elevation(day, craft.latitude_deg, craft.longitude_deg)
                    known_day = day
                battery.step_solar(station, flight, craft, sine, craft.step_s / parts)
                station.up = station.duty == ON_STATION and not failed[number]
        elif craft.powered:
            battery.step_drone(station, flight, craft)
            station.up = station.duty == ON_STATION and not failed[number]
        if station.up != was_up or (station.up and flight.steps > 0):
            outcome = CHANGED
    fly_on(stations, flights)
    return outcome


@brief_kernel
def _turn(
    stations: States,
    flights: NDArray[np.void],
    crafts: Crafts,
    curves_w: Floats,
    chargers_m: Floats,
    number: int,
) -> tuple[int, int]:
    """Turn a station to land. Return its charger, or -1, and the steps until it is down."""
    station, flight, craft = stations[number], flights[number], crafts[number]
    legs.turn_to_land(station, flight, craft, curves_w[station.fleet], chargers_m)
    return craft.charger, flight.steps


@brief_kernel
def _depart(
    stations: States,
    flights: NDArray[np.void],
    crafts: Crafts,
    curves_w: Floats,
    chargers_m: Floats,
    number: int,
    x_m: float,
    y_m: float,
    altitude_m: float,
    site: int,
) -> int:
    """Start a flight. Return the steps until it has arrived, or has turned to land."""
    station, flight, craft = stations[number], flights[number], crafts[number]
    if site != HOLD:
        if x_m == station.x_m and y_m == station.y_m and altitude_m == station.altitude_m:
            return 0
        station.to_x_m, station.to_y_m, station.to_altitude_m = x_m, y_m, altitude_m
        station.site = site
        legs.aim(station, flight, craft, curves_w[station.fleet])
    legs.plan(station, flight, craft, curves_w[station.fleet], chargers_m)
    return min(flight.steps, craft.safe_steps + 1)


class PoweredFlights(Flights):
    """Stands in for `Flights` where any fleet is powered. It makes every step, flight or none."""

    def __init__(self, stations: States, step_s: float, fleets: Sequence[Fleet]) -> None:
        super().__init__(stations, step_s)
        self._stations, self._fleets = stations, fleets
        self.crafts, self._curves_w = describe(fleets)
        self._chargers_m = np.vstack([fleet.airframe.chargers_m for fleet in fleets], dtype=float)
        arrays = stations, self._flights, self.crafts, self._curves_w, self._chargers_m
        self._step = bind(_step, *arrays[:3], self.failed, self.removed, then=(float,))
        self._turn = bind(_turn, *arrays, then=(int,))
        self._depart = bind(_depart, *arrays, then=A_COMMAND)
        self._powered = self.crafts["powered"].tolist()
        self._duty, self._battery_wh = stations["duty"], stations["battery_wh"]
        self._safe_steps = self.crafts["safe_steps"]
        posts_m = self.crafts[["post_x_m", "post_y_m", "post_altitude_m"]]
        self._post_of: Callable[[int], Any] = posts_m.item
        self._fleet_of = [fleet for fleet in fleets for _ in fleet.numbers]
        # Told of each station that turns for a charger: which one, and the step when it lands.
        self.on_low_battery: Callable[[int, int, int], None] = lambda *_: None

    def begin_episode(self) -> None:
        super().begin_episode()
        self.steps_aloft = 1  # and so it stays: hovering costs energy too
        self.crafts["in_reach"] = False
        # The steps at which those of a staggered fleet that begin on the ground take off.
        self.first_take_offs: dict[int, int] = {}
        for number in np.flatnonzero(self.crafts["powered"]).tolist():
            fleet, craft = self._fleet_of[number], self.crafts[number]
            given = fleet.airframe.settings
            self._battery_wh[number] = given.start_share * craft["full_wh"]
            if craft["solar_w"] and given.start_share < given.reserve_share:
                self._duty[number] = PAYLOAD_OFF
            if getattr(given, "staggered", False):
                self._stagger(number, fleet.numbers.index(number) / len(fleet.numbers))
            self._depart(number, 0, 0, 0, HOLD)

    def depart(self, station: int, to_m: Point3, site: int, airframe: Airframe) -> int:
        if self._powered[station]:
            return self._depart(station, *to_m, site)
        return super().depart(station, to_m, site, airframe)

    def fly(self, time_s: float) -> bool:
        turned = False
        while (station := self._step(time_s)) >= 0:
            (charger, steps), turned = self._turn(station), True
            if charger >= 0:
                self.on_low_battery(station, charger, round(time_s / self._step_s) - 1 + steps)
        return turned or station == CHANGED

    def send_to_charge(self, station: int) -> None:
        if self.crafts["in_reach"][station]:
            self._safe_steps[station] = 0

    def plug_in(self, station: int) -> int:
        """Begin to charge a station that has landed. Return the steps until it is full."""
        self._duty[station] = CHARGING
        return self._steps_to_fill(station, self._battery_wh.item(station))

    def unplug(self, station: int) -> None:
        self._duty[station] = WAITING

    def take_off(self, station: int) -> None:
        """Fly back to its post, or else to the nearest site. With both too far, stay for good."""
        self._duty[station], sites = OUTBOUND, self._fleet_of[station].sites
        if self._sets_out(station, self._post_of(station), self._stations["site"].item(station)):
            return
        site = sites.nearest(self.point_of(station))
        if not self._sets_out(station, sites.points_m[site], site):
            self.halt(station, site)
            self._duty[station] = LANDED

    def _sets_out(self, station: int, to_m: Point3, site: int) -> bool:
        """Depart, and return whether it can arrive before it must turn to land."""
        return self._depart(station, *to_m, site) <= self._safe_steps.item(station)

    def _steps_to_fill(self, station: int, from_wh: float) -> int:
        given = self._fleet_of[station].airframe.settings
        return math.ceil((given.battery_wh - from_wh) * HOUR_S / given.charge_w / self._step_s)

    def _stagger(self, number: int, phase: float) -> None:
        """Begin a station this share of the way through its cycle, from its arrival at its post."""
        craft, state, post_m = self.crafts[number], self._stations[number], self.point_of(number)
        curve_w, step_s = self._curves_w[state["fleet"]], self._step_s
        charger, in_wh = legs.nearest_charger(craft, curve_w, self._chargers_m, *post_m)
        pad_m = *self._chargers_m[charger], 0.0
        in_s, _ = legs.leg(craft, curve_w, *np.subtract(pad_m, post_m))
        out_s, out_w = legs.leg(craft, curve_w, *np.subtract(post_m, pad_m))
        out_steps = math.ceil(out_s / step_s)
        out_wh = (out_s * out_w + (out_steps * step_s - out_s) * craft["hold_w"]) / HOUR_S
        step_wh = (craft["hold_w"] + craft["payload_w"]) * step_s / HOUR_S
        arrival_wh = craft["full_wh"] - out_wh
        if (serving := (arrival_wh - in_wh - craft["reserve_wh"]) // step_wh) < 0:
            return  # its post is too far for a rota
        charging = self._steps_to_fill(number, arrival_wh - serving * step_wh - in_wh)
        cycle = serving + math.ceil(in_s / step_s) + charging + out_steps
        if (step := round(phase * cycle)) <= serving:
            state["battery_wh"] = arrival_wh - step * step_wh
            return
        craft["post_x_m"], craft["post_y_m"], craft["post_altitude_m"] = post_m
        craft["in_reach"], state["duty"] = True, WAITING
        state["x_m"], state["y_m"], state["altitude_m"] = pad_m
        self._aim(number, *pad_m, state["site"])
        self.first_take_offs[number] = max(0, int(cycle - out_steps - step))
