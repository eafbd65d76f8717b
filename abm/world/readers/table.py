"""What every format is read into, and the limits that all of them share."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

import numpy as np
import pyarrow as pa
import webencodings

from abm.scenario import InputError
from abm.world.readers.options import FileOptions

MAX_ROWS: Final = 20_000_000
MAX_TEXT_BYTES: Final = 1_000_000_000


@dataclass
class Table:
    """Named columns, whose cells may still be text."""

    path: Path
    names: list[str]
    column: Callable[[int], pa.ChunkedArray]
    where: Callable[[int], str]
    """Names a row as the file's owner would look for it, such as "line 7"."""
    roles: dict[str, int | None] = field(default_factory=dict)
    """The columns whose meaning the format fixes. None: it has no such column."""
    decimal: str | None = "."
    """The decimal mark to take where nothing else shows it. None: ask."""
    epsg: int | None = None
    ordered: bool = False
    """Whether the order of rows tells which of two fixes at one time is the later."""
    stays: bool = False
    """Whether the format means a user to remain at their last fix."""


class RowError(Exception):
    """A fault in one row of a table, counted from 0."""

    def __init__(self, row: Any, problem: str) -> None:
        self.row, self.problem = int(row), problem


def refuse(bad: Any, problem: Callable[[int], str]) -> None:
    """Raise for the first row that `bad` marks, and say how many more there are."""
    if (rows := np.flatnonzero(bad)).size:
        more = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
        raise RowError(rows[0], problem(int(rows[0])) + more)


def check_length(rows: int, path: Path) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"is past the limit of {MAX_ROWS:,} rows; cut or thin it", source=path)


def by_line(lines: Any) -> Callable[[int], str]:
    """Return the `where` of a table whose rows stand on these lines."""
    return lambda row: f"line {lines[row]}"


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a file's bytes, unpacking a .gz as it is read."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("is not a whole gzip file; pack it again", source=path) from None


def read_text(options: FileOptions, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """Decode as a browser would. A stray byte stays as its code, so names stay distinct."""
    path = options.path
    with opened(path) as file:
        if path.stat().st_size > most_bytes or len(data := file.read(most_bytes + 1)) > most_bytes:
            problem = f"is past the limit of {most_bytes:,} bytes; cut it, or save it as Parquet"
            raise InputError(problem, source=path)
    return webencodings.decode(data, options.encoding, "backslashreplace")[0]
