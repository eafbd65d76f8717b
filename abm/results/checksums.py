"""Finding damage in a folder of results: by SHA-256, in the form that `sha256sum -c` reads."""

import hashlib
import tomllib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final
from zipfile import BadZipFile

from pyarrow import ArrowException

from abm.results.folder import whole_file

CHECKSUMS: Final = "SHA256SUMS"
# What the libraries raise on a damaged file, in a folder that has no checksums to tell first.
DAMAGE: Final = (
    *(ValueError, LookupError, RuntimeError, OverflowError, OSError, EOFError),
    *(BadZipFile, zlib.error, ArrowException),
)
SAVED_TABLES: Final = {"time", "area", "users", "learner", "output"}


def saved_tables(toml: str) -> dict[str, Any]:
    """Parse a saved scenario. One that is cut short may still be TOML, but lacks a table."""
    tables = tomllib.loads(toml)
    if not tables.keys() >= SAVED_TABLES:
        raise EOFError
    return tables


def checksum(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(name: str, digest: str) -> bytes:
    return f"{digest}  {name}\n".encode()


def write_checksums(folder: Path, digests: Mapping[str, str] | None = None) -> None:
    """List some files' checksums, by name: by default, those of all that the folder holds."""
    if digests is None:
        paths = (path for path in folder.rglob("*") if path.is_file() and path.name != CHECKSUMS)
        digests = {path.relative_to(folder).as_posix(): checksum(path) for path in paths}
    with whole_file(folder / CHECKSUMS) as file:
        file.writelines(_line(name, digests[name]) for name in sorted(digests))


def append_checksum(folder: Path, name: str, digest: str) -> None:
    """List a file that is about to be written. Until it is, its earlier checksum holds too."""
    with (folder / CHECKSUMS).open("ab") as file:
        file.write(_line(name, digest))


class Checksums:
    """A folder's list. Release 0.1.0 wrote none, and nor does a run that is killed."""

    def __init__(self, listing: bytes) -> None:
        self.digests: dict[str, list[str]] = {}
        for line in listing.decode(errors="replace").splitlines():
            digest, _, name = line.partition("  ")
            self.digests.setdefault(name, []).append(digest)

    def refute(self, name: str, content: bytes | Path) -> bool:
        """Whether a file is listed, and is not what was written."""
        return name in self.digests and checksum(content) not in self.digests[name]
