"""One record for each station: its airframe's figures, its flight plan, and its energy totals."""

import math
from collections.abc import Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Floats
from abm.world.airframe import PoweredAirframe
from abm.world.airframe.powered import CURVE_POINTS
from abm.world.energy.sun import day_number
from abm.world.fleet import Fleet

TOTALS: Final = ("propulsion_wh", "payload_wh", "charged_wh")  # over the whole run
_NUMBERS: Final = (
    *("step_s", "speed_m_s", "climb_m_s", "wind_east_m_s", "wind_north_m_s", "weight_n"),
    *("hold_w", "payload_w", "charge_w", "full_wh", "reserve_wh", "recovered_wh"),
    *("solar_w", "first_day", "latitude_deg", "longitude_deg"),
    # The mean power in each whole step of its flight, and in the last one.
    *("flight_w", "arrival_w"),
    # Where it was, or was flying to, when it turned to land.
    *("post_x_m", "post_y_m", "post_altitude_m"),
    *TOTALS,
)
CRAFT: Final = np.dtype(
    [
        *((name, float) for name in _NUMBERS),
        # Its fleet's rows among all chargers, and the one that it last made for: -1 for none.
        *((name, int) for name in ("chargers_from", "chargers_to", "charger")),
        # For how many more steps it can do as it was told.
        ("safe_steps", int),
        ("powered", bool),
        # Whether a low battery makes it land, as a drone's does.
        ("lands", bool),
        # Whether a charger is in reach. Once it is, the station keeps it so.
        ("in_reach", bool),
    ],
    align=True,
)
Crafts: TypeAlias = NDArray[np.void]
Craft: TypeAlias = Any


def describe(fleets: Sequence[Fleet]) -> tuple[Crafts, Floats]:
    """Return each station's record, and each fleet's power curve."""
    crafts = np.zeros(fleets[-1].numbers.stop, CRAFT)
    curves_w, chargers = np.zeros((len(fleets), CURVE_POINTS)), 0
    for fleet in fleets:
        if isinstance(airframe := fleet.airframe, PoweredAirframe):
            curves_w[fleet.index], own = airframe.curve_w(), crafts[fleet.rows]
            own["chargers_from"] = chargers
            own["chargers_to"] = chargers = chargers + len(airframe.chargers_m)
            for name, value in _figures(airframe).items():
                own[name] = value
    return crafts, curves_w


def _figures(airframe: PoweredAirframe) -> dict[str, float]:
    given, full_wh = airframe.settings, airframe.battery_wh or math.nan
    figures = {
        "powered": True,
        "lands": bool(airframe.battery_wh and not airframe.solar_w),
        "step_s": airframe.scenario.time.step_s,
        "speed_m_s": airframe.speed_m_s,
        "climb_m_s": airframe.climb_m_s,
        "wind_east_m_s": given.wind_m_s[0],
        "wind_north_m_s": given.wind_m_s[1],
        "weight_n": airframe.weight_n,
        "hold_w": airframe.power_w(math.hypot(*given.wind_m_s)),
        "payload_w": given.payload_w,
        "charge_w": getattr(given, "charge_w", 0),
        "full_wh": full_wh,
        "reserve_wh": given.reserve_share * full_wh,
    }
    area = airframe.scenario.area
    if not (airframe.solar_w and airframe.battery_wh and area and area.centre_deg):
        return figures
    latitude_deg, longitude_deg = area.centre_deg
    return figures | {
        "solar_w": airframe.solar_w,
        "recovered_wh": given.recovered_share * full_wh,
        "first_day": day_number(given.date, given.start_hour, longitude_deg),
        "latitude_deg": latitude_deg,
        "longitude_deg": longitude_deg,
    }
