"""A file's points, cells or polygons on the area: what of each is inside, and users within them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from abm.kernels import Floats, Ints
from abm.scenario import InputError, Scenario
from abm.world import frame
from abm.world.area import MAX_REDRAWS, Area
from abm.world.fitting import check_inside, places_of
from abm.world.land import draw_within

if TYPE_CHECKING:
    from abm.readers.places import Places

# The cells that the edge cuts are measured at about so many points in all.
EDGE_POINTS: Final = 1_000_000
MAX_PIECES: Final = 20_000
# No district holds so many people in a km², so a cell that seems to may be of densities.
MOST_PER_KM2: Final = 500_000
DENSITY: Final = re.compile(
    r"(?i)dens|dichte|_pd_|km[ _^]?-?[2²]|sq[a-z]*[ _.]*k(m|ilo)|per[ _]?km"
)
COUNTS: Final = re.compile(r"(?i)pop|ppp|count(?!r|y)|people|person|census")
KEEP: Final = '; or set users.placement.outside = "keep"'


class Laid:
    """`positions_m` has a point within each place that counts, and `weights` its people there."""

    def __init__(self, places: Places, area: Area, settings: Any) -> None:
        keeps_outsiders = settings.outside == "keep"
        self.places, self._area, self._keeps = places, area, keeps_outsiders
        positions, table = places.positions, places.positions.table
        self.positions_m = frame.lay(positions, area.settings)
        self._shapes_m: Any = None
        if table.shapes is not None:
            self._shapes_m = frame.lay_shapes(positions, table.shapes, area.settings)
        self.weights = self._counts(settings)
        self.people = None if self.weights is None else float(self.weights.sum())  # before clipping
        shares: Any = area.contains(self.positions_m) | keeps_outsiders
        if table.shapes is not None and not keeps_outsiders:
            shares = self._cut_polygons()
        elif table.cell is not None and not keeps_outsiders:
            shares = self._cut_cells(shares.astype(float))
        self._rows = np.flatnonzero(shares)
        check_inside(positions, shares == 0, area, KEEP)
        if area.settings.clip:
            self.positions_m = self.positions_m[self._rows]
            self.weights = None if self.weights is None else (self.weights * shares)[self._rows]

    def _counts(self, settings: Any) -> Floats | None:
        """Return the people in each place. A file does not surely say if it has densities."""
        weights, table = self.places.weights, self.places.positions.table
        if weights is None or (table.cell is None and table.shapes is None):
            if settings.density:
                problem = "needs a raster, or polygons with a weight; leave it out"
                raise InputError(problem, settings.key("density"))
            return weights
        if settings.density:
            return weights * self._areas_km2(np.arange(len(weights)))
        most = np.array([weights.argmax()])
        packed = table.cell is not None and weights[most] > MOST_PER_KM2 * self._areas_km2(most)
        if settings.density is None and (packed or DENSITY.search(table.about)):
            raise self.density_question(settings)
        return weights

    def density_question(self, settings: Any) -> InputError:
        cure = f"if so, set {settings.key('density')} = true, and if it has counts, false"
        return InputError(
            f"may hold people per km²; {cure}", source=self.places.positions.table.path
        )

    def people_if_densities(self) -> float | None:
        """Return what a raster holds if its values are densities, where that differs by over 2%."""
        weights = self.places.weights
        if weights is None or self.places.positions.table.cell is None:
            return None
        some = np.arange(0, len(weights), len(weights) // 1_000 + 1)
        cell_km2 = np.average(self._areas_km2(some), weights=weights[some])
        return float(cell_km2 * weights.sum()) if abs(cell_km2 - 1) > 0.02 else None

    def may_be_densities(self) -> bool:
        """Whether a raster has fractions of people, and no word to show that they are counts."""
        if not self.people_if_densities() or COUNTS.search(self.places.positions.table.about):
            return False
        return bool(np.mod(self.places.weights, 1).any())  # type: ignore[arg-type]

    def _areas_km2(self, rows: Ints) -> Floats:
        """The map keeps areas, so they are true whatever grid the file is on."""
        if self._shapes_m is not None:
            return np.array([shape.area for shape in self._shapes_m[rows]]) / 1e6
        across, down = (
            self._in_cells_m(rows, half) - self._in_cells_m(rows, -half) for half in np.eye(2) / 2
        )
        return np.abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]) / 1e6

    def _cut_polygons(self) -> Floats:
        import shapely

        region, shapes_m = self._area.shape, self._shapes_m
        shapely.prepare(region)
        shares = shapely.intersects(region, shapes_m).astype(float)
        cut = np.flatnonzero((shares > 0) & ~shapely.covers(region, shapes_m))
        pieces_m = shapely.intersection(shapes_m[cut], region)
        shares[cut] = shapely.area(pieces_m) / shapely.area(shapes_m[cut]).clip(1e-100)
        shares[shares < 1e-6] = 0  # a neighbour, which rounding laps over the border
        shapes_m[cut] = pieces_m
        self.positions_m[cut] = shapely.bounds(shapely.point_on_surface(pieces_m))[:, :2]
        return shares

    def _in_cells_m(self, rows: Ints, offsets: Floats) -> Floats:
        positions, area = self.places.positions, self._area.settings
        own = frame.in_cells(positions, rows, offsets)
        return frame.flatten(positions, own, area.centre_deg) - frame.corner_m(positions, area)

    def _cut_cells(self, shares: Floats) -> Floats:
        """A cut cell is shared with the people beyond it. Where there are none, it is a coast."""
        from scipy.spatial import KDTree

        some = np.linspace(0, len(shares) - 1, 100).astype(int)
        diagonals_m = self._in_cells_m(some, np.ones((1, 2))) - self.positions_m[some]
        diagonal_m = 1.1 * float(np.nanmax(np.hypot(*diagonals_m.T)))
        near = np.flatnonzero(self._area.near_edge(self.positions_m, diagonal_m / 2))
        side = int(np.clip(np.sqrt(EDGE_POINTS / max(1, len(near))), 4, 64))
        offsets = (np.mgrid[:side, :side].reshape(2, -1).T + 0.5) / side - 0.5
        offsets = offsets[np.argsort(np.hypot(*offsets.T))]
        probes_m = self._in_cells_m(near.repeat(side**2), np.tile(offsets, (len(near), 1)))
        inside = self._area.contains(probes_m).reshape(len(near), side**2)
        centred = shares > 0
        shares[near] = np.maximum(inside.mean(axis=1), shares[near] / side**2)
        cut = np.flatnonzero((shares > 0) & (shares < 1))
        if self._area.settings.clip:
            beyond = KDTree(self.positions_m[shares == 0], balanced_tree=False)
            shares[cut[beyond.query(self.positions_m[cut])[0] > diagonal_m]] = 1
        first_m = probes_m[np.arange(len(near)) * side**2 + inside.argmax(axis=1)]
        self.positions_m[near[~centred[near]]] = first_m[~centred[near]]
        return shares

    def pieces(self, side_m: float) -> Ints:
        """Return how many squares of this side each place fills, and at least 1."""
        if self._shapes_m is None and self.places.positions.table.cell is None:
            return np.ones(len(self._rows), int)
        wanted = self._areas_km2(self._rows) * 1e6 / side_m**2
        return np.ceil(wanted * MAX_PIECES / max(MAX_PIECES, wanted.sum())).clip(1).astype(int)

    def draw(self, rows: Ints, rng: np.random.Generator) -> Floats:
        """Return a user for each of these rows: at its point, or anywhere in its cell or shape."""
        users_m, todo = self.positions_m[rows], np.arange(len(rows))
        if self._shapes_m is not None:
            drawn_m = draw_within(self._shapes_m, self._rows[rows], rng)
            return np.where((self._area.contains(drawn_m) | self._keeps)[:, None], drawn_m, users_m)
        for _ in range(0 if self.places.positions.table.cell is None else MAX_REDRAWS):
            drawn_m = self._in_cells_m(self._rows[rows[todo]], rng.random((len(todo), 2)) - 0.5)
            inside = self._area.contains(drawn_m) | self._keeps
            users_m[todo[inside]] = drawn_m[inside]
            if not len(todo := todo[~inside]):
                break
        return users_m


_laid = lru_cache(maxsize=2)(Laid)


def laid(scenario: Scenario) -> Laid:
    """Return the users' file on the scenario's area."""
    settings, area = scenario.users.placement, Area(scenario)
    return _laid(places_of(settings, scenario.area), area, settings)
