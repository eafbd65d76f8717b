"""The ground that users and stations stay over."""

from typing import Final

import numpy as np

from abm.kernels import Bools, Floats, kernel, points
from abm.scenario import InputError, Scenario
from abm.scenario.area import AreaSettings
from abm.world import earth

DEFAULT_AREA: Final = AreaSettings(shape="ellipse", size_m=(500e3, 260e3))
# A point on the edge is inside, whatever the rounding.
EDGE: Final = 1 + 1e-12
MAX_REDRAWS: Final = 1_000


@kernel
def inside(x_m: float, y_m: float, half_x_m: float, half_y_m: float, rounded: float) -> bool:
    """Whether a point is in the area whose `outline` is the last three arguments."""
    u, v = x_m * (1 / half_x_m) - 1, y_m * (1 / half_y_m) - 1
    return (u * u + rounded * v * v <= EDGE) & (v * v <= EDGE)


@kernel
def _all_inside(points_m: Floats, half_x_m: float, half_y_m: float, rounded: float) -> Bools:
    found = np.empty(len(points_m), np.bool_)
    for i in range(len(found)):
        found[i] = inside(points_m[i, 0], points_m[i, 1], half_x_m, half_y_m, rounded)
    return found


class Area:
    """An ellipse or a rectangle, with the origin at its bounding box's south-west corner."""

    def __init__(self, scenario: Scenario) -> None:
        self.settings = scenario.area or DEFAULT_AREA
        self.is_ellipse = self.settings.shape == "ellipse"
        self.size_m = np.array(self.settings.size_m)
        self.centre_m = self.size_m / 2
        self.outline = (*self.centre_m.tolist(), float(self.is_ellipse))

    def contains(self, points_m: Floats) -> Bools:
        return _all_inside(points(points_m), *self.outline)

    def degrees(self, x_m: Floats, y_m: Floats) -> dict[str, Floats]:
        """Return the columns of latitude and longitude, where the area is on the Earth."""
        if not (centre_deg := self.settings.centre_deg):
            return {}
        east_m, north_m = x_m - self.centre_m[0], y_m - self.centre_m[1]
        latitude, longitude = earth.to_degrees(centre_deg, east_m, north_m)
        return {"latitude": latitude, "longitude": longitude}

    def uniform(self, count: int, rng: np.random.Generator, scale: float = 1) -> Floats:
        """Draw points uniformly from the area, shrunk about its centre by `scale`."""
        if self.is_ellipse:
            radius, angle = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
            unit = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        else:
            unit = rng.uniform(-1, 1, (count, 2))
        return self.centre_m * (1 + scale * unit)

    def scatter(
        self, centres_m: Floats, sigma_m: float, rng: np.random.Generator, key: str
    ) -> Floats:
        """Draw a normal point about each centre, again for as long as it falls outside.

        `key` names the setting to blame where the scatter is too wide for that to end.
        """
        points_m, todo = np.empty_like(centres_m), np.arange(len(centres_m))
        for _ in range(MAX_REDRAWS):
            points_m[todo] = rng.normal(centres_m[todo], sigma_m)
            todo = todo[~self.contains(points_m[todo])]
            if not len(todo):
                return points_m
        raise InputError("is so wide that nearly all draws leave the area; make it smaller", key)
