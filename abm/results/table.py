"""A Parquet table that is written as the run goes."""

from pathlib import Path
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from abm.results.folder import unfinished

ROWS_PER_GROUP: Final = 1 << 17


class Table:
    """Holds at most about one row group in memory. No rows, no file."""

    def __init__(self, path: Path) -> None:
        self._path, self._rows, self._whole = path, 0, True
        self._waiting: list[dict[str, NDArray[Any]]] = []
        self._writer: pq.ParquetWriter | None = None

    def append(self, **columns: Any) -> None:
        """Add rows. Columns are broadcast against each other, and flattened."""
        arrays = [array.flatten() for array in np.broadcast_arrays(*columns.values())]
        self._waiting.append(dict(zip(columns, arrays, strict=True)))
        self._rows += len(arrays[0])
        if self._rows >= ROWS_PER_GROUP or len(self._waiting) >= 1_000:
            self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        table = pa.table(
            {
                name: np.concatenate([part[name] for part in self._waiting])
                for name in self._waiting[0]
            }
        )
        self._waiting, self._rows, self._whole = [], 0, False
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                unfinished(self._path), table.schema, use_dictionary=False, write_statistics=False
            )
        self._writer.write_table(table)
        self._whole = True

    def close(self) -> None:
        """Give the file its name, unless a write failed, as on a full disk."""
        if not self._whole:
            return
        self._flush()
        if self._writer:
            self._writer.close()
            unfinished(self._path).replace(self._path)


def write_table(path: Path, **columns: Any) -> None:
    """Write a table whose rows are all at hand."""
    table = Table(path)
    table.append(**columns)
    table.close()
