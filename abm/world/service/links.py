"""Every link's SINR, for those who need more than each user's best."""

import numpy as np

from abm.kernels import Floats, kernel
from abm.state import States
from abm.world.radio.channel import Laws, signal
from abm.world.radio.shadowing import SHADE_ROWS, draw_shades, shade


@kernel
def link_sinrs(
    out: Floats,
    x_m: Floats,
    y_m: Floats,
    stations: States,
    laws: Laws,
    tables: Floats,
    leaks: Floats,
    interference: bool,
) -> None:
    """Write each station's SINR at each user into its row: 0 where it is too weak to serve."""
    users = len(x_m)
    totals = np.zeros((len(laws), users))
    shades = np.empty((len(laws), SHADE_ROWS, users), np.float32)
    draw_shades(shades, x_m, y_m, laws, tables)
    for number in range(len(stations)):
        row, fleet = out[number, :users], stations[number].fleet
        if not stations[number].up:
            row[:] = 0
            continue
        signal(row, x_m, y_m, stations[number], laws[fleet], tables)
        if laws[fleet].fades:
            shade(row, x_m, y_m, stations[number], laws[fleet], shades[fleet])
        if interference and laws[fleet].interferes:
            for i in range(users):
                totals[fleet, i] += row[i]
    leaked = np.ones((len(laws), users))
    for fleet in range(len(laws)):
        for other in range(len(laws)):
            if leaks[fleet, other]:
                for i in range(users):
                    leaked[fleet, i] += leaks[fleet, other] * totals[other, i]
    for number in range(len(stations)):
        row, fleet = out[number, :users], stations[number].fleet
        total, noise, least = totals[fleet], leaked[fleet], laws[fleet].min_sinr
        if interference and laws[fleet].interferes:
            for i in range(users):
                row[i] /= noise[i] + (total[i] - row[i])
        for i in range(users):
            row[i] = row[i] if row[i] > least else 0.0
