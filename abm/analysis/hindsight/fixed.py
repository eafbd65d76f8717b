"""The best fixed placement: one covering problem, on the users of many instants together."""

import itertools
from dataclasses import replace
from typing import Final

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from abm.analysis.hindsight.span import Span
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.solving import WORK, solve
from abm.kernels import Floats, points

MOST_POOLED_USERS: Final = 150_000
# Where users share a station's band or capacity, each instant must be evaluated apart.
MOST_APART: Final = 24
MOST_EXCHANGES: Final = 100
WORK_PER_PAIR: Final = 5e4  # of a user and a station


def work_for(problem: Problem, most: float) -> float:
    """A problem that cannot be proved spends all that it is given, so a small one gets less."""
    return min(most, WORK_PER_PAIR * (len(problem.users_m) + 100) * problem.count)


def best_fixed(span: Span, start: Floats) -> tuple[Floats, bool]:
    """Return the placement, and whether it is proved the best for the instants it was fitted on.

    Within a fleet, the stations take the points that are nearest to their `start`.
    """
    ups = np.array([each.up for each in span.instants])
    up = 2 * ups.sum(axis=0) >= len(ups)
    up[movers := span.movers] = True
    problem = span.problem(span.instants[0]._replace(up=up), start)
    is_apart = problem.service.has_limits or not problem.counts_users
    most = MOST_POOLED_USERS // max(1, *(len(each.users_m) for each in span.instants))
    fitted = span.thinned(min(most, MOST_APART) if is_apart else most)
    users_m = [each.users_m for each in fitted.instants]
    edges = np.cumsum([0, *map(len, users_m)]) if is_apart else None
    problem = replace(problem, users_m=points(np.vstack(users_m)), edges=edges)
    best = solve(problem, work_for(problem, WORK / 4))

    placement, fleets = start.copy(), span.world.stations["fleet"]
    for fleet in np.unique(best.fleets):
        own, points_m = movers[fleets[movers] == fleet], best.placement[best.fleets == fleet]
        placement[own] = points_m[linear_sum_assignment(cdist(start[own], points_m) ** 2)[1]]
    if (ups == up).all():
        return placement, best.proved
    return _exchanged(span.thinned(MOST_APART), placement), False


def _exchanged(span: Span, placement: Floats) -> Floats:
    """Have stations change places, so that those that fail are the least missed."""
    ups, fleets = np.array([each.up for each in span.instants]).T, span.world.stations["fleet"]
    pairs = (
        [one, other]
        for one, other in itertools.combinations(span.movers, 2)
        if fleets[one] == fleets[other] and (ups[one] != ups[other]).any()
    )
    value = span.evaluate(placement)[1]
    for pair in itertools.islice(pairs, MOST_EXCHANGES):
        tried = placement.copy()
        tried[pair] = placement[pair[::-1]]
        if (found := span.evaluate(tried)[1]) > value:
            value, placement = found, tried
    return placement
