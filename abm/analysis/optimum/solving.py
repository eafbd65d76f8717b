"""`best_placement`, for a scenario or a world, and `solve`, for any problem."""

from dataclasses import replace
from typing import Final

import numpy as np

from abm.analysis.optimum.footprints import footprint_of
from abm.analysis.optimum.problem import Optimum, Problem
from abm.analysis.optimum.reach import LEAST_COVER_WORK, reach_work
from abm.analysis.optimum.refining import tidy
from abm.analysis.optimum.solver import Solver
from abm.kernels import Floats
from abm.loading import load
from abm.scenario import InputError
from abm.scenario.fleets import MAX_SITES
from abm.scenario.reading import Source
from abm.world import Sites, World

WORK: Final = 4e9
MAX_EFFORT: Final = 1_000
TIDY_SHARE: Final = 0.05


def best_placement(
    scenario: Source | World, *, finer: int = 1, effort: float = 1, start_m: Floats | None = None
) -> Optimum:
    """Return the best placement, with a bound that none exceeds: on the sites, or free, anywhere.

    `scenario` is anything that `abm.load` takes, for the users as they are placed; or a model's
    `world`, for the users who are present and the stations that are up. `finer` divides the sites'
    spacing. `effort` multiplies the work that may be spent. `start_m` is an earlier answer's
    `positions_m`, to start from.
    """
    work = work_of(effort)
    world = scenario if isinstance(scenario, World) else World(load(scenario))
    return solve_and_tidy(on_finer_sites(Problem.of(world), finer), work, start_m)


def solve_and_tidy(problem: Problem, work: float, start_m: Floats | None) -> Optimum:
    return tidied(problem, solve(problem, work, start_m), TIDY_SHARE * work)


def work_of(effort: float) -> float:
    if not 0 < effort <= MAX_EFFORT:
        raise InputError(f"use a number above 0 and up to {MAX_EFFORT:,}, not {effort}", "effort")
    return effort * WORK


def on_finer_sites(problem: Problem, finer: int) -> Problem:
    """Give each lattice `finer` - 1 more sites between each two."""
    if not 1 <= finer <= MAX_SITES or finer % 1:
        raise InputError(f"use a whole number from 1 to {MAX_SITES:,}, not {finer}", "finer")
    if finer == 1:
        return problem
    if not any(subfleet.sites and subfleet.sites.on_lattice for subfleet in problem.subfleets):
        raise InputError("is for stations on a lattice, and none are; leave it out", "finer")
    subfleets = []
    for subfleet in problem.subfleets:
        if (sites := subfleet.sites) and sites.on_lattice:
            x_m, y_m = (each_m / finer for each_m in sites.spacing_m)
            try:
                sites = Sites.lattice(problem.area, (x_m, y_m), np.unique(sites.altitudes_m))
            except InputError:
                excess = f"{finer} gives more than the limit of {MAX_SITES:,} sites"
                raise InputError(f"{excess}; use a smaller number", "finer") from None
        subfleets.append(replace(subfleet, sites=sites))
    return replace(problem, subfleets=tuple(subfleets))


def least_work(problem: Problem) -> float:
    """Estimate what `solve` spends however little it is given."""
    if not problem.count:
        return problem.evaluation_work
    placements_tried = 10 if problem.overlap == "depends" else 1
    work = reach_work(problem, problem.present().users_m)
    if problem.anywhere:  # past this, it does without a cover
        work = min(work, LEAST_COVER_WORK + 300 * len(problem.users_m))
    return work + placements_tried * problem.evaluation_work


def solve(problem: Problem, work: float, start_m: Floats | None = None) -> Optimum:
    """Return the best placement that the work finds. `start_m` may have altitudes, or not."""
    if not problem.count:
        objective, server = problem.evaluate(empty := np.empty((0, 3)))
        return problem.answer(empty, int((server >= 0).sum()), objective)
    start = None
    if start_m is not None and len(start_m) == problem.count:
        altitudes_m = np.array(
            [footprint_of(problem, subfleet).altitude_m for subfleet in problem.subfleets]
        )
        start = np.column_stack([start_m, altitudes_m[problem.subfleet_of]])[:, :3]
    solver = Solver(problem, work)
    return solver.solve(max(work - (solver.reach.work if solver.reach else 0), work / 2), start)


def tidied(problem: Problem, best: Optimum, work: float) -> Optimum:
    """Among placements that are as good, prefer even loads and short distances."""
    if work < problem.evaluation_work:
        return best
    placement = tidy(problem.present(), best.placement, work)
    return problem.answer(placement, best.bound, best.objective_bound)
