"""One browser tab: its scenario and its run, and what its panel of settings asks for."""

import gc
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import anywidget
import traitlets

from abm.loading import load
from abm.model import make_model
from abm.scenario import InputError, Scenario
from abm.scenario.fields import is_file
from abm.scenario.files import bundled, to_toml
from viz import form, widgets
from viz.history import History
from viz.stage import Stage
from viz.variant import Variant


class Panel(anywidget.AnyWidget):
    """The scenario picker and the settings."""

    _esm = widgets.module("panel.js")
    form = traitlets.Dict(read_only=True).tag(sync=True)


class Tab:
    """`query` is that of its address. Where that is refused, it shows the opened scenario."""

    def __init__(self, opened: dict[str, Scenario], query: str = "") -> None:
        self._sources: dict[str, Any] = {**bundled(), **opened}
        self._variant = Variant(*next(iter(opened.items())), {})
        self._answered: object = None  # the panel's latest message
        self.stage, self.panel = Stage(["player", "map", "curves"], self.restart), Panel()
        self.panel.on_msg(self._hear)

        changes = dict(parse_qsl(query, keep_blank_values=True))
        name = changes.pop("scenario", self._variant.name)
        if problem := self._attempt("scenario", lambda: self._pick(name, changes)):
            self.restart()
            self._show_form("scenario", f"The address is not followed: {problem}")

    def restart(self) -> None:
        self._attempt("scenario", lambda: self._variant)

    def close(self) -> None:
        self.stage.close()
        self.panel.close()
        gc.collect()  # a model and its agents refer to each other

    def _hear(self, _: Any, message: dict[str, Any], __: Any) -> None:
        key, text = str(message.get("key")), str(message.get("text"))
        self._answered = message.get("id")
        if key == "scenario":
            self._attempt(key, lambda: self._pick(text, {}))
        else:
            self._attempt(key, lambda: self._variant.changed(key, text))

    def _pick(self, name: str, changes: dict[str, str]) -> Variant:
        if name not in self._sources:
            raise InputError("that scenario is not in the list; pick one that is")
        return Variant(name, load(self._sources[name]), changes)

    def _attempt(self, key: str, choose: Callable[[], Variant]) -> str:
        """Start a run, or say beside the control why not. The present run then lives on."""
        problem = ""
        try:
            self._start(choose())
        except InputError as error:
            file = Path(error.source).name if is_file(Path(error.source)) else ""
            problem = str(InputError(error.problem, "" if error.key == key else error.key, file))
        except Exception as error:  # in a user's own kind, say
            traceback.print_exc()
            problem = f"{error!r}; the terminal has the traceback"
        self._show_form(key, problem)
        return problem

    def _start(self, variant: Variant) -> None:
        history = History.of(model := make_model(variant.scenario))
        model.record(1)
        self._variant = variant
        self.stage.show(history, variant.name)
        gc.collect()

    def _show_form(self, key: str, problem: str) -> None:
        variant = self._variant
        notice = "" if problem or key == "scenario" else variant.notice
        state = {
            "scenarios": list(self._sources),
            "scenario": variant.name,
            "query": variant.query,
            "tables": form.tables(variant.scenario, variant.picked),
            "toml": to_toml(variant.scenario),
            "answer": {"id": self._answered, "key": key, "problem": problem, "notice": notice},
        }
        self.panel.set_trait("form", state)
