"""`simulate` and `read_result`: they join the model, the probes, the recorder and the report."""

import heapq
import itertools
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Final

from tqdm import tqdm

from abm.analysis.convergence import ConvergenceProbe
from abm.analysis.energy import EnergyProbe
from abm.analysis.events import EventsProbe
from abm.analysis.geojson import GeoJsonProbe
from abm.analysis.measures import MeasuresProbe
from abm.analysis.metered import MeterProbe
from abm.analysis.on_sites import OnSitesProbe
from abm.analysis.own_measures import OwnMeasuresProbe
from abm.analysis.rates import RatesProbe
from abm.analysis.sampling import OptimumProbe
from abm.loading import load
from abm.model import CoverageModel, make_model
from abm.results.checksums import write_checksums
from abm.results.folder import new_folder, write_json
from abm.results.presence import Presence
from abm.results.probes import CollectorProbe, PolicyProbe, Probe, UsersProbe
from abm.results.reader import RunFiles
from abm.results.recorder import Recorder
from abm.scenario import Scenario
from abm.scenario.fields import typed_path
from abm.scenario.reading import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# They finish in this order, so each may use the figures of those before it.
PROBES: Final[list[type[Probe]]] = [
    UsersProbe,
    PolicyProbe,
    CollectorProbe,
    OptimumProbe,
    OnSitesProbe,
    ConvergenceProbe,
    MeasuresProbe,
    EventsProbe,
    RatesProbe,
    MeterProbe,
    EnergyProbe,
    GeoJsonProbe,
    OwnMeasuresProbe,
]
# Steps run in blocks, between which Ctrl-C and the progress bar get their turn.
BLOCK_S: Final = 0.1
BLOCK_ROWS: Final = 1 << 17


class _Bar(tqdm):
    """A progress bar for one process. tqdm's own lock would start another, to watch over it."""


_Bar.set_lock(threading.RLock())


class Result(RunFiles):
    """A run's summary, its tables as DataFrames, and its figures."""

    def figures(self, columns: int | None = None) -> dict[str, "Figure"]:
        """Return the report's matplotlib figures, by name, for 1 or 2 of a paper's columns."""
        from abm.report.run.page import figures

        return {name: each.figure for name, each in figures(self, columns).items() if each.figure}

    def write_report(self, folder: str | Path | None = None, columns: int | None = None) -> Path:
        """Write report.html and figures/ to a folder: by default, the run's own."""
        from abm.report.run.page import write_report

        folder = typed_path(folder or self.folder or new_folder(None, "report"))
        return write_report(self, folder, columns)

    def _repr_html_(self) -> str:
        from abm.report.run.page import notebook_html

        return notebook_html(self)


def read_result(folder: str | Path) -> Result:
    """Open the folder of a run, finished or not."""
    return Result(typed_path(folder))


def simulate(
    scenario: Source,
    out: str | Path | None = None,
    *,
    progress: bool = False,
    full: bool = True,
    probes: Sequence[type[Probe]] = (),
) -> Result:
    """Run a scenario. Its files go to the new folder `out`, or else stay in memory.

    With `full` off, thinned curves stand in for the per-step tables. Ctrl-C closes the files,
    marks them unfinished, and is then raised as usual.
    """
    model = make_model(load(scenario))
    Presence.of(model)  # it may take a while, and Ctrl-C has nothing to save yet
    if out is not None:
        folder = new_folder(out)
        _record(model, folder, progress, full, probes)
        return Result(folder)
    with tempfile.TemporaryDirectory(prefix="skycover-") as scratch:
        _record(model, Path(scratch), progress, full, probes)
        return Result.in_memory(Path(scratch))


def probes_of(scenario: Scenario) -> list[type[Probe]]:
    if not scenario.output.hindsight:
        return PROBES
    from abm.analysis.hindsight.probe import HindsightProbe  # SciPy's part is slow to import

    return [*PROBES, HindsightProbe]


def _record(
    model: CoverageModel, folder: Path, progress: bool, full: bool, extra: Sequence[type[Probe]]
) -> None:
    total = model.settings.time.total_steps
    bar = _Bar(total=total, unit="step", delay=1, leave=False, disable=None if progress else True)
    with bar, _holding_ctrl_c() as interrupted:
        recorder = Recorder(model, folder, full)
        usual = probes_of(model.settings)
        # An extra probe that extends a usual one takes its place.
        kinds = [next((new for new in extra if issubclass(new, kind)), kind) for kind in usual]
        probes = [kind(model, folder) for kind in dict.fromkeys((*kinds, *extra))]
        try:
            block, most = 1, BLOCK_ROWS // len(model.stations)
            for step, probe in _looks(probes, total):
                while model.steps_done <= step and not interrupted.is_set():
                    started_s = perf_counter()
                    rows = model.record(min(block, step + 1 - model.steps_done))
                    fits = int(len(rows) * BLOCK_S / (perf_counter() - started_s + 1e-9))
                    block = max(1, min(fits, 8 * block, most))
                    recorder.add(rows)
                    for each in probes:
                        each.watch(rows)
                    bar.update(len(rows))
                if interrupted.is_set():
                    break
                if probe:
                    probe.look()
        finally:
            Presence.of(model).take_out(model)
            recorder.close()
        summary = recorder.summary()
        for probe in probes:
            for steps in () if interrupted.is_set() else probe.afterwards():
                bar.total = max(bar.total, total * -(-(bar.n + steps) // total))
                bar.update(steps)
                if interrupted.is_set():
                    break
            summary["finished"] &= not interrupted.is_set()
            probe.finish(summary)
        write_json(folder / "summary.json", summary)
        write_checksums(folder)


def _looks(probes: list[Probe], total: int) -> Iterator[tuple[int, Probe | None]]:
    """Yield each probe with each step after which it looks, in order, and then the last step."""
    each = (zip(probe.steps(), itertools.repeat(probe)) for probe in probes)
    yield from heapq.merge(*each, key=lambda look: look[0])
    yield total - 1, None


@contextmanager
def _holding_ctrl_c() -> Iterator[threading.Event]:
    """Hold the first Ctrl-C back until the block ends, so that no file is cut off mid-row."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def hold(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
