"""A run's curves: coverage over time, around each event, and by episode."""

from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm.report.headline import best_placement
from abm.report.page import Section, rows_of
from abm.report.run.timeline import HEIGHT_IN, Timeline, finished, thinned
from abm.report.service_words import objective_unit
from abm.report.style import COLOURS, INK, UNSERVED, ruled_figure
from abm.report.units import duration
from abm.results.reader import RunFiles

MOST_EPISODES_MARKED: Final = 100
MOST_EVENT_FIGURES: Final = 6
COST_POINTS: Final = 200
MOST_EVENTS_NAMED: Final = 6
LOST, GAINED, BOUND = "#D55E00", "#009E73", "#8A8A8A"


def _draw_best(timeline: Timeline, run: RunFiles, samples: pd.DataFrame) -> None:
    """Draw what is known: a dot for each sample, and a level where it is known to hold."""
    if "holds" not in samples:  # release 0.1.0 sampled still users without events once
        settings = run.settings
        holds = settings["users"]["mobility"]["kind"] == "static" and not settings.get("events")
        samples = samples.assign(holds=holds, first_step=0, stop_step=run.summary["steps_done"])
    for column, label, colour_ in _kinds_of_best(run, samples):
        if samples["holds"].all():
            ends = timeline.at(samples["first_step"]), timeline.at(samples["stop_step"])
            if len(samples) == 1 and not run.settings.get("events"):  # so too in earlier episodes
                ends = timeline.axes.get_xlim()
            dashes: Any = "--" if column == "covered" else ":"
            timeline.axes.hlines(samples[column], *ends, colour_, dashes, label=label, lw=0.9)
        else:
            points = timeline.at(samples["run_step"]), samples[column]
            look: dict[str, Any] = {"ms": 4 if len(samples) < 200 else 3, "zorder": 3}
            look |= {"marker": ".", "mew": 0} if column == "covered" else {"marker": "_"}
            timeline.axes.plot(*points, ls="", color=colour_, label=label, **look)


def _kinds_of_best(run: RunFiles, samples: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Return the column, the name and the colour of the optimum, and of an open bound."""
    best = best_placement(run.summary)
    if samples["proved"].all():
        return [("covered", best, INK)]
    known = ("covered", best.replace("Best", "Best known"), INK)
    return [known, ("bound", "Upper bound", BOUND)] if samples["bound"].notna().any() else [known]


def _draw_present(timeline: Timeline, run: RunFiles, present: pd.DataFrame) -> None:
    edges = timeline.at([*present["run_step"], run.summary["steps_done"]])
    timeline.axes.stairs(present["users"], edges, color=UNSERVED, lw=1.6, label="Present")


def _optimum_in_users(run: RunFiles) -> pd.DataFrame | None:
    """The best placement for another objective is no yardstick for the count."""
    return None if "objective_label" in run.summary else run.optimum


def coverage(run: RunFiles, curves: pd.DataFrame) -> Figure:
    timeline = Timeline(run, "Users covered")
    marker = "o" if 1 < len(curves) < 30 else ""
    points = timeline.curve(curves.index, curves.to_numpy().sum(axis=1))
    timeline.axes.plot(*points, marker=marker, ms=3, lw=0.9, label="Covered")
    timeline.axes.locator_params("y", integer=True)
    if (present := run.table("present")) is not None:
        _draw_present(timeline, run, present)
    if (samples := _optimum_in_users(run)) is not None:
        _draw_best(timeline, run, samples)
    timeline.mark_events()
    return finished(timeline.axes, timeline.figure)


def event_cost(run: RunFiles, event: int, curves: pd.DataFrame) -> Figure:
    """Draw the last episode with and without an event, or all for -1: the cost lies between."""
    timeline = Timeline(run, "Users covered")
    axes, name = timeline.axes, "the events" if event < 0 else f"event {event}"
    # Fewer points than the coverage has, or a restless learner's noise would hide the areas.
    parts = curves.groupby(np.arange(len(curves)) // -(-len(curves) // COST_POINTS))
    times = timeline.at(parts["run_step"].first() + (parts["steps"].sum() - 1) / 2)
    covered, without = parts["covered"].mean(), parts["covered_without"].mean()
    axes.plot(times, covered, lw=0.9, label="Covered", zorder=3)
    axes.plot(times, without, color=INK, lw=0.7, ls="--", label=f"Without {name}")
    for label, edge, shade in (("Lost", np.minimum, LOST), ("Gained", np.maximum, GAINED)):
        if (edge(covered, without) != without).any():
            look: dict[str, Any] = {"color": shade, "lw": 0, "label": label}
            look["alpha"] = 0.55 if label == "Lost" else 0.25  # so that they differ in print
            axes.fill_between(times, without, edge(covered, without), **look)
    timeline.mark_events()
    first = curves["run_step"].iloc[0]
    axes.set_xlim(left=timeline.at(first))
    for number in range(len(run.settings["events"])) if event < 0 else [event]:
        _mark_recoveries(timeline, run, number, first)
    return finished(axes, timeline.figure)


def _mark_recoveries(timeline: Timeline, run: RunFiles, number: int, first: int) -> None:
    event, step_s = run.settings["events"][number], run.settings["time"]["step_s"]
    axes = timeline.axes
    for key, after_s, height in (("", 0, 0.04), ("end_", event.get("for_s", 0), 0.14)):
        if taken_s := run.summary.get(f"event_{number}_{key}recovery_s"):
            ends = timeline.at(first + (event["at_s"] + after_s + np.array([0, taken_s])) / step_s)
            look: dict[str, Any] = {"color": INK, "transform": axes.get_xaxis_transform()}
            axes.plot(ends, [height, height], marker="|", lw=0.9, **look)
            if len(run.settings["events"]) <= MOST_EVENTS_NAMED:
                text = f" back after {duration(taken_s)}"
                axes.text(ends[0], height + 0.02, text, va="bottom", size=8, clip_on=True, **look)


def by_episode(run: RunFiles, episodes: pd.DataFrame) -> Figure:
    """Draw the objective, which is the count unless the run has another."""
    means, samples, size = episodes["mean_covered"], run.optimum, 1.0
    name, title = "Covered", "Users covered"
    if "mean_objective" in episodes:
        name = run.summary["objective_label"]
        size, title = _objective_axis(run, episodes["mean_objective"])
        means = episodes["mean_objective"] / size
        samples = None if samples is None else _of_objective(samples)
    figure, numbers = ruled_figure(HEIGHT_IN), episodes["episode"]
    axes = figure.add_subplot(xlabel="Episode", ylabel=f"{title}, on average")
    if len(means) <= MOST_EPISODES_MARKED:
        axes.plot(numbers, means, marker="o", ms=3, lw=0.9, label=name)
    else:  # the random starts would bury the trend
        window = len(means) // 20
        trend = means.rolling(window, center=True).mean()
        axes.plot(numbers, means, color=COLOURS[0], alpha=0.3, lw=0.5, label=name)
        axes.plot(numbers, trend, color=COLOURS[0], label=f"Over {window:,} episodes")
    axes.locator_params("x", integer=True)
    if samples is not None and run.summary["optimum_covered"] is not None:
        steps = samples["stop_step"] - samples["first_step"] if "holds" in samples else None
        for column, label, colour_ in _kinds_of_best(run, samples):
            mean = np.average(samples[column], weights=steps) / size
            dashes = "--" if column == "covered" else ":"
            axes.plot(numbers.iloc[[0, -1]], [mean] * 2, dashes, color=colour_, lw=0.9, label=label)
    return _finished_either_side(axes, figure)


def _objective_axis(run: RunFiles, values: pd.Series) -> tuple[float, str]:
    """Return how much of the objective makes the unit that suits some values, and the title."""
    label = run.summary["objective_label"]
    size, unit = objective_unit(run.summary["objective_unit"], values.abs().max())
    return size, f"{label} ({unit})" if unit else label


def _of_objective(samples: pd.DataFrame) -> pd.DataFrame:
    """Put the optimum's objective in the columns of its count."""
    bounds = samples["objective_bound"].replace(np.inf, np.nan)
    return samples.assign(covered=samples["objective"], bound=bounds)


def _finished_either_side(axes: Axes, figure: Figure) -> Figure:
    """An objective may be below zero."""
    finished(axes, figure, 1.06 * max(axes.dataLim.ymax, 0))
    if axes.dataLim.ymin < 0:
        axes.set_ylim(bottom=1.06 * axes.dataLim.ymin)
    return figure


def coverage_sections(run: RunFiles) -> dict[str, Section]:
    curves, step_s = pd.DataFrame(run.curves), run.settings["time"]["step_s"]
    text = f"The users who are served.{thinned(curves)}"
    series = {"Covered": (curves.index, curves.sum(axis=1).round(3))}
    if (present := run.table("present")) is not None:
        series["Present"] = present["run_step"], present["users"]
    if (samples := _optimum_in_users(run)) is not None:
        text += f" The {best_placement(run.summary).lower()} is drawn only where it is known."
        for column, label, _ in _kinds_of_best(run, samples):
            series[label] = samples["run_step"], samples[column]
    data = [
        row
        for name, (steps, users) in series.items()
        for row in rows_of(series=name, time_s=steps * step_s, users=users)
    ]
    return {"coverage": Section("Global coverage", text, coverage(run, curves), data=data)}


def objective_sections(run: RunFiles) -> dict[str, Section]:
    if (parts := run.objective_curves) is None:
        return {}
    values, label = parts.sum(axis=1), run.summary["objective_label"]
    size, title = _objective_axis(run, values)
    timeline = Timeline(run, title)
    timeline.axes.plot(*timeline.curve(parts.index, values.to_numpy() / size), lw=0.9, label=label)
    data = rows_of(series=label, time_s=timeline.seconds(parts.index), objective=values)
    if (samples := run.optimum) is not None:
        samples = _of_objective(samples)
        _draw_best(timeline, run, samples.assign(**samples[["covered", "bound"]] / size))
        for column, name, _ in _kinds_of_best(run, samples):
            time_s = timeline.seconds(samples["run_step"])
            data += rows_of(series=name, time_s=time_s, objective=samples[column])
    timeline.mark_events()
    figure = _finished_either_side(timeline.axes, timeline.figure)
    text = f"The sum of the stations' parts, which is the learners' reward.{thinned(parts)}"
    return {"objective": Section("Objective", text, figure, data=data)}


def episode_sections(run: RunFiles) -> dict[str, Section]:
    if run.episodes is None or len(run.episodes) < 2:
        return {}
    what = "objective" if "mean_objective" in run.episodes else "coverage"
    figure, data = by_episode(run, run.episodes), rows_of(**run.episodes)
    text = f"The global {what}, averaged over each episode."
    return {"episodes": Section(f"{what.capitalize()} by episode", text, figure, data=data)}


def event_sections(run: RunFiles) -> dict[str, Section]:
    if (without := run.table("without")) is None:
        return {}
    sections = {}
    for event in without["event"].unique()[:MOST_EVENT_FIGURES]:
        name = "the events" if event < 0 else f"event {event}"
        text = (
            f"The same seed, with and without {name}. The cost is the area lost, less the area"
            " gained. A bar is the time until coverage is back at 90% of that without."
        )
        own = without[without["event"] == event]
        figure = event_cost(run, event, own)
        time_s = own["run_step"] * run.settings["time"]["step_s"]
        data = rows_of(time_s=time_s, **own[["covered", "covered_without"]].round(3))
        key = "events" if event < 0 else f"event_{event}"
        sections[key] = Section(f"Cost of {name}", text, figure, data=data)
    return sections
