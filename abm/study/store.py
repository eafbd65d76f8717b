"""Writes a study's folder. A run is on disk whole, or not at all, so any stop can be resumed."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree
from time import perf_counter
from typing import Any, Final

import filelock

from abm.results.folder import new_folder, whole_file, write_json
from abm.results.study import Entry, FailedRun, Manifest, StudyFiles, Value, run_name, scenario_name
from abm.scenario import InputError
from abm.study.kit import Kit, digest
from abm.study.labels import spell
from abm.study.own_kinds import own_kinds, source_of
from abm.study.plan import Plan

LOCK: Final = ".lock"
# What a spreadsheet takes for the start of a formula.
FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a new folder, or a study's, against other commands. One left empty is removed."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if "study.json" not in names and names - {LOCK, "study.json.part"}:
        raise InputError("already holds files of no study; give --out a new folder", source=folder)
    made = not folder.is_dir() and new_folder(folder)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError("is in use by a running study; wait for it", source=folder) from None
    try:
        with lock:
            yield
    finally:
        if made and not (folder / "study.json").exists():
            (folder / LOCK).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()


class Store:
    """Refuses a folder that holds another study. Nothing is written before `begin`."""

    def __init__(self, folder: Path, plan: Plan, kit: Kit) -> None:
        self.folder, self._kit, self._plan = folder, kit, _manifest(plan, kit)
        self._summaries: dict[tuple[int, int], bytes] = {}
        if (folder / "study.json").exists():
            earlier = StudyFiles(folder)
            self._summaries = earlier.summaries
            if change := _change(earlier, self._plan):
                problem = f"holds a different study: {change}"
                raise InputError(f"{problem}; undo that, or give --out a new folder", source=folder)
        # Seed by seed, so that a study that is cut short can still be compared.
        places = ((number, seed) for seed in plan.seeds for number in range(len(plan.combinations)))
        self.waiting = [place for place in places if place not in self._summaries]

    def begin(self) -> None:
        if self.waiting:  # an earlier report would not tell of the runs to come
            (self.folder / "report.html").unlink(missing_ok=True)
            rmtree(self.folder / "figures", ignore_errors=True)
        write_json(self.folder / "study.json", self._plan.model_dump())
        self._kit.write(self.folder)
        (self.folder / "runs").mkdir(exist_ok=True)
        self.files = StudyFiles(self.folder)
        self.files.summaries = self._summaries
        self._table_due_s = 0.0

    def add(self, combination: int, seed: int, content: bytes) -> None:
        with whole_file(self.folder / run_name(combination, seed)) as file:
            file.write(content)
        self._summaries[combination, seed] = self.files.run(combination, seed)["summary"].item()
        if (started_s := perf_counter()) >= self._table_due_s:
            self._write_table()
            self._table_due_s = started_s + 200 * (perf_counter() - started_s)

    def end(self, causes: dict[tuple[int, int], str]) -> None:
        """Bring the table up to date, and note the cause of each run that failed."""
        self._write_table()
        plan = self.files.plan
        plan.finished = len(self._summaries) == len(plan.seeds) * len(plan.combinations)
        plan.failures = [
            FailedRun(combination=number, seed=seed, cause=cause)
            for (number, seed), cause in sorted(causes.items())
        ]
        write_json(self.folder / "study.json", plan.model_dump())

    def _write_table(self) -> None:
        columns = self.files.columns()
        with (
            whole_file(self.folder / "runs.csv") as file,
            io.TextIOWrapper(file, "utf-8", newline="") as text,
        ):
            table = csv.writer(text)
            table.writerow(map(_as_text, columns))
            for row in self.files.rows():
                table.writerow(_as_text(row.get(column)) for column in columns)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _manifest(plan: Plan, kit: Kit) -> Manifest:
    places = {
        key: {level.label: place for place, level in enumerate(levels)}
        for key, levels in plan.vary.items()
    }
    return Manifest(
        title=plan.settings.title or f"Skycover study: {Path(plan.name).stem}",
        measure=plan.settings.measure,
        step_anova=plan.settings.step_anova,
        seeds=plan.seeds,
        vary={
            key: [
                Value(label=each.label, cell=each.cell, value=spell(each.value)) for each in levels
            ]
            for key, levels in plan.vary.items()
        },
        combinations=[
            Entry(
                levels=[places[key][level.label] for key, level in each.levels.items()],
                scenario=digest(kit.files[scenario_name(number)]),
                code={k.kind: digest(source_of(k).encode()) for k in own_kinds(each.scenario)},
            )
            for number, each in enumerate(plan.combinations)
        ],
    )


def _change(earlier: StudyFiles, now: Manifest) -> str:
    """Return what keeps a folder's runs from being this study's, if anything."""
    then = earlier.plan
    if then.seeds != now.seeds:
        return "its seeds differ"
    if list(then.vary) != list(now.vary) or len(then.combinations) != len(now.combinations):
        return "it has other combinations"
    if then.version != now.version:
        return f"it was run by Skycover {then.version}"
    begun = {number for number, _ in earlier.summaries}
    for number, (old, new) in enumerate(zip(then.combinations, now.combinations, strict=True)):
        if old.scenario != new.scenario:
            return f"a setting or an input file differs from its {scenario_name(number)}"
        if old.code != new.code and number in begun:  # a kind that only ever failed may be mended
            return f"the code of {' or '.join(new.code)} has changed"
    return ""
