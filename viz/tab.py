"""One browser tab: its scenario and its live run, and what its widgets ask for."""

import gc
import math
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

from abm.loading import load
from abm.scenario import InputError, Scenario
from abm.scenario.fields import is_file
from abm.scenario.files import bundled, to_toml
from viz import form, frames
from viz.live import LiveRun
from viz.server import PLAY_INTERVAL_MS
from viz.widgets import Panel, Stage

# In steps a frame. Below 1, a step is held for several frames.
SPEEDS: Final = [1 / 32, 1 / 8] + [n * 10**power for power in range(7) for n in (1, 2, 5)]
# At the first speed a run takes about this many frames, and at the top speed this many.
USUAL_FRAMES: Final = 2_000
FEWEST_FRAMES: Final = 10


class Tab:
    """Mesa's play loop, the page's messages and the optimum reach it on threads of their own."""

    def __init__(self, opened: dict[str, Scenario], on_revival: Callable[[], None]) -> None:
        self._sources: dict[str, Any] = {**bundled(), **opened}
        self._on_revival = on_revival
        ((self._name, self._picked),) = opened.items()
        self._scenario, self._speed = self._picked, _usual_speed(self._picked)
        self._run: LiveRun | None = None
        self._lock = threading.Lock()
        self._wish: dict[str, Any] | None = None  # what the stage waits for
        self._version = self._runs = 0
        self.stage, self.panel = Stage(), Panel()
        self.stage.on_msg(self._hear_stage)
        self.panel.on_msg(self._hear_panel)

    def restart(self) -> None:
        self._attempt("scenario", lambda: self._start(self._scenario))

    def advance(self) -> bool:
        """Run one frame's steps. Return whether there are more."""
        if run := self._run:
            run.advance(math.ceil(self._speed))
            time.sleep(max(0, 1 / self._speed - 1) * PLAY_INTERVAL_MS / 1000)
        return bool(run and run.running)

    def close(self) -> None:
        self._replace(None)

    def _start(self, scenario: Scenario) -> None:
        self._replace(LiveRun(scenario, self._changed))
        self._scenario = scenario

    def _replace(self, run: LiveRun | None) -> None:
        with self._lock:
            old, self._run, self._runs = self._run, run, self._runs + 1
        self._changed()
        if old:
            old.close()
            del old
            gc.collect()  # a model and its agents refer to each other

    def _hear_panel(self, _: Any, message: dict[str, Any], __: Any) -> None:
        key, text = str(message.get("key")), str(message.get("text"))
        if key == "speed":
            self._speed = next((speed for speed in self._speeds() if str(speed) == text), 1)
            self._show_form(None)
            return
        had_ended = not (self._run and self._run.running)
        change = self._pick if key == "scenario" else lambda text: self._set(key, text)
        if self._attempt(key, lambda: change(text)) and had_ended:
            self._on_revival()

    def _pick(self, name: str) -> None:
        if name not in self._sources:
            raise InputError("is not in the list; pick one that is")
        picked = load(self._sources[name])
        self._start(picked)
        self._name, self._picked, self._speed = name, picked, _usual_speed(picked)

    def _set(self, key: str, text: str) -> None:
        self._start(form.changed(self._scenario, self._picked, key, text))
        self._speed = min(self._speed, self._speeds()[-1])

    def _attempt(self, key: str, change: Callable[[], None]) -> bool:
        """Make a change, or say beside its control why not. The present run then lives on."""
        problem = None
        try:
            change()
        except InputError as error:
            file = Path(error.source).name if is_file(Path(error.source)) else ""
            problem = str(InputError(error.problem, "" if error.key == key else error.key, file))
        except Exception as error:  # in a user's own kind, say
            traceback.print_exc()
            problem = f"{error!r}; the terminal has the traceback"
        self._show_form(problem and {"key": key, "text": problem})
        return not problem

    def _speeds(self) -> list[float]:
        most = max(1, self._scenario.time.total_steps / FEWEST_FRAMES)
        return [speed for speed in SPEEDS if speed <= most]

    def _show_form(self, problem: Any) -> None:
        state = {
            "scenarios": list(self._sources),
            "scenario": self._name,
            "speeds": self._speeds(),
            "speed": self._speed,
            "framesPerS": 1000 / PLAY_INTERVAL_MS,
            "tables": form.tables(self._scenario, self._picked),
            "toml": to_toml(self._scenario),
            "problem": problem,
            "version": self._version,  # the same bad value twice is answered twice
        }
        self.panel.set_trait("form", state)

    def _hear_stage(self, _: Any, wish: dict[str, Any], __: Any) -> None:
        self._wish = wish
        self._send()

    def _changed(self) -> None:
        self._version += 1
        self._send()

    def _send(self) -> None:
        """Send a frame if the stage waits for one. A slow browser thus skips frames."""
        with self._lock:
            run, wish, version = self._run, self._wish, self._version
            if not run or wish is None or wish.get("version") == version:
                return
            self._wish = None
            with run.lock:
                frame, arrays = frames.frame(run, wish.get("station"))
                if wish.get("run") != self._runs:
                    frame["scene"] = frames.scene(run.model)
            frame.update(version=version, run=self._runs)
            frame["arrays"] = {name: array.dtype.name for name, array in arrays.items()}
            self.stage.send(frame, [array.tobytes() for array in arrays.values()])


def _usual_speed(scenario: Scenario) -> float:
    return next(speed for speed in SPEEDS if speed * USUAL_FRAMES >= scenario.time.total_steps)
