"""A bound that holds for the whole plane, for more users than can be surveyed.

It is the bound of `lagrangian`, in which a station's profit at every point is a convolution.
The multipliers come from the linear programme on a coarse raster, by the primal-dual method of
Chambolle and Pock (2011). Any multipliers give a true bound, so only the last convolution has to
be safe: it is on a fine raster, and takes in every cell that any point of a cell could reach.
"""

from collections.abc import Callable
from typing import Final

import numpy as np

from abm.analysis.optimum.user_grid import extent_m
from abm.kernels import Floats, Ints

WORK_PER_CELL: Final = 60  # of one convolution
COARSE_CELLS_PER_REACH: Final = 14
FINE_CELLS_PER_REACH: Final = 400
MOST_CELLS: Final = 16e6
LEAST_ROUNDS, MOST_ROUNDS = 60, 600
# The multipliers' step, times the rounds. With more rounds, smaller steps give a lower bound.
DUAL_STEP: Final = 6


def raster_bound(
    users_m: Floats, weights: Floats, axes_m: Floats, counts: Ints, work: float
) -> tuple[float, Floats]:
    """Return what the multipliers leave of the weights, and a station's highest profit.

    `axes_m` and `counts` have a row for each fleet, and so has the second answer.
    """
    low_m, size_m = extent_m(users_m)
    users_m, reach_m = users_m - low_m, axes_m.min(axis=0)
    extent = np.prod((size_m + np.minimum(axes_m.max(axis=0), size_m)) / reach_m + 0.2)

    def cell_m(cells: float, most_per_reach: float) -> Floats:
        side_m = reach_m / min(most_per_reach, np.sqrt(np.clip(cells, 1e3, MOST_CELLS) / extent))
        return np.maximum(side_m, size_m / 20_000)

    cells = work / 2 / WORK_PER_CELL / len(counts)
    coarse_m = cell_m(cells / 2 / LEAST_ROUNDS, COARSE_CELLS_PER_REACH)
    people = _binned(users_m, weights, coarse_m)
    rounds = int(np.clip(cells / 2 / people.size, LEAST_ROUNDS, MOST_ROUNDS))
    shares = _multipliers(people, axes_m / coarse_m, counts, rounds)
    multipliers = weights * shares[*(users_m / coarse_m).astype(int).T]

    fine_m = cell_m(cells, FINE_CELLS_PER_REACH)
    binned = _binned(users_m, multipliers, fine_m)
    most = [
        _convolver(binned.shape, axes / fine_m, safe=True)(binned).max() + 1e-9 * multipliers.sum()
        for axes in axes_m
    ]
    return float((weights - multipliers).sum()), np.array(most)


def _binned(users_m: Floats, weights: Floats, cell_m: Floats) -> Floats:
    column, row = (users_m / cell_m).astype(int).T
    shape = column.max() + 1, row.max() + 1
    return (
        np.bincount(column * shape[1] + row, weights, np.prod(shape)).astype(float).reshape(shape)
    )


def _convolver(shape: tuple[int, ...], axes: Floats, safe: bool) -> Callable[[Floats], Floats]:
    """Return what sums a raster within an ellipse about each cell. Semi-axes are in cells."""
    from scipy import fft

    padded = [
        fft.next_fast_len(int(n + min(n, a + 2)), True) for n, a in zip(shape, axes, strict=True)
    ]
    x, y = np.ix_(*(np.minimum(np.arange(n), n - np.arange(n)) for n in padded))
    if safe:
        disc = ((x - 1).clip(0) / axes[0]) ** 2 + ((y - 1).clip(0) / axes[1]) ** 2 <= 1 + 1e-9
    else:
        disc = ((1 - np.hypot(x / axes[0], y / axes[1])) * axes.mean() + 0.5).clip(0, 1)
    spectrum = fft.rfft2(disc.astype(float)).real
    return lambda raster: fft.irfft2(fft.rfft2(raster, padded) * spectrum, padded)[
        : shape[0], : shape[1]
    ]


def _multipliers(people: Floats, axes: Floats, counts: Ints, rounds: int) -> Floats:
    """Return each cell's multiplier, as a share of its weight."""
    sums = [_convolver(people.shape, each, safe=False) for each in axes]
    # Diagonal preconditioning: each step is in inverse proportion to the sum of its column.
    steps, dual_step = [], DUAL_STEP / rounds
    for near in sums:
        users = near(people)
        cells = near(np.ones(people.shape)).max() * len(sums)
        steps.append(2 / (dual_step * cells * np.maximum(users, 0.02 * users.max())))
    placed, levels = [np.zeros(people.shape) for _ in sums], np.zeros(len(sums))
    shares, mean = np.full(people.shape, 0.5), np.zeros(people.shape)
    for turn in range(rounds):
        covered = np.zeros(people.shape)
        for fleet, (near, step, before) in enumerate(zip(sums, steps, placed, strict=True)):
            wanted = before + step * near(shares * people)
            levels[fleet] = _level(wanted, step, counts[fleet], levels[fleet])
            placed[fleet] = np.maximum(wanted - levels[fleet] * step, 0)
            covered += near(2 * placed[fleet] - before)
        shares = (shares + dual_step * (1 - covered)).clip(0, 1)
        mean += (shares - mean) * 4 / (turn + 4)
    return mean


def _level(wanted: Floats, step: Floats, count: int, level: float) -> float:
    """Return the level at which what is left above 0 adds up to `count`, by Newton's method."""
    for _ in range(20):
        above = wanted > level * step
        if not above.any():
            level = 0.0
            above = step > 0
        level, before = (wanted[above].sum() - count) / step[above].sum(), level
        if abs(level - before) <= 1e-5 * abs(level):
            break
    return level
