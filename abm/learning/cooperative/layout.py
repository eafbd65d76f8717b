"""The cells of a fleet's maps, and the prior: all that follows from the briefing alone."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from abm.kernels import Bools, Floats, Ints, Singles
from abm.learning.base import Briefing
from abm.learning.cooperative.footprints import GRID, Grid
from abm.scenario import InputError

CELL: Final = 0.5  # in footprint units
# P₀: a cell's standard deviation relative to its scale; the distance over which cells are
# correlated, in footprint units; and the variance that each has alone, as a share.
PRIOR_SD, PRIOR_LENGTH, NUGGET = 0.7, 0.7, 0.25
FLOOR: Final = 0.7  # φ
OFF_GROUND: Final = 0.1  # a cell's prior mean outside the area, relative to that within

MAX_CELLS: Final = 40_000_000
# A tile is as large as these allow: its side, and the entries of all stations' P together.
TILE_SIDE, ALL_COVARIANCES = 20, 10_000_000


class Layout(NamedTuple):
    grid: Grid
    cells: Ints
    """Each column and row's place in a map's arrays."""
    even: Floats
    """The prior mean."""
    floor: Floats
    prior: Singles
    """P₀ of one tile."""
    footprints: float
    """How many it would take to cover the area."""


def lay_out(briefing: Briefing) -> Layout:
    reach_m = briefing.reach_by_altitude_m[briefing.fleet_index][:, 1:].mean(axis=0)
    # Between far-flung sites there is nothing to choose, and so nothing to map.
    unit_m = np.maximum(reach_m, np.divide(briefing.spacing_m, 2))
    cells = np.ceil(briefing.size_m / unit_m / CELL).prod()
    if (cells + len(briefing.sites_m)) * len(briefing.fleet) > MAX_CELLS:
        problem = f"the stations' maps are past the limit of {MAX_CELLS:,} cells and sites"
        cure = "use fewer stations, or a wider stations.sites.spacing_m"
        raise InputError(f"{problem}; {cure}", "learner.kind")
    area = briefing.size_m, briefing.on_ground, briefing.users
    return _shared(*area, tuple(unit_m), len(briefing.fleet), briefing.jamming)


@lru_cache(maxsize=2)
def _shared(
    size_m: tuple[float, float],
    on_ground: Callable[[Floats], Bools],
    users: int,
    unit_m: tuple[float, float],
    stations: int,
    jamming: float,
) -> Layout:
    shape = np.ceil(np.divide(size_m, unit_m) / CELL).clip(4).astype(int)
    side = np.clip(math.isqrt(ALL_COVARIANCES // int(shape.prod() * stations)), 1, TILE_SIDE)
    tiles = np.ceil(shape / side).astype(int)
    tile, cell_m = np.ceil(shape / tiles).astype(int), size_m / shape
    grid = np.array([(*cell_m, *unit_m, jamming, *shape, *tile, tiles[1])], GRID)[0]
    numbers = np.arange(tiles.prod() * tile.prod()).reshape(*tiles, *tile).swapaxes(1, 2)
    cells = numbers.reshape(tiles * tile)[: shape[0], : shape[1]].copy()

    centres_m = (np.indices(cells.shape).reshape(2, -1).T + 0.5) * cell_m
    ground, even = np.where(on_ground(centres_m), 1, OFF_GROUND), np.zeros(numbers.size)
    even[cells.ravel()] = max(users, 1) * ground / ground.sum()
    footprints = max(1.0, ground.sum() * (cell_m / unit_m).prod() / math.pi)
    # A few stations in a wide area look for crowds far denser than the mean.
    floor = FLOOR * even * math.sqrt(max(1.0, footprints / stations))

    centres = np.indices(tile).reshape(2, -1).T * cell_m / unit_m
    squared = ((centres[:, None] - centres) ** 2).sum(axis=2)
    # The constant keeps far entries from becoming denormal, which is very slow.
    correlation = np.exp(-squared / (2 * PRIOR_LENGTH**2)) + NUGGET * (squared == 0) + 0.01
    return Layout(grid, cells, even, floor, (PRIOR_SD**2 * correlation).astype("f4"), footprints)
