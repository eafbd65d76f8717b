"""policy.npz: what every station learnt, saved and restored."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Final

import numpy as np

from abm.learning.base import Learner, Policy
from abm.scenario import InputError

POLICY_FORMAT: Final = 1
MAX_POLICY_BYTES: Final = 4_000_000_000
DAMAGE: Final = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, ArithmeticError),
    *(RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def save_policy(learners: Sequence[Learner], file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {
        "format": POLICY_FORMAT,
        "kind": learners[0].kind,
        "stations": len(learners),
        "sites_m": learners[0].sites_m,
    }
    for learner in learners:
        for name, array in learner.policy().items():
            if np.asarray(array).dtype.hasobject:
                raise learner.misuse("policy", f"gave objects as {name!r}; give numbers or text")
            arrays[f"station_{learner.station}/{name}"] = array
    np.savez(file, allow_pickle=False, **arrays)


def restore_policy(learners: Sequence[Learner], path: Path) -> None:
    """Give each learner its part of a saved policy, or say why that does not fit."""
    with _blaming(path, DAMAGE):
        arrays = _read(path)
        _check_fit(arrays, learners)
        parts: list[Policy] = [{} for _ in learners]
        for key, array in arrays.items():
            station, slash, name = key.partition("/")
            if slash:
                parts[int(station.removeprefix("station_"))][name] = array
        if not any(parts):
            raise InputError("holds nothing that was learnt; give a learning run's policy.npz")
    # A fault in a user's own `restore` keeps its traceback.
    with _blaming(path, DAMAGE if learners[0].restore.__module__.startswith("abm.") else ()):
        for learner, part in zip(learners, parts, strict=True):
            learner.restore(part)


@contextmanager
def _blaming(path: Path, damage: tuple[type[Exception], ...]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, source=error.source or path) from None
    except damage:
        raise InputError("is damaged, or no policy; give a run's policy.npz", source=path) from None


def _read(path: Path) -> Policy:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_POLICY_BYTES:
            raise InputError(f"is past the limit of {MAX_POLICY_BYTES:,} bytes; use a smaller one")
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _check_fit(arrays: Policy, learners: Sequence[Learner]) -> None:
    kind, sites_m = learners[0].kind, learners[0].sites_m
    if int(arrays["format"]) > POLICY_FORMAT:
        raise InputError("was saved by a later version; upgrade Skycover")
    if str(arrays["kind"]) != kind:
        raise InputError(f"was learnt by {arrays['kind']}, not {kind}; set learner.kind to match")
    if int(arrays["stations"]) != len(learners):
        problem = f"is for {arrays['stations']} stations, not {len(learners)}"
        raise InputError(f"{problem}; set stations.count to match")
    if arrays["sites_m"].shape != sites_m.shape or not np.allclose(arrays["sites_m"], sites_m):
        problem = f"was learnt on {len(arrays['sites_m'])} sites that are not these {len(sites_m)}"
        raise InputError(f"{problem}; use its area and stations.sites.spacing_m")
