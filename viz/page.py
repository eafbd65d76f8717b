"""The page: Mesa's SolaraViz plays, pauses, steps and resets; our widgets draw."""

from typing import Any, Final

import mesa
import solara
from mesa.visualization import SolaraViz, solara_viz

from abm.scenario import Scenario
from viz.player import new_player
from viz.server import PLAY_INTERVAL_MS
from viz.tab import Tab
from viz.widgets import STATIC

# The scenario that the command named, by its name in the picker.
OPENED: Final[dict[str, Scenario]] = {}
_TAB: Final[Any] = solara.create_context(None)

# Mesa's count of steps renders the whole page anew at each one, which was most of a frame's cost.
solara_viz.ShowSteps = lambda model: None


@solara.component
def Canvas(model: mesa.Model) -> None:
    solara.Div([solara.use_context(_TAB).stage])


@solara.component
def Page() -> None:
    # SolaraViz disables its buttons at the end of a run, and only its own Reset enables them.
    # When a change of settings follows that end, it is taken away for a moment to get fresh ones.
    is_away, set_away = solara.use_state(False)
    solara.use_effect(lambda: set_away(False), [is_away])
    tab = solara.use_memo(lambda: Tab(OPENED, on_revival=lambda: set_away(True)), [])
    player = solara.use_reactive(solara.use_memo(lambda: new_player(tab), []))
    solara.use_effect(lambda: tab.close, [])
    _TAB.provide(tab)

    solara.Title("Skycover")
    solara.Style((STATIC / "style.css").read_text("utf-8"))
    with solara.Sidebar():
        solara.Div([tab.panel], classes=["sky-side"])
    if not is_away:
        SolaraViz(player, components=[Canvas], play_interval=PLAY_INTERVAL_MS, name="Skycover")
