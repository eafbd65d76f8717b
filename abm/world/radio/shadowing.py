"""Drawn line of sight and shadowing: what multiplies the clear-sky signal of each link.

A place has three draws, which all links to it share: how hidden it is, and its shadowing in and
out of sight. A link is in sight where the chance at its elevation is above how hidden the place is.
So the draws do not depend on which station is which, and a user's links are fully correlated.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from abm.kernels import Floats, Singles, kernel
from abm.state import State
from abm.world.radio.channel import Laws
from abm.world.radio.ground import draw_field

EARTH_RADIUS_M: Final = 6_371e3
# A law's `fading` holds, with STEPPED, a `Mixture` for each 10° row with the normal quantile in
# place of the chance. With SMOOTH it holds the four losses, and then the squared cotangent of the
# elevation above which a place is in sight, for each of LEVELS even steps of its hidden draw.
CLEAR, STEPPED, SMOOTH = range(3)
ROWS: Final = 9
LEVELS: Final = 4_096
WIDEST_DRAW: Final = 4.5
# For each fleet and block of users: ROWS gains, and the three draws. With SMOOTH, the first rows
# are the gain out of sight, that in sight, and the squared cotangent that parts them.
SHADE_ROWS: Final = ROWS + 3
OCTAVES_PER_DB: Final = math.log2(10) / 10
# 2^f for f from −½ to ½, from the highest power down.
SERIES: Final = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))


class Mixture(NamedTuple):
    """The loss beyond the clear sky's, in dB: one normal in line of sight, another out of it."""

    los_chance: Any
    los_db: Any
    sigma_los_db: Any
    nlos_db: Any
    sigma_nlos_db: Any

    def chance_below(self, loss_db: Floats) -> Floats:
        from scipy.special import ndtr

        in_sight = ndtr((loss_db - self.los_db) / np.maximum(self.sigma_los_db, 1e-9))
        hidden = ndtr((loss_db - self.nlos_db) / np.maximum(self.sigma_nlos_db, 1e-9))
        return self.los_chance * in_sight + (1 - self.los_chance) * hidden


@kernel
def _gain(loss_db: np.float32) -> np.float32:
    """Return 10^(−loss / 10) to six digits, in a form that compiles to vector instructions."""
    octaves = min(max(loss_db * np.float32(-OCTAVES_PER_DB), np.float32(-120)), np.float32(120))
    whole, series = np.floor(octaves + np.float32(0.5)), np.float32(0)
    for term in SERIES:
        series = series * (octaves - whole) + term
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def _draw_gains(
    gains: Singles, hidden: Singles, los: Singles, nlos: Singles, sight: float, losses: Floats
) -> None:
    """Write each place's gain from its three draws. It is in sight if `hidden` is below `sight`."""
    los_db, sigma_los_db = np.float32(losses[0]), np.float32(losses[1])
    nlos_db, sigma_nlos_db = np.float32(losses[2]), np.float32(losses[3])
    for i in range(len(hidden)):
        seen_db, hidden_db = los_db + sigma_los_db * los[i], nlos_db + sigma_nlos_db * nlos[i]
        gains[i] = _gain(seen_db if hidden[i] < np.float32(sight) else hidden_db)


@kernel
def draw_shades(shades: Singles, x_m: Floats, y_m: Floats, laws: Laws, tables: Floats) -> None:
    """Work out, for each fleet, all that depends on the users' places alone."""
    users = len(x_m)
    for fleet, law in enumerate(laws):
        if law.fades == CLEAR:
            continue
        own, fading, tile = shades[fleet], tables[law.first_fading :], tables[law.first_tile :]
        hidden, los, nlos = own[ROWS, :users], own[ROWS + 1, :users], own[ROWS + 2, :users]
        draw_field(hidden, x_m, y_m, law.nlos_decorrelation_m, law.key, tile)
        draw_field(los, x_m, y_m, law.los_decorrelation_m, law.key + 1, tile)
        draw_field(nlos, x_m, y_m, law.nlos_decorrelation_m, law.key + 2, tile)
        if law.fades == STEPPED:
            for row in range(ROWS):
                sight, losses = fading[5 * row], fading[5 * row + 1 :]
                _draw_gains(own[row], hidden, los, nlos, sight, losses)
            continue
        _draw_gains(own[0], hidden, los, nlos, -np.inf, fading)
        _draw_gains(own[1], hidden, los, nlos, np.inf, fading)
        for i in range(users):
            level = (hidden[i] + WIDEST_DRAW) * (LEVELS / (2 * WIDEST_DRAW))
            own[2, i] = fading[np.uint32(4 + np.int32(level))]


@kernel
def _row_ends_m2(row: int, altitude_m: float) -> np.float32:
    """Return the squared ground distance within which the elevation is nearer to a later row."""
    elevation = math.radians(10 * row + 15)
    inner = math.acos(EARTH_RADIUS_M * math.cos(elevation) / (EARTH_RADIUS_M + altitude_m))
    return np.float32((EARTH_RADIUS_M * (inner - elevation)) ** 2)


@kernel
def shade(snr: Floats, x_m: Floats, y_m: Floats, station: State, law: Any, own: Singles) -> None:
    """Turn one station's clear-sky signals into the drawn ones. `own` is its fleet's shades."""
    at_x, at_y, altitude_m = station.x_m, station.y_m, station.altitude_m
    if law.fades == SMOOTH:
        hidden, in_sight, cot_squared = own[0], own[1], own[2]
        for i in range(len(snr)):
            low, high = hidden[i], in_sight[i]
            ground_m2 = (x_m[i] - at_x) ** 2 + (y_m[i] - at_y) ** 2
            snr[i] *= high if ground_m2 < cot_squared[i] * altitude_m**2 else low
        return
    # The draws have been used, so their room is free.
    rows, ends_m2 = own[ROWS].view(np.uint32), np.empty(ROWS - 1, np.float32)
    for row in range(ROWS - 1):
        ends_m2[row] = _row_ends_m2(row, altitude_m)
    a, b, c, d, e, f, g, h = ends_m2  # a loop over a tuple is unrolled
    for i in range(len(snr)):
        at_m2, steps = np.float32((x_m[i] - at_x) ** 2 + (y_m[i] - at_y) ** 2), np.int32(0)
        for end_m2 in (a, b, c, d, e, f, g, h):
            steps = np.int32(steps + np.int32(at_m2 < end_m2))
        rows[i] = steps
    for i in range(len(snr)):
        snr[i] *= own[rows[i], i]
