"""A study's curves over time: bands across seeds, and single runs."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, Final, TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from abm.kernels import Floats
from abm.learning.told import MARK
from abm.report.study.data import Findings
from abm.report.study.series import OPTIMUM, SHARE, STATIONS, TOTAL, Bands, Series
from abm.report.style import COLOURS, INK, from_zero, letters, line_style, new_figure, rule
from abm.report.units import time_unit

MOST_PANELS: Final = 12
MOST_NAMED: Final = 2 * len(COLOURS)
MOST_MARKS: Final = 30
MOST_OVER_MEAN: Final = 1.4
BEST: Final[dict[str, Any]] = {"color": INK, "ls": "--", "lw": 0.9}

# A figure, and the rows of data that it draws.
Plot: TypeAlias = tuple[Figure, list[dict[str, Any]]]


def fitted(name: str, width: int) -> str:
    """Wrap a name. One that is too long loses its middle, since names differ at their ends."""
    if len(textwrap.wrap(name, width)) > 2 and len(name) > (room := 2 * width - 8):
        name = f"{name[: room // 2]}…{name[-room // 2 :]}"
    if max(map(len, parts := name.split(", "))) < width:  # keep each key with its value
        name = ", ".join(part.replace(" ", "\xa0") for part in parts)
    return textwrap.fill(name, width).replace("\xa0", " ")


def look(study: Findings, number: int, rank: int = 0) -> dict[str, Any]:
    """Return the look of a combination's value of the line key: of many values, by its rank."""
    if not study.line_keys:
        return line_style(0)
    (key,) = study.line_keys
    place, count = study.place(number, key), len(study.files.vary[key])
    if count > MOST_NAMED:
        return line_style(rank) | {"color": colormaps["viridis"](0.9 * place / (count - 1))}
    return line_style(place)


class Panels:
    """A grid of axes over simulated time, with one legend below."""

    def __init__(
        self, titles: list[str], spans_s: list[float], ylabel: str, lines: int = 1
    ) -> None:
        count, most = len(titles), 1 if letters(2) < 2 else 3
        columns = min(most, 1 if count <= (3 if lines > 1 else 1) else 2 if count <= 8 else 3)
        self._alpha = 0.15 if lines <= 5 else 0.07
        rows = -(-count // columns)
        height_in = 0.9 + (1.9 if columns == 1 and most > 1 else 1.6) * rows
        self.figure = new_figure(3.2 if rows == 1 and most > 1 else height_in)
        self.axes: list[Axes] = []
        self.looks: dict[str, dict[str, Any]] = {}  # by name, so that the panels agree
        self._legend: dict[str, Any] = {}
        self._marks: dict[str, Any] = {}
        self._data: list[dict[str, Any]] = []
        self._panels: dict[Axes, tuple[str, float]] = {}
        if rows > 1:
            self.figure.supylabel(ylabel, fontsize="medium")
        all_labelled = len(set(map(time_unit, spans_s))) > 1
        for place, (title, span_s) in enumerate(zip(titles, spans_s, strict=True)):
            unit_s, unit = time_unit(span_s)
            axes = self.figure.add_subplot(rows, columns, place + 1, xlim=(0, span_s / unit_s))
            self._panels[axes] = title, unit_s
            axes.set_title(fitted(title, letters(100) // columns), fontsize=8)
            axes.set_ylabel("" if place or rows > 1 else ylabel)
            if all_labelled or place >= count - columns:
                axes.set_xlabel(f"Simulated time ({unit})")
            rule(axes)
            axes.locator_params(nbins=8 if columns == 1 and most > 1 else 4)
            self.axes.append(axes)

    def _known(self, axes: Axes, name: str, bands: Bands, column: int) -> list[Floats]:
        """Note a series for the CSV. Return its times, means and half-intervals, if known."""
        title, unit_s = self._panels[axes]
        rows = np.column_stack([bands.time_s, bands.mean[:, column], bands.half[:, column]])
        known = rows[~np.isnan(rows[:, 1])].tolist()
        self._data += (
            {"panel": title, "series": name, "time_s": time_s, "mean": mean, "half_interval": half}
            for time_s, mean, half in known
        )
        return [rows[:, 0] / unit_s, rows[:, 1], rows[:, 2]] if known else []

    def band(self, axes: Axes, name: str, bands: Bands, column: int, **style: Any) -> None:
        if known := self._known(axes, name, bands, column):
            (times, mean, half), colour = known, style["color"]
            if half.any():
                axes.fill_between(times, mean - half, mean + half, fc=colour, alpha=self._alpha)
            every = max(1, len(times) // 8)  # staggered, so that markers do not hide each other
            style = {"lw": 1, "markevery": (5 * len(axes.lines) % every, every), **style}
            (self._legend[name],) = axes.plot(times, mean, **style)

    def dots(self, axes: Axes, name: str, bands: Bands, column: int, **style: Any) -> None:
        """Draw values that are known only where they were sampled, and so are not joined."""
        if known := self._known(axes, name, bands, column):
            times, mean, half = known
            style = {"marker": "x", "ms": 3, "mew": 0.7, **style, "ls": ""}
            axes.vlines(times, mean - half, mean + half, color=style["color"], lw=0.6, alpha=0.5)
            self._legend.setdefault(name, axes.plot(times, mean, **style)[0])

    def mark(self, axes: Axes, scenarios: list[dict[str, Any]]) -> None:
        """Shade the events and rule off the episodes, where they are few enough to be seen."""
        events, starts, unit_s = set(), set(), self._panels[axes][1]
        for scenario in scenarios:
            time = scenario["time"]
            length_s = time["steps"] * time["step_s"]
            for start_s in length_s * np.arange(min(time["episodes"], MOST_MARKS + 2)):
                starts.add(start_s / unit_s)
                for event in scenario.get("events", ()):
                    end_s = min(length_s, event["at_s"] + event.get("for_s", length_s))
                    if event["at_s"] < length_s:
                        events.add(((start_s + event["at_s"]) / unit_s, (start_s + end_s) / unit_s))
        for span in sorted(events) if len(events) <= MOST_MARKS else ():
            self._marks["Event"] = axes.axvspan(*span, color=INK, alpha=0.07, lw=0)
        for start in sorted(starts)[1:] if len(starts) <= MOST_MARKS else ():
            self._marks["New episode"] = axes.axvline(start, color=INK, alpha=0.4, lw=0.5, ls=":")

    def finished(self) -> Plot:
        """Start every panel at zero. They share a top, unless that would flatten some."""
        tops = [_top(axes) for axes in self.axes]
        for axes, top in zip(self.axes, tops, strict=True):
            from_zero(axes, 1.03 * (max(tops) if max(tops) < 2 * min(tops) else top))
        return add_legend(self.figure, self._legend | self._marks), self._data


def _top(axes: Axes) -> float:
    """Return a panel's top. It cuts off the vast band of few seeds, which would flatten means."""
    heights = np.concatenate([[0], *(np.ravel(line.get_ydata()) for line in axes.lines)])
    return min(axes.get_ylim()[1], MOST_OVER_MEAN * float(np.nanmax(heights, initial=0))) or 1


def add_legend(figure: Figure, legend: Mapping[str, Any]) -> Figure:
    """Put a legend below the axes, in as many columns as fit, and make room for it."""
    names = [fitted(name, 48) for name in legend]
    widest = max((len(line) for name in names for line in name.split("\n")), default=0)
    columns = max(1, min(len(names), letters(105) // (widest + 8)))
    figure.set_figheight(figure.get_figheight() + 0.18 * ((len(names) - 1) // columns))
    figure.legend(
        legend.values(), names, loc="outside lower center", ncols=columns, handlelength=2.6
    )
    return figure


def _span_s(study: Findings, numbers: list[int]) -> float:
    times = (study.settings(number)["time"] for number in numbers)
    return max(max(1, time["steps"] * time["episodes"] - 1) * time["step_s"] for time in times)


def spaced(numbers: list[int], most: int) -> list[int]:
    """Return at most so many of some combinations, evenly picked."""
    # Not a stride, which in a grid would meet the same value of the last key every time.
    places = np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)
    return [numbers[place] for place in places]


def _drawn(study: Findings) -> dict[str, list[int]]:
    groups = list(study.groups.items())[:MOST_PANELS]
    return {name: spaced(numbers, MOST_NAMED) for name, numbers in groups}


def _panels(study: Findings, groups: Mapping[str, list[int]], ylabel: str) -> Panels:
    spans_s = [_span_s(study, numbers) for numbers in groups.values()]
    panels = Panels(list(groups), spans_s, ylabel, max(map(len, groups.values())))
    for axes, numbers in zip(panels.axes, groups.values(), strict=True):
        panels.mark(axes, [study.settings(number) for number in numbers])
    return panels


def _lines(study: Findings, numbers: list[int]) -> Iterator[tuple[int, str, dict[str, Any]]]:
    for rank, number in enumerate(numbers):
        name = study.name(number, study.line_keys) or "Mean"
        # A line that is marked here, though not in every panel, has a legend entry of its own.
        if number in study.told and not name.endswith(MARK):
            name += f"\xa0{MARK}"
        yield number, name, look(study, number, rank)


def _one_optimum(all_bands: list[Bands]) -> bool:
    """Where the combinations' users differ, so do their optima: the shares then tell more."""
    first, *others = (bands.mean[:, OPTIMUM] for bands in all_bands)
    return all(
        len(other) == len(first) and np.allclose(other, first, rtol=0.01, equal_nan=True)
        for other in others
    )


def coverage(series: Series) -> Plot:
    study = series.study
    panels = _panels(study, groups := _drawn(study), study.curve_title("Users covered"))
    for axes, numbers in zip(panels.axes, groups.values(), strict=True):
        for number, name, style in _lines(study, numbers):
            panels.band(axes, name, series.bands(number), TOTAL, **style)
        bands, dots = list(map(series.bands, numbers)), list(map(series.dots, numbers))
        if _one_optimum(bands) and _one_optimum(dots):
            best = f"Best placement {study.optimum_where}"
            panels.band(axes, best, bands[0], OPTIMUM, **BEST, drawstyle="steps-mid")
            panels.dots(axes, f"{best}, where solved", dots[0], OPTIMUM, **BEST)
    return panels.finished()


def share(series: Series) -> Plot:
    panels = _panels(study := series.study, groups := _drawn(study), "Share of the optimum")
    for axes, numbers in zip(panels.axes, groups.values(), strict=True):
        for number, name, style in _lines(study, numbers):
            panels.band(axes, name, series.bands(number), SHARE, **style)
            panels.dots(axes, name, series.dots(number), SHARE, **style)
        axes.axhline(1, **BEST)
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return panels.finished()


def _stations(panels: Panels, axes: Axes, names: list[str], bands: Bands, **style: Any) -> None:
    for name, column in zip(names, range(bands.mean.shape[1])[STATIONS], strict=True):
        own = panels.looks.setdefault(name, line_style(len(panels.looks)))
        panels.band(axes, name, bands, column, **own, **style)


def local_coverage(series: Series, numbers: list[int]) -> Plot:
    panels = _panels(
        series.study,
        {series.study.name(n): [n] for n in numbers},
        series.study.curve_title("Users served"),
    )
    for axes, number in zip(panels.axes, numbers, strict=True):
        _stations(panels, axes, list(series.parts(number)), series.bands(number))
    return panels.finished()


def single_runs(series: Series) -> Plot:
    """Draw the first run of each combination."""
    study = series.study
    panels = _panels(
        study, {study.name(n): [n] for n in study.numbers}, study.curve_title("Users served")
    )
    for axes, number in zip(panels.axes, study.numbers, strict=True):
        time_s, curves = series.run(number, study.seeds(number)[0])
        run = Bands(time_s, curves, np.zeros_like(curves))
        panels.band(axes, "All stations", run, TOTAL, color=INK, lw=0.6)
        _stations(panels, axes, list(series.parts(number)), run, lw=0.5)
    return panels.finished()
