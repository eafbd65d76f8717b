"""Numbers as people write them: either decimal mark, and grouped thousands."""

import re
import string
from contextlib import suppress
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from abm.kernels import Bools, Floats
from abm.readers.table import Table
from abm.scenario.errors import InputError, shown
from abm.scenario.places import FileOptions

OTHER_MARK: Final = {".": ",", ",": "."}
# A reading that fails within this many rows is not tried on the rest.
SAMPLE_ROWS: Final = 1_000


def is_numeric(cells: Any) -> bool:
    return bool(re.match("u?int|float|double|halffloat|decimal", str(cells.type)))


def all_bytes(cells: Any) -> bytes:
    """Return the text of all the cells, run together, for a quick search."""
    return b"".join(part.buffers()[2] or b"" for part in cells.chunks)


def as_text(cells: Any) -> Any:
    """Return cells as trimmed text, in which wide digits and odd spaces are the usual ones."""
    if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
        return pa.chunked_array([pa.repeat(str(cells.type), len(cells))])
    cells = pc.fill_null(pc.cast(cells, pa.string()), "")
    if not all_bytes(cells).isascii():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    return pc.ascii_trim(cells, f"{string.whitespace}\0")  # fixed-width exports pad with NUL


def is_blank(cells: Any) -> Bools:
    if is_numeric(cells):
        return np.isnan(_floats(cells))
    cells = cells if cells.type == pa.string() and not cells.null_count else as_text(cells)
    if np.frombuffer(all_bytes(cells), np.int8).min(initial=127) > ord(" "):  # all visible ASCII
        return np.asarray(pc.equal(pc.binary_length(cells), 0))
    return np.asarray(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)))


def _floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64(), safe=False))


def _with_points(part: Any) -> Any:
    """Turn commas into points, ten times as fast as Arrow does it cell by cell."""
    *others, text = part.buffers()
    buffers = [*others, pa.py_buffer(bytes(text or b"").replace(b",", b"."))]
    return pa.Array.from_buffers(part.type, len(part), buffers, offset=part.offset)


def _read(cells: Any, mark: str, degrees: bool) -> Floats:
    """Return the cells' values with this decimal mark; NaN for a cell that has none."""
    with suppress(pa.ArrowInvalid):
        if mark == "." or is_numeric(cells):
            return _floats(cells)
        if b"." not in all_bytes(cells):
            return _floats(pa.chunked_array(map(_with_points, cells.chunks), pa.string()))
    cells, group = as_text(cells), f"[ '’{OTHER_MARK[mark]}]"
    if degrees:
        cells = pc.replace_substring_regex(cells, r"^([\d.,]+) ?°? ?[SW]$", r"-\1")
        cells = pc.replace_substring_regex(cells, r"^([\d.,]+) ?°? ?[NE]$|°$", r"\1")
    whole = r"\d+" if degrees else rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    number = rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, "nan")
    return _floats(pc.replace_substring(pc.replace_substring_regex(cells, group, ""), ",", "."))


def guess_numbers(cells: Any) -> Floats:
    """Return a column's values by whichever mark reads them, to tell what kind of column it is."""
    cells = cells if is_numeric(cells) else as_text(cells)
    values = _read(cells, ".", False)
    return np.fmax(values, _read(cells, ",", False)) if np.isnan(values).any() else values


def _readings(table: Table, column: int, marks: str, degrees: bool) -> dict[str, Floats]:
    """Return a column's values by each decimal mark that gives every cell one."""
    cells = table.column(column)
    cells = cells if is_numeric(cells) or cells.type == pa.string() else as_text(cells)
    failed = {m: (~np.isfinite(_read(cells[:SAMPLE_ROWS], m, degrees))).sum() for m in marks}
    tried = {m: _read(cells, m, degrees) for m in marks if failed[m] == min(failed.values())}
    mark, name = max(tried, key=lambda mark: np.isfinite(tried[mark]).sum()), table.label(column)

    def problem(row: int) -> str:
        if (cell := cells[row].as_py()) is None or not str(cell).strip():
            return f"{name} is empty; fill it in, or delete the row"
        wanted = f"{'decimal degrees' if degrees else 'a number'} like 12{mark}5"
        return f"{name} is {shown(cell)}, not {wanted}; correct it, or delete the row"

    table.refuse(~np.isfinite(tried[mark]), problem)
    return {mark: values for mark, values in tried.items() if np.isfinite(values).all()}


def read_numbers(table: Table, options: FileOptions, roles: dict[str, int]) -> dict[str, Floats]:
    """Return these columns' values. 1.234 or 1,234 is read as the file's other numbers show."""
    readings, ambiguous = {}, {}
    for role, column in roles.items():
        degrees = role in ("latitude", "longitude")  # in which no mark can be a grouping
        marks = ".," if degrees else options.decimal or ".,"
        own = readings[role] = _readings(table, column, marks, degrees)
        if len(own) == 2 and (differ := own["."] != own[","]).any():
            cell = table.column(column)[row := int(differ.argmax())].as_py()
            # Unmarked hundreds, as in 18,020 beside 950, hint that the mark groups whole numbers.
            whole = (np.abs(own["."][~differ]) >= 100).any()
            ambiguous[role] = row, cell, "." if "." in cell else ",", whole
    shown_marks = {mark for each in readings.values() if len(each) == 1 for mark in each}
    if table.decimal and any(
        mark == table.decimal or whole for *_, mark, whole in ambiguous.values()
    ):
        shown_marks = shown_marks or {table.decimal}

    values = {role: next(iter(each.values())) for role, each in readings.items()}
    for role, (row, cell, mark, beside_whole) in ambiguous.items():
        # Weights of 18.020 and 950 may both be whole, whatever the positions show.
        if len(shown_marks) != 1 or (role == "weight" and mark in shown_marks and beside_whole):
            either = " or ".join(f"{each[row]:g}" for each in readings[role].values())
            problem = f"{table.label(roles[role])} is {shown(cell)}, which may mean {either}"
            cure = f'set {options.key("decimal")} to "." or to ","'
            raise InputError(f"{problem}; {cure}", table.where(row), table.path)
        values[role] = readings[role][next(iter(shown_marks))]
    return values
