"""Our two widgets. Each is drawn by the module of its name in `static/`."""

from pathlib import Path
from typing import Final

import anywidget
import traitlets

from abm import __version__

STATIC: Final = Path(__file__).with_name("static")
STATIC_URL: Final = f"/skycover/{__version__}"  # so that no browser keeps an older version's files


def _module(name: str) -> str:
    url = f'new URL("{STATIC_URL}/{name}.js", location.href)'
    return f"export default (await import({url})).default;"


class Stage(anywidget.AnyWidget):
    """The figures, the map and the curves. It asks for each frame, and no faster than it draws."""

    _esm = _module("stage")


class Panel(anywidget.AnyWidget):
    """The speed, the scenario picker and the settings."""

    _esm = _module("panel")
    form = traitlets.Dict(read_only=True).tag(sync=True)
