"""Each fleet numbers its own sites, so a site that is heard from another needs translating."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abm.kernels import Floats, Ints, brief_kernel
from abm.state import States
from abm.world.fleet import Fleet


@brief_kernel
def _renumber(firsts: Ints, known: Ints, heard: States) -> bool:
    """Rewrite the sites, and return True. If `known` lacks any of them, do nothing."""
    for state in heard:
        if state.site >= 0 and not known[firsts[state.fleet] + state.site]:
            return False
    for state in heard:
        if state.site >= 0:
            state.site = known[firsts[state.fleet] + state.site] - 1
    return True


class Renumbering:
    """Finds a nearest site when it is first needed: all pairs of many fleets would take minutes."""

    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._fleets = fleets
        self._firsts = np.cumsum([0, *(len(fleet.sites) for fleet in fleets)])
        # For each fleet, 1 + its nearest site to each of all fleets' sites. 0 takes no memory.
        self._known = np.zeros((len(fleets), self._firsts[-1]), np.int32)
        self._trees: dict[int, Any] = {}

    @cached_property
    def _sites_m(self) -> Floats:
        every = (fleet.sites for fleet in self._fleets)
        return np.vstack([np.column_stack([each.positions_m, each.altitudes_m]) for each in every])

    def apply(self, fleet: int, heard: States) -> None:
        """Rewrite each heard site as the nearest of one fleet's own."""
        known = self._known[fleet]
        if _renumber(self._firsts, known, heard):
            return
        wanted = (self._firsts[heard["fleet"]] + heard["site"])[heard["site"] >= 0]
        wanted = wanted[known[wanted] == 0]
        known[wanted] = 1 + self._tree(fleet).query(self._sites_m[wanted])[1]
        _renumber(self._firsts, known, heard)

    def _tree(self, fleet: int) -> Any:
        from scipy.spatial import KDTree

        if fleet not in self._trees:
            first, stop = self._firsts[fleet : fleet + 2]
            self._trees[fleet] = KDTree(self._sites_m[first:stop])
        return self._trees[fleet]
