"""A good placement on a cover, by simulated annealing."""

from typing import Final

import numpy as np

from abm.analysis.optimum.cover import APART, FIRST, STOP, Cover
from abm.kernels import Floats, Ints, kernel, random_share

NOISE_SIZE: Final = 1 << 12
NOISE: Final = np.random.default_rng(0).gumbel(size=NOISE_SIZE)
# The first and last temperatures, as shares of the users that a station serves.
HOT, COLD = 0.2, 0.004
MAX_COLD_SWEEPS: Final = 8
# Too faint to outweigh a user, it spreads out the stations that have nothing to add.
TIE_BREAK: Final = 1e-5


@kernel
def cooling_schedule(users_per_station: float, progress: float) -> float:
    return users_per_station * HOT * (COLD / HOT) ** progress


def sweep_work(cover: Cover, stations: int) -> float:
    sites, pairs = cover.site_count, len(cover.groups)
    return stations * (sites + (pairs / sites) * (4 + pairs / max(1, len(cover.weights))))


@kernel
def _shift(
    cover: Cover, site: int, by: float, overlap_worth: float, counts: Floats, gains: Floats
) -> None:
    """Add a station (`by` 1) or take one away (-1), and update what each site would add."""
    for group in cover.groups[cover.site_starts[site] : cover.site_starts[site + 1]]:
        others = counts[group] + min(by, 0.0)
        counts[group] += by
        # One more station adds 1, then `overlap_worth` - 1, then nothing.
        change = overlap_worth - 2 if others == 0 else 1 - overlap_worth if others == 1 else 0.0
        if change:
            change *= by * cover.weights[group]
            for pair in range(cover.group_starts[group], cover.group_starts[group + 1]):
                gains[cover.sites[np.uint64(pair)]] += change


@kernel
def anneal(
    cover: Cover, spans: Ints, start: Ints, overlap_worth: float, sweeps: int, key: int
) -> tuple[float, Ints]:
    """Return the best value and placement met, from `start`, in which -1 is a station to place.

    A user under several stations is worth `overlap_worth`. In a sweep, each station is lifted and
    put down where its gain plus Gumbel noise is highest, which is Gibbs sampling. The noise fades
    over `sweeps`; sweeps without it follow until none helps.
    """
    sites, stations = len(cover.site_starts) - 1, len(start)
    counts, gains = np.zeros(len(cover.weights)), np.zeros(sites)
    for site in range(sites):
        for group in cover.groups[cover.site_starts[site] : cover.site_starts[site + 1]]:
            gains[site] += cover.weights[group]
    # Stacking must gain something, so that stations stay apart where it makes no difference.
    placed, crowding, penalties = start.copy(), np.zeros(sites), np.empty(stations)
    value = 0.0
    for station, site in enumerate(placed):
        penalties[station] = 2.0**50 if spans[station, APART] else 2.0**-10
        if site >= 0:
            value += gains[site]
            crowding[site] += penalties[station]
            _shift(cover, site, 1.0, overlap_worth, counts, gains)

    best_value, best, sweep, before = -1.0, start.copy(), 0, -1.0
    while sweep <= sweeps + 1 or (value > before and sweep < sweeps + MAX_COLD_SWEEPS):
        before = value
        temperature = (
            cooling_schedule(best_value / stations, sweep / sweeps) if 0 < sweep < sweeps else 0.0
        )
        temperature += TIE_BREAK
        for station in range(stations):
            if placed[station] >= 0:
                _shift(cover, placed[station], -1.0, overlap_worth, counts, gains)
                crowding[placed[station]] -= penalties[station]
                value -= gains[placed[station]]
            offset = int(random_share(key, sweep * stations + station) * NOISE_SIZE)
            highest, chosen = -np.inf, 0
            for site in range(max(0, spans[station, FIRST]), spans[station, STOP]):
                score = (
                    gains[site]
                    - crowding[site]
                    + temperature * NOISE[(offset + site) & (NOISE_SIZE - 1)]
                )
                if score > highest:
                    highest, chosen = score, site
            value += gains[chosen]
            crowding[chosen] += penalties[station]
            placed[station] = chosen
            _shift(cover, placed[station], 1.0, overlap_worth, counts, gains)
            if value > best_value and (sweep or station == stations - 1):
                best_value, best = value, placed.copy()
        sweep += 1
    return best_value, best
