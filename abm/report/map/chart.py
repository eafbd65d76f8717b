"""A map as a matplotlib figure: the backdrop, and what a run or a plan puts on it."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, PathPatch, Rectangle
from matplotlib.path import Path

from abm.kernels import Floats, Ints
from abm.report.map import backdrop as inks
from abm.report.map.backdrop import Backdrop, backdrop
from abm.report.map.scale import Room, crossing, scale_bar
from abm.report.style import CROSS, INK, TOWER, key_rows, legend_below, width_in
from abm.report.units import length_unit
from abm.results.ground import Ground, Label, joined

# A map's height over its width. An area past these gets margins, to leave room for the ticks.
FLATTEST, TALLEST = 0.2, 2.5
MOST_HEIGHT_IN: Final = 4.8
MOST_SITES: Final = 3_000
MOST_NUMBERED: Final = 16
MOST_TOWNS, MOST_LABELS = 14, 40
# Past this many points, a PDF of vectors is slow to write and to open.
MOST_VECTOR_POINTS: Final = 3_000
NAME_PT: Final = 6.5
# Each kind of station's marker, and the side of it in points.
MARKS: Final = {
    "Station": ("^", 7.0),
    "Station away": ("v", 7.0),
    "Station down": ("X", 7.0),
    "Tower": ("s", 5.0),
    "Tower down": ("X", 6.0),
    "Charger": ("P", 13.0),
}
CORNERS: Final = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (0, 2.8), (0, -2.8)])  # of a name
PLATE: Final = {"boxstyle": "square,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.75}


def outline(axes: Axes, ground: Ground, unit_m: float, hue: str = INK) -> None:
    """Draw the edge of the ground that users stay on."""
    size = ground.size_m / unit_m
    look: dict[str, Any] = {"fill": False, "edgecolor": hue, "linewidth": 0.6, "zorder": 1.5}
    if ground.rings_m:
        rings = joined(backdrop(Ground(ground.size_m, rings_m=ground.rings_m)).area_m)
        axes.add_artist(Line2D(*rings.T / unit_m, color=hue, lw=0.6, zorder=1.5))
    elif ground.is_ellipse:
        axes.add_artist(Ellipse(tuple(size / 2), *size, **look))
    else:
        axes.add_artist(Rectangle((0, 0), *size, **look))


class Chart:
    """Methods take metres. `axes` are in `unit_m`, and `key` holds the legend's entries.

    Make it within `styled()`, draw, and call `finish`.
    """

    def __init__(self, ground: Ground) -> None:
        self._ground, (self.unit_m, unit) = ground, length_unit(ground.size_m)
        self.figure, self.key = Figure(), dict[str, Any]()
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        self._seen_m, self._marked_m = [np.zeros(2), ground.size_m], list[Floats]()
        self._named: list[tuple[str, Floats]] = []
        outline(self.axes, ground, self.unit_m)

    def plot(self, points_m: Floats, name: str = "", **look: Any) -> None:
        """Draw points or lines, which rows of NaN part, and name them in the key."""
        if np.isfinite(points_m).any():
            look = {"rasterized": len(points_m) > MOST_VECTOR_POINTS} | look
            line = self.axes.add_artist(Line2D(*points_m.T / self.unit_m, **look))
            self.key.update({name: line} if name else {})

    def sites(self, sites_m: Floats) -> None:
        if len(sites_m := np.unique(sites_m, axis=0)) <= MOST_SITES:
            size = 4 if len(sites_m) < 6 * width_in() ** 2 else 1.5
            self.plot(sites_m, "Site", ls="", marker="+", color="#888888", ms=size, mew=0.5)

    def users(self, users_m: Floats, server: Ints, hues: Sequence[str]) -> None:
        """Draw each user in its station's colour, of `hues`, or else as a black cross."""
        self.include(users_m)
        size = float(np.clip(10 * width_in() / np.sqrt(len(users_m)), 0.8, 4))
        look: dict[str, Any] = {"ls": "", "rasterized": len(users_m) > MOST_VECTOR_POINTS}
        names, places = np.unique(hues, return_inverse=True)
        shades = np.append(places, -1)[server]
        for place, hue in enumerate(names):
            self.plot(users_m[shades == place], marker="o", ms=size, mew=0, color=hue, **look)
        self.plot(
            users_m[server < 0],
            marker="x",
            ms=0.6 * size + 0.9,
            mew=size / 9 + 0.2,
            color=CROSS,
            **look,
        )
        dot: dict[str, Any] = {"ls": "", "ms": 3}
        flown = next((hue for hue in hues if hue != TOWER), "")
        for name, shade in {"Served user": flown, "Served by a tower": TOWER}.items():
            if shade in names:
                self.key[name] = Line2D([], [], marker="o", mew=0, color=shade, **dot)
        self.key["Unserved user"] = Line2D([], [], marker="x", mew=0.6, color=CROSS, **dot)

    def include(self, points_m: Floats, reach_m: Any = 0) -> None:
        """Widen the map to hold points and their surroundings, by up to half the area's size."""
        if np.isfinite(points_m).any():
            self._seen_m += [np.nanmin(points_m - reach_m, 0), np.nanmax(points_m + reach_m, 0)]

    def rings(self, centres_m: Floats, reach_m: Any, name: str = "", **look: Any) -> None:
        """Draw ellipses, which the map need not hold. `reach_m` has semi-axes for each or all."""
        if not len(centres_m):
            return
        width, height = 2 * np.broadcast_to(reach_m, centres_m.shape).T / self.unit_m
        look = {"fc": "none", "ec": INK, "lw": 0.7, "ls": "-", "zorder": 1.8, **look}
        place = {"offsets": centres_m / self.unit_m, "offset_transform": self.axes.transData}
        self.axes.add_artist(EllipseCollection(width, height, 0, units="xy", **place, **look))
        if name:
            self.key[name] = Line2D([], [], color=look["ec"], ls=look["ls"], lw=look["lw"])

    def footprints(self, centres_m: Floats, reach_m: Any, hues: Sequence[str]) -> None:
        """Draw the ground that each station would serve alone. Many are drawn more faintly."""
        few = len(centres_m) <= 2 * MOST_NUMBERED
        fills = [f"{hue}1A" for hue in hues] if few else "none"
        edges = hues if few else [f"{hue}70" for hue in hues]
        self.rings(centres_m, reach_m, fc=fills, ec=edges, lw=1 if few else 0.3)
        if few:
            self.include(centres_m, reach_m)

    def stations(
        self, kind: str, points_m: Floats, hues: Sequence[str], names: Sequence[object] = ()
    ) -> None:
        """Mark stations of one kind of MARKS. A few get their names, such as their numbers."""
        if not len(points_m):
            return
        marker, size = MARKS[kind]
        shrunk = float(np.clip(6 / np.sqrt(len(points_m)), 0.6, 1))
        look: dict[str, Any] = {"ls": "", "marker": marker, "mec": INK, "zorder": 4}
        for hue in dict.fromkeys(hues):
            own_m = points_m[np.equal(hues, hue)]
            self.plot(own_m, color=hue, ms=size * shrunk, mew=0.6 * shrunk**2, **look)
        self.key[kind] = Line2D([], [], color=hues[0], ms=min(size, 7), mew=0.6, **look)
        self.include(points_m)
        if len(points_m) <= MOST_NUMBERED:
            self._marked_m += list(points_m)
            self._named += zip(map(str, names), points_m, strict=False)

    def _write(self, text: str, at_m: Any, offset_pt: Any = (0, 0), **look: Any) -> None:
        at = np.divide(at_m, self.unit_m)
        look |= {"textcoords": "offset points", "annotation_clip": False}
        self.axes.annotate(text, tuple(at), offset_pt, **look)

    def finish(self) -> Figure:
        """Fit the figure to what was drawn, and add the backdrop and the key."""
        on_earth, axes = bool(self._ground.centre_deg), self.axes
        size_m = self._ground.size_m
        seen_m = np.clip(self._seen_m, -size_m.max() / 2, size_m + size_m.max() / 2)
        span_m = np.ptp(seen_m, axis=0)
        span_m += (0.1 if on_earth else 0.04) * span_m.max()
        span_m = np.maximum(span_m, span_m[::-1] * (1 / TALLEST, FLATTEST))
        left_in, right_in, top_in = 0.7, (0.26 if on_earth else 0.15), (0.24 if on_earth else 0.1)
        room_in = width_in() - left_in - right_in
        per_m = min(room_in / span_m[0], MOST_HEIGHT_IN / span_m[1])
        middle_m = (seen_m.min(axis=0) + seen_m.max(axis=0)) / 2
        low_m, high_m = middle_m - span_m / 2, middle_m + span_m / 2
        self._pt_m = 1 / (72 * per_m)

        under = backdrop(self._ground, (*low_m, *high_m), detail=1_500)
        self._paint(under)
        self._letter(under)

        bottom_in, size_in = 0.55 + 0.17 * key_rows(list(self.key)), span_m * per_m
        whole_in = np.array([width_in(), bottom_in + size_in[1] + top_in])
        corner_in = left_in + (room_in - size_in[0]) / 2, bottom_in
        self.figure.set_size_inches(*whole_in)
        axes.set_position((*corner_in / whole_in, *size_in / whole_in))
        xlim, ylim = np.column_stack([low_m, high_m]) / self.unit_m
        axes.set(xlim=xlim, ylim=ylim, aspect="equal")
        axes.spines[:].set_visible(on_earth)
        axes.spines[["left", "bottom"]].set_visible(True)
        legend_below(self.figure, self.key)
        return self.figure

    def _fill(self, rings_m: list[Floats], hue: str) -> None:
        if rings_m:
            paths = (
                Path(np.vstack([ring, ring[:1]]) / self.unit_m, closed=True) for ring in rings_m
            )
            path = Path.make_compound_path(*paths)
            self.axes.add_artist(PathPatch(path, fc=hue, lw=0, zorder=0.1, snap=False))

    def _paint(self, under: Backdrop) -> None:
        self.axes.set_facecolor(inks.WATER if under.water else "white")
        self._fill(under.land_m, inks.LAND)
        self._fill(under.area_m, inks.AREA)
        degrees = [line for each in (*under.parallels, *under.meridians) for line in each.lines_m]
        for lines_m, hue, width in (
            (under.coasts_m, inks.COAST, 0.5),
            (degrees, inks.GRATICULE, 0.4),
            (under.borders_m, inks.BORDER, 0.7),
            (under.layer_m, inks.LAYER, 0.5),
        ):
            self.plot(joined(lines_m), color=hue, lw=width, zorder=0.5, rasterized=False)
        dots_m = np.reshape([line[0] for line in under.layer_m if len(line) == 1], (-1, 2))
        self.plot(dots_m, ls="", marker="o", ms=2, mew=0, color=inks.LAYER, zorder=0.5)

    def _letter(self, under: Backdrop) -> None:
        pt_m, (west, south, east, north) = self._pt_m, under.box_m
        room = Room(under.box_m)
        for x_m, y_m in self._marked_m:
            room.keep_clear(x_m, y_m, 3 * pt_m, 3 * pt_m)
        for text, at_m in self._named:
            half_pt = np.array([2.5 * len(text) + 1, 4.5])
            offsets_pt = np.add(half_pt, (3.5, -1)) * CORNERS
            free = (each for each in offsets_pt if room.take(*at_m + each * pt_m, *half_pt * pt_m))
            look: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "zorder": 5}
            self._write(text, at_m, next(free, offsets_pt[0]), bbox=PLATE, **look)
        if self._ground.centre_deg:
            self._margins(under)
            room.keep_clear(west, south, (east - west) / 4, 20 * pt_m)
            room.keep_clear(east, south, 3.3 * len(under.credit) * pt_m, 9 * pt_m)
            room.keep_clear(east, north, 28 * pt_m, 32 * pt_m)
        self._name(under.labels, room, MOST_LABELS, color=inks.LAYER_NAMES)
        towns = self._name(under.towns, room, MOST_TOWNS)
        dot: dict[str, Any] = {"ls": "", "marker": "o", "ms": 2.8, "mew": 0.6, "zorder": 3}
        self.plot(np.reshape(towns, (-1, 2)), mfc="white", mec=INK, **dot)

    def _name(self, labels: list[Label], room: Room, most: int, **look: Any) -> list[Any]:
        """Write names where there is room, and return their places."""
        look = {"size": NAME_PT, "color": inks.NAMES, "ha": "center", "va": "center"} | look
        placed: list[Any] = []
        for text, x_m, y_m in labels:
            half_m = (0.31 * NAME_PT * len(text) + 4) * self._pt_m, 8 * self._pt_m
            for rise in (6.5, -6.5) if len(placed) < most * width_in() / 7 else ():
                if room.take(x_m, y_m + rise / 2 * self._pt_m, *half_m):
                    self._write(text, (x_m, y_m), (0, rise), bbox=PLATE, **look)
                    placed.append((x_m, y_m))
                    break
        return placed

    def _margins(self, under: Backdrop) -> None:
        """Write the degrees outside the frame, and the scale, north and the credit inside it."""
        pt_m, (west, south, east, north) = self._pt_m, under.box_m
        small: dict[str, Any] = {"size": 7, "color": inks.NAMES, "zorder": 6}
        tops, sides = Room((west, -1, east, 1)), Room((south, -1, north, 1))
        for text, lines_m in under.meridians:
            x_m = crossing(lines_m, 1, north, under.box_m)
            if x_m is not None and tops.take(x_m, 0, 2.4 * len(text) * pt_m, 1):
                self._write(text, (x_m, north), (0, 3), ha="center", va="bottom", **small)
        for text, lines_m in under.parallels:
            y_m = crossing(lines_m, 0, east, under.box_m)
            if y_m is not None and sides.take(y_m, 0, 2.4 * len(text) * pt_m, 1):
                self._write(text, (east, y_m), (3, 0), va="center", rotation=90, **small)
            elif y_m is None and abs(self._ground.centre_deg[0]) > 60:  # type: ignore[index]
                on_m = lines_m[0][len(lines_m[0]) // 2]  # a circle round the pole meets no side
                self._write(text, on_m, ha="center", va="center", clip_on=True, **small)

        length_m, label = scale_bar(np.array([east - west]))
        bar_m = np.array([west, south]) + 8 * pt_m + np.array([[0, 0], [length_m, 0]])
        self.plot(bar_m, color=INK, lw=1, marker="|", ms=4, zorder=6)
        self._write(label, bar_m.mean(axis=0), (0, 3), ha="center", va="bottom", **small)
        if under.north:
            way, at_m = np.array(under.north), np.array([east, north]) - 16 * pt_m
            turn = np.degrees(np.arctan2(-way[0], way[1]))
            self.plot(at_m + np.outer([-11, 0], way) * pt_m, color=INK, lw=0.9, zorder=6)
            self.plot(at_m[None], marker=(3, 0, turn), ms=6, mew=0, color=INK, zorder=6)
            self._write("N", at_m, 8 * way, ha="center", va="center", **small)
        self._write(under.credit, (east, south), (-2, 2), ha="right", **small | {"size": 5})
