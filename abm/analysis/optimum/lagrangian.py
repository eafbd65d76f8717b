"""An upper bound on the users within reach of a placement, by Lagrangian relaxation.

Give each group a Lagrange multiplier between 0 and its weight. No placement reaches more than what
is left of the weights, plus the highest profits, one for each station. A site's profit is the sum
of its groups' multipliers. The lowest such bound is that of the linear programme, and any
multipliers give a true one. They are found by the subgradient method.
"""

from typing import Final

import numpy as np

from abm.analysis.optimum.cover import FIRST, STOP, Cover
from abm.kernels import Floats, Ints, kernel

# The share of the newest subgradient in the direction (Barahona and Anbil's volume algorithm).
BLEND: Final = 0.1
# The step size shrinks after this many rounds without a better bound.
PATIENCE: Final = 4
LEAST_STEP_SIZE: Final = 1e-6


def round_work(cover: Cover, stations: int) -> float:
    return 0.5 * len(cover.groups) + 4 * len(cover.weights) + 4 * cover.site_count + stations**2


@kernel
def _profit(cover: Cover, multipliers: Floats, site: int) -> float:
    """Four sums side by side do not wait for each other."""
    groups = cover.groups[cover.site_starts[site] : cover.site_starts[site + 1]]
    a = b = c = d = 0.0
    for four in range(len(groups) // 4):
        a, b = a + multipliers[groups[4 * four]], b + multipliers[groups[4 * four + 1]]
        c, d = c + multipliers[groups[4 * four + 2]], d + multipliers[groups[4 * four + 3]]
    for group in groups[len(groups) // 4 * 4 :]:
        a += multipliers[group]
    return a + b + c + d


@kernel
def set_multipliers(
    cover: Cover, spans: Ints, start: Floats, known: float, rounds: int
) -> tuple[float, Floats]:
    """Return a bound and its multipliers, from those in `start`. Stop once it proves `known`."""
    weights, stations = cover.weights, len(spans)
    multipliers, best_multipliers, best = start.copy(), start.copy(), np.inf
    direction, slope = np.zeros(len(weights)), np.empty(len(weights))
    top_profit, top, step_size, failures = np.empty(stations), np.zeros(stations, np.int64), 0.5, 0
    for turn in range(rounds):
        top_profit[:] = 0.0
        low = 0
        for high in range(1, stations + 1):  # each fleet fills its own ranks
            if high < stations and spans[high, FIRST] == spans[low, FIRST]:
                continue
            for site in range(spans[low, FIRST], spans[low, STOP]):
                profit = _profit(cover, multipliers, site)
                rank = high
                while rank > low and profit > top_profit[rank - 1]:
                    rank -= 1
                    if rank + 1 < high:
                        top_profit[rank + 1], top[rank + 1] = top_profit[rank], top[rank]
                if rank < high:
                    top_profit[rank], top[rank] = profit, site
            low = high
        bound = 0.0
        slope[:] = -1.0
        for rank in range(stations):
            if not top_profit[rank]:
                continue
            bound += top_profit[rank]
            for pair in range(cover.site_starts[top[rank]], cover.site_starts[top[rank] + 1]):
                slope[cover.groups[pair]] += 1
        for group in range(len(weights)):
            bound += weights[group] - multipliers[group]
        if bound < best:
            best, step_size, failures = bound, min(2.0, 1.1 * step_size), 0
            best_multipliers, multipliers = multipliers, best_multipliers
        else:
            failures += 1
            step_size *= 0.66 if failures % PATIENCE == 0 else 1.0
        if best < known + 0.99 or step_size < LEAST_STEP_SIZE:
            break

        norm, blend = 1e-9, max(BLEND * min(1.0, 10 * step_size), 0.01, 1 / (turn + 1))
        for group in range(len(weights)):
            direction[group] += blend * (slope[group] - direction[group])
            multiplier = best_multipliers[group]
            free = multiplier > 0 if direction[group] > 0 else multiplier < weights[group]
            norm += free * weights[group] * direction[group] ** 2
        step = step_size * (best - known) / norm
        for group in range(len(weights)):
            multiplier = best_multipliers[group] - step * weights[group] * direction[group]
            multipliers[group] = min(max(multiplier, 0.0), weights[group])
    return best, best_multipliers


def profits(cover: Cover, multipliers: Floats) -> Floats:
    """Return the sum of the multipliers of each site's groups."""
    sums = np.add.reduceat(np.append(multipliers[cover.groups], 0), cover.site_starts[:-1])
    return np.where(np.diff(cover.site_starts) > 0, sums, 0.0)
