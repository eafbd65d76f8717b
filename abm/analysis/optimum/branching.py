"""Branch and bound on a cover: every placement that no bound rules out is tried.

Stations are placed in the order of the sites, by fleet and then from west to east.
Those still to come can add no more than the least of three bounds:

- the users that the best of the later sites would each be first to reach;
- the bound of `lagrangian`, over the later sites and the groups not yet reached;
- the best value of that many stations on the later sites alone, where it has been solved first
  (Russian doll search: Verfaillie, Lemaître and Schiex, 1996). Only this one knows that two
  stations may jam each other.
"""

from typing import Final

import numpy as np

from abm.analysis.optimum.cover import APART, FIRST, STOP, Cover
from abm.kernels import Floats, Ints, kernel

# What one more station would do at a site, given those placed. GAIN: the change in value.
# FRESH: the users it would be first to reach. PROFIT: their multipliers. TAIL: what is left of the
# weights, after multipliers, of the unreached groups for which it is the last site.
GAIN, FRESH, PROFIT, TAIL = range(4)
# A better value is better by 1, less rounding in the multipliers.
BETTER: Final = 0.999


@kernel
def _admit(top: Floats, size: int, value: float) -> float:
    """Enter a value among the `size` highest, and return how much their sum grows."""
    growth, rank = value - top[size - 1], size - 1
    while rank and value > top[rank - 1]:
        top[rank] = top[rank - 1]
        rank -= 1
    top[rank] = value
    return growth


@kernel
def _limit(
    state: Floats, first: int, rest: int, suffix_bounds: Floats, tops: Floats, limits: Floats
) -> None:
    """Bound what a station at each site from `first` on would add, with `rest` more after it."""
    top_fresh, top_profit = tops[0], tops[1]
    for rank in range(rest):
        top_fresh[rank] = top_profit[rank] = 0.0
    most_fresh = most_profit = 0.0
    for site in range(len(state) - 1, first - 1, -1):
        fresh, profit = state[site, FRESH], state[site, PROFIT]
        most_profit += state[site, TAIL]
        limits[site] = state[site, GAIN] + min(
            most_fresh, most_profit + profit - fresh, suffix_bounds[site]
        )
        if rest and fresh > top_fresh[rest - 1]:
            most_fresh += _admit(top_fresh, rest, fresh)
        if rest and profit > top_profit[rest - 1]:
            most_profit += _admit(top_profit, rest, profit)


@kernel
def _place(
    cover: Cover,
    multipliers: Floats,
    overlap_worth: float,
    site: int,
    counts: Floats,
    state: Floats,
) -> int:
    """Put a station on a site, and update the state of the sites from it on. Return the work."""
    work = 0
    for pair in range(cover.site_starts[site], cover.site_starts[site + 1]):
        group = cover.groups[pair]
        before, weight = counts[group], cover.weights[group]
        counts[group] += 1
        if before > 1 or (before and overlap_worth):
            continue
        gain = weight if before else (overlap_worth - 2) * weight
        fresh, profit = (0.0, 0.0) if before else (weight, multipliers[group])
        at = last = cover.group_starts[group + 1] - 1
        state[cover.sites[last], TAIL] -= fresh - profit
        while at >= cover.group_starts[group] and cover.sites[at] >= site:
            other = cover.sites[at]
            state[other, GAIN] += gain
            state[other, FRESH] -= fresh
            state[other, PROFIT] -= profit
            at -= 1
        work += 4 + last - at
    return work


@kernel
def branch(
    cover: Cover,
    spans: Ints,
    multipliers: Floats,
    overlap_worth: float,
    cutoff: float,
    suffix_bounds: Floats,
    found: Floats,
    work: float,
) -> tuple[int, float]:
    """Look for placements worth more than `cutoff`. Return their number, and the work left.

    `overlap_worth`, the worth of a user under several stations, is 0 or 1. A row of `found` takes a
    placement and then its value. With one row it takes the best; with more, all of them. The work
    left is negative if the search was cut short, or the rows ran out.

    `suffix_bounds[n, s]` bounds the value of the last n stations on the sites from s on. The search
    lowers the row of its own number of stations as it goes, and a later one goes on from there.
    """
    weights, sites = cover.weights, len(cover.site_starts) - 1
    stations = found.shape[1] - 1
    states, limits = np.zeros((stations, sites, 4)), np.empty((stations, sites))
    for group in range(len(weights)):
        reaching = cover.sites[cover.group_starts[group] : cover.group_starts[group + 1]]
        states[0, reaching[-1], TAIL] += weights[group] - multipliers[group]
        for site in reaching:
            states[0, site, GAIN] += weights[group]
            states[0, site, FRESH] += weights[group]
            states[0, site, PROFIT] += multipliers[group]
    work -= 3 * len(cover.sites) + 4 * stations * sites
    counts, values, tops = np.zeros(len(weights)), np.zeros(stations), np.empty((2, stations))
    placed, depth, count, is_new = np.zeros(stations, np.int64), 0, 0, True

    while depth >= 0 and work >= 0:
        rest, first, apart = stations - depth - 1, spans[depth, FIRST], spans[depth, APART]
        if depth:
            first = max(first, placed[depth - 1] + apart)
        if is_new:
            _limit(states[depth], first, rest, suffix_bounds[rest, apart:], tops, limits[depth])
            site = spans[depth, STOP] - 1
            work -= 100 + 5 * (sites - first) + rest**2
        else:
            site = placed[depth]
            for pair in range(cover.site_starts[site], cover.site_starts[site + 1]):
                counts[cover.groups[pair]] -= 1
            limits[depth, site] = -np.inf

        while site >= first:
            limit = values[depth] + limits[depth, site]
            if (limit if depth else min(limit, suffix_bounds[stations, site])) >= cutoff + BETTER:
                placed[depth] = site
                if rest:
                    break
                row = found[count if len(found) > 1 else 0]
                for station in range(stations):
                    row[station] = placed[station]
                row[stations] = values[depth] + states[depth, site, GAIN]
                count += 1
                if len(found) == 1:
                    cutoff = row[stations]
                elif count == len(found):
                    return count, -1.0
            if not depth and len(found) == 1:
                suffix_bounds[stations, site] = min(suffix_bounds[stations, site], cutoff)
            site -= 1

        is_new = site >= first
        if is_new:
            values[depth + 1] = values[depth] + states[depth, site, GAIN]
            source, target = states[depth, site:].ravel(), states[depth + 1, site:].ravel()
            for i in range(len(source)):
                target[i] = source[i]
            work -= _place(cover, multipliers, overlap_worth, site, counts, states[depth + 1])
        depth += 1 if is_new else -1
    return count, work if depth >= 0 else max(work, 0.0)
