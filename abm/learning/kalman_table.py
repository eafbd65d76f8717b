"""The kernels of the decomposed rule: a table of values, each with its variance.

The numbered equations are those of docs/q-learning.md. Times are in hops: a hop is the time to
fly one footprint's radius.
"""

import math
from typing import Any, Final, TypeAlias

import numpy as np

from abm.kernels import Floats, brief_kernel
from abm.state import States

# The table's layers, each on a grid of entries: Q, P, the sum of all φ so far, φ and the last φ.
VALUE, VARIANCE, VISITS, WEIGHT, LAST_WEIGHT = range(5)

# Tuned on seeds from 1000 up, in worlds of platforms and of drones.
LEVEL_NOISE: Final = 0.5  # the variance of the reward about its model, for each user
CHANGE_NOISE: Final = 0.015  # the same for its change since the last update
FLOOR: Final = 0.55  # what an empty region adds to the process noise, relative to σ₀
FLOW: Final = 2.5  # the weight of the neighbours' values in an entry's process noise
PEAK: Final = 0.5  # an untried entry's least standard deviation, relative to those values
GAUGE_RATE: Final = 0.07
GAUGE_TARGET: Final = 0.18  # of e²/S; far below 1, as S omits that the entries' errors cancel
GAUGE_CLIP: Final = 9.0
LEAST_Q: Final = 0.00001
MOST_Q: Final = 0.002
# In visits: an entry below the first is untried, and a site below the second has no value to show.
TRIED: Final = 0.5
SHOWN: Final = 0.1

Filter: TypeAlias = Any  # one record of `FILTER`, which the kernels read and write by name
FILTER: Final = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("reach_x_m", "reach_y_m", "first_x_m", "first_y_m", "pitch_x_m", "pitch_y_m"),
            "prior_sd",  # σ₀, in users
            "bonus",  # β, in standard deviations
            "jamming",  # the share of users under two footprints that neither serves
            "horizon_m",  # a flight this long halves a site's value
            *("first", "stop"),  # the range of its own fleet's stations
            # What other fleets add to the reward: one more entry, whose weight is always 1.
            *("offset", "offset_variance"),
            "q",  # the intensity of the process noise, for each hop
            "predicted_at",  # in hops
            "last_reward",  # negative before an episode's first update
        )
    ]
)


@brief_kernel
def _overlap(kf: Filter, east_m: float, north_m: float, own: float, other: float) -> float:
    """Return the share of a footprint that lies under another this far away, given their radii.

    For equal ones it is right to within 0.01.
    """
    squared = (east_m / kf.reach_x_m) ** 2 + (north_m / kf.reach_y_m) ** 2
    if not squared < (own + other) ** 2:  # or NaN: a station that is not heard
        return 0.0
    half = max(0.0, math.sqrt(squared) - abs(own - other)) / (2 * min(own, other))
    return min(1.0, other / own) ** 2 * (1 - half) * math.sqrt(1 - half) * (1 + 0.2 * half)


@brief_kernel
def _cell(table: Floats, kf: Filter, x_m: float, y_m: float) -> tuple[int, int, float, float]:
    """Return the entry to the south-west of a point, and how far the point is toward the next."""
    east = min(max((x_m - kf.first_x_m) / kf.pitch_x_m, 0.0), table.shape[1] - 1.000001)
    north = min(max((y_m - kf.first_y_m) / kf.pitch_y_m, 0.0), table.shape[2] - 1.000001)
    return int(east), int(north), east - int(east), north - int(north)


@brief_kernel
def _between(table: Floats, layer: int, cell: tuple[int, int, float, float]) -> float:
    """Interpolate a layer bilinearly."""
    i, j, east, north = cell
    south_edge = (1 - east) * table[layer, i, j] + east * table[layer, i + 1, j]
    north_edge = (1 - east) * table[layer, i, j + 1] + east * table[layer, i + 1, j + 1]
    return (1 - north) * south_edge + north * north_edge


@brief_kernel
def _weigh(table: Floats, kf: Filter, positions_m: Floats, radii: Floats) -> None:
    """Equation 1: spread each heard station over its four entries, less what it shares."""
    for i in range(table.shape[1]):
        for j in range(table.shape[2]):
            table[LAST_WEIGHT, i, j], table[WEIGHT, i, j] = table[WEIGHT, i, j], 0.0
    for station in range(int(kf.first), int(kf.stop)):
        x_m, y_m = positions_m[station, 0], positions_m[station, 1]
        if math.isnan(x_m):
            continue
        halfway, alone, own = 1.0, 1.0, radii[station] ** 2
        for other in range(len(positions_m)):
            if other != station:
                east_m, north_m = positions_m[other, 0] - x_m, positions_m[other, 1] - y_m
                overlap = _overlap(kf, east_m, north_m, radii[station], radii[other])
                if kf.first <= other < kf.stop:
                    halfway, alone = halfway * (1 - overlap / 2), alone * (1 - overlap)
                else:
                    own *= 1 - overlap
        shared = (1 + 4 * halfway + alone) / 6  # Simpson's rule
        share = own * (shared + kf.jamming * (alone - shared))
        i, j, east, north = _cell(table, kf, x_m, y_m)
        table[WEIGHT, i, j] += share * (1 - east) * (1 - north)
        table[WEIGHT, i + 1, j] += share * east * (1 - north)
        table[WEIGHT, i, j + 1] += share * (1 - east) * north
        table[WEIGHT, i + 1, j + 1] += share * east * north


@brief_kernel
def _correct(
    table: Floats, kf: Filter, measured: float, lag: float, noise: float
) -> tuple[float, float]:
    """Equation 2, with h = φ − lag × the last φ. Return e²/S, and the table's share of S."""
    innovation, spread = measured - (1 - lag) * kf.offset, (1 - lag) * kf.offset_variance
    for i in range(table.shape[1]):
        for j in range(table.shape[2]):
            h = table[WEIGHT, i, j] - lag * table[LAST_WEIGHT, i, j]
            innovation -= h * table[VALUE, i, j]
            spread += h * h * table[VARIANCE, i, j]
    total = spread + noise
    kf.offset += (1 - lag) * kf.offset_variance / total * innovation
    kf.offset_variance *= 1 - (1 - lag) * kf.offset_variance / total
    for i in range(table.shape[1]):
        for j in range(table.shape[2]):
            h = table[WEIGHT, i, j] - lag * table[LAST_WEIGHT, i, j]
            if h != 0:
                gain = table[VARIANCE, i, j] * h / total
                table[VALUE, i, j] = max(0.0, table[VALUE, i, j] + gain * innovation)
                table[VARIANCE, i, j] *= 1 - gain * h
                table[VISITS, i, j] += (1 - lag) * h
    return innovation**2 / total, spread / total


@brief_kernel
def _predict(table: Floats, kf: Filter, hops: float) -> None:
    """Equation 3: variance grows where users are, and where they may have come."""
    _, columns, rows = table.shape
    kf.offset_variance += MOST_Q * hops * kf.offset**2
    for i in range(columns):
        for j in range(rows):
            around = table[VALUE, max(i - 1, 0), j] + table[VALUE, min(i + 1, columns - 1), j]
            around += table[VALUE, i, max(j - 1, 0)] + table[VALUE, i, min(j + 1, rows - 1)]
            users = FLOOR * kf.prior_sd + table[VALUE, i, j] + FLOW * around / 4
            table[VARIANCE, i, j] += kf.q * hops * kf.prior_sd * users
            if table[VISITS, i, j] < TRIED:
                table[VARIANCE, i, j] = max(table[VARIANCE, i, j], (PEAK * around / 4) ** 2)


@brief_kernel
def update(
    table: Floats, kf: Filter, positions_m: Floats, radii: Floats, reward: float, now: float
) -> None:
    """Learn from the global reward, heard with the stations at these positions."""
    if now - kf.predicted_at >= 1:
        _predict(table, kf, now - kf.predicted_at)
        kf.predicted_at = now
    _weigh(table, kf, positions_m, radii)
    users = reward + kf.prior_sd
    if kf.last_reward >= 0:
        _correct(table, kf, reward - kf.last_reward, 1.0, CHANGE_NOISE * users)
    normalised, share = _correct(table, kf, reward, 0.0, LEVEL_NOISE * users)
    # Equation 4.
    kf.q *= math.exp(GAUGE_RATE * share * (min(normalised / GAUGE_TARGET, GAUGE_CLIP) - 1))
    kf.q, kf.last_reward = min(max(kf.q, LEAST_Q), MOST_Q), reward


@brief_kernel
def best_site(
    table: Floats,
    kf: Filter,
    sites_m: Floats,
    site_radii: Floats,
    heard: States,
    radii: Floats,
    me: int,
    optimism: float,
) -> int:
    """Equation 5: return the site that adds most to the fleet's coverage, net of the flight."""
    best = here = int(heard[me].site)
    most, known = -math.inf, 0
    for theirs in heard:
        known += theirs.site >= 0
    # To a station that does not hear it, another's exploring is noise, which would keep both at it.
    bonus = kf.bonus * (known / len(heard)) ** 1.5
    for offset in range(len(sites_m)):  # from its own site on, so that it stays at a tie
        site = here + offset if here + offset < len(sites_m) else here + offset - len(sites_m)
        x_m, y_m = sites_m[site, 0], sites_m[site, 1]
        cell = _cell(table, kf, x_m, y_m)
        value = _between(table, VALUE, cell) + bonus * math.sqrt(_between(table, VARIANCE, cell))
        value = max(0.0, value + optimism * max(0.0, 1 - _between(table, VISITS, cell)))
        value *= site_radii[site] ** 2
        flight_m = math.sqrt((x_m - sites_m[here, 0]) ** 2 + (y_m - sites_m[here, 1]) ** 2)
        alone, delay = 1.0, 1 + flight_m / kf.horizon_m
        for other, theirs in enumerate(heard):
            if value * (alone / delay) <= most:  # the rest can only lower it
                break
            if other != me and theirs.site >= 0:
                to_x_m, to_y_m = theirs.to_x_m, theirs.to_y_m
                if kf.first <= other < kf.stop:
                    to_x_m, to_y_m = sites_m[theirs.site, 0], sites_m[theirs.site, 1]
                alone *= 1 - _overlap(
                    kf, to_x_m - x_m, to_y_m - y_m, site_radii[site], radii[other]
                )
        value *= (alone - kf.jamming * (1 - alone)) / delay
        if value > most:
            best, most = site, value
    return best


@brief_kernel
def mean_age_s(ages_s: Floats) -> float:
    """Return the mean over the stations that are heard."""
    total_s, heard = 0.0, 0
    for age_s in ages_s:
        if age_s < math.inf:
            total_s, heard = total_s + age_s, heard + 1
    return total_s / heard


@brief_kernel
def values_at(table: Floats, kf: Filter, sites_m: Floats) -> Floats:
    """Return each site's value, or NaN where no station was heard near it."""
    values = np.empty(len(sites_m))
    for site in range(len(sites_m)):
        cell = _cell(table, kf, sites_m[site, 0], sites_m[site, 1])
        values[site] = (
            _between(table, VALUE, cell) if _between(table, VISITS, cell) > SHOWN else np.nan
        )
    return values
