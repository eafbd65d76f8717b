"""Result folders: never overwritten, and no file in one is ever half written."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from abm.scenario import InputError


def free_folder(out: str | Path | None, name: str) -> Path:
    """Return `out` if it holds nothing, or without one, an unused name under results/."""
    if out is None:
        # The random part keeps runs that start in the same second apart.
        return Path("results", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    if Path(out).is_dir() and any(Path(out).iterdir()):
        raise InputError("already holds files; give --out a new folder", source=out)
    return Path(out)


def new_folder(out: str | Path | None, name: str = "") -> Path:
    """Make the folder that `free_folder` names."""
    folder = free_folder(out, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot be made a folder ({error.strerror}); give --out another one"
        raise InputError(problem, source=folder) from None
    return folder


def unfinished(path: Path) -> Path:
    """Return the name under which a file is written, until it is whole."""
    return path.with_name(f"{path.name}.part")


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes its name only once all of it is written."""
    try:
        with unfinished(path).open("wb") as file:
            yield file
        unfinished(path).replace(path)
    finally:
        unfinished(path).unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")
