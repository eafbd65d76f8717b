"""One step of a station's battery. Whatever enters or leaves it is added to its totals."""

from typing import Any

from abm.kernels import brief_kernel
from abm.state import CHARGING, INBOUND, LANDED, ON_STATION, OUTBOUND, PAYLOAD_OFF, WAITING, State
from abm.world.energy.craft import Craft
from abm.world.energy.legs import HOUR_S


@brief_kernel
def _draw_and_charge(
    station: State, craft: Craft, propulsion_w: float, offered_w: float, time_s: float
) -> None:
    """Draw and charge for a time, between empty and full."""
    payload_w = craft.payload_w if station.up else 0.0
    hours = time_s / HOUR_S
    left_wh = station.battery_wh + (offered_w - propulsion_w - payload_w) * hours
    if left_wh > craft.full_wh:
        offered_w, left_wh = offered_w - (left_wh - craft.full_wh) / hours, craft.full_wh
    elif left_wh < 0:
        share = 1 + left_wh / ((propulsion_w + payload_w) * hours)
        propulsion_w, payload_w, left_wh = share * propulsion_w, share * payload_w, 0.0
    station.battery_wh = left_wh
    station.power_w += (propulsion_w + payload_w) * time_s / craft.step_s
    craft.propulsion_wh += propulsion_w * hours
    craft.payload_wh += payload_w * hours
    craft.charged_wh += offered_w * hours


@brief_kernel
def _flying_w(flight: Any, craft: Craft) -> float:
    if flight.steps > 1:
        return craft.flight_w
    return craft.arrival_w if flight.steps else craft.hold_w


@brief_kernel
def step_drone(station: State, flight: Any, craft: Craft) -> None:
    """Pay for the step that a station with no panels is about to make, or charge it."""
    if station.duty == CHARGING:
        _draw_and_charge(station, craft, 0.0, craft.charge_w, craft.step_s)
    elif station.duty != WAITING and station.duty != LANDED:
        _draw_and_charge(station, craft, _flying_w(flight, craft), 0.0, craft.step_s)
        craft.safe_steps -= 1
    if flight.steps == 1 and station.duty == OUTBOUND:
        station.duty = ON_STATION
    elif flight.steps == 1 and station.duty == INBOUND:
        station.duty = WAITING if craft.charger >= 0 else LANDED


@brief_kernel
def step_solar(station: State, flight: Any, craft: Craft, sine: float, time_s: float) -> None:
    """Fly a solar station for part of a step, with the sun at this sine of its elevation."""
    if station.duty == LANDED:
        return
    _draw_and_charge(
        station, craft, _flying_w(flight, craft), craft.solar_w * max(sine, 0.0), time_s
    )
    if station.battery_wh <= 0:
        station.duty, flight.steps = LANDED, 1
        station.to_x_m, station.to_y_m, station.to_altitude_m = station.x_m, station.y_m, 0.0
    elif station.battery_wh < craft.reserve_wh:
        station.duty = PAYLOAD_OFF
    elif station.battery_wh >= craft.recovered_wh:
        station.duty = ON_STATION
