"""A run's curves for each station and each fleet: the users served, and the altitude."""

from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from abm.report.fleets import StoredFleet, fleets_in, flying
from abm.report.page import Section, rows_of
from abm.report.run import paths
from abm.report.run.timeline import Timeline, finished, lanes, thinned
from abm.report.style import COLOURS, TOWER, line_style
from abm.report.units import length_unit
from abm.results.reader import RunFiles

HEAT_MAP_IN: Final = 4.6
MOST_CELLS: Final = 50_000  # of a heat map: more could not be seen


def sections(run: RunFiles) -> dict[str, Section]:
    fleets, curves = fleets_in(run.settings), pd.DataFrame(run.curves)
    found = {"fleets": _by_fleet(run, fleets, curves)} if len(fleets) > 1 else {}
    found["local_coverage"] = _by_station(run, curves[flying(fleets) or curves.columns])
    if climbing := [fleet for fleet in fleets if fleet.climbs]:
        found |= _altitude(run, climbing)
    return found


def _line(timeline: Timeline, number: int, points: tuple[Any, Any], **look: Any) -> None:
    every = max(1, len(points[0]) // 10)  # staggered, so that markers do not hide each other
    marks: dict[str, Any] = {"lw": 0.9, "markevery": (every * (3 * number % 8) // 8, every)}
    timeline.axes.plot(*points, **line_style(number) | marks | look)


def _by_fleet(run: RunFiles, fleets: list[StoredFleet], curves: pd.DataFrame) -> Section:
    timeline = Timeline(run, "Users served")
    sums = np.column_stack([curves[list(fleet.numbers)].sum(axis=1) for fleet in fleets])
    for place, fleet in enumerate(fleets):
        look = {"label": f"{fleet.title} ({len(fleet.numbers):,})"}
        look |= {} if fleet.moves else {"color": TOWER}
        _line(timeline, place, timeline.curve(curves.index, sums[:, place]), **look)
    timeline.mark_events()
    time_s, names = timeline.seconds(curves.index)[:, None], [fleet.name for fleet in fleets]
    return Section(
        "Coverage by fleet",
        f"The users whom each fleet serves; in brackets, its stations.{thinned(curves)}",
        finished(timeline.axes, timeline.figure),
        data=rows_of(time_s=time_s, fleet=names, served=sums.round(3)),
    )


def _by_station(run: RunFiles, curves: pd.DataFrame) -> Section:
    """Give each of a few stations a lane of its own, and each of many a row of a heat map."""
    count, steps, served = curves.shape[1], curves.index.to_numpy(), curves.to_numpy()
    who = "station that moves" if count < run.summary["stations"] else "station"
    merged = -(-served.size // MOST_CELLS)
    if count > len(COLOURS):
        starts = np.arange(0, len(steps), merged)
        widths = np.diff(starts, append=len(steps))
        steps = np.add.reduceat(steps, starts) / widths
        served = np.add.reduceat(served, starts) / widths[:, None]
        figure = _heat_map(run, served, curves.columns.tolist())
    else:
        figure = lanes(run, "Users served", {n: (steps, curves[n].to_numpy()) for n in curves})
    time_s = steps[:, None] * run.settings["time"]["step_s"]
    data = rows_of(time_s=time_s, station=curves.columns, served=served.round(3))
    text = f"The users whom each {who} serves.{thinned(curves, merged)}"
    return Section("Local coverage", text, figure, data=data)


def _heat_map(run: RunFiles, served: Any, numbers: list[int]) -> Figure:
    timeline = Timeline(run, "Station", HEAT_MAP_IN)
    axes, count = timeline.axes, len(numbers)
    extent = (*axes.get_xlim(), count - 0.5, -0.5)
    image = axes.imshow(served.T, aspect="auto", extent=extent, interpolation="none", vmin=0)
    axes.locator_params("y", integer=True)
    axes.yaxis.set_major_formatter(lambda row, _: str(numbers[int(row) % count]))
    timeline.figure.colorbar(
        image, label="Users served", fraction=0.9 / timeline.width_in, pad=0.02
    )
    return timeline.figure


def _altitude(run: RunFiles, fleets: list[StoredFleet]) -> dict[str, Section]:
    stations = flying(fleets)
    steps, altitudes_m = paths.altitudes(run, stations)
    if not len(steps):
        return {}
    unit_m, unit = length_unit(altitudes_m)
    label, time_s = f"Altitude ({unit})", steps * run.settings["time"]["step_s"]
    if len(stations) <= len(COLOURS):
        heights = zip(stations, altitudes_m.T / unit_m, strict=True)
        figure = lanes(run, label, {station: (steps, own) for station, own in heights})
        data = rows_of(time_s=time_s[:, None], station=stations, altitude_m=altitudes_m.round(2))
        text = "The altitude of each station that can climb."
        return {"altitude": Section("Altitude", text, figure, data=data)}
    timeline, data = Timeline(run, label), []
    for place, fleet in enumerate(fleets):
        own_m = altitudes_m[:, np.isin(stations, fleet.numbers)]
        low_m, median_m, high_m = spread_m = np.quantile(own_m, [0, 0.5, 1], axis=1).round(2)
        times, spread = timeline.curve(steps, spread_m.T / unit_m)
        low, median, high = spread.T
        timeline.axes.fill_between(times, low, high, fc=line_style(place)["color"], alpha=0.2)
        _line(timeline, place, (times, median), label=fleet.title)
        ranks = {"lowest_m": low_m, "median_m": median_m, "highest_m": high_m}
        data += rows_of(time_s=time_s, fleet=fleet.name, **ranks)
    timeline.mark_events()
    figure = finished(timeline.axes, timeline.figure)
    text = "Each fleet's median altitude. Its band runs from the lowest station to the highest."
    return {"altitude": Section("Altitude", text, figure, data=data)}
