"""The channel: the signal from one station, at its altitude, to a block of users.

A loss with arctangents and powers is too dear to work out for every user and station, so its SNR
is interpolated in a table over the squared ground distance. The table's points are the floats with
a 9-bit fraction, so that a distance's own bits are its index. A station at h, in a fleet that
starts at h₀, looks up the distance × h₀/h and multiplies by (h₀/h)². That is exact for a loss that
is free space's plus a function of the elevation. Any other has a table for each of many altitudes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Floats, kernel
from abm.state import State
from abm.world.radio.ground import tile

# Users that a kernel works on at a time: their scratch rows stay in the first-level cache.
BATCH: Final = 512
# The edge belongs to a footprint, whatever the rounding.
EDGE: Final = 1 + 1e-12
# A float's fraction: the high bits pick a table's column, and the rest say how far past it is.
COLUMN_BITS: Final = 9
BETWEEN_BITS: Final = 52 - COLUMN_BITS
BITS_OF_1: Final = 1023 << 52
# A table ends at this squared distance, of about 95,000 km, unless its stations are far up.
FURTHEST_M2: Final = 2.0**53
TABLES_PER_OCTAVE: Final = 16  # of altitude
NONE, FOOTPRINT, CONE, TABLE = range(4)


@dataclass(frozen=True, eq=False)
class Law:
    """How a fleet's signal, as a ratio to the noise, falls with distance."""

    shape: int = NONE
    min_sinr: float = 0
    interferes: float = 0
    # FOOTPRINT: the inverse square of the distance in footprint units, and 0 beyond the edge.
    a_m: float = 0
    b_m: float = 0
    # CONE: free space within the angle whose tangent has this square, and 0 outside it.
    tan_squared: float = 0
    snr_at_1_m: float = 0
    # TABLE: row k is for the altitude h₀ × 2^((lowest + k) / TABLES_PER_OCTAVE).
    altitude_m: float = 0
    lowest: int = 0
    nearest_m2: float = 0
    furthest_m2: float = 0
    # With shadowing, the tables are the clear sky's, and `shadowing.py` says what these mean.
    fades: int = 0
    los_decorrelation_m: float = 0
    nlos_decorrelation_m: float = 0
    key: int = 0
    fading: Floats = field(default_factory=lambda: np.empty(0))
    tables: Floats = field(default_factory=lambda: np.empty((0, 0)))


# A law as the kernels read it. All fleets' tables stand end to end in one array.
_NUMBERS: Final = [(each.name, each.type) for each in fields(Law)[:-2]]
_PLACES: Final = "first", "first_fading", "first_tile", "rows", "columns"
LAW: Final = np.dtype([*_NUMBERS, *((name, int) for name in _PLACES)])
Laws = NDArray[np.void]


def packed(laws: Sequence[Law]) -> tuple[Laws, Floats]:
    """Return the laws as records, and their tables."""
    parts = [part for law in laws for part in (law.tables.ravel(), law.fading)]
    firsts = np.cumsum([0, *map(len, parts)])
    records = [
        (*(getattr(law, name) for name, _ in _NUMBERS), *places, firsts[-1], *law.tables.shape)
        for law, places in zip(laws, firsts[:-1].reshape(-1, 2), strict=True)
    ]
    parts += [tile()] if any(law.fades for law in laws) else []
    return np.array(records, LAW), np.concatenate(parts)


def table_ends_m2(altitude_m: float) -> tuple[float, float]:
    """The far end is scaled down for a lower station, so it must lie at a grazing elevation."""
    octave = math.floor(math.log2(altitude_m))
    return 4.0 ** (octave - 20), max(FURTHEST_M2, 4.0 ** (octave + 12))


def table_distances_m(altitude_m: float) -> Floats:
    """Return a table's ground distances, which are 0.1% apart or less."""
    first, last = np.array(table_ends_m2(altitude_m)).view(np.int64) >> BETWEEN_BITS
    return np.sqrt((np.arange(first, last + 2) << BETWEEN_BITS).view(np.float64))


@kernel
def _look_up(
    out: Floats, x_m: Floats, y_m: Floats, station: State, law: Any, tables: Floats
) -> None:
    """Write the SNR at each user, by way of its squared distance."""
    at_x, at_y, altitude_m = station.x_m, station.y_m, station.altitude_m
    scale = (law.altitude_m / altitude_m) ** 2
    nearest_m2, furthest_m2 = law.nearest_m2, law.furthest_m2
    first, columns = np.float64(nearest_m2).view(np.int64), np.empty(len(out), np.uint32)
    # Each user's column, and in `out` the share of the way to the next. This pass is vectorised.
    for i in range(len(out)):
        scaled_m2 = ((x_m[i] - at_x) ** 2 + (y_m[i] - at_y) ** 2) * scale
        # In this form, an absent user's NaN becomes the table's end.
        within_m2 = max(scaled_m2 if scaled_m2 < furthest_m2 else furthest_m2, nearest_m2)
        bits = np.float64(within_m2).view(np.int64) - first
        columns[i] = bits >> BETWEEN_BITS
        between = (bits & (2**BETWEEN_BITS - 1)) << COLUMN_BITS
        out[i] = np.int64(BITS_OF_1 | between).view(np.float64) - 1
    if law.rows == 1:
        table, following = tables[law.first :], tables[law.first + 1 :]
        for i in range(len(out)):
            near, far = table[columns[i]], following[columns[i]]
            out[i] = scale * (near + out[i] * (far - near))
        return
    level = TABLES_PER_OCTAVE * math.log2(altitude_m / law.altitude_m) - law.lowest
    row = max(0, min(int(level), law.rows - 2))
    below = tables[law.first + row * law.columns :]
    above = below[law.columns :]
    of_below, of_above = scale * (row + 1 - level), scale * (level - row)
    for i in range(len(out)):
        column, after = np.uint64(columns[i]), np.uint64(columns[i]) + np.uint64(1)
        near = of_below * below[column] + of_above * above[column]
        far = of_below * below[after] + of_above * above[after]
        out[i] = near + out[i] * (far - near)


@kernel
def signal(out: Floats, x_m: Floats, y_m: Floats, station: State, law: Any, tables: Floats) -> None:
    """Write each user's signal from a station, as a ratio to the noise. An absent user has 0."""
    at_x, at_y = station.x_m, station.y_m
    if law.shape == FOOTPRINT:
        per_a, per_b = 1 / law.a_m, 1 / law.b_m
        for i in range(len(out)):
            u, v = (x_m[i] - at_x) * per_a, (y_m[i] - at_y) * per_b
            squared = u * u + v * v
            out[i] = 1 / (squared + 1e-30) if squared < EDGE else 0.0
    elif law.shape == CONE:
        altitude_m2, at_1_m = station.altitude_m**2, law.snr_at_1_m
        cone_m2 = altitude_m2 * law.tan_squared
        for i in range(len(out)):
            ground_m2 = (x_m[i] - at_x) ** 2 + (y_m[i] - at_y) ** 2
            out[i] = at_1_m / (ground_m2 + altitude_m2) if ground_m2 <= cone_m2 else 0.0
    elif law.shape == TABLE:
        _look_up(out, x_m, y_m, station, law, tables)
    else:
        out[:] = 0
