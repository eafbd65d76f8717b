"""Laying a file's positions on the area, and fitting the area to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import ROUND_DOWN, Context
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from abm import earth
from abm.kernels import Bools, Floats
from abm.readers import read_places, read_region
from abm.scenario import KINDS, InputError, Scenario, Settings
from abm.scenario.area import AreaSettings
from abm.scenario.fleets import table_of
from abm.scenario.places import FileOptions, PlaceOptions, PointOptions, PointSettings, TraceOptions
from abm.world import frame
from abm.world.area import Area
from abm.world.fixes import fixes_of
from abm.world.frame import box_m, lay

if TYPE_CHECKING:
    from abm.readers.places import Places
    from abm.readers.positions import Positions

MARGIN_SHARE: Final = 0.02
SPECK_SHARE: Final = 0.01
LEAST_EXTENT_M: Final = 1
# With no spacing given, the sites divide the longer side of the data into at least this many parts.
LEAST_DIVISIONS: Final = 8


def files_of(table: Any, key: str = "") -> Iterator[PlaceOptions | TraceOptions]:
    """Yield the options of each file of positions that a table, or one within it, names."""
    if isinstance(table, PlaceOptions | TraceOptions):
        yield table
    elif isinstance(table, PointSettings) and table.path and not isinstance(table, FileOptions):
        yield PointOptions.of(table, key)
    if isinstance(table, Settings | Mapping):
        for name, inner in dict(table).items():
            yield from files_of(inner, f"{key}.{name}".lstrip("."))


def places_of(options: PlaceOptions, area: AreaSettings | None) -> Places:
    """Read a file of places. Of a raster that the area clips, only the part about it is read."""
    if not (area and area.clip and area.centre_deg):
        return read_places(options)
    lattice_m = np.mgrid[-0.5:0.5:41j, -0.5:0.5:41j].reshape(2, -1).T * area.size_m
    north, east = earth.to_degrees(area.centre_deg, *lattice_m.T)
    west_deg, east_deg = (east.min(), east.max()) if np.ptp(east) < 180 else (-180, 180)
    return read_places(options, (west_deg, north.min(), east_deg, north.max()))


def _positions(options: PlaceOptions | TraceOptions, area: AreaSettings | None) -> Positions:
    if isinstance(options, TraceOptions):
        return fixes_of(options).positions
    return places_of(options, area).positions


def fit_area(scenario: Scenario) -> Scenario:
    """Return the scenario with its area: the given one, or a rectangle round its files' points."""
    if (given := scenario.area) and given.path:
        region = read_region(given.region)
        if region.question and given.size_m is None:
            cure = "set area.epsg, to 4326 for degrees; or for metres, give area.size_m"
            raise InputError(f"does not name its map grid; {cure}", source=given.path)
        scenario = _frame(scenario, [region], 0)
        if not Area(scenario).airspace(np.vstack(Area(scenario).rings_m)).all():
            raise InputError("does not hold the polygon; leave it out", "area.size_m")
    files = [_positions(each, scenario.area) for each in files_of(scenario)]
    for each in files:
        if each.question and not (scenario.area and _fits(each, Area(scenario))):
            raise each.question
        if given and given.path and each.on_earth and not region.on_earth:
            raise _two_frames(region, each)
    for options, each in zip(files_of(scenario), files, strict=True):
        old = given if options.was_saved_by_0_1 and options.epsg else None
        # Kilometres on a grid were taken for metres, so that area is nowhere near the places.
        if old and not Area(scenario).airspace(lay(each, old)).any():
            scenario = scenario.changed("area", None).changed("stations.sites.spacing_m", None)
    margin_m = 3 * getattr(scenario.users.placement, "scatter_m", 0)
    return _frame(scenario, files, margin_m) if files else scenario


def _fits(positions: Positions, area: Area) -> bool:
    """Whether positions make sense as metres. Degrees would be a speck in a corner."""
    points_m = lay(positions, area.settings)
    speck = 0 < np.ptp(points_m, axis=0).max() < SPECK_SHARE * area.size_m.min()
    return bool(area.contains(points_m).all() and not (speck and (points_m % 0.5).any()))


def _two_frames(flat: Positions, on_earth: Positions) -> InputError:
    problem = f"is in metres, and {on_earth.table.path.name} in degrees; set the epsg of its grid"
    return InputError(problem, source=flat.table.path)


def _frame(scenario: Scenario, files: list[Positions], margin_m: float) -> Scenario:
    """Give the area a centre on the Earth and a size, where it lacks them."""
    area, centre_deg = scenario.area, None
    if on_earth := [each for each in files if each.on_earth]:
        if area is None and len(on_earth) < len(files):
            raise _two_frames(next(each for each in files if not each.on_earth), on_earth[0])
        centre_deg = (area and area.centre_deg) or _middle(on_earth)
        for each in () if area and area.clip and area.size_m else on_earth:
            _check_reach(each, centre_deg)
    if area is None or area.size_m is None:
        flat_m = np.vstack([box_m(each, centre_deg) for each in files])
        scenario, box = _fit(scenario.changed("area", None), flat_m, bool(on_earth), margin_m)
        area = area.changed("size_m", box.size_m).changed("origin_m", box.origin_m) if area else box
    if centre_deg:
        area = area.changed("latitude_deg", centre_deg[0]).changed("longitude_deg", centre_deg[1])
    return scenario.changed("area", area)


def _middle(files: list[Positions]) -> tuple[float, float]:
    north = np.array([bound(each.north) for each in files for bound in (np.min, np.max)])
    east = np.hstack([each.east for each in files])
    centre_deg = earth.middle(north, east)
    if shaped := [each for each in files if each.table.shapes is not None]:
        flat_m = np.vstack([frame.outline_m(each, centre_deg) for each in shaped])
        more_north, more_east = earth.to_degrees(centre_deg, *flat_m.T)
        return earth.middle(np.append(north, more_north), np.append(east, more_east))
    return centre_deg


def read_points(settings: PointSettings, table: str, area: Area) -> Floats:
    """Return the towers or sites that the scenario's `table` names, in the area's own metres."""
    positions = places_of(PointOptions.of(settings, table), area.settings).positions
    points_m = lay(positions, area.settings)
    check_inside(positions, ~(inside := area.airspace(points_m)), area)
    return points_m[inside]


def _check_reach(positions: Positions, centre_deg: tuple[float, float]) -> None:
    flat_m = frame.flat_m(positions, centre_deg)
    if not np.einsum("ij,ij->i", flat_m, flat_m).max() <= earth.MAX_RADIUS_M**2:
        farthest = np.hypot(*(flat_m - np.median(flat_m.clip(-1e8, 1e8), axis=0)).T).argmax()
        problem = f"makes the area reach past the limit of {earth.MAX_RADIUS_M // 1000:,} km"
        cure = "correct it, or cut the file to one region"
        raise positions.fault(int(farthest), f"{problem} from its centre; {cure}")


def _fit(
    scenario: Scenario, flat_m: Floats, centred: bool, margin_m: float
) -> tuple[Scenario, AreaSettings]:
    low_m, high_m = flat_m.min(axis=0), flat_m.max(axis=0)
    extent_m = max((high_m - low_m).max() + 2 * margin_m, LEAST_EXTENT_M)
    # Where little ground is wasted by it, results keep the file's own coordinates.
    from_zero = not centred and ((low_m >= margin_m) & (low_m <= extent_m)).all()
    margin_m += MARGIN_SHARE * extent_m
    if centred:
        half_m = np.maximum(-low_m, high_m) + margin_m
    else:
        half_m = (high_m + margin_m) / 2 if from_zero else (high_m - low_m) / 2 + margin_m

    half_m = np.ceil(half_m + 0.5)
    for name, alone in scenario.by_fleet.items():
        given = alone.stations
        if given.sites.path or not given.moves:
            continue
        spacing_m = given.sites.spacing_m or _fitted_spacing_m(alone, extent_m)
        scenario = scenario.changed(f"{table_of(name)}.sites.spacing_m", spacing_m)
        # No ground is left more than half a spacing beyond the outermost sites.
        half_m = np.maximum(half_m, np.round(half_m / spacing_m) * spacing_m)
    origin_m = None if centred or from_zero else (np.round((low_m + high_m) / 2) - half_m).tolist()
    return scenario, AreaSettings(size_m=(2 * half_m).tolist(), origin_m=origin_m)


def _fitted_spacing_m(alone: Scenario, extent_m: float) -> tuple[float, float]:
    kind = KINDS["radio"][alone.radio.kind]
    radio = kind(kind.complete(alone))
    radio.check()
    reach_m = np.array(radio.reach_m)
    east_m, north_m = (reach_m * min(1, extent_m / LEAST_DIVISIONS / reach_m.max())).tolist()
    return _rounded_down(east_m), _rounded_down(north_m)


def _rounded_down(length_m: float) -> float:
    """Return a length to two significant digits."""
    return max(0.001, float(Context(2, ROUND_DOWN).create_decimal(repr(length_m))))


def check_inside(positions: Positions, outside: Bools, area: Area, other_cure: str = "") -> None:
    """Raise for the first of the rows that `outside` marks, unless the area clips them."""
    given = area.settings
    if outside.all() if given.clip else outside.any():
        name = f"{given.size_m[0]:g} by {given.size_m[1]:g} m {given.shape}"
        problem = f"is outside the {'polygon' if given.path else name}"
        problem += f" ({outside.sum():,} of {len(outside):,} rows are)"
        cure = "leave [area] out, or --set area=none, to fit it to the file"
        cure += "" if outside.all() else "; or set area.clip = true to drop them"
        raise positions.fault(int(outside.argmax()), f"{problem}; {cure}{other_cure}")
