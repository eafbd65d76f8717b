"""A study's measure against a numeric key."""

from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter

from abm.analysis.statistics import mean_interval
from abm.kernels import Floats
from abm.report.study.curves import (
    BEST,
    MOST_NAMED,
    MOST_OVER_MEAN,
    MOST_PANELS,
    Plot,
    add_legend,
    fitted,
)
from abm.report.study.data import Findings
from abm.report.study.words import is_share
from abm.report.style import COLOURS, is_narrow, letters, line_style, new_figure, rule, upright

MOST_COLUMNS: Final = 3


def panels(study: Findings, key: str) -> dict[str, dict[str, list[int]]]:
    """Return the combinations of each line, by panel. Lines too many for one are parted."""
    lines = study.along([key])
    others = [each for each in study.keys if each != key]
    if len(lines) <= len(COLOURS) or len(others) < 2:
        return {"": lines}
    shared = [next((each for each in study.line_keys if each != key), others[-1])]
    parted: dict[str, dict[str, list[int]]] = {}
    for members in lines.values():
        title = study.name(members[0], [each for each in others if each not in shared])
        parted.setdefault(title, {})[study.name(members[0], shared)] = members
    return parted


def trend(study: Findings, key: str) -> Plot:
    """Draw a line for each setting of the other keys."""
    shown = list(panels(study, key).items())[:MOST_PANELS]
    columns = 1 if is_narrow() else min(len(shown), 2 if len(shown) == 4 else MOST_COLUMNS)
    rows = -(-len(shown) // columns)
    figure = new_figure(3.0 if rows == 1 else 1 + 1.7 * rows)
    ticks = np.array([level.cell for level in study.files.vary[key]], float)
    looks: dict[str, dict[str, Any]] = {}
    legend: dict[str, Any] = {}
    data: list[dict[str, Any]] = []
    optima: list[float] = []
    for place, (title, lines) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, place + 1, sharey=next(iter(figure.axes), None))
        best = {}
        for name, members in list(lines.items())[:MOST_NAMED]:
            look = looks.setdefault(name, line_style(len(looks)))
            at = {ticks[study.place(n, key)]: n for n in members if len(study.values(n))}
            if not (xs := sorted(at)):
                continue
            means, halves = np.array([mean_interval(study.values(at[x])) for x in xs], float).T
            series = ", ".join(filter(None, (name, title)))
            data += [
                {"series": series, key: x, study.title: mean, "half_interval": half}
                for x, mean, half in zip(xs, means, halves, strict=True)
            ]
            bars = axes.errorbar(xs, means, np.nan_to_num(halves), capsize=2, **look)
            legend[name or "Mean, with its 95% interval"] = bars
            if optimum := _optimum_of_same_span(study):
                known = {x: study.values(at[x], optimum) for x in xs}
                best[tuple((x, v.mean()) for x, v in known.items() if len(v))] = look["color"]
        for points, colour in best.items():  # lines that share an optimum draw it once
            style = BEST | ({"color": colour} if len(best) > 1 else {})
            axes.plot([x for x, _ in points], [y for _, y in points], **style)
            optima += (y for _, y in points)
            legend[f"Best placement {study.optimum_where}"] = Line2D([], [], **BEST)
        axes.set_title(fitted(title, letters(100) // columns), fontsize=8)
        axes.set_xlabel(study.key_title(key) if place >= len(shown) - columns else "")
        axes.tick_params(labelleft=not place % columns)
        _scale(axes, ticks, letters(75) // columns)
        rule(axes)
        if is_share(study.measure):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    _cut_off_bars(figure.axes[0], [row[study.title] for row in data] + optima)
    if rows == 1:
        figure.axes[0].set_ylabel(upright(study.title, figure))
    else:
        figure.supylabel(study.title, fontsize="medium")
    return add_legend(figure, legend), data


def _cut_off_bars(axes: Axes, means: list[float]) -> None:
    """The vast intervals of few seeds would flatten the means."""
    if min(means) >= 0 and (highest := max(means)) > 0:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, -0.05 * highest), min(top, MOST_OVER_MEAN * highest))


def _scale(axes: Axes, ticks: Floats, room: int) -> None:
    """Spread out values that span decades, 0 among them or not. Label those that fit.

    `room` is the length of the axis, in letters.
    """
    positive = ticks[ticks > 0]
    wide = ticks.min() >= 0 and positive.max() >= 50 * positive.min()
    if wide and np.median(ticks) < 0.4 * ticks.max():
        if ticks.min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.5)
            axes.set_xlim(-0.2 * positive.min(), 1.3 * positive.max())
        axes.xaxis.set_minor_locator(NullLocator())
    elif (ticks % 1 == 0).all():
        axes.locator_params("x", integer=True)
    if len(ticks) > 12:
        return
    ticks = np.sort(ticks)
    places = axes.xaxis.get_transform().transform(ticks)
    labels, free = [], -np.inf
    for tick, middle in zip(ticks, room * places / np.ptp(places), strict=True):
        half = (len(label := f"{tick:,.7g}") + 1) / 2
        labels.append(label if middle - half >= free else "")
        free = middle + half if labels[-1] else free
    axes.set_xticks(ticks, labels)


def _optimum_of_same_span(study: Findings) -> str | None:
    """Return the figure of the optimum that the measure can be drawn against."""
    figures, what = study.figures, "objective" if study.objective else "covered"
    if study.measure == f"final_{what}":
        key = f"optimum_{what}"
    elif study.measure in (f"mean_{what}", f"episode_{what}") and f"episode_{what}" in figures:
        # The optimum is sampled in the last episode, which may be the whole run.
        if not np.allclose(figures[study.measure], figures[f"episode_{what}"], equal_nan=True):
            return None
        key = f"episode_optimum_{what}"
    else:
        return None
    return key if key in figures else None
