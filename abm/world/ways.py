"""The shortest ways over land, round bays and lakes.

The land is cut into triangles. Dijkstra's method finds a chain of them, and the funnel algorithm
(Lee and Preparata, 1984) pulls the way through that chain taut.
"""

from functools import lru_cache
from typing import Any, Final, NamedTuple

import numpy as np

from abm.kernels import Floats, Ints, kernel
from abm.world.land import Land

# Ways bend this far from the shore, so that no rounding puts a user in the water.
INLAND_M: Final = 0.01


class _Mesh(NamedTuple):
    triangles: Any  # a tree of them
    corners_m: Any  # (triangles, 3), as x + iy, anticlockwise
    across: Ints  # the triangle beyond the side that begins at each corner, or -1
    graph: Any


@lru_cache(maxsize=2)
def _mesh(land: Land) -> _Mesh:
    import shapely
    from scipy.sparse import csr_matrix

    inland = land.shape.buffer(-INLAND_M, join_style="mitre")
    shapes = shapely.get_parts(shapely.constrained_delaunay_triangles(inland))
    rings_m = shapely.get_coordinates(shapely.orient_polygons(shapes)).view(complex).reshape(-1, 4)
    middles_m = (rings_m[:, :3] + rings_m[:, 1:]).ravel() / 2
    order = np.argsort(middles_m)
    shared = np.flatnonzero(np.diff(middles_m[order]) == 0)
    sides = np.array([order[shared], order[shared + 1]])
    across = np.full(len(middles_m), -1)
    across[sides] = sides[::-1] // 3
    lengths_m = np.abs(rings_m[:, :3].mean(axis=1)[sides // 3] - middles_m[sides]).sum(axis=0)
    graph = csr_matrix((lengths_m, tuple(sides // 3)), (len(shapes), len(shapes)))
    return _Mesh(shapely.STRtree(shapes), rings_m[:, :3].copy(), across.reshape(-1, 3), graph)


@kernel
def _chain(start: int, end: int, parents: Ints, distances_m: Floats) -> list[int]:
    """Return the triangles from one to another, in a tree that holds both."""
    up, down = [start], [end]
    while up[-1] != down[-1]:
        further = up if distances_m[up[-1]] > distances_m[down[-1]] else down
        further.append(parents[further[-1]])
    return up[:-1] + down[::-1]


@kernel
def _turn(apex: complex, one: complex, other: complex) -> float:
    """Return a positive number if `other` is to the left of `one`, as seen from `apex`."""
    return ((one - apex).conjugate() * (other - apex)).imag


@kernel
def _pull(
    ends_m: Any, triangles: Ints, parents: Ints, distances_m: Floats, corners_m: Any, across: Ints
) -> tuple[Any, Ints]:
    """Return the bends of each way between two `ends_m`, and the way that each is of."""
    bends_m, ways = [0j][:0], [0][:0]  # empty, but so that Numba knows their types
    for way in range(len(ends_m)):
        chain = _chain(triangles[way, 0], triangles[way, 1], parents, distances_m)
        apex = left = right = ends_m[way, 0]
        gate = left_gate = right_gate = 0
        while gate < len(chain):
            new_left = new_right = ends_m[way, 1]
            for side in range(3 if gate + 1 < len(chain) else 0):
                if across[chain[gate], side] == chain[gate + 1]:
                    new_right = corners_m[chain[gate], side]
                    new_left = corners_m[chain[gate], (side + 1) % 3]
            if _turn(apex, left, new_right) > 0:
                apex, gate = left, left_gate
            elif _turn(apex, right, new_left) < 0:
                apex, gate = right, right_gate
            else:
                if _turn(apex, right, new_right) >= 0:
                    right, right_gate = new_right, gate
                if _turn(apex, left, new_left) <= 0:
                    left, left_gate = new_left, gate
                gate += 1
                continue
            bends_m.append(apex)
            ways.append(way)
            left, right, left_gate, right_gate, gate = apex, apex, gate, gate, gate + 1
    return np.array(bends_m), np.array(ways)


class Ways:
    """A way for each pair of points. It is straight where no water is between, or no land.

    Each passes a lake on the side that is nearer for its `hubs_m`, a point that many ends share.
    """

    def __init__(self, land: Land, from_m: Floats, to_m: Floats, hubs_m: Floats) -> None:
        import shapely
        from scipy.sparse.csgraph import dijkstra

        points_m = np.stack([from_m, to_m, hubs_m], axis=1)
        ends_m = np.ascontiguousarray(points_m).view(complex)[:, :2, 0]
        every = np.arange(len(ends_m))
        self.bent = ~land.is_dry(from_m, to_m)
        parts = [(ends_m[:, 0], every)]
        if len(wet := np.flatnonzero(self.bent)):
            tree, corners_m, across, graph = _mesh(land)
            within = _triangles_of(shapely.points(points_m[wet].reshape(-1, 2)), tree).reshape(
                -1, 3
            )
            for hub in np.unique(within[:, 2]):
                distances_m, parents = dijkstra(graph, False, hub, return_predecessors=True)
                own = np.flatnonzero(within[:, 2] == hub)
                self.bent[wet[own]] = joined = np.isfinite(distances_m[within[own, :2]]).all(axis=1)
                own = own[joined]
                found = ends_m[wet[own]], within[own], parents, distances_m
                bends_m, ways = _pull(*found, corners_m, across)
                parts.append((bends_m, wet[own][ways]))
        bends_m, ways = map(np.concatenate, zip(*parts, (ends_m[:, 1], every), strict=True))
        order = np.argsort(ways, kind="stable")
        self._bends_m, ways = np.nan_to_num(bends_m[order]), ways[order]
        # All the ways lie on one line, a metre apart, so that one interpolation walks them all.
        legs_m = np.where(np.diff(ways) == 0, np.abs(np.diff(self._bends_m)), 1)
        self._marks_m = np.append(0, legs_m.cumsum())[: len(ways)]
        self._starts_m = self._marks_m[np.searchsorted(ways, every)]
        self.lengths_m = self._marks_m[np.searchsorted(ways, every, "right") - 1] - self._starts_m

    def at_m(self, gone_m: Floats) -> Floats:
        """Return the point that is so far along each way."""
        along_m = self._starts_m + np.minimum(gone_m, self.lengths_m)
        at_m = np.interp(along_m, self._marks_m, self._bends_m) + 0j * along_m  # NaN on both axes
        return at_m.view(float).reshape(-1, 2)


def _triangles_of(points: Any, tree: Any) -> Ints:
    """Return the triangle that each point is in; for one at the water's edge, the nearest."""
    found = np.full(len(points), -1)
    inside, triangles = tree.query(points, "intersects")
    found[inside] = triangles
    found[found < 0] = tree.nearest(points[found < 0])
    return found
