"""The ground that users and stations stay over."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from abm import earth
from abm.kernels import Bools, Floats, kernel, points
from abm.readers import read_region
from abm.scenario import InputError, Scenario
from abm.scenario.area import AreaSettings
from abm.world.frame import lay_shapes
from abm.world.land import Land, draw_within

if TYPE_CHECKING:
    from abm.readers.positions import Positions

DEFAULT_AREA: Final = AreaSettings(shape="ellipse", size_m=(500e3, 260e3))
# A point on the edge is inside, whatever the rounding.
EDGE: Final = 1 + 1e-12
MAX_REDRAWS: Final = 1_000
MAX_NEWTON_STEPS: Final = 100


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


@kernel
def _onto_ellipse(points_m: Floats, half_x_m: float, half_y_m: float) -> None:
    """Move each point that is outside to the nearest on the edge.

    That is (a²x / (t + a²), b²y / (t + b²)) for the Lagrange multiplier t that puts it on the edge.
    The condition is convex in t, so Newton's method climbs to it from below.
    """
    for i in range(len(points_m)):
        if inside(points_m[i, 0], points_m[i, 1], half_x_m, half_y_m, 1.0):
            continue
        ax, by = half_x_m * (points_m[i, 0] - half_x_m), half_y_m * (points_m[i, 1] - half_y_m)
        t = max(0.0, abs(ax) - half_x_m**2, abs(by) - half_y_m**2)
        u = v = 0.0
        for _ in range(MAX_NEWTON_STEPS):
            u, v = ax / (t + half_x_m**2), by / (t + half_y_m**2)
            excess = u * u + v * v - 1
            if not excess > 1e-14:
                break
            t += excess / (2 * u * u / (t + half_x_m**2) + 2 * v * v / (t + half_y_m**2))
        points_m[i, 0], points_m[i, 1] = half_x_m * (1 + u), half_y_m * (1 + v)


@lru_cache(maxsize=4)
def _land(region: Positions, settings: AreaSettings) -> Land:
    import shapely

    shape_m = lay_shapes(region, shapely.union_all(region.table.shapes), settings)
    return Land(shape_m, np.array(settings.size_m))


class Area:
    """An ellipse, a rectangle or a polygon, with the origin at its box's south-west corner."""

    def __init__(self, scenario: Scenario) -> None:
        self.settings = scenario.area or DEFAULT_AREA
        self.is_ellipse = self.settings.shape == "ellipse"
        self.size_m = np.array(self.settings.size_m)
        self.centre_m = self.size_m / 2
        # As the kernels take it: the half sizes, and `rounded`: 1 for an ellipse, or else 0.
        self.outline = (*self.centre_m.tolist(), float(self.is_ellipse))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Area) and (self.settings, self.land) == (
            other.settings,
            other.land,
        )

    def __hash__(self) -> int:
        return hash(self.settings)

    @cached_property
    def land(self) -> Land | None:
        """The polygon that users stay on, if there is one."""
        return (
            _land(read_region(self.settings.region), self.settings) if self.settings.path else None
        )

    @property
    def rings_m(self) -> list[Floats]:
        """The polygon's closed rings, if any: shores run anticlockwise, and lakes clockwise."""
        return self.land.rings_m if self.land else []

    @property
    def shape(self) -> Any:
        """The users' ground, as a shapely polygon."""
        import shapely

        if self.land:
            return self.land.shape
        if not self.is_ellipse:
            return shapely.box(0, 0, *self.size_m)
        disc = shapely.Point(1, 1).buffer(1, quad_segs=256)
        return shapely.transform(disc, lambda unit: unit * self.centre_m)

    def contains(self, points_m: Floats) -> Bools:
        """Whether each point is where a user may be."""
        return self.land.contains(points_m) if self.land else self.airspace(points_m)

    def near_edge(self, points_m: Floats, within_m: float) -> Bools:
        """Mark all points that are so near the edge, and some that are a little further."""
        import shapely

        strip = self.shape.boundary.simplify(within_m / 4).buffer(1.4 * within_m, quad_segs=2)
        shapely.prepare(strip)
        return shapely.contains_xy(strip, *points_m.T)

    def airspace(self, points_m: Floats) -> Bools:
        """Whether each point is within the stations' bounds, which are convex."""
        return _all_inside(points(points_m), *self.outline)

    def nearest(self, points_m: Floats) -> Floats:
        """Return the nearest points within the stations' bounds, to one point or to (n, 2)."""
        if not self.is_ellipse:
            return np.minimum(np.maximum(points_m, 0.0), self.size_m)
        nearest_m = np.array(points_m, np.float64, order="C")
        _onto_ellipse(nearest_m.reshape(-1, 2), *self.outline[:2])
        return nearest_m

    def degrees(self, x_m: Floats, y_m: Floats) -> dict[str, Floats]:
        """Return the columns of latitude and longitude, where the area is on the Earth."""
        if not (centre_deg := self.settings.centre_deg):
            return {}
        east_m, north_m = x_m - self.centre_m[0], y_m - self.centre_m[1]
        latitude, longitude = earth.to_degrees(centre_deg, east_m, north_m)
        return {"latitude": latitude, "longitude": longitude}

    def uniform(self, count: int, rng: np.random.Generator, scale: float = 1) -> Floats:
        """Draw points uniformly from the area, shrunk about its centre by `scale`.

        A polygon is not shrunk.
        """
        if self.land:
            return draw_within(np.array([self.land.shape]), np.zeros(count, int), rng)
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
