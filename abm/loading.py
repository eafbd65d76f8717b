"""`load`: a scenario that is checked against its world, with every default filled in."""

import numpy as np

import abm.learning  # noqa: F401  (enters the learners in the registry)
from abm.scenario import KINDS, InputError, Scenario
from abm.scenario.events import Crowd
from abm.scenario.overrides import Overrides, as_pairs
from abm.scenario.reading import Source, blaming, read
from abm.world.area import Area
from abm.world.world import make_radio, make_sites


def load(scenario: Source, overrides: Overrides = None) -> Scenario:
    """Return a checked, frozen scenario, or raise `InputError`.

    `scenario` is a path, a bundled name, a dict of tables or a loaded scenario. `overrides` is
    a dict of dotted keys, or a list of "KEY=VALUE" texts; they apply in order.
    """
    pairs = as_pairs(overrides)
    if isinstance(scenario, Scenario) and scenario.as_given is not scenario and not pairs:
        return scenario
    with blaming(scenario, pairs):
        given = whole = read(scenario, pairs)
        for family, settings in given.kinds.items():
            whole = KINDS[family][settings.kind].complete(whole)
        whole = _fill_in(whole)
        _check_geometry(whole)
    return whole.completed_from(given)


def _fill_in(scenario: Scenario) -> Scenario:
    reach_m = tuple(map(float, make_radio(scenario).reach_m))
    for key, value in {
        "area": Area(scenario).settings,
        "users.count": scenario.user_count,
        "stations.sites.spacing_m": scenario.stations.sites.spacing_m or reach_m,
        "stations.decide_every_s": scenario.decide_every_s,
        "link.broadcast_every_s": scenario.broadcast_every_s,
        "link.forget_after_s": scenario.forget_after_s,
    }.items():
        scenario = scenario.changed(key, value)
    return scenario


def _check_geometry(scenario: Scenario) -> None:
    area, sites, count = Area(scenario), len(make_sites(scenario)), scenario.stations.count
    if count > sites:
        problem = f"{count} stations do not fit on {sites} sites"
        cure = "use fewer, or a smaller stations.sites.spacing_m"
        raise InputError(f"{problem}; {cure}", "stations.count")
    points_m = {f"stations.start_m[{i}]": p for i, p in enumerate(scenario.stations.start_m or ())}
    for number, event in enumerate(scenario.events):
        if isinstance(event, Crowd):
            points_m[f"events[{number}].centre_m"] = event.centre_m
            if event.sigma_m > 2 * area.size_m.max():
                problem = "is over twice the area's size; make it smaller"
                raise InputError(problem, f"events[{number}].sigma_m")
    for key, point_m in points_m.items():
        if not area.contains(np.array([point_m]))[0]:
            problem = f"{list(point_m)} is outside the {area.settings.shape}"
            raise InputError(f"{problem}; move it toward {area.centre_m.tolist()}", key)
