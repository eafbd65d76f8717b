"""Short names for the values of a varied key."""

from collections.abc import Mapping
from typing import Any


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested tables as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def spell(value: Any) -> str:
    """Return a value in full."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {spell(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(spell, value)) + "]"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def name_values(values: list[Any]) -> list[str]:
    """Name each value. A table goes by its kind, and by what sets it apart from others of it."""
    tables = [flatten(value) for value in values if isinstance(value, Mapping)]
    return [
        _name_table(flatten(value), tables) if isinstance(value, Mapping) else spell(value)
        for value in values
    ]


def _name_table(table: dict[str, Any], tables: list[dict[str, Any]]) -> str:
    siblings = [other for other in tables if other.get("kind") == table.get("kind")]
    words = [spell(table["kind"])] if "kind" in table else []
    for key, value in table.items():
        differs = any(key not in other or other[key] != value for other in siblings)
        if differs or (len(siblings) == 1 and "kind" not in table):
            words.append(f"{key}={spell(value)}")
    return " ".join(words) or "default"
