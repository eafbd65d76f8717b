"""A study's measure, drawn: the box plot, Tukey's comparison and the heat map."""

from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from abm.report.study.curves import Plot, add_legend, fitted, look
from abm.report.study.data import Comparison, Findings
from abm.report.study.words import amount, is_share
from abm.report.style import COLOURS, INK, UNSERVED, is_narrow, letters, new_figure, rule, upright

MOST_ROWS: Final = 64
MOST_POINTS: Final = 100
MOST_TICKS: Final = 30


def _rows(study: Findings, numbers: list[int]) -> tuple[Figure, Axes]:
    """Return axes with a row for each combination, the first at the top."""
    names = [fitted(study.name(number), letters(56)) for number in numbers]
    row_in = 0.34 if len(names) <= 8 or any("\n" in name for name in names) else 0.19
    figure = new_figure(0.9 + row_in * len(names))
    axes = figure.add_subplot(
        xlabel=fitted(study.title, letters(64)), ylim=(len(names) - 0.4, -0.6)
    )
    axes.set_yticks(range(len(names)), names, fontsize=8)
    rule(axes, "x")
    axes.locator_params("x", nbins=letters(7))
    axes.set_axisbelow(True)
    if is_share(study.measure):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def box_plot(study: Findings) -> Plot:
    numbers = study.measured[:MOST_ROWS]
    figure, axes = _rows(study, numbers)
    samples = [study.values(number) for number in numbers]
    dotted = len(study.files.seeds) <= MOST_POINTS
    parts = axes.boxplot(
        samples,
        positions=range(len(numbers)),
        orientation="horizontal",
        widths=0.62,
        patch_artist=True,
        manage_ticks=False,
        showcaps=False,
        showfliers=not dotted,
        medianprops={"color": INK},
        flierprops={"markersize": 2},
    )
    for box, number in zip(parts["boxes"], numbers, strict=True):
        box.set(facecolor=(look(study, number)["color"], 0.45), linewidth=0.7)
    if dotted:
        rows = [row + np.linspace(-0.2, 0.2, len(s) + 2)[1:-1] for row, s in enumerate(samples)]
        axes.plot(np.concatenate(samples), np.concatenate(rows), ".", color=INK, ms=2, alpha=0.7)
    return figure, [
        {"combination": study.name(number), "seed": seed, study.title: value}
        for number in numbers
        for seed, value in zip(study.files.seeds, study.figures[study.measure][number], strict=True)
        if not np.isnan(value)
    ]


def tukey_plot(study: Findings, test: Comparison) -> Plot:
    """Two means differ by Tukey's test exactly when their bars do not overlap."""
    figure, axes = _rows(study, numbers := test.numbers[:MOST_ROWS])
    means, half = test.blocks.means[:MOST_ROWS], test.blocks.honest_difference / 2
    rows, apart = np.arange(len(means)), np.abs(means[0] - means) > 2 * half
    axes.axvspan(means[0] - half, means[0] + half, color=COLOURS[0], alpha=0.1, lw=0)
    legend = {}
    for label, colour, marker, chosen in (
        (study.ends[0].capitalize(), COLOURS[0], "D", rows == 0),
        ("Not shown to differ from it", UNSERVED, "o", ~apart & (rows > 0)),
        ("Differs from it", COLOURS[5], "s", apart),
    ):
        if chosen.any():
            style: dict[str, Any] = {"xerr": half, "fmt": marker, "ms": 4, "c": colour}
            legend[label] = axes.errorbar(means[chosen], rows[chosen], **style)
    return add_legend(figure, legend), [
        {"combination": study.name(number), study.title: mean, "half_bar": half}
        for number, mean in zip(numbers, means, strict=True)
    ]


def heat_map(study: Findings) -> Plot:
    """The line key runs across; the other keys' values run down."""
    (key,) = study.line_keys
    across = study.levels(key)
    means = np.full((len(study.groups), len(across)), np.nan)
    for row, numbers in enumerate(study.groups.values()):
        for number in numbers:
            if len(values := study.values(number)):
                means[row, study.place(number, key)] = values.mean()

    figure = new_figure(1.6 + 0.32 * min(len(means), 20))
    axes = figure.add_subplot(xlabel=study.key_title(key))
    image = axes.imshow(means, aspect="auto", interpolation="none")
    for axis, names, width in ((axes.xaxis, across, 26), (axes.yaxis, list(study.groups), 36)):
        ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
        axis.set_ticks(ticks, [fitted(names[tick], letters(width)) for tick in ticks], fontsize=8)
    if max(map(len, across)) * len(across) > letters(55):
        axes.tick_params("x", labelrotation=35)
        for label in axes.get_xticklabels():
            label.set(ha="right", rotation_mode="anchor")
    percent = PercentFormatter(1) if is_share(study.measure) else None
    has_numbers = len(across) <= letters(10) and len(means) <= 24
    if has_numbers and is_narrow():  # they need the colour bar's room
        axes.set_title(fitted(study.title, letters(64)))
    else:
        figure.colorbar(image, label=upright(study.title, figure), format=percent, aspect=30)
    if has_numbers:
        shades = np.asarray(image.norm(means))
        for row, column in np.argwhere(~np.isnan(means)):
            ink = INK if shades[row, column] > 0.55 else "white"
            text = amount(means[row, column], study.measure)
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
    return figure, [
        {"case": group, key: across[column], study.title: means[row, column]}
        for row, group in enumerate(study.groups)
        for column in np.flatnonzero(~np.isnan(means[row]))
    ]
