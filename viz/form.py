"""The settings' controls, built from their schema.

A visitor may set numbers, switches and named choices, and never free text: that could be a path.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from types import EllipsisType, NoneType
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args, get_origin

from abm.scenario import KINDS, Scenario, Settings
from abm.scenario.fleets import Stations
from abm.scenario.places import PointSettings
from viz.docstrings import docstrings

Control: TypeAlias = dict[str, Any]

# These keys come first, and then these tables, open. The rest follow, closed.
FIRST_KEYS: Final = {"seed": "Seed", "users.count": "Users", "stations.count": "Stations"}
OPEN_TABLES: Final = ("", "users.mobility", "learner")
LEFT_OUT: Final = ("output", "events")
# What a fleet that does not move has no use for.
OF_MOVERS: Final = {*Stations.model_fields, "learner"} - {
    *PointSettings.model_fields,
    *("count", "altitude_m", "start_m", "airframe", "capacity"),
}
NUMERIC: Final = (int, float, NoneType, EllipsisType)


def controls(given: Scenario, filled: Scenario, picked: Scenario) -> dict[str, Control]:
    """Return the controls by key. `picked` is the scenario as it was before any change."""
    own = dict(picked.as_given.leaves())
    return {each["key"]: each for each in _controls(given, dict(filled.leaves()), own)}


def tables(scenario: Scenario, picked: Scenario) -> list[dict[str, Any]]:
    """Return the controls, by table, but for a radio or a learner that no fleet takes."""
    given, grouped = scenario.as_given, {name: list[Control]() for name in OPEN_TABLES}
    for key, control in controls(given, scenario, picked).items():
        grouped.setdefault("" if key in FIRST_KEYS else key.rpartition(".")[0], []).append(control)
    for family in () if given.stations.count else ("radio", "learner"):
        of_fleets = (grouped.get(f"fleets.{name}.{family}") for name in given.fleets)
        if all(kind["text"] for kind, *_ in filter(None, of_fleets)):
            del grouped[family]
    return [
        {"name": name, "open": name in OPEN_TABLES or name.endswith(".learner"), "controls": each}
        for name, each in grouped.items()
    ]


def family_of(key: str) -> str | None:
    """Return the family of kinds from which a key picks one, if it does."""
    *_, family, name = "", *key.split(".")
    return family if name == "kind" and family in KINDS else None


def text_of(value: Any) -> str:
    """Return a value as `--set` takes it, and a file by its name."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(text_of, value))}]"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value) if isinstance(value, bool) else "" if value is None else str(value)


def _controls(
    given: Settings, filled: dict[str, Any], own: dict[str, Any], table: str = ""
) -> Iterator[Control]:
    fields = type(given).model_fields
    for name in sorted(fields.keys() - _unused(given), key=["kind", *fields].index):
        key, value, field = f"{table}.{name}".lstrip("."), getattr(given, name), fields[name]
        if key == "fleets":
            for fleet, settings in value.items():
                yield from _controls(settings, filled, own, f"{key}.{fleet}")
        elif family_of(f"{key}.kind") and KINDS[name]:
            yield _kind(f"{key}.kind", value, filled, own, optional=field.default is None)
            yield from _controls(value, filled, own, key) if value else ()
        elif isinstance(value, Settings):
            yield from _controls(value, filled, own, key)
        elif not family_of(key):
            locked = not _is_settable(field.annotation)
            follows = name not in given.model_fields_set and filled.get(key) != value
            if not (locked and value is None):
                shown = None if follows else value
                choices = _choices(field.annotation)
                about = field.description or docstrings(type(given)).get(name)
                yield _control(key, shown, filled.get(key), about, choices, locked)


def _unused(given: Settings) -> set[str]:
    unused = set()
    if isinstance(given, Scenario):
        unused |= {*LEFT_OUT, *([] if given.stations.count else ["stations"])}
    if isinstance(given, PointSettings) and not given.path:
        unused |= set(PointSettings.model_fields)
    if isinstance(given, Stations) and not given.moves:
        unused |= OF_MOVERS
    return unused


def _kind(
    key: str, settings: Any, filled: dict[str, Any], own: dict[str, Any], optional: bool
) -> Control:
    """The choices are the kinds that need no more than their name, and the scenario's own."""
    kinds = KINDS[str(family_of(key))]
    choices = [
        name
        for name, kind in kinds.items()
        if name == own.get(key)
        or not any(field.is_required() for field in kind.Settings.model_fields.values())
    ]
    about = kinds[filled[key]].__doc__ if key in filled else None
    return _control(
        key, settings and settings.kind, filled.get(key), about, [""] * optional + choices
    )


def _control(
    key: str, value: Any, filled: Any, about: str | None, choices: Any, locked: bool = False
) -> Control:
    return {
        "key": key,
        "label": FIRST_KEYS.get(key, key.rpartition(".")[2]),
        "text": text_of(value),
        "default": text_of(filled if value is None else None),
        "about": " ".join((about or "").split()),
        "choices": choices,
        "locked": locked,
    }


def _options(annotation: Any) -> Iterator[Any]:
    """Yield the plain types in an annotation, and its named choices as text."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal or annotation is bool:
        yield from map(text_of, arguments or (False, True))
    elif arguments:
        for inner in arguments[:1] if origin is Annotated else arguments:
            yield from _options(inner)
    else:
        yield EllipsisType if annotation is ... else annotation


def _is_settable(annotation: Any) -> bool:
    return all(isinstance(each, str) or each in NUMERIC for each in _options(annotation))


def _choices(annotation: Any) -> list[str] | None:
    options = ["" if each is NoneType else each for each in _options(annotation)]
    return options if all(isinstance(each, str) for each in options) else None
