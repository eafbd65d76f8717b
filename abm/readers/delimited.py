"""Text tables: where the rows begin is found here, and Arrow parses them."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from abm.readers.columns import is_header
from abm.readers.numbers import all_bytes
from abm.readers.table import Table, check_limit, read_utf8
from abm.scenario import InputError
from abm.scenario.places import FileOptions

SEPARATORS: Final = "\t;|, "  # where two fit, the earlier: text and numbers hold the later ones
HEAD_ROWS: Final = 100
HEAD_BYTES: Final = 100_000
MAX_COLUMNS: Final = 5_000
NUMERIC: Final = re.compile(r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?")
TOTAL: Final = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|average|mean):?", re.I)
OPEN_QUOTE: Final = "has a quote that does not close at the end of its cell; correct it"


def read_delimited(options: FileOptions) -> Table:
    text = read_utf8(options.path, options.encoding)
    if re.match(rb"(?i)\s*ncols\s+\d+\s+nrows", text):
        problem = f'is an ASCII grid; set {options.key("format")} = "asc"'
        raise InputError(problem, source=options.path)
    return parse_text(text, options, SEPARATORS)


def parse_text(text: bytes, options: FileOptions, separators: str, row_name: str = "line") -> Table:
    """Return the table in some text, whose cells one of the `separators` parts."""
    return _table(options.path, text, *_layout(text, options, separators), row_name)


def read_plt(options: FileOptions) -> Table:
    """GeoLife's tracks: six lines of heading, and then one user's fixes."""
    names = ["latitude", "longitude", "break", "altitude_ft", "days", "date", "time"]
    table = _table(options.path, read_utf8(options.path, options.encoding), ",", names, 7)
    return replace(table, roles={"id": None})


def _tidy(text: bytes, separator: str) -> bytes:
    """Take out the spaces that would part cells or hide an opening quote."""
    if (mark := separator.encode()) == b" ":
        return re.sub(rb"(?m)^(# )? ?| $", b"", re.sub(rb"[ \t]+", b" ", text))
    return re.sub(b'[%b] +"' % mark, mark + b'"', text) if b'"' in text else text


def count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMERIC.fullmatch(cell.strip())) for cell in cells)


def _head(text: bytes, separator: str) -> list[tuple[int, list[str]]]:
    """Return the first rows that hold anything, each with its line."""
    head = _tidy(text[:HEAD_BYTES], separator).decode(errors="ignore")  # it may end in mid-letter
    reader = csv.reader(io.StringIO(head), delimiter=separator)
    rows, line = list[tuple[int, list[str]]](), 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            rows.append((line, cells))
        if len(rows) == HEAD_ROWS:
            break
        line = reader.line_num + 1
    return rows


def _layout(text: bytes, options: FileOptions, separators: str) -> tuple[str, list[str], int]:
    """Return the separator, the columns' names, and the line on which the rows begin."""
    heads = {each: _head(text, each) for each in separators}
    for separator, rows in heads.items():
        # Of several headers, as where a title lists the columns, the one that numbers follow.
        for i in (i for i, (_, cells) in enumerate(rows) if is_header(cells, options)):
            line, header = rows[i]
            for early, cells in rows[:i]:
                if len(cells) == len(header) and count_numbers(cells) > 1:
                    problem = f"is data above the header on line {line}; move it below"
                    raise InputError(problem, f"line {early}", options.path)
            check_limit(len(header), MAX_COLUMNS, "columns", options.path)
            check_limit(i, HEAD_ROWS - 2, "rows above the header", options.path)
            if i + 1 == len(rows):
                raise InputError("has no rows below its header; add some", source=options.path)
            below = rows[i + 1][1]
            if not is_header(below, options) and (separator != " " or count_numbers(below)):
                return separator, _fitted(header, below), rows[i + 1][0]

    # No names that we know: the rows begin where numbers do.
    widths = {
        k: [len(row) for _, row in rows if count_numbers(row) > 1] for k, rows in heads.items()
    }
    if not (most := max(map(len, widths.values()))):
        problem = f"holds no table of positions in its first {HEAD_ROWS} rows"
        cure = f"give it columns such as lat,lon, or set {options.key('format')} or encoding"
        raise InputError(f"{problem}; {cure}", source=options.path)
    separator = next(each for each in heads if 2 * len(widths[each]) >= most)
    width, above = Counter(widths[separator]).most_common(1)[0][0], list[str]()
    for line, cells in heads[separator]:  # noqa: B007
        swallows_rows = any(cell.count(separator) >= width for cell in cells)
        if count_numbers(cells) > (len(cells) not in (1, width)) or swallows_rows:
            break
        above = cells
    return separator, above if len(above) == width else [""] * width, line


def _fitted(header: list[str], first: list[str]) -> list[str]:
    """Allow for a last separator that only the header has, or only the rows."""
    spare = not any(header[len(first) :] + first[len(header) :])
    return (header + [""] * len(first))[: len(first)] if spare else header


def _table(
    path: Path,
    text: bytes,
    separator: str,
    names: list[str],
    first_line: int,
    row_name: str = "line",
) -> Table:
    check_limit(len(names), MAX_COLUMNS, "columns", path)
    body = _tidy(text, separator)
    try:
        table = _parse(path, body, separator, names, first_line, quotes=b'"' in body)
    except InputError as error:
        try:  # if the quotes are stray ones, each line is a whole row
            table = _parse(path, body, separator, names, first_line, quotes=False)
        except InputError:
            raise error from None
    table.row_name = row_name + " {}"
    for cells in map(table.column, range(len(names))):
        for cell in *cells[:1], *cells[max(0, len(cells) - 10) :]:
            # A word that many rows have is a category, such as "Total" for all ages.
            if (
                TOTAL.fullmatch(cell.as_py().strip())
                and np.sum(pc.equal(cells, cell).to_numpy()) == 1
            ):
                table.refuse(pc.equal(cells, cell), "is a row of totals; delete it")
    return table


def _parse(path: Path, body: bytes, sep: str, names: list[str], line: int, quotes: bool) -> Table:
    blank, uneven = list[Any](), list[Any]()

    def odd_row(row: Any) -> str:
        (uneven if row.text.replace(sep, "").strip() else blank).append(row)
        return "error" if uneven else "skip"

    parsing = pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False)
    parsing.quote_char, parsing.newlines_in_values = quotes and '"', quotes
    parsing.invalid_row_handler = odd_row
    schema = pa.schema((str(i), pa.string()) for i in range(len(names)))
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(
                column_names=schema.names, skip_rows=line - 1, use_threads=False
            ),
            parsing,
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise InputError("has a quote or a line that does not end; mend it", "", path) from None
        text, found = uneven[0].text, uneven[0].actual_columns
        found_at = (b"\n" + body).find(f"\n{text.rstrip(chr(10))}\n".encode())
        line = 1 + body.count(b"\n", 0, found_at)
        cure = f"put quotes round any value that holds {sep!r}"
        cure = cure if found > len(names) else "complete the row, or delete it"
        problem = f"should have {len(names)} cells, not {found}; {cure}"
        problem = OPEN_QUOTE if text.count('"') % 2 else problem
        raise InputError(problem, f"line {line}", path) from None
    lines = np.arange(line, line + len(cells) + len(blank), dtype=np.int32)
    lines = np.delete(lines, [row.number - line for row in blank])
    table = Table(path, names, cells.column, lines, decimal="." if sep in ", " else None)
    for column in (each for each in cells.columns if quotes and b"\n" in all_bytes(each)):
        breaks = np.asarray(pc.count_substring(column, "\n"))
        lines[1:] += breaks.cumsum()[:-1]
        for row in np.flatnonzero(breaks):  # a stray quote takes whole rows into one cell
            parts = re.split(f"[\n{sep}]", column[row].as_py())
            if sep != " " and len(parts) > len(names) and count_numbers(parts) > 1:
                raise InputError(OPEN_QUOTE, table.where(row), path)
    return table
