"""The best placement of the stations, and a bound that no placement exceeds.

`solving` is the way in, `problem` the question, and `solver` the choice of method. The users in
reach of each site are a maximal covering problem: `reach` makes its
`cover`, from `candidates` where stations are free, and `search` solves it by `annealing`,
`lagrangian`, `branching` and `highs`. With too many users for that, `ellipses` finds a placement
and `raster` a bound. Where reach is not service, `refining` searches on and `link_bounds` bounds.
"""

from abm.analysis.optimum.problem import Optimum
from abm.analysis.optimum.solving import best_placement

__all__ = ["Optimum", "best_placement"]
