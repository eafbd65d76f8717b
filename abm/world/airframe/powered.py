"""Airframes that pay for flight: a power curve, and with it a battery, chargers and wind."""

import math
from typing import Annotated, Final, Self

import numpy as np
from pydantic import Field, model_validator

from abm.kernels import Floats, brief_kernel
from abm.scenario import InputError, Point, Scenario, Settings, Share
from abm.scenario.fields import MAX_LENGTH_M, Count
from abm.world.airframe.base import Airframe

# The power curve is interpolated between so many airspeeds, from 0 to the fleet's own.
CURVE_POINTS: Final = 1_025
MAX_CHARGERS: Final = 1_000

Positive = Annotated[float, Field(ge=1e-6, le=1e12)]


class PowerSettings(Settings):
    battery_wh: Positive | None = None
    """Left out: it never runs down."""
    start_share: Share = 1
    """Of the battery, as an episode begins."""
    reserve_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    payload_w: Annotated[float, Field(ge=0, le=1e12)] = 0
    """Drawn while it is on station."""
    wind_m_s: Point = (0, 0)
    """The air's velocity, toward the east and toward the north."""


class ChargerSettings(PowerSettings):
    chargers_m: Annotated[tuple[Point, ...], Field(max_length=MAX_CHARGERS)] = ()
    """On the ground. Left out: a station lands for good when its battery is low."""
    charge_w: Positive = 300
    """For each station that is charging."""
    charger_places: Count | None = None
    """At each charger. Left out: any number."""
    staggered: bool = False
    """Whether the stations begin evenly spread over their cycle of serving and charging."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if np.abs(self.chargers_m).max(initial=0) > MAX_LENGTH_M:
            raise InputError(f"is too far off; stay within {MAX_LENGTH_M:,} m", "chargers_m")
        if self.chargers_m and not self.battery_wh:
            raise InputError("is missing; add it, or leave chargers_m out", "battery_wh")
        if self.staggered and not self.chargers_m:
            raise InputError("is for a rota; add chargers_m, or leave it out", "staggered")
        if self.staggered and self.start_share < 1:
            raise InputError("and staggered both set the first charge; drop one", "start_share")
        return self


@brief_kernel
def ground_speed_m_s(
    east_m: float, north_m: float, airspeed_m_s: float, wind_east_m_s: float, wind_north_m_s: float
) -> float:
    """Solve the wind triangle: the tailwind, plus the airspeed that the crosswind leaves."""
    length_m = math.sqrt(east_m**2 + north_m**2)
    if length_m == 0:
        return airspeed_m_s
    tail_m_s = (wind_east_m_s * east_m + wind_north_m_s * north_m) / length_m
    cross_m_s = (wind_east_m_s * north_m - wind_north_m_s * east_m) / length_m
    return tail_m_s + math.sqrt(airspeed_m_s**2 - cross_m_s**2)


class PoweredAirframe(Airframe):
    """A subclass gives `power_w` and `weight_n`. `speed_m_s` is then its speed through the air."""

    Settings = ChargerSettings
    # Climbing takes this times the rate of climb. Descending gives nothing back.
    weight_n = 0.0
    # What its panels give with the sun overhead. With any, it stays aloft and uses no charger.
    solar_w = 0.0

    def power_w(self, airspeed_m_s: float) -> float:
        """Return the power of level flight; at 0, that of holding a position in still air."""
        raise self.misuse("power_w", "is missing; define it")

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.battery_wh = self.settings.battery_wh
        self.chargers_m = np.reshape(getattr(self.settings, "chargers_m", ()), (-1, 2))

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        if not issubclass(cls.Settings, PowerSettings):
            raise cls.misuse("Settings", "lacks a battery; derive it from PoweredAirframe.Settings")
        given = scenario.stations
        if not (speed_m_s := given.speed_m_s):
            raise InputError("is missing; this airframe has to fly", "stations.speed_m_s")
        if (wind_m_s := math.hypot(*given.airframe.wind_m_s)) >= speed_m_s:
            problem = f"is {wind_m_s:.4g} m/s, which an airspeed of {speed_m_s:.4g} m/s cannot beat"
            cure = "use a lighter wind, or a higher stations.speed_m_s"
            raise InputError(f"{problem}; {cure}", "stations.airframe.wind_m_s")
        cls(scenario).curve_w()
        return scenario

    def ground_speed_m_s(self, east_m: float, north_m: float) -> float:
        return ground_speed_m_s(east_m, north_m, self.speed_m_s, *self.settings.wind_m_s)

    def curve_w(self) -> Floats:
        """Return the power at evenly spaced airspeeds, from 0 to its own."""
        speeds_m_s = np.linspace(0, self.speed_m_s, CURVE_POINTS).tolist()
        powers_w = np.array([self.power_w(each) for each in speeds_m_s], float)
        for speed_m_s, power_w in zip(speeds_m_s, powers_w.tolist(), strict=True):
            if not 0 < power_w < math.inf:
                problem = f"returned {power_w:g} at {speed_m_s:.4g} m/s"
                raise self.misuse("power_w", f"{problem}; return a positive number of watts")
        return powers_w
