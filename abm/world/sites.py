"""The lattice of places that stations fly to."""

from typing import Final

import numpy as np

from abm.kernels import points
from abm.scenario import InputError
from abm.scenario.schema import MAX_SITES
from abm.world.area import Area

EAST_WEST_NORTH_SOUTH: Final = ((1, 0), (-1, 0), (0, 1), (0, -1))


class Sites:
    """A lattice through the area's centre, edge included, numbered by column from the west."""

    def __init__(self, area: Area, spacing_m: tuple[float, float]) -> None:
        self.spacing_m = spacing_m
        reach_x, reach_y = np.floor(area.centre_m / spacing_m + 1e-9).astype(int).tolist()
        # An ellipse keeps over a fifth of the lattice of its box, so this refuses no valid one.
        if (2 * reach_x + 1) * (2 * reach_y + 1) > 5 * MAX_SITES:
            raise _too_many()
        steps = np.mgrid[-reach_x : reach_x + 1, -reach_y : reach_y + 1].reshape(2, -1).T
        lattice_m = area.centre_m + steps * spacing_m
        kept = area.contains(lattice_m)
        if kept.sum() > MAX_SITES:
            raise _too_many()
        self.positions_m = points(lattice_m[kept].clip(0, area.size_m))

        columns, rows = (steps[kept] + (reach_x + 1, reach_y + 1)).T
        numbers = np.full((2 * reach_x + 3, 2 * reach_y + 3), -1)
        numbers[columns, rows] = np.arange(len(self))
        # For each site, the next one to the east, west, north and south; -1 off the lattice.
        self.neighbours = np.column_stack(
            [numbers[columns + dx, rows + dy] for dx, dy in EAST_WEST_NORTH_SOUTH]
        )

    def __len__(self) -> int:
        return len(self.positions_m)

    def nearest(self, point_m: tuple[float, float]) -> int:
        return int(((self.positions_m - point_m) ** 2).sum(axis=1).argmin())


def _too_many() -> InputError:
    problem = f"gives more than the limit of {MAX_SITES:,} sites; use a wider spacing"
    return InputError(problem, "stations.sites.spacing_m")
