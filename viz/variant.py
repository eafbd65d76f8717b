"""A listed scenario with a visitor's changes, which is what the page's address holds."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Final
from urllib.parse import urlencode

from abm.loading import load
from abm.scenario import KINDS, InputError, Scenario
from abm.scenario.overrides import parse_value
from viz import form

MOST_NAMED: Final = 4


class Variant:
    """`changes` holds a text for each key. Any that no control could have made is refused."""

    def __init__(self, name: str, picked: Scenario, changes: Mapping[str, str]) -> None:
        self.name, self.picked = name, picked
        kinds = self._checked(picked.as_given, {k: v for k, v in changes.items() if _is_kind(k)})
        overrides = self._kept_area(kinds)
        bare = picked.as_given
        for key, kind in kinds.items():
            table = key.removesuffix(".kind")
            settings = KINDS[str(form.family_of(key))][kind].Settings() if kind else None
            bare, overrides[table] = bare.changed(table, settings), {"kind": kind} if kind else None
        values = self._checked(bare, {k: v for k, v in changes.items() if not _is_kind(k)})
        overrides |= {key: parse_value(text) if text else None for key, text in values.items()}
        self.changes, self.scenario = kinds | values, load(picked, overrides)
        self.notice = ""  # on what else the last change did

    @property
    def query(self) -> str:
        return urlencode({"scenario": self.name} | self.changes)

    def changed(self, key: str, text: str) -> "Variant":
        """Return it with one control set, or raise `InputError`."""
        if not _is_kind(key):
            return Variant(self.name, self.picked, self.changes | {key: text})
        table = key.removesuffix("kind")
        others = {each: v for each, v in self.changes.items() if not each.startswith(table)}
        fresh = Variant(self.name, self.picked, others | {key: text})
        given, kept = dict(self.scenario.as_given.leaves()), dict[str, str]()
        settings = _table(self.scenario.as_given, table)
        for name in sorted(settings.model_fields_set - {"kind"} if settings else ()):
            with suppress(InputError):  # the new kind has no such key, or cannot take its value
                one = {table + name: form.text_of(given.get(table + name))}
                fresh, kept = Variant(self.name, self.picked, fresh.changes | one), kept | one
        fresh.notice = _notice(self.scenario, fresh.scenario, table, list(kept))
        return fresh

    def _checked(self, given: Scenario, changes: Mapping[str, str]) -> dict[str, str]:
        """Return those that change anything."""
        controls = form.controls(given, self.picked, self.picked)
        for key, text in changes.items():
            if key not in controls or controls[key]["locked"]:
                raise InputError("cannot be set here; use --set", key)
            if (choices := controls[key]["choices"]) and text not in choices:
                raise InputError("is none of the choices; pick one", key)
        texts = {key: text.strip() for key, text in changes.items()}
        same = {key: _own_text(given, key) for key in texts}
        return {key: text for key, text in texts.items() if text != same[key]}

    def _kept_area(self, kinds: Mapping[str, str]) -> dict[str, Any]:
        """An area that was fitted to the users' file stays when they come from elsewhere."""
        area = self.picked.area
        if self.picked.as_given.area or not area or not any(k.startswith("users.") for k in kinds):
            return {}
        return {"area": area.model_dump(exclude_none=True)}


def _is_kind(key: str) -> bool:
    return form.family_of(key) is not None


def _table(scenario: Scenario, table: str) -> Any:
    inner: Any = scenario
    for name in table.removesuffix(".").split(".") if table else ():
        inner = dict(inner)[name]
    return inner


def _own_text(given: Scenario, key: str) -> str:
    """Return a key's text as the scenario gives it: none, where it leaves the key out."""
    table, _, name = key.rpartition(".")
    settings = _table(given, table)
    is_given = settings and (name == "kind" or name in settings.model_fields_set)
    return form.text_of(getattr(settings, name)) if is_given else ""


def _notice(before: Scenario, after: Scenario, table: str, kept: list[str]) -> str:
    """Say which values a new kind has kept, and which others have moved with it."""
    old, new = dict(before.leaves()), dict(after.leaves())
    moved = [
        f"{key.removeprefix(table)} is now {form.text_of(value) or 'left out'}"
        for key, value in new.items()
        if old.get(key, value) != value and key != f"{table}kind"
    ]
    if len(moved) > MOST_NAMED:
        moved[MOST_NAMED:] = [f"{len(moved) - MOST_NAMED} more have changed"]
    names = ", ".join(key.removeprefix(table) for key in kept)
    return "; ".join([f"Kept {names}"] * bool(kept) + moved)
