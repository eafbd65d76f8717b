"""Weighted users, sorted by the cells of a grid so that those near a point are found at once."""

from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from abm.kernels import Floats, Ints, kernel

CELLS_PER_REACH: Final = 4
MAX_CELLS_ACROSS: Final = 1_000


class UserGrid(NamedTuple):
    x_m: Floats
    y_m: Floats
    weights: Floats
    starts: Ints  # each cell's first user. Cells are numbered by column, from the west
    west_m: float
    south_m: float
    width_m: float  # of a cell
    height_m: float
    columns: int
    rows: int


@kernel
def _sort(cells: Ints, count: int) -> tuple[Ints, Ints]:
    """Return each cell's first place in the order, and the order."""
    starts, order = np.zeros(count + 2, np.int64), np.empty(len(cells), np.int64)
    for cell in cells:
        starts[cell + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for user in range(len(cells)):
        order[starts[cells[user] + 1]] = user
        starts[cells[user] + 1] += 1
    return starts, order


def sort_into_grid(users_m: Floats, weights: Floats, reach_m: Floats) -> UserGrid:
    """Sort users, of whom none is absent, for stations of about this reach."""
    low_m, size_m = extent_m(users_m)
    cell_m = np.maximum(reach_m / CELLS_PER_REACH, size_m / MAX_CELLS_ACROSS)
    columns, rows = ((size_m / cell_m).astype(int) + 1).tolist()
    column, row = ((users_m - low_m) / cell_m).astype(np.int64).T
    starts, order = _sort(column * rows + row, columns * rows)
    x_m, y_m = (axis[order] for axis in users_m.T)
    layout = *low_m.tolist(), *cell_m.tolist(), columns, rows
    return UserGrid._make((x_m, y_m, weights[order], starts, *layout))


def extent_m(points_m: Floats) -> tuple[Floats, Floats]:
    """Return the south-west corner and the size of the box around some points."""
    if not len(points_m):
        return np.zeros(2), np.zeros(2)
    low_m, high_m = np.array([(axis.min(), axis.max()) for axis in points_m.T]).T
    return low_m, high_m - low_m


@kernel
def cells_near(
    grid: UserGrid, x_m: float, y_m: float, a_m: float, b_m: float
) -> tuple[int, int, int, int]:
    """Return the first column, its stop, the first row and its stop, of an ellipse's box."""
    x, y = (x_m - grid.west_m) / grid.width_m, (y_m - grid.south_m) / grid.height_m
    a, b = 1.0001 * a_m / grid.width_m, 1.0001 * b_m / grid.height_m
    west, east = min(max(x - a, 0), grid.columns), min(max(x + a + 1, 0), grid.columns)
    south, north = min(max(y - b, 0), grid.rows), min(max(y + b + 1, 0), grid.rows)
    return int(west), int(east), int(south), int(north)


@kernel
def within(grid: UserGrid, centres_m: Floats, axes_m: Floats) -> tuple[Ints, Ints]:
    """Return the number of users within each ellipse, and all of them end to end."""
    sizes, room = np.zeros(len(centres_m), np.int64), 0
    users = np.empty(0, np.int32)
    for is_filling in (False, True):
        if is_filling:
            users, room = np.empty(room + 1, np.int32), 0
        for site in range(len(centres_m)):
            x_m, y_m = centres_m[site, 0], centres_m[site, 1]
            a_m, b_m = axes_m[site, 0], axes_m[site, 1]
            west, east, south, north = cells_near(grid, x_m, y_m, a_m, b_m)
            before, per_a, per_b = room, 1 / a_m, 1 / b_m
            for cell in range(west * grid.rows, east * grid.rows, grid.rows):
                first, stop = grid.starts[cell + south], grid.starts[cell + north]
                if not is_filling:
                    room += stop - first
                    continue
                for user in range(np.uint64(first), np.uint64(stop)):
                    u, v = (grid.x_m[user] - x_m) * per_a, (grid.y_m[user] - y_m) * per_b
                    users[np.uint64(room)] = user
                    room += u * u + v * v <= 1
            sizes[site] = room - before
    return sizes, users[:room]


def pooled(users_m: Floats, weights: Floats, cell_m: Floats) -> tuple[Floats, Floats, float]:
    """Merge the users of each cell at their centre of mass.

    Return those, their weights, and the furthest that any user has moved, in cells.
    """
    places = (users_m - extent_m(users_m)[0]) / cell_m
    column, row = np.floor(places).T
    cells, _ = pd.factorize(column + 1j * row)
    totals = np.bincount(cells, weights).astype(float)
    centres_m = np.column_stack([np.bincount(cells, weights * axis) / totals for axis in users_m.T])
    u, v = ((users_m - centres_m[cells]) / cell_m).T
    return centres_m, totals, float((u * u + v * v).max(initial=0)) ** 0.5
