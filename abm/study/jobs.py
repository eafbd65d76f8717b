"""What a worker does: check a combination, or run one."""

import tempfile
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from abm.loading import load
from abm.results.study import pack_run, scenario_name
from abm.scenario import InputError
from abm.study.kit import Kit

# A Dask worker's threads share one registry of kinds, and would only fight for the interpreter.
_ONE_AT_A_TIME: Final = threading.Lock()
_PACKAGE: Final = Path(__file__).parents[1]


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""


def check(kit: Kit, combination: int) -> InputError | None:
    """Return what building the model finds wrong with the input, such as a policy's fit."""
    from abm.model import CoverageModel

    with _ONE_AT_A_TIME:
        try:
            CoverageModel(kit.install() / scenario_name(combination))
        except InputError as error:
            return InputError(error.problem, error.key, Path(error.source).name)
        except (Exception, SystemExit):
            pass  # a fault in the code: its runs will fail, and show it
    return None


def run(kit: Kit, combination: int, seed: int) -> bytes | Failure:
    """Return the contents of the run's file."""
    from abm.api import simulate

    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="skycover-") as scratch:
        try:
            scenario = load(kit.install() / scenario_name(combination), {"seed": seed})
            result = simulate(scenario, scratch, full=False)
            return pack_run(result.summary, result.curves, result.optimum)
        except InputError as error:
            return Failure(str(error))
        except (Exception, SystemExit) as error:
            return failure_of(error)


def failure_of(error: BaseException) -> Failure:
    """Describe an error, with its traceback from where it leaves Skycover's own code."""
    while type(error.__cause__) is type(error):  # SimPy raises a copy, from the first
        error = error.__cause__ or error
    report = traceback.TracebackException.from_exception(error)
    ours = [Path(frame.filename).is_relative_to(_PACKAGE) for frame in report.stack]
    del report.stack[: ours.index(False) if False in ours else 0]
    cause = ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])
    return Failure(cause, "".join(report.format()))
