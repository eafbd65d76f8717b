"""Where one fleet's stations may go, and how long that takes."""

from typing import Final

import numpy as np
from scipy.spatial import KDTree

from abm.kernels import Floats
from abm.world import Area, Fleet

MOST_FAR_POINTS: Final = 128
HEADINGS: Final = 360
COMPASS: Final = [(x, y, 0) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


class Moves:
    """`far_m` are sites all over the area, about `spacing_m` apart. Points have an altitude."""

    def __init__(self, fleet: Fleet, area: Area) -> None:
        self.fleet, self._area, self.free = fleet, area, fleet.settings.free
        self.far_m = sites_m = np.array(fleet.sites.points_m)
        self._sites = KDTree(sites_m)
        self.spacing_m = np.array(fleet.sites.spacing_m)
        while len(self.far_m) > MOST_FAR_POINTS:
            self.spacing_m = 1.25 * self.spacing_m
            cells = sites_m[:, :2] // self.spacing_m
            self.far_m = sites_m[np.unique(cells, axis=0, return_index=True)[1]]
        self.has_more = self.free or len(self.far_m) < len(sites_m)

        # In a wind the speed depends on the heading. Each sector takes that of its slower side.
        angles = np.linspace(-np.pi, np.pi, HEADINGS + 1)
        speeds_m_s = list(map(fleet.airframe.ground_speed_m_s, np.cos(angles), np.sin(angles)))
        self._speeds_m_s = np.minimum(speeds_m_s[1:], speeds_m_s[:-1])
        self.top_speed_m_s, self._has_wind = self._speeds_m_s.max(), len(set(self._speeds_m_s)) > 1

    def flight_s(self, offsets_m: Floats) -> Floats:
        """Return the time of each straight flight, as fast as both speed and climb allow."""
        east_m, north_m, up_m = offsets_m[..., 0], offsets_m[..., 1], offsets_m[..., 2]
        speed_m_s = self._speeds_m_s[0]
        if self._has_wind:
            sector = (np.arctan2(north_m, east_m) / (2 * np.pi) + 0.5) * HEADINGS
            speed_m_s = self._speeds_m_s[sector.astype(int) % HEADINGS]
        ground_m = np.sqrt(east_m**2 + north_m**2)
        return np.maximum(ground_m / speed_m_s, np.abs(up_m) / self.fleet.airframe.climb_m_s)

    @property
    def hop_s(self) -> float:
        """The longest flight from one of `far_m` to a neighbour, diagonals included."""
        return float(self.flight_s(np.array(COMPASS) * (*self.spacing_m, 0)).max())

    def around(self, points_m: Floats, scale: float) -> Floats:
        """Return, for each point, the allowed ones at about `scale` spacings on every side."""
        lowest_m, highest_m = self.fleet.radio.altitude_span_m
        ways = [*COMPASS, (0, 0, -1), (0, 0, 1)] if highest_m > lowest_m else COMPASS
        offsets_m = scale * np.array(ways) * (*self.spacing_m, highest_m - lowest_m)
        near_m = points_m[:, None] + offsets_m
        if not self.free:
            return self._sites.data[self._sites.query(near_m)[1]]
        near_m[..., :2] = self._area.nearest(near_m[..., :2])
        near_m[..., 2] = near_m[..., 2].clip(lowest_m, highest_m)
        return near_m
