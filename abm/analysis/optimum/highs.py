"""The most users that a placement reaches, as a mixed-integer programme for HiGHS."""

import math
from typing import Final

import numpy as np

from abm.analysis.optimum.cover import Cover
from abm.kernels import Ints

# HiGHS can be held to a number of nodes, but only the size of a problem bounds its first node.
LEAST_WORK: Final = 2e9
WORK_PER_SQUARED_PAIR: Final = 200
WORK_PER_NODE_AND_PAIR: Final = 5_000


def is_affordable(cover: Cover, work: float) -> bool:
    return work >= max(LEAST_WORK, WORK_PER_SQUARED_PAIR * len(cover.groups) ** 2)


def improve(cover: Cover, stations: int, known: int, work: float) -> tuple[Ints | None, float]:
    """Return a placement that reaches at least `known`, if one is found, and a bound.

    Maximise Σ weight·y over the groups, where y ≤ Σ x over the group's sites, the x add up to
    `stations`, and all are 0 or 1. SciPy takes no first solution, so `known` is a constraint.
    """
    from scipy import optimize, sparse

    groups, sites = len(cover.weights), cover.site_count
    reached_by = sparse.csr_array(
        (np.ones(len(cover.sites)), cover.sites, cover.group_starts), shape=(groups, sites)
    )
    is_site, worth = np.arange(sites + groups) < sites, np.append(np.zeros(sites), cover.weights)
    result = optimize.milp(
        -worth,
        integrality=1,  # y too: a whole objective prunes more, and needs no noisy repair
        bounds=optimize.Bounds(0, 1),
        constraints=[
            optimize.LinearConstraint(sparse.hstack([-reached_by, sparse.eye_array(groups)]), ub=0),
            optimize.LinearConstraint(is_site, stations, stations),
            optimize.LinearConstraint(worth, lb=known - 0.5),
        ],
        options={
            "node_limit": math.ceil(work / WORK_PER_NODE_AND_PAIR / len(cover.sites)),
            "mip_rel_gap": 0,
        },
    )
    if result.x is None:
        return None, math.inf
    return np.flatnonzero(result.x[:sites] > 0.5), -result.mip_dual_bound
