"""Numbers as people write them: either decimal mark, and grouped thousands."""

from contextlib import suppress
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from abm.kernels import Floats
from abm.scenario.errors import shown
from abm.world.readers.options import FileOptions
from abm.world.readers.table import RowError, Table, refuse

OTHER_MARK: Final = {".": ",", ",": "."}
# A reading that fails within this many rows is not tried on the rest.
SAMPLE_ROWS: Final = 1_000


def is_numeric(cells: Any) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def as_text(cells: Any) -> Any:
    """Return cells as trimmed text, in which wide digits and odd spaces are the usual ones."""
    cells = pc.fill_null(pc.cast(cells, pa.string()), "")
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    return pc.utf8_trim_whitespace(cells)


def _floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64(), safe=False))


def _read(cells: Any, mark: str, degrees: bool) -> Floats:
    """Return the cells' values with this decimal mark; NaN for a cell that has none."""
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return _floats(cells)
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return _floats(pc.replace_substring(cells, ",", "."))
    cells, group = as_text(cells), f"[ '’{OTHER_MARK[mark]}]"
    if degrees:
        cells = pc.replace_substring_regex(cells, r"^([\d.,]+) ?°? ?[SW]$", r"-\1")
        cells = pc.replace_substring_regex(cells, r"^([\d.,]+) ?°? ?[NE]$|°$", r"\1")
    whole = r"\d+" if degrees else rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    number = rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, "nan")
    return _floats(pc.replace_substring(pc.replace_substring_regex(cells, group, ""), ",", "."))


def holds_numbers(cells: Any) -> bool:
    """Whether a column is of numbers more than of anything else."""
    if is_numeric(cells):
        return True
    readings = [_read(as_text(cells[:SAMPLE_ROWS]), mark, False) for mark in OTHER_MARK]
    return bool(np.isfinite(readings).any(axis=0).mean() >= 0.5)


def _readings(cells: Any, name: str, marks: str, degrees: bool) -> dict[str, Floats]:
    """Return a column's values by each decimal mark that gives every cell one."""
    if is_numeric(cells):
        tried = dict.fromkeys(marks, _floats(cells))
    else:
        cells = pc.cast(cells, pa.string())
        failed = {m: (~np.isfinite(_read(cells[:SAMPLE_ROWS], m, degrees))).sum() for m in marks}
        tried = {m: _read(cells, m, degrees) for m in marks if failed[m] == min(failed.values())}
    if whole := {mark: values for mark, values in tried.items() if np.isfinite(values).all()}:
        return whole

    def problem(row: int) -> str:
        if (cell := cells[row].as_py()) is None or not str(cell).strip():
            return f"{name} is empty; fill it in, or delete the row"
        if "\\x" in str(cell):
            return f"{name} is not UTF-8 text; save the file as UTF-8, or set its `encoding`"
        wanted = "decimal degrees" if degrees else "a number"
        return (
            f"{name} is {shown(cell)}, not {wanted} like 12{mark}5; correct it, or delete the row"
        )

    mark = max(tried, key=lambda mark: np.isfinite(tried[mark]).sum())
    refuse(~np.isfinite(tried[mark]), problem)
    raise AssertionError


def label(table: Table, column: int) -> str:
    return shown(table.names[column]) if table.names[column] else f"column {column}"


def read_numbers(table: Table, options: FileOptions, roles: dict[str, int]) -> dict[str, Floats]:
    """Return these columns' values. 1.234 or 1,234 is read as the file's other numbers show."""
    readings = {}
    for role, column in roles.items():
        degrees = role in ("latitude", "longitude")  # in which no mark can be a grouping
        marks = ".," if degrees else options.decimal or ".,"
        readings[role] = _readings(table.column(column), label(table, column), marks, degrees)
    shown_marks = {mark for each in readings.values() if len(each) == 1 for mark in each}

    def choose(role: str) -> Floats:
        point, comma = (readings[role].get(mark) for mark in ".,")
        if point is None or comma is None or not (differ := point != comma).any():
            return next(iter(readings[role].values()))
        row = int(differ.argmax())
        cell = table.column(roles[role])[row].as_py()
        # Unmarked hundreds, as in 18,020 beside 950, hint that the mark groups whole numbers.
        beside_whole = (np.abs(point[~differ]) >= 100).any()
        marks = shown_marks
        if not marks and table.decimal and (table.decimal in cell or beside_whole):
            marks = {table.decimal}
        if len(marks) == 1:
            (mark,) = marks
            if not (role == "weight" and mark in cell and beside_whole):
                return readings[role][mark]
        problem = f"{label(table, roles[role])} is {shown(cell)}: {point[row]:g} or {comma[row]:g}?"
        raise RowError(row, f'{problem} Set {options.key("decimal")} to "." or to ","')

    return {role: choose(role) for role in roles}
