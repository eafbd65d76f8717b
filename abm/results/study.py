"""A study's folder, read back, and the file that holds one of its runs."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt

from abm import __version__
from abm.results.checksums import CHECKSUMS, DAMAGE, Checksums, saved_tables
from abm.scenario import InputError

if TYPE_CHECKING:
    import pandas as pd

STUDY_FORMAT: Final = 2
DAMAGED: Final = "is damaged or cut short"
# The same in every run of a study, so not worth a column.
UNLISTED: Final = ("format", "version", "finished")
# Of each sample of the optimum. Release 0.1.0 stored only the first two.
SAMPLE_COLUMNS: Final = (
    "run_step",
    "covered",
    "bound",
    "achieved",
    "first_step",
    "stop_step",
    "holds",
)
OBJECTIVE_COLUMNS: Final = ["objective", "objective_bound", "achieved_objective"]


def is_figure(key: str) -> bool:
    """Whether a key of a run's summary holds a number."""
    return key not in (*UNLISTED, "told_more") and not key.endswith(("_outcome", "_label", "_unit"))


def scenario_name(combination: int) -> str:
    return f"scenarios/{combination}.toml"


def run_name(combination: int, seed: int) -> str:
    return f"runs/{combination}-{seed}.npz"


def pack_run(summary: dict[str, Any], curves: Any, optimum: Any, parts: Any = None) -> bytes:
    """Return a run's summary, thinned curves and samples of the optimum, as an .npz file.

    `parts` are the curves of an objective that is not the count.
    """
    columns = list(SAMPLE_COLUMNS)
    samples = np.empty((0, len(columns))) if optimum is None else optimum.reindex(columns=columns)
    samples = np.asarray(samples, float)
    arrays: dict[str, Any] = {
        "summary": json.dumps(summary).encode(),
        "run_step": curves.index.to_numpy(),
        "served": curves.to_numpy(np.float32),
        "optimum": samples[:, :2],
        "samples": samples[:, 2:],
    }
    if parts is not None:
        found = np.empty((0, 3)) if optimum is None else optimum[OBJECTIVE_COLUMNS].to_numpy(float)
        arrays |= {"parts": parts.to_numpy(np.float32), "optimum_objective": found}
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


class Value(BaseModel):
    """One value of a varied key."""

    label: str
    cell: bool | int | float | str
    """What stands for it in runs.csv."""
    value: str
    """It, spelt in full."""


class Entry(BaseModel):
    """One combination. The digests tell whether a study has changed."""

    levels: list[NonNegativeInt]
    """Which value of each varied key it has."""
    scenario: str
    code: dict[str, str]


class FailedRun(BaseModel):
    combination: NonNegativeInt
    seed: int
    cause: str


class Manifest(BaseModel):
    """study.json."""

    format: int = STUDY_FORMAT
    version: str = __version__
    finished: bool = False
    title: str
    measure: str
    step_anova: bool
    figure_columns: int = 2
    seeds: list[int]
    vary: dict[str, list[Value]]
    combinations: list[Entry]
    failures: list[FailedRun] = []

    def levels(self, combination: int) -> dict[str, Value]:
        places = zip(self.vary, self.combinations[combination].levels, strict=True)
        return {key: self.vary[key][place] for key, place in places}


def _read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / "study.json").read_bytes())
        if content["format"] <= STUDY_FORMAT:
            manifest = Manifest.model_validate(content)
            failed = (failure.combination for failure in manifest.failures)
            for number in (*range(len(manifest.combinations)), *failed):
                manifest.levels(number)
            return manifest
    except (*DAMAGE, TypeError):
        problem = "has no readable study.json; give the folder of a study, or a new one"
        raise InputError(problem, source=folder) from None
    raise InputError("was written by a later version; upgrade Skycover", source=folder)


class DamagedFile(InputError):
    """A stored file is not what was written."""


class StudyFiles:
    """Combinations go by their numbers, from 0."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.plan = folder, _read_manifest(folder)
        self.seeds, self.vary, self.levels = self.plan.seeds, self.plan.vary, self.plan.levels
        self.combinations = range(len(self.plan.combinations))
        listing = folder / CHECKSUMS
        self.checksums = Checksums(listing.read_bytes() if listing.is_file() else b"")
        if self.checksums.refute("study.json", folder / "study.json"):
            raise DamagedFile(f"{DAMAGED}; copy the folder again", source=folder / "study.json")

    def _damaged(self, name: str, problem: str = DAMAGED) -> DamagedFile:
        cure = "copy the folder again, or repeat the study with it as --out"
        return DamagedFile(f"{problem}; {cure}", source=self.folder / name)

    def _bytes(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if self.checksums.refute(name, content):
            raise self._damaged(name)
        return content

    def settings(self, combination: int) -> dict[str, Any]:
        """Return the tables of a combination's scenario."""
        try:
            return saved_tables(self._bytes(name := scenario_name(combination)).decode())
        except FileNotFoundError:
            raise self._damaged(name, "is missing") from None
        except DAMAGE:
            raise self._damaged(name) from None

    def run(self, combination: int, seed: int) -> dict[str, NDArray[Any]]:
        """Return a run's arrays; none if it is not finished.

        `served` has a row for each `run_step`, and a column for each station. Each row of
        `optimum` holds a step and the users that the best placement on the sites then covers;
        `samples` has the rest of SAMPLE_COLUMNS. Where the objective is not the count, `parts` is
        like `served`, and `optimum_objective` has each sample's OBJECTIVE_COLUMNS.
        """
        name = run_name(combination, seed)
        try:
            with np.load(io.BytesIO(self._bytes(name)), allow_pickle=False) as archive:
                arrays = {key: archive[key] for key in ("summary", "run_step", "served", "optimum")}
                arrays |= {k: archive[k] for k in ("parts", "optimum_objective") if k in archive}
                unknown = np.full((len(arrays["optimum"]), len(SAMPLE_COLUMNS) - 2), np.nan)
                return arrays | {"samples": archive.get("samples", unknown)}
        except FileNotFoundError:
            return {}
        except DAMAGE:
            raise self._damaged(name) from None

    @cached_property
    def summaries(self) -> dict[tuple[int, int], bytes]:
        """Each finished run's summary, by combination and seed. As JSON, they take little room."""
        places = ((number, seed) for number in self.combinations for seed in self.seeds)
        return {place: run["summary"].item() for place in places if (run := self.run(*place))}

    def summary(self, combination: int, seed: int) -> dict[str, Any]:
        figures = json.loads(self.summaries[combination, seed])
        return {key: value for key, value in figures.items() if key not in UNLISTED}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each finished run, in the order of the study."""
        for number in self.combinations:
            cells = {key: level.cell for key, level in self.levels(number).items()}
            for seed in self.seeds:
                if (number, seed) in self.summaries:
                    figures = {
                        f"{key}.count" if key in cells else key: value  # users, stations
                        for key, value in self.summary(number, seed).items()
                    }
                    yield cells | {"seed": seed} | figures | {"combination": number}

    def columns(self) -> list[str]:
        names = dict.fromkeys([*self.vary, "seed"])
        for row in self.rows():
            names |= dict.fromkeys(row)
        return list(names)

    @property
    def runs(self) -> "pd.DataFrame":
        """The table of runs.csv."""
        import pandas as pd

        columns = self.columns()
        rows = ([row.get(column) for column in columns] for row in self.rows())
        table = pd.DataFrame(rows, columns=columns)
        return table.astype({name: float for name in table if table[name].isna().all()})
