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

POLICY_FORMAT: Final = 2
MAX_POLICY_BYTES: Final = 4_000_000_000
FIT: Final = ("kind", "stations", "sites_m")
DAMAGE: Final = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, ArithmeticError),
    *(RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def _fit(learners: Sequence[Learner]) -> Policy:
    """Return what a policy must share with a scenario. Each fleet has its own keys."""
    arrays: dict[str, Any] = {}
    for learner in learners:
        briefing = learner.briefing
        if learner.station == briefing.fleet.start:
            sites_m = learner.sites_m
            if np.ptp(briefing.site_altitudes_m):
                sites_m = np.column_stack([sites_m, briefing.site_altitudes_m])
            values = learner.kind, len(briefing.fleet), sites_m
            arrays |= {
                _key(name, learner.station): each for name, each in zip(FIT, values, strict=True)
            }
    return arrays


def _key(name: str, first: int) -> str:
    return f"{name}_from_{first}" if first else name


def save_policy(learners: Sequence[Learner], file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {"format": POLICY_FORMAT, **_fit(learners)}
    for learner in learners:
        for name, array in learner.policy().items():
            if np.asarray(array).dtype.hasobject:
                raise learner.misuse("policy", f"gave objects as {name!r}; give numbers or text")
            arrays[f"station_{learner.station}/{name}"] = array
    np.savez(file, **arrays)


def restore_policy(learners: Sequence[Learner], path: Path) -> None:
    """Give each learner its part of a saved policy, or say why that does not fit."""
    with _blaming(path, DAMAGE):
        arrays = _read(path)
        _check_fit(arrays, learners)
        parts: dict[int, Policy] = {learner.station: {} for learner in learners}
        for key, array in arrays.items():
            station, slash, name = key.partition("/")
            if slash:
                parts[int(station.removeprefix("station_"))][name] = array
        if not any(parts.values()):
            raise InputError("holds nothing that was learnt; give a learning run's policy.npz")
    learnt = {learner.briefing.fleet for learner in learners if parts[learner.station]}
    for learner in learners:
        # A fault in a user's own `restore` keeps its traceback.
        with _blaming(path, DAMAGE if learner.restore.__module__.startswith("abm.") else ()):
            if learner.briefing.fleet in learnt:
                learner.restore(parts[learner.station])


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
    if int(arrays["format"]) > POLICY_FORMAT:
        raise InputError("was saved by a later version; upgrade Skycover")
    wanted = _fit(learners)
    if {key for key in arrays if key.startswith(FIT)} != wanted.keys():
        raise InputError("was learnt by other fleets; use the same ones, in the same order")
    for first in sorted({learner.briefing.fleet.start for learner in learners}):
        kind, count, sites_m = (arrays[_key(name, first)] for name in FIT)
        own_kind, own_count, own_m = (wanted[_key(name, first)] for name in FIT)
        whose = f" (of the fleet from station {first} on)" if first else ""
        if str(kind) != own_kind:
            problem = f"was learnt by {kind}, not {own_kind}"
            raise InputError(f"{problem}; set learner.kind{whose} to match")
        if int(count) != own_count:
            problem = f"is for {count} stations, not {own_count}"
            raise InputError(f"{problem}; set stations.count{whose} to match")
        if sites_m.shape != own_m.shape or not np.allclose(sites_m, own_m):
            problem = f"was learnt on {len(sites_m)} sites that are not these {len(own_m)}"
            raise InputError(f"{problem}; use its area and stations.sites.spacing_m{whose}")
