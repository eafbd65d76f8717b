"""A run's service: outage, throughput and fairness over time, rates and loads."""

import re
from typing import Any, Final

import numpy as np
import pandas as pd

from abm.report.fleets import fleets_in, hues
from abm.report.page import Section, rows_of
from abm.report.run.timeline import HEIGHT_IN, Timeline, finished
from abm.report.service_words import SPAN_TITLES, SPANS, rate, spelt
from abm.report.style import COLOURS, INK, ruled_figure
from abm.report.units import rate_unit
from abm.results.reader import RunFiles

CURVE_HEIGHT_IN: Final = 2.3
QUANTILES: Final = 1_001
TEXTS: Final = {
    "outage_share": ("outage", "Outage", "The share of the users present who are not served."),
    "throughput_bit_s": ("throughput", "Throughput", "The sum of all active people's rates."),
    "rate_jain": (
        "fairness",
        "Fairness",
        "Jain's index of the users' rates at each instant: 1 when all are equal. An unserved user"
        " has a rate of 0.",
    ),
}


def over_time_sections(run: RunFiles) -> dict[str, Section]:
    if (curves := run.table("service_curves")) is None:
        return {}
    curves = curves.dropna(axis="columns", how="all")  # no fairness where nobody is ever served
    drawn = {TEXTS[key][0]: _curve(run, curves, key) for key in TEXTS if key in curves}
    objective = run.settings.get("objective", {})
    if objective.get("kind") == "throughput" and not objective["cost_per_w"]:
        drawn.pop("throughput", None)  # the objective's figure shows it
    return _around_events(run) | drawn


def _curve(run: RunFiles, curves: pd.DataFrame, key: str) -> Section:
    (_, title, text), values = TEXTS[key], curves[key].to_numpy()
    highest = float(np.nan_to_num(values).max())
    size, label = {"outage_share": (0.01, "In outage (%)")}.get(key, (1.0, "Jain's index"))
    if key == "throughput_bit_s":
        size, unit = rate_unit(highest)
        label = f"Throughput ({unit})"
    timeline = Timeline(run, label, CURVE_HEIGHT_IN)
    steps = (curves["run_step"] + (curves["steps"] - 1) / 2).to_numpy()
    timeline.axes.plot(*timeline.curve(steps, values / size), lw=0.9)
    timeline.mark_events()
    figure = finished(timeline.axes, timeline.figure)
    return Section(
        title, text, figure, data=rows_of(time_s=timeline.seconds(steps), **{key: values})
    )


def _around_events(run: RunFiles) -> dict[str, Section]:
    summary, sections = run.summary, {}
    found = (re.fullmatch(r"event_(\d+)_during_outage_share", key) for key in summary)
    for number in (each[1] for each in found if each and summary[each[0]] is not None):
        prefixes = {span: f"event_{number}_{span}_" for span in SPANS}
        prefixes = {
            span: each for span, each in prefixes.items() if f"{each}outage_share" in summary
        }
        keys = [key for key in SPAN_TITLES if prefixes["during"] + key in summary]
        rows = [
            [SPAN_TITLES[key], *(spelt(key, summary[each + key]) for each in prefixes.values())]
            for key in keys
        ]
        text = (
            "Before is the tenth of the episode that leads up to it. During is from its start to"
            " its end, or to the episode's. Rates and fairness are of each user's mean in the span."
        )
        sections[f"service_event_{number}"] = Section(
            f"Service around event {number}",
            text,
            header=["", *map(str.capitalize, prefixes)],
            rows=rows,
        )
    return sections


def rate_sections(run: RunFiles) -> dict[str, Section]:
    """Release 0.1.0 kept one instant, and no means."""
    means = run.table("user_rates")
    if (table := run.table("rates") if means is None else means) is None or not len(table):
        return {}
    if means is None:
        text = f"Each user's Shannon rate at step {table['step'].iloc[0]:,}."
    else:
        instants = run.summary.get("rate_instants")
        text = "Each user's mean Shannon rate over the final span"
        text += f", from {instants:,} of its instants." if instants else "."
    weights = table["steps"].to_numpy(float) if "steps" in table else None
    rates_bit_s, shares = table["rate_bit_s"].to_numpy(), np.linspace(0, 1, QUANTILES)
    quantiles = np.quantile(rates_bit_s, shares, method="inverted_cdf", weights=weights)
    mean_bit_s, (bits, unit) = np.average(rates_bit_s, weights=weights), rate_unit(quantiles[-1])
    figure = ruled_figure(HEIGHT_IN)
    axes = figure.add_subplot(xlabel=f"Rate ({unit})", ylabel="Share of users at or below it")
    axes.step(quantiles / bits, shares, where="post")
    look: dict[str, Any] = {"color": INK, "lw": 0.7}
    axes.axvline(mean_bit_s / bits, ls="--", label=f"Mean, {rate(mean_bit_s)}", **look)
    if demand_bit_s := run.settings["users"].get("demand_bit_s"):
        axes.axvline(demand_bit_s / bits, ls=":", label=f"Demand, {rate(demand_bit_s)}", **look)
    axes.set_xlim(left=-0.01 * axes.get_xlim()[1])
    text += " The rate is 0 while a user is unserved."
    data = rows_of(share=shares, rate_bit_s=quantiles)
    return {"rates": Section("Rates", text, finished(axes, figure), data=data)}


def load_sections(run: RunFiles) -> dict[str, Section]:
    if (loads := run.table("loads")) is None or "load_share" not in loads:
        return {}
    figure = ruled_figure(CURVE_HEIGHT_IN)
    axes = figure.add_subplot(xlabel="Station", ylabel="Load (%)")
    fleets = fleets_in(run.settings)
    for fleet in fleets:
        own, shade = loads.iloc[fleet.numbers], hues(fleets)[fleet.numbers[0]]
        # One outline for a fleet: a thousand bars would take seconds to draw.
        gap = 0.4 if len(loads) <= 10 * len(COLOURS) else 0.5
        edges = np.add.outer(own["station"].to_numpy(), [-gap, gap]).ravel()
        heights = np.outer(100 * own["load_share"].fillna(0), [1, 0]).ravel()[:-1]
        label = fleet.title if len(fleets) > 1 else None
        axes.stairs(heights, edges, fill=True, color=shade, label=label)
    axes.locator_params("x", integer=True)
    axes.set_axisbelow(True)
    text = (
        "The share of its capacity, or of its band, that each station has in use: whichever is"
        " higher, as a mean over the time for which it is up."
    )
    data = rows_of(**{key: loads[key] for key in ("station", "active_people", "load_share")})
    return {"loads": Section("Load", text, finished(axes, figure, 104), data=data)}
