"""What a straight leg costs, and how long a station can follow a command and still get down.

A station turns to land at the last step from which the way down leaves it its reserve. That step
is found as it departs, so no command, however far or at whatever step length, can strand it.
"""

import math
from typing import Any, Final

from abm.kernels import Floats, brief_kernel
from abm.state import INBOUND, ON_STATION, State
from abm.world.airframe.powered import ground_speed_m_s
from abm.world.energy.craft import Craft

HOUR_S: Final = 3_600.0
FOR_EVER: Final = 2**62


@brief_kernel
def leg(
    craft: Craft, curve_w: Floats, east_m: float, north_m: float, up_m: float
) -> tuple[float, float]:
    """Return a leg's duration and its power, flown as fast as both airspeed and climb allow."""
    wind_east, wind_north = craft.wind_east_m_s, craft.wind_north_m_s
    ground_m_s = ground_speed_m_s(east_m, north_m, craft.speed_m_s, wind_east, wind_north)
    level_s = math.sqrt(east_m**2 + north_m**2) / ground_m_s
    time_s = max(level_s, abs(up_m) / craft.climb_m_s, 1e-12)
    air_m_s = math.sqrt((east_m / time_s - wind_east) ** 2 + (north_m / time_s - wind_north) ** 2)
    at = air_m_s / craft.speed_m_s * (len(curve_w) - 1)
    below = min(int(at), len(curve_w) - 2)
    level_w = curve_w[below] + (at - below) * (curve_w[below + 1] - curve_w[below])
    return time_s, level_w + craft.weight_n * max(up_m, 0.0) / time_s


@brief_kernel
def nearest_charger(
    craft: Craft, curve_w: Floats, chargers_m: Floats, x_m: float, y_m: float, altitude_m: float
) -> tuple[int, float]:
    """Return the charger that takes the least energy to land on, and that energy."""
    nearest, least_wh = -1, math.inf
    for charger in range(craft.chargers_from, craft.chargers_to):
        east_m, north_m = chargers_m[charger, 0] - x_m, chargers_m[charger, 1] - y_m
        time_s, power_w = leg(craft, curve_w, east_m, north_m, -altitude_m)
        if time_s * power_w / HOUR_S < least_wh:
            nearest, least_wh = charger, time_s * power_w / HOUR_S
    return nearest, least_wh


@brief_kernel
def look_for_charger(station: State, craft: Craft, curve_w: Floats, chargers_m: Floats) -> int:
    """Return the nearest charger, or -1 if it is out of reach even with the reserve."""
    at_m = station.x_m, station.y_m, station.altitude_m
    charger, needed_wh = nearest_charger(craft, curve_w, chargers_m, *at_m)
    craft.in_reach |= needed_wh <= station.battery_wh
    return charger if craft.in_reach else -1


@brief_kernel
def aim(station: State, flight: Any, craft: Craft, curve_w: Floats) -> None:
    """Start the flight to its destination. It holds there for the rest of the last step."""
    east_m, north_m = station.to_x_m - station.x_m, station.to_y_m - station.y_m
    up_m = station.to_altitude_m - station.altitude_m
    time_s, craft.flight_w = leg(craft, curve_w, east_m, north_m, up_m)
    steps = time_s / craft.step_s
    flight.east_m, flight.north_m, flight.up_m = east_m / steps, north_m / steps, up_m / steps
    flight.steps = max(1, math.ceil(min(steps, 2.0**61) - 1e-9))
    flying = min(steps - (flight.steps - 1), 1.0)  # the share of the last step
    then_w = 0.0 if station.duty == INBOUND else craft.hold_w
    craft.arrival_w = flying * craft.flight_w + (1 - flying) * then_w


@brief_kernel
def _spare_wh(
    station: State, flight: Any, craft: Craft, curve_w: Floats, chargers_m: Floats, steps: int
) -> float:
    """Return what it would have beyond its reserve, were it to land after so much of its flight."""
    payload_w = craft.payload_w if station.duty == ON_STATION else 0.0
    drawn_w = steps * (craft.flight_w + payload_w)
    x_m, y_m, altitude_m = station.to_x_m, station.to_y_m, station.to_altitude_m
    if steps < flight.steps:
        x_m, y_m = station.x_m + steps * flight.east_m, station.y_m + steps * flight.north_m
        altitude_m = station.altitude_m + steps * flight.up_m
    elif steps:
        drawn_w += craft.arrival_w - craft.flight_w
    if craft.in_reach:
        _, down_wh = nearest_charger(craft, curve_w, chargers_m, x_m, y_m, altitude_m)
    else:
        down_wh = altitude_m / craft.climb_m_s * craft.hold_w / HOUR_S
    return station.battery_wh - drawn_w * craft.step_s / HOUR_S - down_wh - craft.reserve_wh


@brief_kernel
def plan(station: State, flight: Any, craft: Craft, curve_w: Floats, chargers_m: Floats) -> None:
    """Set for how many steps it can fly on, and then hold, before it must turn to land."""
    if not craft.lands:
        craft.safe_steps = FOR_EVER
        return
    if not craft.in_reach:
        look_for_charger(station, craft, curve_w, chargers_m)
    spare_wh = _spare_wh(station, flight, craft, curve_w, chargers_m, flight.steps)
    if spare_wh >= 0:
        holding = spare_wh * HOUR_S / ((craft.hold_w + craft.payload_w) * craft.step_s)
        craft.safe_steps = flight.steps + int(min(holding, 2.0**61))
        return
    safe, unsafe = 0, flight.steps
    while unsafe - safe > 1:
        middle = (safe + unsafe) // 2
        if _spare_wh(station, flight, craft, curve_w, chargers_m, middle) >= 0:
            safe = middle
        else:
            unsafe = middle
    craft.safe_steps = safe


@brief_kernel
def turn_to_land(
    station: State, flight: Any, craft: Craft, curve_w: Floats, chargers_m: Floats
) -> None:
    """Make for the nearest charger; or, with none in reach, for the ground below."""
    craft.post_x_m, craft.post_y_m = station.to_x_m, station.to_y_m
    craft.post_altitude_m, station.to_altitude_m = station.to_altitude_m, 0.0
    station.to_x_m, station.to_y_m = station.x_m, station.y_m
    craft.charger = look_for_charger(station, craft, curve_w, chargers_m)
    if craft.charger >= 0:
        station.to_x_m, station.to_y_m = chargers_m[craft.charger, 0], chargers_m[craft.charger, 1]
    station.duty, station.up = INBOUND, False
    aim(station, flight, craft, curve_w)
