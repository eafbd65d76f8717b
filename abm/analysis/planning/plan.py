"""A plan: how many stations, where, and whom they serve."""

from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

import numpy as np

from abm.analysis.optimum.problem import Problem
from abm.analysis.planning.census import Census
from abm.analysis.planning.scenarios import PlanScenarios
from abm.analysis.planning.sizing import Sizing
from abm.kernels import Floats, Ints
from abm.scenario import Scenario
from abm.state import States

FIGURES: Final = ("stations", "fewest_possible", "covered", "people", "share", "target", "met")


class Point(NamedTuple):
    """The people that so many stations are known to serve, and the most that they could."""

    stations: int
    covered: float
    bound: float


@dataclass(frozen=True, eq=False)
class Plan:
    stations: int
    fewest_possible: int
    """No fewer can serve the target, or where that is not met, as many as these do."""
    covered: float
    """The people served, of `people`."""
    people: float
    target: float
    reason: str
    """Why the target is not met; else empty."""
    finished: bool
    not_allowed_for: list[str]
    """What the scenario has that may call for more stations than these, such as "batteries"."""
    positions_m: Floats
    altitudes_m: Floats
    served: Floats
    """The people whom each station serves."""
    loads: Floats
    """The share of each station's capacity or band that is taken; 0 with no limit."""
    curve: list[Point] = field(repr=False)
    scenario: Scenario = field(repr=False)
    """One that starts the fleet there."""
    census: Census = field(repr=False)
    all_stations: States = field(repr=False)
    server: Ints = field(repr=False)
    """For each user of the census, its place in `all_stations`, or -1."""

    @property
    def share(self) -> float:
        return self.covered / self.people

    @property
    def met(self) -> bool:
        return not self.reason

    def as_json(self) -> dict[str, Any]:
        arrays = ("positions_m", "altitudes_m", "served", "loads")
        answer = {name: getattr(self, name) for name in (*FIGURES, "reason", "finished")}
        answer["not_allowed_for"] = self.not_allowed_for
        answer |= {name: getattr(self, name).tolist() for name in arrays}
        degrees = self.census.problem.area.degrees(*self.positions_m.T)
        return answer | {f"{name}s": values.tolist() for name, values in degrees.items()}


def conclude(
    census: Census, sizing: Sizing, scenarios: PlanScenarios, target: float, finished: bool
) -> Plan:
    """Return the plan that a search has come to."""
    count = sizing.chosen
    problem, best = census.problem.with_counts([count]), sizing.best[count]
    server, stations = problem.evaluate(best.placement)[1], problem.states(best.placement)
    served = np.bincount(server + 1, census.each_people, len(stations) + 1)[1:].astype(float)
    loads = np.zeros(len(stations))
    for instant in problem.instants if problem.service.has_limits else ():
        loads = np.maximum(loads, _loads(instant, stations))
    unit, sites = census.unit, problem.subfleets[0].sites
    free = not sites or count > len(sites)  # only free stations may outnumber their sites
    return Plan(
        stations=count,
        fewest_possible=min(count, sizing.fewest_possible(sizing.level) or 0),
        covered=float(unit * best.objective),
        people=float(census.people),
        target=target,
        reason="" if sizing.is_met else _reason(census, sizing, server, finished),
        finished=finished,
        not_allowed_for=scenarios.left_out(),
        positions_m=best.positions_m,
        altitudes_m=best.altitudes_m,
        served=served[problem.numbers],
        loads=loads[problem.numbers],
        curve=[
            Point(n, unit * found.objective, unit * max(found.objective, sizing.bound(n)))
            for n, found in sorted(sizing.best.items())
        ],
        scenario=scenarios.placed(best.positions_m, best.altitudes_m, free),
        census=census,
        all_stations=stations,
        server=server,
    )


def _loads(problem: Problem, stations: States) -> Floats:
    service, loads = problem.service, np.zeros(len(stations))
    if len(stations) and len(problem.users_m):
        users, stations = service.measured(problem.users_m, stations)
        service.valuer(users, stations, loads)()
    return loads


def _reason(census: Census, sizing: Sizing, server: Ints, finished: bool) -> str:
    """Say why the target is not met: what is proved, and the likely cause."""
    if not finished:
        return "the search was interrupted"
    problem, chosen, most = census.problem, sizing.chosen, sizing.most_stations
    (subfleet,), service, best = problem.subfleets, problem.service, sizing.best[chosen]
    proof = "no way was found"
    if sizing.fewest_possible(sizing.goal) is None:
        share = min(1.0, census.unit * max(map(sizing.bound, range(most + 1))) / census.people)
        proof = f"at most {np.ceil(1e4 * share) / 1e4:.2%} can be served"

    unserved_m = problem.users_m[server < 0]
    some_m = unserved_m[:: len(unserved_m) // 1000 + 1]
    may_serve_more = chosen < most and sizing.ceiling > best.objective
    if chosen == most and not (subfleet.sites and most == len(subfleet.sites)):
        cause = f"the limit is {most:,} stations"
    elif subfleet.fleet.radio.overlap != "served" and chosen and may_serve_more:
        cause = "more stations jam more people than they add"
    elif service.has_limits and service.links(some_m, best.stations).any():
        cause = "the stations that reach the rest are full"
    elif subfleet.sites:
        cause = "no site reaches the rest"
    elif service.shadowed:
        cause = "the rest are shadowed from wherever a station is"
    else:
        cause = "no point of the area gives the rest the signal that they need"
    return f"{proof}: {cause}"
