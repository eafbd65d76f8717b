"""What the sites cost: how much more is possible anywhere, at a run's last sample."""

from typing import Final

from abm.analysis.optimum.problem import Optimum, Problem
from abm.analysis.optimum.solver import Solver
from abm.analysis.sampling import OptimumProbe

WORK: Final = 1e8
# A larger crowd is searched on a sample, and only the answer is evaluated on all.
MOST_USERS: Final = 10_000


class AnywhereProbe(OptimumProbe):
    """Takes the place of `OptimumProbe`, and adds one solve of bounded effort.

    Its figures go to best.npz, so that a seed has one summary however it is run.
    """

    def conclude(self, problem: Problem, best: Optimum) -> None:
        super().conclude(problem, best)
        if problem.anywhere or not problem.count or len(best.stations) != problem.count:
            return
        free = problem.without_sites().present()
        # Where a sample has stood on, the users have moved a little since.
        if not (on_sites := problem.answer(best.placement, 0, 0)).objective:
            return
        searched = free.sampled(MOST_USERS) if len(free.users_m) > MOST_USERS else free
        found = Solver(searched, WORK).solve(WORK, best.placement, bounding=False)
        evaluated = max(
            free.answer(found.placement, 0, 0), on_sites, key=lambda each: each.objective
        )
        self._beside_best = {
            "anywhere_covered": evaluated.covered,
            "anywhere_gain_share": evaluated.objective / on_sites.objective - 1,
            "anywhere_proved": found.proved and searched is free,
        }
