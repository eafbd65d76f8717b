"""Small steps in free flight, for the single users at a footprint's edge whom no map can show.

This is Bayesian optimisation, by the upper confidence bound of a Gaussian process.
"""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats, Singles, brief_kernel, random_share
from abm.learning.cooperative.footprints import squared_apart
from abm.learning.cooperative.peers import Peers

POINTS: Final = 32  # that it remembers, and new ones that it weighs
# In footprint units: the longest step along an axis, and the length ℓ over which counts correlate.
STEP, LENGTH = 0.1, 0.3
OVERLAPPING: Final = 0.9  # under 1, as a mere sliver would bring in more noise than it takes out


@brief_kernel
def _distance(one: Floats, other: Floats, q: float) -> float:
    """Between two rows of x, y, altitude and time, in which users diffuse at the rate q."""
    squared = q * abs(one[3] - other[3])
    for axis in range(3):
        squared += (one[axis] - other[axis]) ** 2
    return math.sqrt(squared)


@brief_kernel
def _regress(
    point: Floats, points: Floats, factor: Floats, whitened: Floats, q: float
) -> tuple[float, float]:
    """Return the mean and standard deviation at a point, given the counts at `points`.

    It fills the next row of `factor`, the Cholesky factor of their correlations.
    """
    last, users, variance = len(points), 0.0, 1.01  # a little over 1 keeps the factor stable
    for j in range(last):
        share = math.exp(-_distance(point, points[j], q) / LENGTH)
        for k in range(j):
            share -= factor[last, k] * factor[j, k]
        factor[last, j] = share / factor[j, j]
        users += factor[last, j] * whitened[j]
        variance -= factor[last, j] ** 2
    factor[last, last] = math.sqrt(variance)
    return users, factor[last, last]


@brief_kernel
def most_promising(
    points: Floats, counts: Floats, axes: int, q: float, bonus: float, key: int
) -> Floats:
    """Equation 7: weigh the points, and new ones about the first, which is the present."""
    size, spread = len(points), float(counts.std())
    if size < 4:  # one count has no spread, and so would never lead to a second
        spread = 1.0
    usual = counts.mean() - spread  # near a peak, an untried point is likely to be worse
    factor, whitened = np.empty((size + 1, size + 1)), np.empty(size)
    for i in range(size):
        users, sd = _regress(points[i], points[:i], factor, whitened, q)
        whitened[i] = (counts[i] - usual - users) / sd

    point, best, most = points[0].copy(), points[0].copy(), -math.inf
    for turn in range(size + POINTS):
        for axis in range(axes):
            step = STEP * (2 * random_share(key, 3 * turn + axis) - 1)
            point[axis] = points[turn, axis] if turn < size else points[0, axis] + step
        users, sd = _regress(point, points, factor, whitened, q)
        bound = users + bonus * spread * sd
        if bound > most + 1e-6:
            best, most = point.copy(), bound
    return best


@brief_kernel
def note(
    points: Floats, parts: Singles, here: Floats, peers: Peers, me: int, fresh_s: float
) -> tuple[Floats, Floats]:
    """Remember the present, and return the points nearby with their counts, the present first.

    A count is that of all the stations that overlap this one, so that taking a neighbour's users
    is no gain. There is none, and no point, where a neighbour's news is older than `fresh_s`.
    """
    slot = 0
    for i in range(len(points)):
        if _distance(here, points[i], 0.0) < 1e-6:
            slot = i
            break
        slot = i if points[i, 3] < points[slot, 3] else slot
    counts = np.zeros(len(points))
    for station, peer in enumerate(peers):
        if peer.known and squared_apart(peers[me], peer) < OVERLAPPING:
            if peer.sent_s <= fresh_s:
                return points[:0], counts[:0]
            for i in range(len(points)):
                counts[i] += peer.part if i == slot else parts[station, i]
    for station, peer in enumerate(peers):
        parts[station, slot] = peer.part
    for axis in range(4):
        points[slot, axis] = here[axis]

    near, totals, size = np.empty_like(points), np.empty_like(counts), 0
    for turn in range(len(points)):
        i = (slot + turn) % len(points)
        if _distance(here, points[i], 0.0) < 2 * LENGTH:
            for axis in range(4):
                near[size, axis] = points[i, axis]
            totals[size], size = counts[i], size + 1
    return near[:size], totals[:size]
