"""The map and the curves as Solara components, for Mesa's `SolaraViz` and for notebooks."""

import warnings

from abm.model import CoverageModel
from viz import NEEDS_EXTRA
from viz.history import History

try:
    import solara

    from viz.stage import Part, Stage
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(NEEDS_EXTRA, name=error.name) from None

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*ComponentsView: `use_state`")  # about Mesa's own code
    from mesa.visualization.utils import update_counter


@solara.component
def Map(model: CoverageModel) -> None:
    """A model's figures and its map, which follow it whoever steps it."""
    _use_stage(model, "map")


@solara.component
def Curves(model: CoverageModel) -> None:
    """A model's curves, from the step at which it was first shown."""
    _use_stage(model, "curves")


def _use_stage(model: CoverageModel, part: Part) -> None:
    stage = solara.use_memo(lambda: Stage([part]), [])
    solara.use_effect(lambda: stage.close, [])
    solara.use_effect(lambda: stage.show(History.of(model)), [model, update_counter.get()])
    solara.Div([stage], classes=["sky-tile"])
