"""What lies under a map's users, as plain data in the area's metres."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from abm import earth
from abm.kernels import Floats
from abm.report.map import atlas
from abm.results.ground import Ground, Label, joined, parted

Box: TypeAlias = tuple[float, float, float, float]  # west, south, east and north, in metres

WATER: Final = "#DDEBF5"
LAND: Final = "#F6F4EE"
AREA: Final = "#FFFEFA"
COAST: Final = "#93AFC4"
BORDER: Final = "#A595A8"
GRATICULE: Final = "#C3CCD6"
LAYER: Final = "#B9AE98"
LAYER_NAMES: Final = "#7A6640"
NAMES: Final = "#4A4A4A"

# The atlas' shores err by a kilometre or so. On a smaller map they would mislead.
LEAST_SHORE_M: Final = 8_000
SHORE_ERROR_M: Final = 2_000
NO_SHORE: Final = "Shore not drawn at this scale"
MOST_RADIUS_M: Final = 10_000_000  # of what is drawn of the Earth: a little past a hemisphere
MOST_TOWNS: Final = 60
STEPS_DEG: Final = (*(n * 10.0**power for power in range(-6, 1) for n in (1, 2, 5)), 10, 15, 30)


class Degree(NamedTuple):
    """A parallel or a meridian."""

    text: str
    lines_m: list[Floats]


@dataclass(frozen=True, eq=False)
class Backdrop:
    """In the order of drawing. Off the Earth, it has only the area and the user's layer."""

    box_m: Box
    water: bool = False
    """Whether what is not `land_m` is water. Otherwise nothing is known of it."""
    land_m: list[Floats] = field(default_factory=list)
    """Rings to fill as one path, with no stroke. Shores run anticlockwise, and lakes clockwise."""
    coasts_m: list[Floats] = field(default_factory=list)
    area_m: list[Floats] = field(default_factory=list)
    """The rings of an area that is a polygon, to fill and to stroke."""
    borders_m: list[Floats] = field(default_factory=list)
    parallels: list[Degree] = field(default_factory=list)
    meridians: list[Degree] = field(default_factory=list)
    layer_m: list[Floats] = field(default_factory=list)
    """The user's lines. One of a single point is a dot."""
    labels: list[Label] = field(default_factory=list)
    """The user's names."""
    towns: list[Label] = field(default_factory=list)
    """The largest first. Leave out those whose names would collide."""
    north: tuple[float, float] | None = None
    """The unit vector that points north, at the box's top right corner."""
    credit: str = ""

    def plain(self) -> dict[str, Any]:
        """Return it for JSON, with each named tuple as a list."""
        return {each.name: _plain(getattr(self, each.name)) for each in fields(self)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.round(2).tolist()
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def backdrop(ground: Ground, box_m: Box | None = None, detail: int = 2_000) -> Backdrop:
    """Return what lies within a box: by default, the area's own and a tenth of it all round.

    Lines keep about `detail` points across the box.
    """
    west, south, east, north = map(float, box_m or _surroundings(ground))
    view = _View(ground, box_m := (west, south, east, north), detail)
    parts: dict[str, Any] = {
        "area_m": view.rings(ground.rings_m),
        "layer_m": view.lines(joined(ground.layer_m)),
        "labels": [label for label in ground.labels if view.box.contains(*label[1:])],
    }
    if ground.centre_deg:
        parts |= _Globe(view, ground, ground.centre_deg).parts()
    return Backdrop(box_m, **parts)


def _surroundings(ground: Ground) -> Box:
    margin_m = 0.1 * ground.size_m.max()
    return -margin_m, -margin_m, *ground.size_m + margin_m


class _View:
    """Cuts shapes to a box, and thins them."""

    def __init__(self, ground: Ground, box_m: Box, detail: int) -> None:
        self.box, self.centre_m = Bbox.from_extents(*box_m), ground.size_m / 2
        self._grain_m = max(self.box.size) / detail

    def _thinned(self, points_m: Floats) -> Floats:
        """Keep the first and the last point of each stay in a grain."""
        cells = np.floor(points_m / self._grain_m)
        moves = (cells[1:] != cells[:-1]).any(axis=1)
        return points_m[np.r_[True, moves] | np.r_[np.isnan(cells[1:, 0]), True]]

    def rings(self, rings_m: list[Floats]) -> list[Floats]:
        seen = []
        for ring_m in rings_m:
            low_m, high_m = ring_m.min(axis=0), ring_m.max(axis=0)
            meets = (low_m < self.box.max).all() and (high_m > self.box.min).all()
            if meets and len(ring_m := self._thinned(ring_m)) > 3:
                seen.append(np.asarray(Path(ring_m).clip_to_bbox(self.box).vertices))
        return [ring_m for ring_m in seen if len(ring_m) > 3]

    def lines(self, points_m: Floats) -> list[Floats]:
        """Return the stretches that may meet the box, of lines that rows of NaN part."""
        if not len(points_m):
            return []
        points_m = self._thinned(points_m)
        low_m, high_m = np.fmin(points_m[1:], points_m[:-1]), np.fmax(points_m[1:], points_m[:-1])
        meets = ((low_m <= self.box.max) & (high_m >= self.box.min)).all(axis=1)
        kept = np.r_[meets, False] | np.r_[False, meets]
        return parted(np.where(kept[:, None], points_m, np.nan))


class _Globe:
    """The part of the Earth that a view shows."""

    def __init__(self, view: _View, ground: Ground, centre_deg: tuple[float, float]) -> None:
        self._view, self._ground, self._centre_deg = view, ground, centre_deg
        radius_m = np.hypot(*(view.box.corners() - view.centre_m).T).max()
        # On this map, an angle a from the centre lies at 2 R sin(a / 2).
        self._within_deg = 2.02 * math.degrees(math.asin(min(radius_m, MOST_RADIUS_M) / 12.7e6))

    def _metres(self, points_deg: Floats) -> Floats:
        flat_m = earth.to_metres(self._centre_deg, points_deg[:, 1], points_deg[:, 0])
        flat_m[~(np.hypot(*flat_m.T) < 1.24 * MOST_RADIUS_M)] = np.nan  # the far side is torn
        return flat_m + self._view.centre_m

    def _degrees(self, points_m: Floats) -> Floats:
        latitude, longitude = earth.to_degrees(
            self._centre_deg, *(points_m - self._view.centre_m).T
        )
        return np.column_stack([longitude, latitude])

    def parts(self) -> dict[str, Any]:
        parts = {"towns": self._towns(), "north": self._north(), **self._graticule()}
        rings_deg = joined(atlas.lines("land", self._centre_deg, self._within_deg))
        rings_m = self._metres(rings_deg)
        cuts = np.flatnonzero(atlas.on_tiles_edge(rings_deg)) + 1
        coasts_m, box = np.insert(rings_m, cuts, np.nan, axis=0), self._view.box
        if max(box.size) >= LEAST_SHORE_M:
            parts |= self._land(parted(rings_m), coasts_m)
        notes = [atlas.CREDIT] if parts["towns"] or "water" in parts else []
        if max(box.size) < LEAST_SHORE_M:
            west, south, east, north = box.padded(SHORE_ERROR_M).extents
            wider = _View(self._ground, (west, south, east, north), 100)
            notes = [NO_SHORE, *notes] if wider.lines(coasts_m) else notes
        return parts | {"credit": ". ".join(notes)}

    def _land(self, rings_m: list[Floats], coasts_m: Floats) -> dict[str, Any]:
        """Return nothing where the atlas has only sea about the area, which would then drown.

        It may be an island that is too small for the atlas, or a made-up one.
        """
        view, ground = self._view, self._ground
        land_m = view.rings(rings_m)
        around = _View(ground, _surroundings(ground), 100)
        if not (land_m or ground.rings_m or around.rings(rings_m)):
            return {}
        borders_deg = joined(atlas.lines("borders", self._centre_deg, self._within_deg))
        return {
            "water": True,
            "land_m": land_m,
            "coasts_m": [line_m for line_m in view.lines(coasts_m) if len(line_m) > 1],
            "borders_m": view.lines(self._metres(borders_deg)),
        }

    def _towns(self) -> list[Label]:
        points_deg, names = atlas.towns(self._centre_deg, self._within_deg)
        points_m, box = self._metres(points_deg), self._view.box
        seen = np.flatnonzero(((points_m > box.min) & (points_m < box.max)).all(axis=1))
        return [Label(names[town], *points_m[town].round().tolist()) for town in seen[:MOST_TOWNS]]

    def _north(self) -> tuple[float, float] | None:
        box = self._view.box
        here_deg = self._degrees(np.array([box.max]) - 0.05 * min(box.size))
        if not abs(here_deg[0, 1]) < 90 - 1e-6:
            return None
        way = np.diff(self._metres(here_deg + np.array([[0, -1e-6], [0, 1e-6]])), axis=0)[0]
        return tuple((way / np.hypot(*way)).tolist()) if np.isfinite(way).all() else None

    def _graticule(self) -> dict[str, list[Degree]]:
        box, (_, middle) = self._view.box, self._centre_deg
        grid = np.meshgrid(*np.linspace(box.min, box.max, 33).T)
        seen_deg = self._degrees(np.reshape(grid, (2, -1)).T)
        seen_deg = seen_deg[np.isfinite(seen_deg[:, 0])]
        seen_deg[:, 0] = (seen_deg[:, 0] - middle + 180) % 360 - 180 + middle
        spans = np.array([seen_deg.min(axis=0), seen_deg.max(axis=0)]).T
        for end, pole_m in enumerate(self._metres(np.array([[0.0, -90], [0, 90]]))):
            if box.contains(*pole_m):
                spans[0], spans[1, end] = (-180, 180), 180 * end - 90
        counts = np.maximum(6 * np.array(box.size) / max(box.size), 4)
        return {
            "meridians": self._degree_lines(spans, 0, counts[0]),
            "parallels": self._degree_lines(spans, 1, counts[1]),
        }

    def _degree_lines(self, spans: Floats, axis: int, most: float) -> list[Degree]:
        low, high = spans[axis]
        step = next((step for step in STEPS_DEG if (high - low) / step <= most), STEPS_DEG[-1])
        decimals, found = max(0, math.ceil(-math.log10(step) - 1e-9)), {}
        points_deg = np.linspace(spans[:, 0], spans[:, 1], 181)
        for number in range(math.ceil(low / step), math.floor(high / step) + 1):
            points_deg[:, axis] = number * step
            degrees = round((number * step + 180) % 360 - 180, 7)
            side = ("EW", "NS")[axis][degrees < 0] if degrees % 180 else ""
            is_pole = axis == 1 and abs(degrees) == 90
            if not is_pole and (lines_m := self._view.lines(self._metres(points_deg))):
                found[f"{abs(degrees):.{decimals}f}°{side}"] = lines_m
        return [Degree(*each) for each in found.items()]
