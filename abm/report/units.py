"""Quantities in words, for figures and for text: counts, and the units that suit a size."""

from typing import Any

import numpy as np


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length_unit(size_m: Any) -> tuple[float, str]:
    """Return the metres in the unit that suits a size, and the unit's name."""
    return (1000.0, "km") if np.max(size_m) >= 5000 else (1.0, "m")


def length(length_m: float) -> str:
    return f"{length_m / 1000:.3g} km" if length_m >= 5000 else f"{length_m:,.0f} m"


def time_unit(span_s: float) -> tuple[float, str]:
    """Return the seconds in the unit that suits a span, and the unit's name."""
    units = ((86_400.0, "days"), (3_600.0, "h"), (60.0, "min"))
    return next((unit for unit in units if span_s >= 4 * unit[0]), (1.0, "s"))


def rate_unit(rate_bit_s: float) -> tuple[float, str]:
    """Return the bits per second in the unit that suits a rate, and the unit's name."""
    units = ((1e9, "Gbit/s"), (1e6, "Mbit/s"), (1e3, "kbit/s"))
    return next((unit for unit in units if rate_bit_s >= unit[0]), (1.0, "bit/s"))


def duration(time_s: float) -> str:
    unit_s, unit = time_unit(time_s)
    return f"{time_s / unit_s:.3g} {unit}"


def user_time(user_s: float, beside_user_s: float = 0) -> str:
    """Spell user-seconds in the unit that suits them and a figure beside them."""
    hours = max(abs(user_s), beside_user_s) / 3_600
    if hours < 10:
        return f"{round(user_s):,} user-s"
    return f"{user_s / 3_600:z,.{int(hours < 100)}f} user-hours"


def from_to(low: str, high: str) -> str:
    """Spell a range with its unit once, or one figure if both ends read the same."""
    figure, _, unit = low.partition(" ")
    return high if low == high else f"{figure if high.endswith(f' {unit}') else low} to {high}"
