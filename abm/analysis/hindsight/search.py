"""Fit the yardsticks on some instants, and measure them on others."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Final

import numpy as np
import pandas as pd

from abm.analysis.hindsight.fixed import best_fixed, work_for
from abm.analysis.hindsight.foresight import FlightPlan
from abm.analysis.hindsight.moves import Moves
from abm.analysis.hindsight.span import Span
from abm.analysis.optimum.solver import Solver
from abm.analysis.optimum.solving import solve
from abm.kernels import Floats

SOLVED_INSTANTS: Final = 12
INSTANT_WORK: Final = 5e7


@dataclass(frozen=True)
class Hindsight:
    """Each yardstick is a mean count and a mean objective. With no speed limit there is no plan."""

    fixed: tuple[float, float]
    fixed_proved: bool
    foresight: tuple[float, float] | None
    anywhere_ratio: float
    """The objective of the best placement anywhere, over that of the best which is allowed."""
    anywhere_proved: bool
    waypoints: pd.DataFrame


def search(
    fitted: Span, tested: Span, moves: dict[int, Moves], edges_s: Floats, start: Floats
) -> Generator[int, None, Hindsight]:
    """Pause often, as `Probe.afterwards` does. `edges_s` are those of the plan's slots."""
    placement, proved = best_fixed(fitted, start)
    fixed, foresight = tested.evaluate(placement), None
    paths = {"fixed": [(np.zeros(1), point_m[None]) for point_m in placement]}

    solved = fitted.thinned(SOLVED_INSTANTS)
    optima, values, anywhere_proved = [], np.zeros(2), True
    for instant in solved.instants:
        yield 0
        problem, now = solved.problem(instant, start), placement.copy()
        placed = solved.movers[instant.up[solved.movers]]
        work = work_for(problem, INSTANT_WORK)
        anywhere = best = solve(problem, work, now[placed])
        if any(subfleet.sites for subfleet in problem.subfleets) and len(instant.users_m):
            free = problem.without_sites()
            anywhere = Solver(free, work).solve(work, best.placement, bounding=False)
        now[placed] = best.placement
        optima.append(now)
        values += best.objective, anywhere.objective
        anywhere_proved &= anywhere.proved

    if any(each.hop_s for each in moves.values()):
        plan = FlightPlan(fitted, moves, edges_s, start, placement)
        middles_s = (edges_s[1:] + edges_s[:-1]) / 2
        nearest = np.abs(middles_s[:, None] - [each.time_s for each in solved.instants]).argmin(1)
        for _ in plan.improve(np.array(optima)[nearest]):
            yield 0
        foresight = tested.evaluate(plan.at(np.array([each.time_s for each in tested.instants])))
        unmoving = FlightPlan(fitted, moves, edges_s, start, placement)
        if fixed[1] > foresight[1] and unmoving.begins_in_time:  # the plan only chased noise
            plan, foresight = unmoving, fixed
        paths["foresight"] = [plan.waypoints(station) for station in range(len(start))]
    rows = [
        (name, station, time_s, *point_m)
        for name, each in paths.items()
        for station in fitted.movers
        for time_s, point_m in zip(*each[station], strict=True)
    ]
    waypoints = pd.DataFrame(
        rows, columns=["plan", "station", "time_s", "x_m", "y_m", "altitude_m"]
    )
    ratio = float(values[1] / values[0]) if values[0] > 0 else 1.0
    return Hindsight(fixed, proved, foresight, ratio, anywhere_proved, waypoints)
