"""`sweep`: check a study, run what is left of it, and report."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from abm.results.study import StudyFiles
from abm.scenario import InputError
from abm.scenario.overrides import Overrides
from abm.scenario.plugins import load_plugin
from abm.study import jobs
from abm.study.kit import pack
from abm.study.plan import Plan, StudySource, describe, read_plan, refusal
from abm.study.store import Store, claimed
from abm.study.workers import MAX_WORKERS, Workers, dask_workers, local_workers

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMED = 20


class StudyResult(StudyFiles):
    """A study's table of runs, its curves and its report."""

    def write_report(self, folder: str | Path | None = None) -> Path:
        """Write report.html and figures/ to a folder: by default, the study's own."""
        from abm.report.study_page import write_report

        return write_report(self, Path(folder or self.folder))


class RunsFailed(RuntimeError):
    """Some runs of a study failed. `runs` is the table of the others."""

    def __init__(self, message: str, runs: "pd.DataFrame") -> None:
        super().__init__(message)
        self.runs = runs


def read_study(folder: str | Path) -> StudyResult:
    """Open the folder of a study, finished or not."""
    return StudyResult(Path(folder))


def sweep(
    study: StudySource,
    overrides: Overrides = None,
    out: str | Path | None = None,
    workers: int | None = None,
    plugins: Iterable[str | Path] = (),
    *,
    seeds: int | Iterable[int] | None = None,
    scheduler: str | None = None,
    report: bool = True,
    progress: bool = False,
) -> "pd.DataFrame":
    """Run a study, and return a row for each run.

    `study` is a path, a bundled name, or a dict of a study's keys. With `out`, its files and its
    report go to that folder, and a study that was cut short there is resumed. If some runs fail,
    the others finish, and then `RunsFailed` is raised.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"should be from 1 to {MAX_WORKERS:,}, not {workers}", "workers")
    for path in plugins:
        load_plugin(path)
    plan = read_plan(study, overrides, seeds)
    kit, failures = pack(plan), dict[tuple[int, int], jobs.Failure]()
    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory(prefix="skycover-")))
        stack.enter_context(claimed(folder))
        store = Store(folder, plan, kit)
        with (
            dask_workers(kit, scheduler)
            if scheduler
            else local_workers(kit, workers, max(1, len(store.waiting)))
        ) as pool:
            failures = _run(plan, store, pool, progress)
        runs = store.files.runs
    if failures:
        raise RunsFailed(_account(plan, failures), runs)
    return runs


def _run(
    plan: Plan, store: Store, pool: Workers, progress: bool
) -> dict[tuple[int, int], jobs.Failure]:
    total, failures = len(plan.seeds) * len(plan.combinations), {}
    done = total - len(store.waiting)
    options: dict[str, Any] = {"unit": "run", "leave": False, "smoothing": 0.05}
    with tqdm(total=total, initial=done, disable=None if progress else True, **options) as bar:
        unchecked = sorted({(number,) for number, _ in store.waiting})
        for (number,), error in pool.each(jobs.check, unchecked):
            if isinstance(error, InputError):
                raise refusal(plan.name, plan.combinations[number].levels, error)
        store.begin()
        bar.unpause()
        try:
            for (number, seed), outcome in pool.each(jobs.run, store.waiting):
                if isinstance(outcome, jobs.Failure):
                    failures[number, seed] = outcome
                    bar.set_postfix(failed=len(failures), refresh=False)
                else:
                    store.add(number, seed, outcome)
                bar.update()
        finally:
            store.end(
                [
                    {"combination": number, "seed": seed, "cause": failure.cause}
                    for (number, seed), failure in sorted(failures.items())
                ]
            )
    return failures


def _account(plan: Plan, failures: dict[tuple[int, int], jobs.Failure]) -> str:
    """Name the failed runs with their causes, after one traceback for each cause."""
    named = sorted(failures.items())[:MOST_NAMED]
    tracebacks = dict.fromkeys(failure.traceback for _, failure in named if failure.traceback)
    lines = [f"{len(failures):,} of {len(plan.seeds) * len(plan.combinations):,} runs failed"]
    for (number, seed), failure in named:
        run = ", ".join(filter(None, (describe(plan.combinations[number].levels), f"seed {seed}")))
        lines.append(f"  {run}: {failure.cause}")
    if len(failures) > MOST_NAMED:
        lines.append(f"  and {len(failures) - MOST_NAMED:,} more, which study.json names")
    return "\n".join([*lines, *(f"\n{text.rstrip()}" for text in list(tracebacks)[:3])])
