"""The maps that release 0.1.0 saved, which lay on cells that were fitted to the sites."""

import numpy as np

from abm.learning.base import Briefing, Policy
from abm.learning.cooperative.counts import MOST_Q
from abm.learning.cooperative.demand_map import DemandMap
from abm.learning.saved import numbers
from abm.learning.travel import hop_s


def migrated(policy: Policy, briefing: Briefing, demand: DemandMap) -> Policy:
    """Return a policy of release 0.1.0, interpolated onto today's cells."""
    from scipy.ndimage import map_coordinates

    unit_m = numbers(policy, "unit_m", (2,))
    if not np.allclose(unit_m, demand.unit_m):
        return policy  # for `restore` to refuse
    # That release's grid, in footprint units.
    spacing, corner = briefing.spacing_m / unit_m, briefing.sites_m.min(axis=0) / unit_m
    cell = spacing * np.round(0.5 / spacing).clip(1) / np.round(2 * spacing).clip(1)
    first = corner - cell * np.ceil(np.maximum(corner, 1) / cell)
    last = np.maximum(briefing.sites_m.max(axis=0) / unit_m + 1, briefing.size_m / unit_m)
    shape = tuple((np.ceil((last - first) / cell) + 1).astype(int).tolist())

    own_shape = demand.layout.cells.shape
    own_cell = briefing.size_m / unit_m / own_shape
    at = ((np.indices(own_shape).T + 0.5) * own_cell - first) / cell
    users, doubt = (
        map_coordinates(numbers(policy, name, shape), at.T, order=1, mode="nearest")[None]
        for name in ("users", "doubt")
    )
    squares, spans, _ = numbers(policy, "gauge", (3,))
    return {
        "unit_m": unit_m,
        "means": users * (own_cell / cell).prod(),
        "variances": doubt.clip(0, 1),
        "q": np.array(min(MOST_Q, squares * hop_s(briefing) / spans if spans else 0.0)),
        "cycle": np.zeros(2),
    }
