"""How the mapped crowds move: an α-β filter on the optical flow of the map's corrections."""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints, brief_kernel

GAIN: Final = 0.5  # γ
FLAT: Final = 0.2  # a slope below this share of the floor in a cell shows no shift


@brief_kernel
def _blur(layers: Floats) -> None:
    """Smooth each layer by (1, 2, 1) / 4, four times along each axis: σ is 1.4 cells."""
    for layer in layers:
        columns, rows = layer.shape
        for _ in range(4):
            for i in range(columns):
                last = layer[i, 0]
                for j in range(rows):
                    last, layer[i, j] = (
                        layer[i, j],
                        (last + 2 * layer[i, j] + layer[i, min(j + 1, rows - 1)]) / 4,
                    )
            for j in range(rows):
                last = layer[0, j]
                for i in range(columns):
                    last, layer[i, j] = (
                        layer[i, j],
                        (last + 2 * layer[i, j] + layer[min(i + 1, columns - 1), j]) / 4,
                    )


@brief_kernel
def _gradient(mean: Floats, cells: Ints, i: int, j: int) -> tuple[float, float]:
    columns, rows = cells.shape
    east = mean[cells[min(i + 1, columns - 1), j]] - mean[cells[max(i - 1, 0), j]]
    north = mean[cells[i, min(j + 1, rows - 1)]] - mean[cells[i, max(j - 1, 0)]]
    return east / 2, north / 2


@brief_kernel
def steer(
    velocity: Floats,
    mean: Floats,
    predicted: Floats,
    floor: Floats,
    cells: Ints,
    q: float,
    hops: float,
) -> None:
    """Equation 5: add to the velocity a share of the shift that best explains mean − predicted."""
    gain, kept = GAIN * np.sqrt(q), np.exp(-q * hops / 2)
    columns, rows = cells.shape
    sums = np.empty((6, columns, rows))
    for i in range(columns):
        for j in range(rows):
            cell = cells[i, j]
            east, north = _gradient(predicted, cells, i, j)
            correction, weight = mean[cell] - predicted[cell], mean[cell] ** 2 + 1e-12
            sums[0, i, j], sums[1, i, j] = -correction * east, -correction * north
            sums[2, i, j] = (east**2 + north**2) / 2 + correction**2 + (FLAT * floor[cell]) ** 2
            sums[3, i, j], sums[4, i, j], sums[5, i, j] = (
                weight * velocity[0, i, j],
                weight * velocity[1, i, j],
                weight,
            )
    _blur(sums)
    for i in range(columns):
        for j in range(rows):
            # A crowd takes its velocity along into the cells about it.
            carried = min(1.0, hops * np.hypot(sums[3, i, j], sums[4, i, j]) / sums[5, i, j])
            for axis in range(2):
                own = velocity[axis, i, j]
                own += carried * (sums[3 + axis, i, j] / sums[5, i, j] - own)
                velocity[axis, i, j] = kept * own + gain * sums[axis, i, j] / sums[2, i, j]


@brief_kernel
def _cubic(offset: float) -> float:
    """The weight of Keys's cubic convolution, which blurs a map far less than a linear one."""
    x = abs(offset)
    return (1.5 * x - 2.5) * x * x + 1 if x < 1 else ((2.5 - 0.5 * x) * x - 4) * x + 2


@brief_kernel
def advect(mean: Floats, velocity: Floats, cells: Ints, hops: float) -> Floats:
    """Return the map as it will be after some hops."""
    (columns, rows), moved = cells.shape, np.zeros(len(mean))
    for i in range(columns):
        for j in range(rows):
            x, y = i - hops * velocity[0, i, j], j - hops * velocity[1, i, j]
            west, south, users = int(np.floor(x)) - 1, int(np.floor(y)) - 1, 0.0
            for column in range(west, west + 4):
                weight, line = _cubic(x - column), cells[min(max(column, 0), columns - 1)]
                for row in range(south, south + 4):
                    users += weight * _cubic(y - row) * mean[line[min(max(row, 0), rows - 1)]]
            moved[cells[i, j]] = max(0.0, users)
    return moved
