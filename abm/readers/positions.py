"""The positions in a table, checked, in degrees or in metres."""

import re
from dataclasses import dataclass, replace
from typing import Any, Final, Self

import numpy as np

from abm import earth
from abm.kernels import Bools, Floats
from abm.readers.columns import find_axes, plain
from abm.readers.numbers import guess_numbers, is_blank, read_numbers
from abm.readers.table import Table, arrays
from abm.scenario import InputError
from abm.scenario.fields import MAX_LENGTH_M
from abm.scenario.places import FileOptions

UNITS_M: Final = {"km": 1000, "feet": 0.3048, "miles": 1609.344, "cm": 0.01, "mm": 1e-3, "m": 1}
SPELT: Final = {"km": "kilomet(re|er)s?", "feet": "(?<![ei])ft", "miles": "mi", "m": "met(re|er)s?"}
# Below this many rows, the last may well be the sum of the others by chance.
LEAST_ROWS_TO_TOTAL: Final = 6
# A row that is this far from the rest is checked for the usual slips.
FAR_DEG: Final = 5


@dataclass(eq=False)
class Positions:
    """A position for each row: longitude and latitude if `on_earth`, or else metres."""

    table: Table  # without its cells
    east: Floats
    north: Floats
    on_earth: bool
    grid: Any  # from the coordinates of the table's shapes and cells to degrees, if they are not
    taken: list[str]  # the columns and their units, in words
    question: InputError | None = None  # to be raised unless the positions fit a given area

    def only(self, kept: Bools) -> Self:
        if kept.all():
            return self
        east, north, table = self.east[kept], self.north[kept], self.table.only(kept)
        return replace(self, table=table, east=east, north=north)

    def fault(self, row: int, problem: str) -> InputError:
        place = f"x {self.east[row]:.10g}, y {self.north[row]:.10g}"
        if self.on_earth:
            place = f"latitude {self.north[row]:g}, longitude {self.east[row]:g}"
        return InputError(f"{place} {problem}", self.table.where(row), self.table.path)

    def check(self) -> None:
        """Refuse the slips that leave a row far from the others."""
        east, north, refuse = self.east, self.north, self.table.refuse
        if self.on_earth and max(np.ptp(east), np.ptp(north)) >= FAR_DEG:
            middle = complex(np.median(east), np.median(north))
            away, swapped = np.abs(east + 1j * north - middle), np.abs(north + 1j * east - middle)
            far = away > np.maximum(10 * swapped, max(FAR_DEG, 10 * np.median(away)))
            refuse(far, "latitude and longitude seem swapped, beside other rows; swap them back")
            if np.hypot(east, north)[~(null := (east == 0) & (north == 0))].min() > FAR_DEG:
                refuse(null, "latitude 0, longitude 0 marks a missing place; delete the row")


def placed(table: Table, options: FileOptions, other: int | None = None, nil: Any = None) -> Table:
    """Drop each row with no position, and nothing or `nil` in the `other` column: a heading."""
    east, north, _ = find_axes(table, options)
    if (empty := is_blank(table.column(east))).any():
        empty = empty & is_blank(table.column(north))
        if other is not None:
            cells = table.column(other).filter(empty)
            empty[empty] = is_blank(cells) | (guess_numbers(cells) == nil)
    return table.only(~empty)


def read_positions(table: Table, options: FileOptions, **others: int) -> tuple[Positions, Any]:
    """Return the positions, and by role the numbers of `others`, which share their notation."""
    *axes, on_earth = find_axes(table, options)
    roles = dict(zip(("longitude", "latitude") if on_earth else "xy", axes, strict=True))
    if not len(table.numbers):
        raise InputError("has no rows with a position; add some", source=table.path)
    values = read_numbers(table, options, roles | others)
    x, y = (values[role] for role in roles)
    if len(x) >= LEAST_ROWS_TO_TOTAL and all(
        axis[-1] and np.isclose(axis[:-1].sum(), axis[-1], 1e-6, 0) and (axis[:-1] != 0).sum() > 2
        for axis in (x, y)
    ):
        table.refuse(np.arange(len(x)) == len(x) - 1, "is the sum of the rows above it; delete it")

    units = [_unit(table.names[axis]) for axis in axes]
    bare_metres = table.crs == 4326 and options.x_column is not None
    crs = options.epsg or (None if bare_metres else table.crs)
    grid, unit = None, "degrees" if on_earth else units[0] or "m"
    if not on_earth:
        if crs and not (grid := earth.grid(crs)):
            problem = f"is on no known map grid; set {options.key('epsg')} to the right code"
            raise InputError(problem, source=table.path)
        own_m = grid.unit_m if grid and grid.unit_m else 1
        scales = [UNITS_M.get(unit, own_m) / own_m for unit in units]
        x, y = (x, y) if scales == [1, 1] else (x * scales[0], y * scales[1])
    told = on_earth or all(units) or options.x_column is not None or options.is_saved_copy
    question = None if told or table.crs else _ask_about_unit(table, axes, x, y, grid, options)
    if grid:
        x, y, on_earth = *grid.to_degrees(x, y), True
        unit = grid.name + f", {unit}" * bool(units[0]) if grid.unit_m else "degrees"

    def off_earth(row: int) -> str:
        cure = f"correct it, or for metres set {options.key('x_column')} and y_column"
        cure = f"check {options.key('epsg')}" if grid and grid.unit_m else cure
        if abs(x[row]) <= 90 < abs(y[row]) <= 180:
            cure = "the two seem swapped, so swap them back"
        return f"latitude {y[row]:g}, longitude {x[row]:g} is off the Earth; {cure}"

    if on_earth:
        table.refuse(~((np.abs(y) <= 90) & (x >= -180) & (x <= 360)), off_earth)
    far = (np.abs(x) > MAX_LENGTH_M / 4) | (np.abs(y) > MAX_LENGTH_M / 4)
    table.refuse(far, f"is past the limit of {MAX_LENGTH_M // 4:,} m from 0; correct it")
    taken = [f"{table.label(axes[0])} and {table.label(axes[1])} in {unit}"]
    bare = replace(table, column=arrays(), shapes=table.shapes if axes == [0, 1] else None)
    return Positions(bare, x, y, on_earth, grid, taken, question), values


def _unit(name: str) -> str:
    """Return the unit that a column's name ends in, if it does."""
    ends = (u for u in UNITS_M if re.search(f"(?<!ut)({u}|{SPELT.get(u, u)})$", plain(name)))
    return next(ends, "")


def _ask_about_unit(
    table: Table, axes: list[int], x: Floats, y: Floats, grid: Any, options: Any
) -> Any:
    """GIS programs and SUMO call longitude and latitude x and y too, and others kilometres."""
    east, north = (f'"{table.names[axis]}"' for axis in axes)
    low, high = sorted([np.abs(x).max(), np.abs(y).max()])
    as_given = f"x_column = {east} and y_column = {north}"
    if grid and grid.unit_m and high < 10_000:
        cure = f"if so, end their names in _km, and if not, set {options.key(as_given)}"
        cure += "; for degrees, use epsg = 4326" * bool(low <= 90 and high <= 360)
        raise InputError(f"{east} and {north} may be kilometres; {cure}", source=table.path)
    if grid or low > 90 or high > 360:
        return None
    east, north = (north, east) if np.abs(y).max() > 90 else (east, north)
    cure = f"if so, set {options.key('longitude_column')} = {east} and latitude_column = {north}"
    problem = f"{east} and {north} could be degrees; {cure}, and if they are metres, {as_given}"
    return InputError(problem, source=table.path)
