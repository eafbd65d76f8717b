"""A run's files, read back."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Final, Self

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from abm.results.checksums import CHECKSUMS, DAMAGE, Checksums, saved_tables
from abm.results.folder import new_folder
from abm.results.recorder import FORMAT
from abm.scenario import InputError

ALWAYS_WRITTEN: Final = ("scenario.toml", "episodes.csv", "curves.parquet", "map.npz", "policy.npz")
CURE: Final = "copy the folder again, or repeat the run"


class RunFiles:
    """Each file is checked and read on first use. A table that the run did not write is None."""

    def __init__(self, folder: Path | None, contents: dict[str, bytes] | None = None) -> None:
        self.folder = folder and folder.absolute()  # files are read later, maybe from elsewhere
        self._contents = contents or {}
        try:
            self.summary: dict[str, Any] = json.loads(self._bytes("summary.json"))
            later = self.summary["format"] > FORMAT
            self._steps_done = 0 if later else int(self.summary["steps_done"])
        except (*DAMAGE, TypeError):
            problem = "has no readable summary.json; give the folder of one run"
            raise InputError(problem, source=folder) from None
        if later:
            raise InputError("was written by a later version; upgrade Skycover", source=folder)
        self._checksums, self._checked = Checksums(self._bytes(CHECKSUMS)), set[str]()
        self._check("summary.json")

    @classmethod
    def in_memory(cls, folder: Path) -> Self:
        """Read a folder whole, so that it can be deleted."""
        paths = [path for path in folder.rglob("*") if path.is_file()]
        return cls(None, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})

    def save(self, out: str | Path) -> Path:
        """Write the files to a new folder."""
        contents = (self.in_memory(self.folder) if self.folder else self)._contents
        for name in contents:
            self._check(name)
        folder = new_folder(out)
        for name in sorted(contents, key=lambda name: name == "summary.json"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents[name])
        return folder

    def _open(self, name: str) -> IO[bytes] | Path | None:
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        return io.BytesIO(self._contents[name]) if name in self._contents else None

    def _bytes(self, name: str) -> bytes:
        file = self._open(name)
        return file.read_bytes() if isinstance(file, Path) else file.read() if file else b""

    def _check(self, name: str) -> None:
        content = self.folder / name if self.folder else self._contents[name]
        if name not in self._checked and self._checksums.refute(name, content):
            problem = f"is damaged or cut short: it is not the file that {CHECKSUMS} lists"
            raise InputError(f"{problem}; {CURE}", source=Path(self.folder or "", name))
        self._checked.add(name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[IO[bytes] | Path | None]:
        """Yield a file, or None if the run did not write it. A lost or damaged one is an error."""
        file, source = self._open(name), Path(self.folder or "", name)
        always = self.summary.get("finished") and name in ALWAYS_WRITTEN
        if not file and (always or name in self._checksums.digests):
            raise InputError(f"is missing; {CURE}", source=source)
        try:
            if file:
                self._check(name)
            yield file
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"is damaged or cut short; {CURE}", source=source) from error

    def table(self, name: str) -> pd.DataFrame | None:
        """Return the table `name`.parquet."""
        with self._reading(f"{name}.parquet") as file:
            if not file:
                return None
            with pq.ParquetFile(file) as table:  # pandas would first import Arrow's data sets
                return table.read().to_pandas()

    def batches(self, name: str, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield a long table piece by piece."""
        with self._reading(f"{name}.parquet") as file:
            if not file:
                return
            with pq.ParquetFile(file) as table:
                for group in range(table.num_row_groups):
                    yield table.read_row_group(group, columns).to_pandas()

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """Return the arrays in `name`.npz."""
        with self._reading(f"{name}.npz") as file:
            if not file:
                return {}
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The scenario's tables, with every default filled in."""
        with self._reading("scenario.toml"):
            return saved_tables(self.scenario_toml)

    @cached_property
    def scenario_toml(self) -> str:
        with self._reading("scenario.toml"):
            return self._bytes("scenario.toml").decode()

    @cached_property
    def steps(self) -> pd.DataFrame | None:
        return self.table("steps")

    @cached_property
    def stations(self) -> pd.DataFrame | None:
        return self.table("stations")

    @cached_property
    def users(self) -> pd.DataFrame | None:
        return self.table("users")

    @cached_property
    def optimum(self) -> pd.DataFrame | None:
        return self.table("optimum")

    @cached_property
    def episodes(self) -> pd.DataFrame | None:
        with self._reading("episodes.csv") as file:
            if not file:
                return None
            table = pd.read_csv(file)
            lacks_rows = len(table) * self.settings["time"]["steps"] < self._steps_done
            if lacks_rows or not self._bytes("episodes.csv").endswith(b"\n"):
                raise EOFError
            return table

    @cached_property
    def curves(self) -> pd.DataFrame | None:
        """Each station's mean count in up to 1,000 spans, by each span's middle step."""
        return self._curves_of("served")

    @cached_property
    def objective_curves(self) -> pd.DataFrame | None:
        """The same for its part of the objective, where that is not the count."""
        return self._curves_of("objective")

    def _curves_of(self, column: str) -> pd.DataFrame | None:
        if (table := self.table("curves")) is None or column not in table:
            return None
        with self._reading("curves.parquet"):
            table["run_step"] += (table["steps"] - 1) / 2
            return table.pivot(index="run_step", columns="station", values=column)

    @cached_property
    def map(self) -> dict[str, NDArray[Any]]:
        return self.arrays("map")

    @cached_property
    def policy(self) -> dict[str, NDArray[Any]]:
        return self.arrays("policy")
