"""Text tables. Arrow parses the rows; this finds the separator and where the rows begin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from abm.scenario import InputError
from abm.world.readers.columns import is_header
from abm.world.readers.options import FileOptions
from abm.world.readers.table import Table, characters, check_length, read_pieces

SEPARATORS: Final = "\t;|, "  # where two fit, the earlier: text and numbers hold the later ones
HEAD_ROWS: Final = 100
HEAD_CHARACTERS: Final = 100_000
MAX_COLUMNS: Final = 5_000
NUMERIC: Final = re.compile(r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?")
TOTAL: Final = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|average|mean):?", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    first_line: int = 1
    quotes: bool = True  # off where a quote is a character like any other


def read_delimited(options: FileOptions) -> Table:
    path = options.path
    layout = _find_layout(options)
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"is past the limit of {MAX_COLUMNS:,} columns; cut it", source=path)
    cells, layout = _parse(options, layout)
    cells = _without_empty_rows(cells)

    def where(row: int) -> str:
        rows = _rows(read_pieces(options), layout)
        try:
            return f"line {next(islice(rows, row, None)).line}"
        except (csv.Error, StopIteration):
            return f"row {row + 1} below the header"

    for row in (0, len(cells) - 1) if len(cells) else ():
        if any(_says_total(column, row) for column in cells.columns):
            raise InputError("is a row of totals; delete it", where(row), path)
    decimal = "." if layout.separator in ", " else None
    return Table(path, layout.names, cells.column, where, decimal=decimal)


def _says_total(column: pa.ChunkedArray, row: int) -> bool:
    """A word that many rows have is a category, such as "Total" for all ages, and no total."""
    cell = column[row]
    return bool(TOTAL.fullmatch(cell.as_py().strip())) and (
        pc.sum(pc.equal(column, cell)).as_py() == 1
    )


def _tidy(text: str, separator: str) -> str:
    """Take out the spaces that would part cells or hide an opening quote."""
    if separator == " ":
        return re.sub(r"(?m)^(# )? ?| $", "", re.sub(r"[ \t]+", " ", text))
    return re.sub(f'[{separator}] +"', f'{separator}"', text) if '"' in text else text


def _rows(pieces: Iterable[str], layout: Layout, strict: bool = False) -> Iterator[Row]:
    """Yield the rows that hold anything, with their lines. Slow: for the head, and for faults."""
    line = first_line = layout.first_line
    lines = chain.from_iterable(io.StringIO(_tidy(piece, layout.separator)) for piece in pieces)
    reader = csv.reader(
        islice(lines, first_line - 1, None),
        delimiter=layout.separator,
        quoting=csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE,
        strict=strict,
    )
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise csv.Error(line) from None


def _find_layout(options: FileOptions) -> Layout:
    head = "".join(islice(read_pieces(options), 2))[:HEAD_CHARACTERS]
    heads = {each: list(islice(_rows([head], Layout(each, [])), HEAD_ROWS)) for each in SEPARATORS}
    for separator, rows in heads.items():
        headers = (i for i, row in enumerate(rows) if is_header(row.cells, options))
        # Of several, as where a title lists the columns, the one that numbers follow.
        for i in headers:
            width = len(rows[i].cells)
            for row in rows[:i]:
                if len(row.cells) == width and _numbers(row) > 1:
                    problem = f"is data above the header on line {rows[i].line}; move it below"
                    raise InputError(problem, f"line {row.line}", options.path)
            if i + 1 == len(rows):
                raise InputError("has no rows below its header; add some", source=options.path)
            if not is_header(rows[i + 1].cells, options) and (
                separator != " " or _numbers(rows[i + 1])
            ):
                return _below(rows[i].cells, rows[i + 1], separator)

    # No names that we know: the rows begin where numbers do.
    scores = {each: sum(_numbers(row) > 1 for row in rows) for each, rows in heads.items()}
    separator = next(each for each in heads if 2 * scores[each] >= max(scores.values()))
    rows = heads[separator]
    widths = Counter(len(row.cells) for row in rows if _numbers(row) > 1)
    if not widths:
        problem = "holds no table of positions; give a CSV file with columns such as lat,lon"
        raise InputError(problem, source=options.path)
    width = widths.most_common(1)[0][0]
    first = next(i for i, row in enumerate(rows) if _is_data(row, separator, width))
    if first and len(rows[first - 1].cells) == width:
        return _below(rows[first - 1].cells, rows[first], separator)
    return Layout(separator, [""] * width, rows[first].line)


def _numbers(row: Row) -> int:
    return sum(bool(NUMERIC.fullmatch(cell)) for cell in row.cells)


def _is_data(row: Row, separator: str, width: int) -> bool:
    """Whether a row, be it faulty, is too like data to pass over as a title."""
    numbers = _numbers(row)
    swallows_rows = any(cell.count(separator) >= width for cell in row.cells)
    return numbers > (len(row.cells) not in (1, width)) or swallows_rows


def _below(header: list[str], first: Row, separator: str) -> Layout:
    """Allow for a last separator that only the header has, or only the rows."""
    width = len(first.cells)
    if not any(header[width:] + first.cells[len(header) :]) and (
        width >= len(header) or not header[-1]
    ):
        header = (header + [""] * width)[:width]
    return Layout(separator, header, first.line)


def _parse(options: FileOptions, layout: Layout) -> tuple[pa.Table, Layout]:
    """Return the rows as text, and the layout that they turned out to have."""
    path, above, quoted = options.path, layout.first_line - 1, False
    with pa.BufferOutputStream() as stream:
        for piece in read_pieces(options):
            *skipped, piece = piece.split("\n", above)
            above -= len(skipped)
            quoted |= '"' in piece
            stream.write(_tidy(piece, layout.separator).encode())
        body = stream.getvalue()
    cells = _split(body, layout._replace(quotes=quoted), path)
    if cells is not None and not (quoted and _spans_lines(cells)):
        return cells, layout
    # A stray quote takes the rows after it into one cell. Then each line is a whole row.
    literal = layout._replace(quotes=False)
    if quoted and (lines := _split(body, literal, path)) is not None:
        return lines, literal
    _check_rows(options, layout)
    if cells is None:
        raise InputError("is not a table of text; save it as CSV", source=path)
    return cells, layout


def _split(body: pa.Buffer, layout: Layout, path: Path) -> pa.Table | None:
    """Return the cells, or None if a row has too many or too few."""
    schema = pa.schema((str(i), pa.string()) for i in range(len(layout.names)))
    parts, rows = [], 0
    try:
        for part in pyarrow.csv.open_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=schema.names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quotes and '"',
                newlines_in_values=layout.quotes,
                invalid_row_handler=lambda row: (
                    "error" if row.text.replace(layout.separator, "").strip() else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        ):
            parts.append(part)
            check_length(rows := rows + len(part), path)
    except pa.ArrowInvalid:
        return None
    return pa.Table.from_batches(parts, schema)


def _spans_lines(cells: pa.Table) -> bool:
    return any(b"\n" in characters(part) for column in cells.columns for part in column.chunks)


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    if not len(cells) or any(pc.min(column).as_py()[:1].strip() for column in cells.columns):
        return cells
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        empty &= pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).to_numpy()
    return cells.filter(~empty)


def _check_rows(options: FileOptions, layout: Layout) -> None:
    """Raise for the first row with a stray quote, or with too many or too few cells."""
    path, width = options.path, len(layout.names)
    try:
        for line, cells in _rows(read_pieces(options), layout, strict=True):
            if len(cells) != width:
                cure = (
                    f"put quotes round any value that holds {layout.separator!r}"
                    if len(cells) > width
                    else "complete the row, or delete it"
                )
                problem = f"should have {width} cells, not {len(cells)}; {cure}"
                raise InputError(problem, f"line {line}", path)
    except csv.Error as error:
        problem = "has a quote that does not close at the end of its cell; correct it"
        raise InputError(problem, f"line {error}", path) from None
