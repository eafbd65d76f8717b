"""The look that all figures share."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Final, Literal

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS: Final = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#785EF0",
    "#8C6D31",
)
INK: Final = "#1A1A1A"
UNSERVED: Final = "#A6A6A6"
ALARM: Final = "#D62728"  # of failures
CHARGER: Final = "#F0E442"
CROSS: Final = "#303030"  # marks an unserved user
TOWER: Final = "#8494A7"  # of all towers, and of the users whom they serve
WIDTH_IN: Final = 7.0  # both columns of a two-column paper
COLUMN_IN: Final = 3.4
DPI: Final = 200
MARKERS: Final = "os^DvPX*"
DASHES: Final = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))

# A part of DejaVu Sans, which is far quicker to embed in a PDF. The whole stands behind it.
FONT: Final = "Skycover Sans"
FONT_PATH: Final = Path(__file__).with_name("SkycoverSans.ttf")

STYLE: Final[dict[Any, Any]] = {
    "font.family": [FONT, "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1,  # or each axes measures all its ticks, to keep a title clear of them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": DPI,
    "text.hinting": "no_hinting",  # as in the PDF. At this resolution it only costs time
    "text.parse_math": False,  # a user's "$" stays text
}


@cache
def _add_font() -> None:
    font_manager.fontManager.addfont(FONT_PATH)


def styled(columns: int = 2) -> Any:
    """Return the context in which to make and to save figures, for so many of a paper's columns."""
    _add_font()
    sizes: dict[Any, Any] = {"figure.figsize": (WIDTH_IN, 3)}
    if columns == 1:
        sizes = {"figure.figsize": (COLUMN_IN, 3), "font.size": 8, "legend.fontsize": 7}
    return mpl.rc_context(STYLE | sizes)


def width_in() -> float:
    return COLUMN_IN if mpl.rcParams["figure.figsize"][0] == COLUMN_IN else WIDTH_IN


def is_narrow() -> bool:
    return width_in() == COLUMN_IN


def letters(count: int) -> int:
    """Return how many letters fit in the share of the width that holds `count` on two columns."""
    return int(count * width_in() / WIDTH_IN)


def new_figure(height_in: float) -> Figure:
    return Figure(figsize=(width_in(), height_in), layout="constrained")


def ruled_figure(height_in: float) -> Figure:
    """Return a figure with fixed margins, which is drawn twice as fast as a self-arranging one."""
    figure = Figure(figsize=(width_in(), height_in))
    left, right = (0.7 if is_narrow() else 0.8) / width_in(), 1 - 0.15 / width_in()
    figure.subplots_adjust(left, 0.5 / height_in, right, 1 - 0.22 / height_in)
    return figure


def _key_columns(names: Sequence[str]) -> int:
    """Return the most columns in which a legend fits the width. It is filled column by column."""
    for columns in range(min(len(names), 8), 1, -1):
        parts = np.array_split(np.array([len(name) for name in names]), columns)
        ems = sum(0.56 * part.max() + 3.4 for part in parts)
        if ems * mpl.rcParams["legend.fontsize"] <= 72 * width_in():
            return columns
    return 1


def key_rows(names: Sequence[str]) -> int:
    return -(-len(names) // _key_columns(names))


def legend_below(figure: Figure, key: Mapping[str, Any]) -> None:
    """Put the legend at the foot of a figure, in `key_rows` rows."""
    if key:
        look: dict[str, Any] = {"columnspacing": 1.2, "handletextpad": 0.4, "handlelength": 1.8}
        columns = _key_columns(list(key))
        figure.legend(key.values(), key.keys(), loc="lower center", ncols=columns, **look)


def rule(axes: Axes, axis: Literal["x", "y"] = "y") -> None:
    axes.grid(axis=axis, color="#E6E6E6", linewidth=0.5)


def from_zero(axes: Axes, top: float) -> None:
    """Begin just below zero, or the axis would hide a curve that lies there."""
    axes.set_ylim(-0.015 * top, top)


def upright(label: str, figure: Figure) -> str:
    """Wrap a label that runs up the side of a figure."""
    return textwrap.fill(label, int(14 * (figure.get_figheight() - 0.4)))


def colour(station: int) -> str:
    return COLOURS[station % len(COLOURS)] if station >= 0 else UNSERVED


def line_style(number: int) -> dict[str, Any]:
    """Return the look of one of several curves. The first sixteen differ in black and white too."""
    lap, place = divmod(number, len(MARKERS))
    return {
        "color": colour(number),
        "ls": DASHES[(number + lap) % len(DASHES)],
        "marker": MARKERS[place],
        "fillstyle": "none" if lap % 2 else "full",
        "ms": 3.5,
        "mew": 0.6,
    }
