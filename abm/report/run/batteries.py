"""A run's batteries: each over time, who is away, and who landed for good."""

from typing import Final

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from abm.report.page import Section, rows_of
from abm.report.run.timeline import Timeline, finished, lanes
from abm.report.style import COLOURS, INK, UNSERVED, key_rows, legend_below, rule
from abm.report.units import counted, duration
from abm.results.reader import RunFiles
from abm.state import DUTIES, LANDED, ON_STATION

# By duty. They differ in lightness too, for print.
SHADES: Final = ("#E3F0F8", "#F2B84B", "#A83800", "#00A67A", "#4B2C91", UNSERVED, INK)
INSTANTS: Final = 2_500
MOST_POINTS: Final = 50_000
MOST_LANDINGS: Final = 50
MOST_ROWS_PARTED: Final = 24


def sections(run: RunFiles) -> dict[str, Section]:
    if (table := run.table("batteries")) is None:
        return {}
    table["run_step"] = table["episode"] * np.int64(run.settings["time"]["steps"]) + table["step"]
    drawn = table.sample(MOST_POINTS, random_state=0) if len(table) > MOST_POINTS else table
    drawn = drawn.sort_values(["station", "run_step"])
    time_s = drawn["run_step"] * run.settings["time"]["step_s"]
    columns = {"time_s": time_s, "station": drawn["station"]}
    away = (
        "A station that is not on station serves nobody. The optimum of an instant places only"
        " the stations that are able to serve then, so a share of it forgives an absence: judge a"
        " rota by its mean coverage."
    )
    charges = rows_of(**columns, battery_wh=drawn["battery_wh"])
    duties = rows_of(**columns, duty=drawn["duty"])
    parts = {
        "batteries": Section("Batteries", "The charge left.", _charges(run, drawn), data=charges),
        "away": Section("Who is away", away, _duties(run, table), data=duties),
    }
    if run.summary["landed_for_good"]:
        parts["landings"] = _landings(run, table)
    return parts


def _charges(run: RunFiles, table: pd.DataFrame) -> Figure:
    """Give each of a few stations a lane of its own. Many share one."""
    curves = {
        station: (own["run_step"], own["battery_wh"].to_numpy())
        for station, own in table.groupby("station")
    }
    if len(curves) <= len(COLOURS):
        return lanes(run, "Battery (Wh)", curves)
    timeline = Timeline(run, "Battery (Wh)")
    for curve in curves.values():
        timeline.axes.plot(*timeline.curve(*curve), color=COLOURS[0], alpha=0.4, lw=0.5)
    timeline.mark_events()
    return finished(timeline.axes, timeline.figure, 1.06 * table["battery_wh"].max())


def _duties(run: RunFiles, table: pd.DataFrame) -> Figure:
    """Draw a row for each station's duty, under the number that are on station."""
    steps = run.summary["steps_done"]
    instants = np.linspace(0, steps, min(steps, INSTANTS), endpoint=False)
    table = table.assign(code=pd.Categorical(table["duty"], DUTIES).codes)
    rows = {
        station: own["code"].to_numpy()[np.searchsorted(own["run_step"], instants, "right") - 1]
        for station, own in table.groupby("station")
    }
    codes, stations = np.array(list(rows.values())), list(rows)
    timeline = Timeline(run, "Station", 3.8)
    axes, figure = timeline.axes, timeline.figure
    extent = (*axes.get_xlim(), len(codes) - 0.5, -0.5)
    shades = ListedColormap(SHADES)
    axes.imshow(
        codes, shades, vmin=0, vmax=LANDED, aspect="auto", extent=extent, interpolation="none"
    )
    marked = range(0, len(codes), -(-len(codes) // 12))
    axes.set_yticks(marked, [str(stations[row]) for row in marked])
    if len(codes) <= MOST_ROWS_PARTED:
        axes.hlines(np.arange(len(codes) + 1) - 0.5, *extent[:2], "white", lw=2)

    above = axes.inset_axes((0, 1.06, 1, 0.36), sharex=axes, ylabel="On station")
    serving = np.count_nonzero(codes == ON_STATION, axis=0)
    above.stairs(serving, timeline.at([*instants, steps]), baseline=None, color=COLOURS[0])
    above.set_ylim(-0.04 * len(codes), 1.08 * len(codes))
    above.locator_params("y", nbins=3, integer=True)
    above.tick_params(labelbottom=False)
    above.set_axisbelow(True)
    rule(above)

    key = {DUTIES[each]: Patch(color=SHADES[each]) for each in np.unique(codes)}
    legend_below(figure, key)
    bottom_in = 0.62 + 0.18 * key_rows(list(key))
    figure.subplots_adjust(bottom=bottom_in / figure.get_figheight(), top=0.74)
    return figure


def _landings(run: RunFiles, table: pd.DataFrame) -> Section:
    landed = table[table["duty"] == DUTIES[LANDED]].drop_duplicates(["episode", "station"])
    step_s = run.settings["time"]["step_s"]
    rows = [
        [each.station, each.episode, duration(each.step * step_s), f"{each.battery_wh:,.1f}"]
        for each in landed[:MOST_LANDINGS].itertuples()
    ]
    text = (
        f"{counted(len(landed), 'landing')}. A station stays down when no charger is in reach, when"
        " a full battery cannot take it out and back, or when a solar one runs empty."
    )
    if len(rows) < len(landed):
        text += f" These are the first {len(rows)}."
    header = "Station", "Episode", "Landed after", "Left (Wh)"
    return Section("Landed for good", text, header=header, rows=rows)
