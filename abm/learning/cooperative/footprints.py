"""Footprints over a grid of cells: the measurement model of `cooperative`'s filter."""

import math
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abm.kernels import brief_kernel

Grid: TypeAlias = Any
GRID: Final = np.dtype(
    [
        *((name, np.float64) for name in ("cell_x_m", "cell_y_m", "unit_x_m", "unit_y_m")),
        ("jamming", np.float64),  # the share of users under two of its fleet that neither serves
        # Cells are numbered tile by tile, and by column within a tile.
        *((name, np.int64) for name in ("columns", "rows", "tile_columns", "tile_rows")),
        ("tiles_north", np.int64),
    ]
)
Footprint: TypeAlias = Any
Footprints: TypeAlias = NDArray[np.void]
FOOTPRINT: Final = np.dtype(
    [(name, np.float64) for name in ("x_m", "y_m", "a_m", "b_m", "fill", "slope", "take", "jams")]
)
# The sparse row h of a measurement: cells, and the share of each one's users that is counted.
Row: TypeAlias = NDArray[np.void]
ENTRY: Final = np.dtype([("cell", np.int64), ("share", np.float64)])


@brief_kernel
def cell_at(grid: Grid, column: int, row: int) -> int:
    tile = column // grid.tile_columns * grid.tiles_north + row // grid.tile_rows
    within = column % grid.tile_columns * grid.tile_rows + row % grid.tile_rows
    return tile * grid.tile_columns * grid.tile_rows + within


@brief_kernel
def lay(shape: Footprint, grid: Grid, x_m: float, y_m: float, a_m: float, b_m: float) -> None:
    """Put a footprint down. One that is smaller than a cell is widened, and only partly filled."""
    shape.x_m, shape.y_m, shape.take, shape.jams = x_m, y_m, 1.0, 0.0
    shape.a_m, shape.b_m = max(a_m, grid.cell_x_m), max(b_m, grid.cell_y_m)
    shape.fill = a_m * b_m / (shape.a_m * shape.b_m)
    shape.slope = min(shape.a_m / grid.cell_x_m, shape.b_m / grid.cell_y_m) / 2


@brief_kernel
def squared_apart(one: Footprint, other: Footprint) -> float:
    """Return the square of their distance, which is 1 where their edges meet."""
    u = (one.x_m - other.x_m) / (one.a_m + other.a_m)
    v = (one.y_m - other.y_m) / (one.b_m + other.b_m)
    return u * u + v * v


@brief_kernel
def touch(one: Footprint, other: Footprint) -> bool:
    return squared_apart(one, other) < 1.2  # a little over 1, for the soft edges


@brief_kernel
def _cover(shape: Footprint, x_m: float, y_m: float) -> tuple[float, float, float]:
    """Return the share of a cell under a footprint, and the cell's offset in its semi-axes.

    The edge is a ramp one cell wide, which keeps the area.
    """
    u, v = (x_m - shape.x_m) / shape.a_m, (y_m - shape.y_m) / shape.b_m
    return shape.fill * min(1.0, max(0.0, 0.5 + (1 - u * u - v * v) * shape.slope)), u, v


@brief_kernel
def weigh(h: Row, grid: Grid, own: Footprint, others: Footprints, marginal: bool) -> int:
    """Fill h for a station's count, or else for what it adds to the total. Return its length."""
    outer, length = math.sqrt(1 + 0.5 / own.slope), 0
    west = max(0, math.ceil((own.x_m - outer * own.a_m) / grid.cell_x_m - 0.5))
    east = min(grid.columns, math.floor((own.x_m + outer * own.a_m) / grid.cell_x_m + 0.5))
    south = max(0, math.ceil((own.y_m - outer * own.b_m) / grid.cell_y_m - 0.5))
    north = min(grid.rows, math.floor((own.y_m + outer * own.b_m) / grid.cell_y_m + 0.5))
    for column in range(west, east):
        for row in range(south, north):
            x_m, y_m = (column + 0.5) * grid.cell_x_m, (row + 0.5) * grid.cell_y_m
            share, u, v = _cover(own, x_m, y_m)
            if not share:
                continue
            left, jammed = 1.0, 0.0
            for other in others:
                theirs, other_u, other_v = _cover(other, x_m, y_m)
                if not theirs:
                    continue
                jams = own.jams * other.jams * grid.jamming
                if marginal:
                    jammed = jammed * (1 - theirs) + jams * left * theirs
                    # Stations keep apart, so the shares that they cover add up.
                    left = max(0.0, left - theirs * other.take)
                    continue
                # A user goes to the station that is nearest in its own semi-axes.
                nearer = u * u + v * v - other_u * other_u - other_v * other_v
                across_u = (u / own.a_m - other_u / other.a_m) * grid.cell_x_m
                across_v = (v / own.b_m - other_v / other.b_m) * grid.cell_y_m
                across = 2 * math.sqrt(across_u * across_u + across_v * across_v) + 1e-9
                lost = other.fill * other.take * min(1.0, max(0.0, 0.5 + nearer / across))
                left *= 1 - jams * theirs - (1 - jams) * lost
            h[length].cell, h[length].share = cell_at(grid, column, row), share * (left - jammed)
            length += h[length].share != 0
    return length
