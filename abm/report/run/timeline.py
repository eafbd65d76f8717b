"""What a run's curves over time share: the axis, the marks of events, and the legend."""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm.report.fleets import fleets_in, hues
from abm.report.style import (
    ALARM,
    COLOURS,
    INK,
    UNSERVED,
    from_zero,
    key_rows,
    legend_below,
    rule,
    ruled_figure,
)
from abm.report.units import time_unit
from abm.results.reader import RunFiles

HEIGHT_IN: Final = 3.0
MOST_MARKS: Final = 30
LANE, LANE_IN = 1.65, 0.55  # a lane's height: over its highest value, and on paper


class Timeline:
    """Axes of simulated time, on which episodes lie end to end."""

    def __init__(self, run: RunFiles, ylabel: str, height_in: float = HEIGHT_IN) -> None:
        self._time, self._events = run.settings["time"], run.settings.get("events", [])
        self._fleets, self._steps = fleets_in(run.settings), run.summary["steps_done"]
        self._span_s = self._steps * self._time["step_s"]
        self._unit_s, unit = time_unit(self._span_s)
        self.figure = ruled_figure(height_in)
        self.width_in = self.figure.get_figwidth()
        self.axes = self.figure.add_subplot(xlabel=f"Simulated time ({unit})", ylabel=ylabel)
        self.axes.set_xlim(0, self._span_s / self._unit_s)

    def seconds(self, run_steps: Any) -> Any:
        return np.asarray(run_steps) * self._time["step_s"]

    def at(self, run_steps: Any) -> Any:
        return self.seconds(run_steps) / self._unit_s

    def mark_events(self) -> None:
        """Shade the events and rule off the episodes. Of many, shade only the last one's events."""
        starts = np.arange(0, self._steps, self._time["steps"])
        if 1 < len(starts) <= MOST_MARKS:
            look: dict[str, Any] = {"color": INK, "alpha": 0.6, "lw": 0.7, "ls": ":"}
            look["transform"] = self.axes.get_xaxis_transform()
            self.axes.vlines(self.at(starts[1:]), 0, 1, label="New episode", **look)
        few = len(starts) * len(self._events) <= MOST_MARKS
        episode_s, named = self.seconds(self._time["steps"]), set()
        for start_s in self.seconds(starts if few else starts[-1:]):
            for event in self._events:
                if event["at_s"] >= episode_s or start_s + event["at_s"] >= self._span_s:
                    continue
                end_s = min(event["at_s"] + event.get("for_s", episode_s), episode_s)
                name, shade = self._look_of(event)
                span = (start_s + np.array([event["at_s"], end_s])) / self._unit_s
                label = None if name in named else name
                self.axes.axvspan(*span, color=shade, alpha=0.12, linewidth=0, label=label)
                named.add(name)

    def _look_of(self, event: dict[str, Any]) -> tuple[str, str]:
        """Return an event's name and colour. A failure has its station's, while those differ."""
        if event["kind"] == "crowd":
            return "Crowd", UNSERVED
        if "station" not in event:
            fleet = next((each for each in self._fleets if each.name == event.get("fleet")), None)
            who = fleet.title if fleet else "Towers"
            return f"{who} down" + " within a radius" * ("radius_m" in event), ALARM
        if len(shades := hues(self._fleets)) > len(COLOURS):
            return "A station down", ALARM
        return f"Station {event['station']} down", shades[event["station"]]

    def curve(self, run_steps: Any, values: Any) -> tuple[Any, Any]:
        """Return the points of a curve. A lone one holds throughout."""
        if len(values) == 1:
            return self.axes.get_xlim(), np.repeat(values, 2, axis=0)
        return self.at(run_steps), values


def lanes(run: RunFiles, ylabel: str, curves: Mapping[int, tuple[Any, Any]]) -> Figure:
    """Give each of a few stations a lane of its own. `curves` has each one's steps and values."""
    timeline = Timeline(run, ylabel, max(HEIGHT_IN, 1 + LANE_IN * len(curves)))
    axes, shades = timeline.axes, hues(fleets_in(run.settings))
    most = max(np.max(values) for _, values in curves.values()) or 1
    floors = LANE * most * np.arange(len(curves))[::-1]
    for floor, (station, curve) in zip(floors, curves.items(), strict=True):
        times, values = timeline.curve(*curve)
        axes.fill_between(times, floor, floor + values, color=shades[station], alpha=0.2, lw=0)
        axes.plot(times, floor + values, color=shades[station], lw=0.7)
        axes.text(0, floor + 1.08 * most, f"  Station {station}", va="bottom", size=8)
    decade = 10 ** np.floor(np.log10(most))
    marked = np.floor(most / decade + 1e-9) * decade
    ticks = np.add.outer(floors, [0, marked]).ravel()
    axes.set_yticks(ticks, ["0", f"{marked:,.8g}"] * len(floors))
    timeline.mark_events()
    return finished(axes, timeline.figure, len(floors) * LANE * most)


def thinned(curves: pd.DataFrame, merged: int = 1) -> str:
    """Return the sentence that says how many steps a point of a run's curves stands for."""
    width = merged * round(2 * curves.index[0] + 1)  # the index holds each span's middle step
    return f" Each point is the mean of {width:,} steps." if width > 1 else ""


def finished(axes: Axes, figure: Figure, top: float = 0) -> Figure:
    """Rule the axes from zero, and put the legend of their labelled curves below them."""
    from_zero(axes, top or 1.06 * max(axes.dataLim.ymax, 1))
    rule(axes)
    handles, names = axes.get_legend_handles_labels()
    if names and names != ["Covered"]:  # the axis says that already
        legend_below(figure, dict(zip(names, handles, strict=True)))
        figure.subplots_adjust(bottom=(0.62 + 0.17 * key_rows(names)) / figure.get_figheight())
    return figure
