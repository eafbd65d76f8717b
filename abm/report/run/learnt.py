"""Each site's learnt value, as a map for each station and a figure for each fleet."""

from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from abm.kernels import Floats
from abm.report.fleets import StoredFleet, fleets_in
from abm.report.map.chart import FLATTEST, MOST_VECTOR_POINTS, TALLEST, outline
from abm.report.page import Section, rows_of
from abm.report.run.maps import of_fleet
from abm.report.style import INK, UNSERVED, is_narrow, legend_below, upright, width_in
from abm.report.units import length, length_unit
from abm.results.ground import Ground
from abm.results.reader import RunFiles

MOST_PANELS: Final = 8
LAST_TICK: Final = 0.85  # of a side: beyond, its label would meet the next panel's
# A station often ends on its highest value, so the star fits inside the triangle.
ENDED: Final[dict[str, Any]] = {"marker": "^", "ms": 11, "color": "white", "mec": INK, "mew": 0.7}
HIGHEST: Final[dict[str, Any]] = {
    "marker": "*",
    "ms": 8,
    "color": "#D62728",
    "mec": "white",
    "mew": 0.3,
}


def sections(run: RunFiles) -> dict[str, Section]:
    found: dict[str, Section] = {}
    for fleet in (fleets := fleets_in(run.settings)):
        values = of_fleet(run, fleet, "site_values") if fleet.moves else None
        if values is not None and np.isfinite(values[:MOST_PANELS]).any():
            who = "each station" + f" of {fleet.name}" * (len(fleets) > 1)
            name = f"learnt_{fleet.name}" if found else "learnt"
            found[name] = _Learnt(run, fleet, values[:MOST_PANELS]).section(f"What {who} learnt")
    return found


class _Learnt:
    def __init__(self, run: RunFiles, fleet: StoredFleet, values: Floats) -> None:
        self._run, self._fleet, self._values = run, fleet, values
        self._ground = Ground.stored(run.settings["area"], run.map)
        self._unit_m, self._unit = length_unit(self._ground.size_m)
        self._sites_m = of_fleet(run, fleet, "sites_m")
        self._altitudes_m = of_fleet(run, fleet, "site_altitudes_m")
        if self._altitudes_m is None:
            self._altitudes_m = np.full(len(self._sites_m), fleet.settings["altitude_m"])
        self._layers = len(np.unique(self._altitudes_m))
        self._scale = Normalize(np.nanmin(values), np.nanmax(values))

    def section(self, title: str) -> Section:
        text = "Each station's learnt value of each site, at the run's end. Blank is untried."
        if "objective_label" in self._run.summary:
            text += " In the scale, a user stands for what a typical one adds to the objective."
        if self._layers > 1:
            text += (
                " Each place shows its best altitude, and a title gives that of the highest value."
            )
        if len(self._fleet.numbers) > MOST_PANELS:
            text += f" The first {MOST_PANELS} stations are shown; policy.npz holds them all."
        row, site = np.nonzero(np.isfinite(self._values))
        x_m, y_m = self._sites_m[site].round(2).T
        data = rows_of(
            station=row + self._fleet.numbers.start,
            site=site,
            x_m=x_m,
            y_m=y_m,
            altitude_m=self._altitudes_m[site],
            value=self._values[row, site],
        )
        return Section(title, text, self._figure(), data=data)

    def _figure(self) -> Figure:
        size, count = self._ground.size_m / self._unit_m, len(self._values)
        shape = float(np.clip(size[1] / size[0], FLATTEST, TALLEST))
        columns = min(count, 4 if shape > (0.8 if count <= 4 else 0.4) and not is_narrow() else 2)
        rows, gap_in = -(-count // columns), np.array([0.15, 0.25])
        room_in = width_in() - 1.8
        across_in = min((room_in + gap_in[0]) / columns - gap_in[0], 2.8 / shape)
        panel_in = across_in * np.array([1, shape])
        whole_in = np.array([width_in(), max(rows * (panel_in[1] + gap_in[1]) + 0.75, 2.3)])
        left_in = 0.65 + (room_in + gap_in[0] - columns * (panel_in[0] + gap_in[0])) / 2
        figure = Figure(figsize=tuple(whole_in))
        for place in range(count):
            row, column = divmod(place, columns)
            corner_in = (left_in, 0.75) + (panel_in + gap_in) * (column, rows - 1 - row)
            axes = figure.add_axes((*corner_in / whole_in, *panel_in / whole_in))
            shades = self._panel(axes, place, stretch=shape * size[0] / size[1])
            for axis, is_outer in (axes.xaxis, place + columns >= count), (axes.yaxis, not column):
                axis.set_visible(is_outer)  # ticks are most of a panel's time
                axis.set_label_text(f"{'xy'[axis is axes.yaxis]} ({self._unit})")
        bar_in = np.array([(width_in() - 1.05, 0.35), (0.1, whole_in[1] - 0.55)])
        label = upright(str(of_fleet(self._run, self._fleet, "values_label")), figure)
        figure.colorbar(shades, figure.add_axes(tuple((bar_in / whole_in).flat)), label=label)
        marks = {"Highest value": HIGHEST, "Where it ended": ENDED}
        legend_below(figure, {name: Line2D([], [], ls="", **look) for name, look in marks.items()})
        return figure

    def _panel(self, axes: Axes, place: int, stretch: float) -> Any:
        """Draw one station. `stretch` is 1, unless the area is too thin to show its cells."""
        station, values = self._fleet.numbers[place], self._values[place]
        size, title = self._ground.size_m / self._unit_m, f"Station {station}"
        shades, margin = self._shade(axes, np.fmax.reduce(values.reshape(self._layers, -1)))
        outline(axes, self._ground, self._unit_m, UNSERVED)
        axes.plot(*self._run.map["stations_m"][station] / self._unit_m, **ENDED)
        if np.isfinite(values).any():
            axes.plot(*self._sites_m[best := np.nanargmax(values)] / self._unit_m, **HIGHEST)
            if self._layers > 1:
                title = f"{station if is_narrow() else title}: {length(self._altitudes_m[best])}"
        axes.set_title(title, y=1, pad=3, size=8)
        for axis, length_ in zip((axes.xaxis, axes.yaxis), size, strict=True):
            ticks = MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]).tick_values(0, LAST_TICK * length_)
            axis.set_ticks([tick for tick in ticks if tick <= LAST_TICK * length_])
        xlim, ylim = np.column_stack([-margin, size + margin])
        axes.set(xlim=xlim, ylim=ylim, aspect=stretch)
        return shades

    def _shade(self, axes: Axes, values: Floats) -> tuple[Any, Floats]:
        """Colour each place: a lattice as an image, and others as dots. Return also the margin."""
        given, size = self._fleet.settings["sites"], self._ground.size_m / self._unit_m
        places = self._sites_m[: len(values)] / self._unit_m
        if "path" in given:
            area = float(np.clip(4_000 / len(values), 1, 40))
            look: dict[str, Any] = {"lw": 0, "rasterized": len(values) > MOST_VECTOR_POINTS}
            x, y = places.T
            return axes.scatter(x, y, s=area, c=values, norm=self._scale, **look), 0.04 * size
        spacing = np.array(given["spacing_m"]) / self._unit_m
        low, high = places.min(axis=0), places.max(axis=0)
        column, row = np.rint((places - low) / spacing).astype(int).T
        cells = np.full((row.max() + 1, column.max() + 1), np.nan)
        cells[row, column] = values
        extent = tuple(np.column_stack([low - spacing / 2, high + spacing / 2]).flat)
        look = {"origin": "lower", "extent": extent, "interpolation": "none"}
        return axes.imshow(cells, norm=self._scale, **look), np.minimum(spacing / 2, 0.1 * size)
