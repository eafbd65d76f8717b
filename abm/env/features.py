"""Observations as arrays scaled for a neural network: for environments and their policies alike."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

import numpy as np

from abm.env.options import Options
from abm.kernels import Floats, Ints, Singles, bind, brief_kernel
from abm.learning import Briefing
from abm.state import State, States

# From the step and the users' positions to a new array.
Observer: TypeAlias = Callable[[int, Floats | None], Singles]

# A station's x, y and count, the x and y of its destination, and one figure more.
PER_STATION: Final = 6
# Where altitudes differ: its own, and its destination's.
FOR_ALTITUDE: Final = 2
# The places in the array of scales. The stations' full batteries follow, if any has one.
WIDTH_M, HEIGHT_M, USERS, PERIOD_S, HIGHEST_M, FIGURES, BATTERIES = range(7)


@brief_kernel
def _describe(out: Singles, number: int, station: State, sixth: float, scale: Floats) -> None:
    width_m, height_m, highest_m = scale[WIDTH_M], scale[HEIGHT_M], scale[HIGHEST_M]
    out[0], out[1] = station.x_m / width_m, station.y_m / height_m
    out[3], out[4] = station.to_x_m / width_m, station.to_y_m / height_m
    out[2], out[5] = station.served / scale[USERS], sixth
    if highest_m > 0:
        out[6], out[7] = station.altitude_m / highest_m, station.to_altitude_m / highest_m
    if len(scale) > BATTERIES:
        full_wh = scale[BATTERIES + number]
        out[-1] = station.battery_wh / full_wh if full_wh > 0 else 1.0
    for k in range(len(out)):
        out[k] = min(max(out[k], 0.0), 1.0)


@brief_kernel
def _as_heard(out: Singles, known: States, agents: Ints, scale: Floats, progress: float) -> None:
    """`known` has a row for every station, or only that of a lone agent."""
    width, stations = int(scale[FIGURES]), known.shape[1]
    for row, me in enumerate(agents):
        for k in range(out.shape[1]):
            out[row, k] = 0
        for sender, heard in enumerate(known[me if len(known) > 1 else 0]):
            if heard.site >= 0:
                first = width * (0 if sender == me else sender + (sender < me))
                freshness = 1 / (1 + heard.age_s / scale[PERIOD_S])
                _describe(out[row, first : first + width], sender, heard, freshness, scale)
        out[row, width * stations] = progress


@brief_kernel
def _as_is(out: Singles, stations: States, scale: Floats, progress: float) -> None:
    width = int(scale[FIGURES])
    for i, station in enumerate(stations):
        _describe(out[width * i : width * (i + 1)], i, station, 1.0 * station.up, scale)
    out[width * len(stations)] = progress


@brief_kernel
def _shares(users_m: Floats, side: int, x_m: float, y_m: float, dx_m: float, dy_m: float) -> Floats:
    """Return the users' shares in side × side cells of dx by dy about (x, y), row by row."""
    counts, half = np.zeros(side * side), side / 2
    for user in range(len(users_m)):
        column, row = (users_m[user, 0] - x_m) / dx_m + half, (users_m[user, 1] - y_m) / dy_m + half
        if -1e-9 <= column <= side + 1e-9 and -1e-9 <= row <= side + 1e-9:  # the edge is inside
            counts[min(int(row), side - 1) * side + min(int(column), side - 1)] += 1
    return counts / len(users_m)


class Features:
    """Made from a briefing, so it holds nothing that a station could not know before the run."""

    def __init__(self, options: Options, told: Briefing) -> None:
        altitudes_m = np.concatenate([table[:, 0] for table in told.reach_by_altitude_m])
        highest_m = altitudes_m.max() if np.ptp(altitudes_m) else 0
        full_wh = told.full_batteries_wh
        full_wh = full_wh if np.isfinite(full_wh).any() else full_wh[:0]
        width = PER_STATION + FOR_ALTITUDE * bool(highest_m) + bool(len(full_wh))
        scale = *told.size_m, told.users, told.broadcast_every_s, highest_m, width, *full_wh
        self._scale, self._last_step = np.array(scale, float), (told.time.steps - 1) or 1
        self._side, self._reaches_m = int(options.user_map), told.reaches_m.tolist()
        self._size_m, self._is_centred = told.size_m, options.map_around == "station"
        self._map_from = width * told.stations + 1
        self.size = self._map_from + self._side**2
        # Two worlds give a policy the same inputs only if they agree in this.
        self.layout = told.stations, width

    def of_stations(self, known: States, agents: Sequence[int]) -> Observer:
        """Observe a row for each agent: its own figures, the others' as heard, the time, the map.

        `known` is where what each station knows will stand, as rows; or only a lone agent's row.
        """
        rows = np.empty((len(agents), self.size), np.float32)
        fill = bind(_as_heard, rows, known, np.array(agents), self._scale, then=(float,))

        def observe(step: int, users_m: Floats | None) -> Singles:
            fill(step / self._last_step)
            if not self._side or users_m is None:
                return rows.copy()
            if not self._is_centred:
                rows[:, self._map_from :] = self._area_map(users_m)
            for row, me in enumerate(agents) if self._is_centred else ():
                own = known[me if len(known) > 1 else 0, me]
                cells = own["x_m"], own["y_m"], *self._reaches_m[me]
                rows[row, self._map_from :] = _shares(users_m, self._side, *cells)
            return rows.copy()

        return observe

    def of_fleet(self, stations: States) -> Observer:
        """Observe every station's true figures and the time; and the map, given the users."""
        figures = np.empty(self._map_from, np.float32)
        fill = bind(_as_is, figures, stations, self._scale, then=(float,))

        def observe(step: int, users_m: Floats | None) -> Singles:
            fill(step / self._last_step)
            if not self._side or users_m is None:
                return figures.copy()
            return np.concatenate([figures, self._area_map(users_m)], dtype=np.float32)

        return observe

    def _area_map(self, users_m: Floats) -> Floats:
        (width_m, height_m), side = self._size_m, self._side
        return _shares(users_m, side, width_m / 2, height_m / 2, width_m / side, height_m / side)
