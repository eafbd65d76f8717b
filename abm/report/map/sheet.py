"""A map's ground, drawn with Pillow once for all the frames of a run."""

import math
from functools import cache
from pathlib import Path
from typing import Any, Final

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from abm.kernels import Floats
from abm.report.map import backdrop as inks
from abm.report.map.backdrop import Backdrop, backdrop
from abm.report.map.scale import Room, crossing, scale_bar
from abm.report.style import INK
from abm.results.ground import Ground, Label

GROUND: Final = "#F6F7F9"
OUTLINE: Final = "#C4C9D1"
# Pillow draws hard edges, so shapes are drawn this much larger and then reduced.
OVERSAMPLE: Final = 2
MOST_NAMES: Final = 12
HALO: Final[dict[str, Any]] = {"stroke_width": 2, "stroke_fill": "white"}


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont:
    path = Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, size_px, layout_engine=ImageFont.Layout.BASIC)


class Sheet:
    """The area to scale between two lines of text, never taller than it is wide."""

    def __init__(self, ground: Ground, width: int) -> None:
        self._ground, size_m = ground, ground.size_m
        self.em = em = max(8, round(width / 48))  # the height of the text
        rim = 1.2 * em if ground.centre_deg else 0  # the sea about an island
        across = max(width - 2 * em - 2 * rim, em), max(width - 5 * em - 2 * rim, em)
        self.per_m = min(across / size_m)
        even = 2 * OVERSAMPLE  # video encoders want an even height
        height = even * math.ceil((size_m[1] * self.per_m + 4.8 * em + 2 * rim) / even)
        self._origin = np.array([width / 2 - size_m[0] * self.per_m / 2, height - 2.2 * em - rim])
        self.image = Image.new("RGB", (width, height), "white")
        self._pen = ImageDraw.Draw(self.image)

        self._window = np.array([[0, height - 2.1 * em], [width, 2.5 * em]])
        box_m = (self._window - self._origin) / (self.per_m, -self.per_m)
        under = backdrop(ground, tuple(box_m.flat), detail=width)
        self._paint(under)
        self.names: Image.Image | None = None  # to be laid over the users
        self._letter(under)

    def at(self, points_m: Any) -> Floats:
        return self._origin + np.multiply(points_m, (self.per_m, -self.per_m))

    def _fill(self, rings_m: list[Floats], hue: str, hole: str) -> None:
        """Paint the largest rings first, so that a lake lies on its land, and an isle on it."""
        areas = [
            np.sum(x * np.roll(y, -1) - y * np.roll(x, -1)) for x, y in map(np.transpose, rings_m)
        ]
        for ring in np.argsort(-np.abs(areas)):
            shade = hue if areas[ring] > 0 else hole
            self._pen.polygon(self.at(rings_m[ring]).ravel().tolist(), shade)

    def _paint(self, under: Backdrop) -> None:
        pen, ground, ((_, bottom), (width, top)) = self._pen, self._ground, self._window
        if under.water:
            pen.rectangle([0, top, width, bottom], inks.WATER)
        self._fill(under.land_m, inks.LAND, inks.WATER)
        self._fill(under.area_m, GROUND, inks.WATER if under.water else "white")
        if not ground.rings_m:
            shape = pen.ellipse if ground.is_ellipse else pen.rectangle
            corners = self.at([(0, ground.size_m[1]), (ground.size_m[0], 0)]).ravel().tolist()
            shape(corners, None if under.water else GROUND, OUTLINE, 2)
        degrees = [line for each in (*under.parallels, *under.meridians) for line in each.lines_m]
        for lines_m, hue, thickness in (
            (degrees, inks.GRATICULE, 1),
            (under.coasts_m, inks.COAST, 2),
            (under.borders_m, inks.BORDER, 2),
            (under.layer_m, inks.LAYER, 2),
            (under.area_m, inks.NAMES, 1),
        ):
            for line in map(self.at, lines_m):
                if len(line) == 1:
                    pen.circle(tuple(line[0]), 2 * thickness, hue)
                else:
                    pen.line(line.ravel().tolist(), hue, thickness)
        pen.rectangle([0, 0, width, top], "white")
        pen.rectangle([0, bottom, width, bottom + 3 * self.em], "white")

    def _write(self, at: Any, text: str, anchor: str, ems: float = 0.72) -> None:
        self._pen.text(tuple(at), text, inks.NAMES, font(round(ems * self.em)), anchor, **HALO)

    def _letter(self, under: Backdrop) -> None:
        pen, em, (width, height) = self._pen, self.em, self.image.size
        length_m, label = scale_bar(self._ground.size_m)
        end, level = em + length_m * self.per_m, height - 1.1 * em
        pen.line([em, level, end, level], INK, 2)
        self._write((end + em / 2, level), label, "lm", 0.85)
        self._write((width - em, level), under.credit, "rm", 0.65)

        (_, bottom), (_, top) = self._window
        room, (west, _, _, north) = Room((0, top, width, bottom)), under.box_m
        if under.north:
            way = np.multiply(under.north, (em, -em))
            at = np.array([width - 1.5 * em, top + 1.8 * em])
            pen.line([*at - 0.9 * way, *at], INK, 2)
            pen.regular_polygon((*at, 0.3 * em), 3, math.degrees(math.atan2(-way[0], -way[1])), INK)
            self._write(at + 0.85 * way, "N", "mm")
            room.keep_clear(at[0], at[1], 1.2 * em, 1.4 * em)
        for text, lines_m in under.meridians:
            if (x_m := crossing(lines_m, 1, north, under.box_m)) is not None:
                self._place(room, text, self.at((x_m, north)) + np.array([0, 0.6 * em]))
        for text, lines_m in under.parallels:
            if (y_m := crossing(lines_m, 0, west, under.box_m)) is not None:
                inward = self._half_width(text) + 1, -0.5 * em
                self._place(room, text, self.at((west, y_m)) + inward)
        if under.labels or under.towns:
            self.names = Image.new("RGBA", self.image.size)
            self._pen = ImageDraw.Draw(self.names)
        for labels in under.labels, under.towns:
            self._name(labels, room, dotted=labels is under.towns)

    def _half_width(self, text: str) -> float:
        return font(round(0.72 * self.em)).getlength(text) / 2 + self.em / 4

    def _place(self, room: Room, text: str, at: Floats) -> bool:
        if fits := room.take(at[0], at[1], self._half_width(text), 0.55 * self.em):
            self._write(at, text, "mm")
        return fits

    def _name(self, labels: list[Label], room: Room, dotted: bool) -> None:
        placed = 0
        for text, *at_m in labels:
            at = self.at(at_m)
            if placed < MOST_NAMES and self._place(room, text, at - (0, 0.7 * self.em * dotted)):
                placed += 1
                if dotted:
                    self._pen.circle(tuple(at), self.em / 6, "white", inks.NAMES, 2)
