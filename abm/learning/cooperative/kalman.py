"""The filter's kernels: the mean m of each cell, and the covariance P of their relative errors.

A cell's error is in units of its scale, m + floor. P is kept only within tiles of cells: its row
for a cell has a column for each cell of the same tile.
"""

import math
from typing import Final

import numpy as np

from abm.kernels import Floats, Singles, brief_kernel
from abm.learning.cooperative.footprints import Footprints, Grid, Row, lay, weigh

CLUMPING: Final = 0.1  # κ: how unevenly users stand within a cell
TOTAL_SD: Final = 0.1  # of the map's sum about the number of users, as a share


@brief_kernel
def forecast(h: Row, mean: Floats) -> float:
    """Equation 1."""
    users = 0.0
    for entry in h:
        users += entry.share * mean[entry.cell]
    return users


@brief_kernel
def variance(h: Row, mean: Floats, floor: Floats, covariance: Singles) -> float:
    """Return h D P D hᵀ, the variance of a forecast."""
    size, total, scaled = covariance.shape[1], 0.0, np.empty(len(h))
    for i in range(len(h)):
        cell = h[i].cell
        scaled[i], first = h[i].share * (mean[cell] + floor[cell]), cell - cell % size
        total += scaled[i] ** 2 * covariance[cell, cell - first]
        for j in range(i):
            if 0 <= h[j].cell - first < size:
                total += 2 * scaled[i] * scaled[j] * covariance[cell, h[j].cell - first]
    return max(total, 0.0)


@brief_kernel
def correct(
    mean: Floats, floor: Floats, covariance: Singles, h: Row, count: float, at_least: bool
) -> tuple[float, float]:
    """Equation 2: take in one count, or a lower bound. Return e² and S."""
    size, innovation = covariance.shape[1], count - forecast(h, mean)
    if at_least and innovation <= 0:
        return 0.0, 1.0
    # The second term keeps S within the precision of single floats.
    noise, firsts, tiles = 1 + (count / 100) ** 2, np.empty(len(h), np.int64), 0
    gains = np.empty((min(len(h), len(mean) // size), size), np.float32)  # P D hᵀ, by tile
    for entry in h:
        users, first, tile = mean[entry.cell], entry.cell - entry.cell % size, 0
        noise += entry.share * (1 - entry.share) * users * (1 + CLUMPING * users)
        while tile < tiles and firsts[tile] != first:
            tile += 1
        if tile == tiles:
            firsts[tile], tiles = first, tiles + 1
            gains[tile].fill(0)
        weight, gain = np.float32(entry.share * (users + floor[entry.cell])), gains[tile]
        row = covariance[entry.cell]
        for i in range(size):
            gain[i] += weight * row[i]
    total = noise + variance(h, mean, floor, covariance)
    for tile in range(tiles):
        gain = gains[tile]
        for i in range(size):
            cell = firsts[tile] + i
            step = (mean[cell] + floor[cell]) * gain[i] * innovation / total
            mean[cell] = max(0.0, mean[cell] + step)
            weight, row = np.float32(gain[i] / total), covariance[cell]
            for j in range(0 if at_least else size):
                row[j] -= weight * gain[j]
    return innovation * innovation, total


@brief_kernel
def predict(mean: Floats, covariance: Singles, even: Floats, prior: Singles, change: float) -> None:
    """Equation 3: a Gauss-Markov process fades toward its prior. `change` is q t."""
    kept = math.exp(-change)
    share = np.float32(1 - kept * kept)
    for cell in range(len(mean)):
        mean[cell] = even[cell] + kept * (mean[cell] - even[cell])
        row, prior_row = covariance[cell], prior[cell % len(prior)]
        for j in range(len(prior)):
            row[j] += share * (prior_row[j] - row[j])


@brief_kernel
def conserve(mean: Floats, floor: Floats, covariance: Singles, users: float) -> None:
    """Draw the map's sum toward all the users: equation 2 with h = 1, for the mean alone."""
    size, gains = covariance.shape[1], np.zeros(len(mean), np.float32)
    for cell in range(len(mean)):
        weight, row = np.float32(mean[cell] + floor[cell]), covariance[cell]
        gain = gains[cell - cell % size :]
        for j in range(size):
            gain[j] += weight * row[j]
    total, missing = (TOTAL_SD * users) ** 2, users
    for cell in range(len(mean)):
        total, missing = total + (mean[cell] + floor[cell]) * gains[cell], missing - mean[cell]
    for cell in range(len(mean)):
        step = (mean[cell] + floor[cell]) * gains[cell] * missing / total
        mean[cell] = max(0.0, mean[cell] + step)


@brief_kernel
def lone_counts(
    grid: Grid, mean: Floats, h: Row, prints: Footprints, sites_m: Floats, reaches_m: Floats
) -> Floats:
    """Return the forecast for a lone station on each site."""
    counts = np.empty(len(sites_m))
    for i in range(len(sites_m)):
        lay(prints[0], grid, sites_m[i, 0], sites_m[i, 1], reaches_m[i, 0], reaches_m[i, 1])
        counts[i] = forecast(h[: weigh(h, grid, prints[0], prints[:0], False)], mean)
    return counts
