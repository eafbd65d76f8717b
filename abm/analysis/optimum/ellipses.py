"""A good placement of ellipses anywhere, by simulated annealing on the users themselves."""

import math
from typing import Final

import numpy as np

from abm.analysis.optimum.user_grid import UserGrid, cells_near, extent_m, pooled, sort_into_grid
from abm.kernels import Floats, kernel, random_share
from abm.world.area import Area, inside

# Each stage's pooling of users, in reaches; its share of the work; and its first and last
# temperatures, as shares of the users that a station serves.
STAGES: Final = ((1 / 7, 0.75, 0.04, 0.002), (1 / 24, 0.2, 0.002, 0.0002), (0, 0.05, 0.0003, 1e-5))
JUMPS: Final = 0.03  # the share of moves that go to a user, however far away
FIRST_TRIALS: Final = 50  # for each station that has no position yet
MOST_TRIALS: Final = 200_000  # for each station
NOWHERE: Final = 1e30


@kernel
def _shift(
    grid: UserGrid,
    counts: Floats,
    overlap_worth: float,
    at: Floats,
    other: Floats,
    by: float,
    keep: bool,
) -> float:
    """Return the gain of one more station (`by` 1) or one fewer, for users in `at` but not `other`.

    Each of those is an ellipse's centre and semi-axes.
    """
    x_m, y_m, other_x, other_y = at[0], at[1], other[0], other[1]
    per_a, per_b = 1 / at[2], 1 / at[3]
    west, east, south, north = cells_near(grid, x_m, y_m, at[2], at[3])
    gain, itself = 0.0, max(-by, 0.0)
    for cell in range(west * grid.rows, east * grid.rows, grid.rows):
        first, stop = grid.starts[cell + south], grid.starts[cell + north]
        for user in range(np.uint64(first), np.uint64(stop)):
            u, v = (grid.x_m[user] - x_m) * per_a, (grid.y_m[user] - y_m) * per_b
            s, t = (grid.x_m[user] - other_x) * per_a, (grid.y_m[user] - other_y) * per_b
            changes = np.float64((u * u + v * v <= 1) & (s * s + t * t > 1))
            if keep:
                counts[user] += by * changes
            else:
                others = counts[user] - itself
                gain += (
                    changes
                    * grid.weights[user]
                    * ((others == 0) + (others == 1) * (overlap_worth - 1))
                )
    return by * gain


@kernel
def _anneal(
    grid: UserGrid,
    ellipses: Floats,
    outline: tuple[float, ...],
    overlap_worth: float,
    trials: int,
    hot: float,
    cold: float,
    key: int,
) -> Floats:
    """Return the best ellipses met. A user under several is worth `overlap_worth`."""
    stations, counts = len(ellipses), np.zeros(len(grid.weights))
    now, best, to = ellipses.copy(), ellipses.copy(), np.full(4, NOWHERE)
    value = 0.0
    for station in range(stations):
        value += _shift(grid, counts, overlap_worth, now[station], to, 1.0, False)
        _shift(grid, counts, overlap_worth, now[station], to, 1.0, True)
    most, temperature, length = value, 0.0, 0.0
    for trial in range(trials):
        if not trial % stations:
            share = hot * (cold / hot) ** (trial / trials)
            temperature, length = share * most / stations, min(1.0, 4 * math.sqrt(share))
            if value > most:
                most, best = value, now.copy()
        at, draw = now[trial % stations], random_share(key, 4 * trial)
        to[2], to[3] = at[2], at[3]
        jumps = draw < JUMPS or at[0] == NOWHERE or (trial < FIRST_TRIALS * stations and draw < 0.5)
        if jumps:
            user = int(random_share(key + 1, trial) * len(counts))
            to[0], to[1] = grid.x_m[user], grid.y_m[user]
        else:
            to[0], to[1] = at[0], at[1]
        for axis in range(2):
            step = 2 * random_share(key, 4 * trial + 1 + axis) - 1
            to[axis] += step * at[2 + axis] * (0.7 if jumps else length * draw * draw)
        if not inside(to[0], to[1], outline[0], outline[1], outline[2]):
            continue
        gain = _shift(grid, counts, overlap_worth, at, to, -1.0, False)
        gain += _shift(grid, counts, overlap_worth, to, at, 1.0, False)
        if gain >= temperature * math.log(1 - random_share(key, 4 * trial + 3)):
            _shift(grid, counts, overlap_worth, at, to, -1.0, True)
            _shift(grid, counts, overlap_worth, to, at, 1.0, True)
            at[0], at[1], value = to[0], to[1], value + gain
    return now if value >= most else best


def anneal_ellipses(
    users_m: Floats,
    weights: Floats,
    start_m: Floats,
    axes_m: Floats,
    area: Area,
    overlap_worth: float,
    work: float,
) -> Floats:
    """Return centres for ellipses with these semi-axes, from `start_m`: NaN where there is none."""
    ellipses = np.column_stack([np.nan_to_num(start_m, nan=NOWHERE), axes_m])
    reach_m, size_m = axes_m.min(axis=0), extent_m(users_m)[1]
    for stage, (cell_side, share, hot, cold) in enumerate(STAGES if len(users_m) else ()):
        pool = (
            pooled(users_m, weights, cell_side * reach_m)[:2] if cell_side else (users_m, weights)
        )
        grid = sort_into_grid(*pool, reach_m)
        # The users in a station's box, where users are.
        in_cell = np.diff(grid.starts[:-1])
        cells = np.prod(
            np.minimum(2 * axes_m.mean(axis=0), size_m) / (grid.width_m, grid.height_m) + 1
        )
        near = min(len(grid.weights), cells * (in_cell @ in_cell) / len(grid.weights))
        least = 0 if stage else 2 * FIRST_TRIALS
        each = int(np.clip(share * work / (400 + 4 * near) / len(axes_m), least, MOST_TRIALS))
        given = area.outline, float(overlap_worth), each * len(axes_m), hot, cold
        ellipses = _anneal(grid, np.ascontiguousarray(ellipses), *given, 2 * stage)
    return np.where(ellipses[:, :2] == NOWHERE, area.centre_m, ellipses[:, :2])
