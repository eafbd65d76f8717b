"""What every format is read into, and the limits that all of them share."""

import gzip
import io
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any, Final, Self

import numpy as np
import pyarrow as pa
import webencodings

from abm.readers import MAX_TEXT_BYTES
from abm.scenario import InputError
from abm.scenario.errors import shown
from abm.scenario.places import FileOptions

MAX_ROWS: Final = 20_000_000


@dataclass
class Table:
    """Named columns, whose cells may still be text."""

    path: Path
    names: list[str]
    column: Callable[[int], pa.ChunkedArray]
    numbers: Any  # of each row, as the file's owner would look for it
    row_name: str = "line {}"
    roles: dict[str, int | None] = field(default_factory=dict)  # that the format fixes, or lacks
    decimal: str | None = "."  # the mark to take where nothing else shows it; None: ask
    crs: Any = None  # the map grid of x and y, in any form that pyproj takes
    simulated: bool = False  # and not recorded
    stays: bool = False  # whether the format means a user to remain at their last fix
    shapes: Any = None  # each row's shapely geometry, where some are polygons
    about: str = ""  # what the file says of its weights
    cell: Any = None  # a raster cell's two sides, as the columns of a matrix

    def where(self, row: Any) -> str:
        return self.row_name.format(self.numbers[row])

    def label(self, column: int) -> str:
        return shown(self.names[column]) if self.names[column] else f"column {column}"

    def refuse(self, bad: Any, problem: str | Callable[[int], str]) -> None:
        """Raise for the first row that `bad` marks, and say how many more there are."""
        if (rows := np.flatnonzero(bad)).size:
            more = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
            text = problem if isinstance(problem, str) else problem(int(rows[0]))
            raise InputError(text + more, self.where(rows[0]), self.path)

    def only(self, kept: Any) -> Self:
        if kept.all():
            return self
        column = cache(lambda index: self.column(index).filter(kept))
        shapes = None if self.shapes is None else self.shapes[kept]
        return replace(self, column=column, numbers=self.numbers[kept], shapes=shapes)


def arrays(*columns: Any) -> Callable[[int], pa.ChunkedArray]:
    """Return the `column` of a table whose cells are at hand."""
    return lambda index: pa.chunked_array([columns[index]])


def check_limit(count: int, most: int, unit: str, path: Path) -> None:
    if count > most:
        raise InputError(f"is past the limit of {most:,} {unit}; cut or thin it", source=path)


def count_words(file: IO[bytes]) -> int:
    """Count the runs of visible characters in the rest of a file."""
    words, last = 0, b" "
    while chunk := file.read(1 << 20):
        visible = np.frombuffer(last + chunk, np.uint8) > ord(" ")
        words, last = words + int(np.count_nonzero(visible[1:] & ~visible[:-1])), chunk[-1:]
    return words


def choose(options: FileOptions, parts: list[str], noun: str) -> str:
    """Return the sheet, layer or band that `layer` names, or the only one."""
    if options.layer in parts or (options.layer is None and len(parts) == 1):
        return options.layer or parts[0]
    cure = f"set {options.key('layer')} to one of {', '.join(map(shown, parts[:15]))}"
    cure = cure if parts else "export it again"
    raise InputError(f"has {len(parts)} {noun}; {cure}", source=options.path)


@contextmanager
def expecting(what: str, path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into one line."""
    errors += OSError, EOFError, ValueError, zlib.error
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except errors:
        raise InputError(f"is not a whole {what}; save it again", source=path) from None


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a file's bytes, unpacking a .gz as it is read."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with expecting(f"{path.suffix} file", path), opener(path, "rb") as file:
        yield file


def read_utf8(path: Path, encoding: str | None, most_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Return a file's text, with every kind of line end as "\\n". Pieces spare memory and time."""
    text, lines, line_ends = io.BytesIO(), 0, io.IncrementalNewlineDecoder(None, translate=True)
    with opened(path) as file:
        chunks = iter(lambda: file.read(1 << 18), b"")
        # A stray byte stays as its code, so names that hold one stay distinct.
        for piece in webencodings.iter_decode(chunks, encoding or "utf-8", "backslashreplace")[0]:
            text.write(data := line_ends.decode(piece).encode())
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            check_limit(file.tell(), most_bytes, "bytes", path)  # as unpacked
            check_limit(lines, MAX_ROWS, "rows", path)
    return text.getvalue()
