"""From a file and its overrides to checked settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from abm.scenario import files
from abm.scenario.errors import InputError, explain, shown
from abm.scenario.fields import locate
from abm.scenario.overrides import apply
from abm.scenario.schema import Scenario

Source: TypeAlias = str | Path | Mapping[str, Any] | Scenario


def read(source: Source, overrides: list[tuple[str, Any]]) -> Scenario:
    """Return the settings as they were given. A key that was left out is still left out."""
    if isinstance(source, Scenario):
        tables = source.as_given.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    elif isinstance(source, Mapping):
        tables = locate(source, Path.cwd())
    elif not isinstance(source, str | PathLike):
        raise InputError(
            f"should be a path, a bundled name or a dict of tables, not {shown(source)}"
        )
    elif not (tables := files.read_toml(files.find(source))):
        raise InputError("is empty; to start from a bundled one, see python -m abm.scenarios")
    if tables.get("fleets"):  # so that only stations.count can add stations to them
        tables.setdefault("stations", {"count": 0})
    for key, value in overrides:
        apply(tables, key, value)
    try:
        return Scenario.model_validate(tables)
    except ValidationError as error:
        raise explain(error) from None


@contextmanager
def blaming(source: Source, overrides: list[tuple[str, Any]]) -> Iterator[None]:
    """Name the scenario file in errors that name no file, and say where an override is at fault."""
    try:
        yield
    except InputError as error:
        if error.source:
            raise
        name = str(source) if isinstance(source, str | Path) else "scenario"
        keys = [key for key, _ in overrides]
        if any(
            f"{error.key}.".startswith(f"{key}.") or key.startswith(f"{error.key}.") for key in keys
        ):
            name += " (as overridden)"
        raise InputError(error.problem, error.key, name) from None
