"""Changes to a scenario's tables, from `--set KEY=VALUE` or from Python."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from abm.scenario.errors import InputError, shown
from abm.scenario.fields import locate
from abm.scenario.kinds import DEFAULT_KINDS

Overrides: TypeAlias = Mapping[str, Any] | Iterable[str | tuple[str, Any]] | None


def parse_value(text: str) -> Any:
    """Read TOML, or else a bare word. The word `none` stands for a key that is left out."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return None if text.strip().lower() == "none" else text.strip()


def as_pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    """Return (key, value) pairs from a mapping, from pairs or from KEY=VALUE texts."""
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    pairs = []
    for override in [overrides] if isinstance(overrides, str) else overrides or ():
        if isinstance(override, str):
            key, equals, text = override.partition("=")
            if not (key.strip() and equals):
                problem = f"{shown(override)} should be KEY=VALUE, such as users.count=1000"
                raise InputError(problem, source="--set")
            override = key.strip(), parse_value(text)
        pairs.append(override)
    return pairs


def apply(tables: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key in place. A table replaces the table; None removes the key."""
    *parents, name = key.split(".")
    table: Any = tables
    for part in parents:
        if isinstance(table, list) and part.isdecimal() and int(part) < len(table):
            table = table[int(part)]
        elif isinstance(table, dict):
            table = table.setdefault(part, {})
    if not isinstance(table, dict):
        raise InputError(f"{'.'.join(parents)} is not a table; set it whole", key)
    if name == "kind" and parents and value != table.get(name, DEFAULT_KINDS.get(parents[-1])):
        table.clear()
    if value is None:
        table.pop(name, None)
    else:
        table[name] = locate(value, Path.cwd())
