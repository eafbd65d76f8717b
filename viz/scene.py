"""What a stage is sent once for each run: all that stays the same through it."""

from typing import Any, Final

import numpy as np

from abm.kernels import Ints
from abm.learning.told import told_more
from abm.model import CoverageModel
from abm.report import style
from abm.report.map import backdrop
from abm.report.map.sheet import GROUND, OUTLINE
from abm.report.units import time_unit
from abm.scenario.events import Crowd, Failure
from abm.state import DUTIES
from abm.world import Fleet, World
from viz.history import curve_titles, objective_title

BACKDROP_COLOURS: Final = (
    "WATER",
    "LAND",
    "AREA",
    "COAST",
    "BORDER",
    "GRATICULE",
    "LAYER",
    "NAMES",
)


def scene(model: CoverageModel) -> dict[str, Any]:
    settings, world, time = model.settings, model.world, model.settings.time
    is_free = any(fleet.settings.free for fleet in world.fleets)
    return {
        "sizeM": world.area.size_m.tolist(),
        "isEllipse": world.area.is_ellipse,
        "hues": hues(world).tolist(),
        "fleets": [_fleet(model, fleet) for fleet in world.fleets],
        "chargersM": world.chargers_m.tolist(),
        "duties": DUTIES,
        "linkRangeM": settings.link.range_m,
        "users": len(world.server),
        "steps": time.steps,
        "episodes": time.episodes,
        "stepS": time.step_s,
        "timeUnit": time_unit(time.steps * time.step_s),
        "events": [_event(world, event) for event in settings.events],
        "objective": objective_title(world),
        "bestTitle": "Best anywhere" if is_free else "Best on the sites",
        "hasEpsilon": any(learner.epsilon is not None for learner in model.learners),
        "toldMore": told_more(model.learners),
        "curves": curve_titles(world),
        "colours": {
            "stations": [*style.COLOURS, style.TOWER],
            "unserved": style.UNSERVED,
            "ink": style.INK,
            "cross": style.CROSS,
            "alarm": style.ALARM,
            "charger": style.CHARGER,
            "ground": GROUND,
            "outline": OUTLINE,
            **{name.lower(): getattr(backdrop, name) for name in BACKDROP_COLOURS},
        },
    }


def hues(world: World) -> Ints:
    """Return the place of each station's colour in the scene's list. Towers share the last."""
    moves = np.array([fleet.airframe.moves for fleet in world.fleets])[world.stations["fleet"]]
    return np.where(moves, np.arange(len(moves)) % len(style.COLOURS), len(style.COLOURS))


def layers(fleet: Fleet) -> int:
    """Return the number of altitudes at which a fleet's sites repeat."""
    return len(np.unique(fleet.sites.altitudes_m))


def _fleet(model: CoverageModel, fleet: Fleet) -> dict[str, Any]:
    learner, sites = model.stations[fleet.numbers[0]].learner, fleet.sites
    values_label = str(learner.values_label) if learner else ""
    return {
        "name": fleet.name,
        "moves": fleet.airframe.moves,
        "flies": fleet.settings.speed_m_s is not None,
        "climbs": fleet.radio.climbs,
        "sitesM": sites.positions_m[: len(sites) // layers(fleet)].tolist(),
        "spacingM": list(sites.spacing_m),
        "onLattice": sites.on_lattice,
        "valuesLabel": values_label + (", at the best altitude" if layers(fleet) > 1 else ""),
    }


def _event(world: World, event: Crowd | Failure) -> dict[str, Any]:
    time = world.scenario.time
    stop = time.step_at(event.at_s + event.for_s) if event.for_s else time.steps
    span = {"from": time.step_at(event.at_s), "to": stop}
    if isinstance(event, Crowd):
        return span | {"label": "Crowd", "station": None}
    who = (event.fleet or "towers") if event.station is None else f"station {event.station}"
    where = {"isFailure": True, "centreM": event.centre_m, "radiusM": event.radius_m}
    return span | where | {"label": f"{who[0].upper()}{who[1:]} down", "station": event.station}
