"""The sun's elevation, by the Astronomical Almanac's low-precision formulas."""

import datetime
import math
from typing import Final

from abm.kernels import brief_kernel

J2000: Final = datetime.date(2000, 1, 1)  # at noon, universal time
DAY_S: Final = 86_400.0
# The sun is taken to stand still for at most this long.
SUN_STEP_S: Final = 300.0


def day_number(date: str, hour: float, longitude_deg: float) -> float:
    """Return the days since J2000 of a date, at an hour of local mean solar time."""
    return (datetime.date.fromisoformat(date) - J2000).days + (hour - 12) / 24 - longitude_deg / 360


@brief_kernel
def sine_of_elevation(day: float, latitude_deg: float, longitude_deg: float) -> float:
    """Return the upward part of the direction to the sun, with no refraction."""
    anomaly = math.radians(357.528 + 0.9856003 * day)
    centre_deg = 1.915 * math.sin(anomaly) + 0.020 * math.sin(2 * anomaly)
    ecliptic = math.radians(280.460 + 0.9856474 * day + centre_deg)
    obliquity, latitude = math.radians(23.439 - 4e-7 * day), math.radians(latitude_deg)
    sidereal = math.radians(280.46061837 + 360.98564736629 * day + longitude_deg)
    # The direction in equatorial coordinates.
    x = math.cos(ecliptic)
    y, z = math.cos(obliquity) * math.sin(ecliptic), math.sin(obliquity) * math.sin(ecliptic)
    meridian = x * math.cos(sidereal) + y * math.sin(sidereal)
    return math.cos(latitude) * meridian + math.sin(latitude) * z
