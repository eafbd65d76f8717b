"""A plan's files: its report, its stations as GeoJSON, who is left out, and its scenario."""

from pathlib import Path
from typing import Any, Final

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from abm import state
from abm.analysis.optimum.user_grid import pooled
from abm.analysis.planning.plan import Plan
from abm.kernels import Floats
from abm.report.map.chart import Chart
from abm.report.page import Section, rows_of, write_page
from abm.report.style import COLOURS, INK, TOWER, colour, from_zero, new_figure, rule, styled
from abm.report.units import counted, rate_unit
from abm.results.folder import write_csv, write_json
from abm.results.ground import Ground
from abm.scenario import files
from abm.world import World

MOST_DOTS: Final = 20_000
MOST_LEFT_OUT: Final = 10  # in the page's table
HELD: Final = 0.9  # of a station's people, by a footprint that is drawn in
LEAST_DRAWN: Final = 0.01  # of its reach
RIM_POINTS: Final = 72
DECIMALS: Final = 7  # of a degree: about a centimetre


def headline(plan: Plan) -> dict[str, str]:
    problem = plan.census.problem
    (subfleet,), demand_bit_s = problem.subfleets, problem.service.demand_bit_s
    proof = "proved the fewest"
    if plan.fewest_possible < plan.stations:
        proof = f"no fewer than {plan.fewest_possible:,} could do it"
    where = "anywhere in the area"
    if subfleet.sites:
        where = f"on the file's {counted(len(subfleet.sites), 'site')}"
    served = f"{_people(plan.covered)} of {_people(plan.people)} people ({_share(plan.share)})"
    if demand_bit_s:
        bits, unit = rate_unit(demand_bit_s)
        served += f", at {demand_bit_s / bits:g} {unit} or more"
    if len(problem.fixed):
        where += f", beside {counted(len(problem.fixed), 'other station')}"
    if down := len(plan.census.down_m):
        where += f", with {down:,} down: all that fail in the scenario"
    lines = {
        "Stations": f"{plan.stations:,} ({proof})",
        "Served": served,
        "Target": f"{100 * plan.target:.10g}%, "
        + ("met" if plan.met else f"NOT met; {plan.reason}"),
        "Placed": where,
        "Planned on": plan.census.basis,
    }
    if plan.not_allowed_for:
        cure = "add spares, and run the plan's scenario.toml to try them"
        lines["Not allowed for"] = f"{' and '.join(plan.not_allowed_for)}; {cure}"
    return lines | ({} if plan.finished else {"Search": "interrupted; more may be gained"})


def _people(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def _share(share: float) -> str:
    """Round down, so that a miss never reads as the target."""
    return f"{np.floor(1e4 * share + 1e-7) / 1e4:.2%}"


def write_plan(plan: Plan, folder: Path) -> Path:
    """Write the plan's files into a folder, and return the report's path."""
    files.save(plan.scenario, folder)
    write_json(folder / "plan.json", plan.as_json())
    area, left = plan.census.problem.area, _left_out(plan)
    write_csv(
        folder / "left_out.csv", left, zip(*(each.tolist() for each in left.values()), strict=True)
    )
    if area.settings.centre_deg:
        write_json(folder / "plan.geojson", _geojson(plan))
    lines = headline(plan)
    with styled():
        sections = {
            "summary": Section("The answer", rows=list(lines.items())),
            "map": _map(plan),
            "curve": _curve(plan),
            **({"loads": _loads(plan), "stations": _stations(plan)} if plan.stations else {}),
            "left_out": _left_out_section(plan, left),
        }
    title = f"a plan for {100 * plan.target:.10g}% of the people"
    return write_page(f"{plan.scenario.name or 'Skycover'}: {title}", sections, folder)


def _reaches_m(plan: Plan) -> Floats:
    """Return the semi-axes of each planned station's footprint.

    Under limits or shadowing its reach says little, so they hold most of those whom it serves.
    """
    problem = plan.census.problem
    (subfleet,) = problem.subfleets
    reaches_m = subfleet.fleet.radio.reach_at_m(plan.altitudes_m)
    numbers = np.flatnonzero(plan.all_stations["fleet"] == subfleet.fleet.index)
    for reach_m, at_m, number in zip(reaches_m, plan.positions_m, numbers, strict=True):
        if _is_drawn_in(plan) and reach_m.all() and (own := plan.server == number).any():
            apart = np.hypot(*((problem.users_m[own] - at_m) / reach_m).T)
            reach_m *= max(np.quantile(apart, HELD), LEAST_DRAWN)
    return reaches_m


def _is_drawn_in(plan: Plan) -> bool:
    return plan.census.problem.service.has_limits or plan.census.problem.expected


def _columns(plan: Plan) -> dict[str, Any]:
    x_m, y_m = plan.positions_m.T
    columns = {"station": np.arange(plan.stations), "x_m": x_m, "y_m": y_m}
    columns |= plan.census.problem.area.degrees(x_m, y_m)
    columns |= {"altitude_m": plan.altitudes_m, "people": plan.served}
    return columns | ({"load": plan.loads} if plan.loads.any() else {})


def _map(plan: Plan) -> Section:
    problem, stations = plan.census.problem, plan.all_stations
    (subfleet,) = problem.subfleets
    is_planned = stations["fleet"] == subfleet.fleet.index
    hues = np.full(len(stations), TOWER, object)
    hues[is_planned] = [colour(number) for number in range(plan.stations)]
    chart = Chart(Ground.of(World(plan.scenario)))
    if subfleet.sites:
        chart.sites(subfleet.sites.positions_m)
    # Users who share a place are drawn once: as one of them, taken at random.
    shown = np.random.default_rng(0).permutation(len(problem.users_m))[: 10 * MOST_DOTS]
    cells = np.rint(problem.users_m[shown] / (problem.area.size_m.max() / 400)) @ [1, 1j]
    shown = shown[np.sort(np.unique(cells, return_index=True)[1])[:MOST_DOTS]]
    chart.users(problem.users_m[shown], plan.server[shown], list(hues))
    own = list(hues[is_planned])
    chart.footprints(plan.positions_m, _reaches_m(plan), own)
    chart.stations("Tower", state.positions_m(stations)[~is_planned], list(hues[~is_planned]))
    chart.stations("Tower down", plan.census.down_m, [TOWER] * len(plan.census.down_m))
    chart.stations("Station", plan.positions_m, own, range(plan.stations))
    text = "Each place has the colour of a station that serves it. An outline "
    text += (
        f"holds {HELD:.0%} of a station's people."
        if _is_drawn_in(plan)
        else "is a station's reach."
    )
    text += " Each place shows one draw of the shadowing." * problem.expected
    return Section("Where they go", text, chart.finish(), data=rows_of(**_columns(plan)))


def _curve(plan: Plan) -> Section:
    counts, covered, bounds = np.transpose(plan.curve)
    if plan.census.problem.subfleets[0].fleet.radio.overlap == "served":  # spares do no harm
        covered, bounds = np.maximum.accumulate([covered, bounds], axis=1)
    figure = new_figure(3)
    axes = figure.add_subplot(xlabel="Stations", ylabel="People served")
    axes.plot(counts, bounds / plan.people, color="#888888", ls="--", label="The most possible")
    axes.plot(counts, covered / plan.people, color=COLOURS[0], marker="o", ms=3, label="Best found")
    axes.axhline(plan.target, color=INK, lw=0.7, ls=":", label="Target")
    axes.plot(
        plan.stations, plan.share, "*", color=COLOURS[1], mec=INK, ms=12, mew=0.5, label="The plan"
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    from_zero(axes, 1.05)
    rule(axes)
    axes.legend(loc="lower right")
    text = "Each dot is a search of its own. Those far from the plan had less work."
    data = rows_of(stations=counts.astype(int), covered=covered, bound=bounds)
    return Section("People served against stations", text, figure, data=data)


def _loads(plan: Plan) -> Section:
    numbers, limited = np.arange(plan.stations), plan.loads.any()
    figure = new_figure(3.6 if limited else 2.4)
    panels = figure.subplots(1 + int(limited), sharex=True, squeeze=False)[:, 0]
    for axes, values, label in zip(
        panels, (plan.served, plan.loads), ("People served", "Load"), strict=False
    ):
        axes.bar(numbers, values, color=[colour(number) for number in numbers.tolist()])
        axes.set(ylabel=label, axisbelow=True)
        rule(axes)
    panels[0].yaxis.set_major_formatter("{x:,.10g}")
    panels[-1].set_xlabel("Station")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    text = ""
    if limited:
        panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        text = "The load is the share of a station's capacity or band in use, at its busiest."
    return Section("Each station's load", text, figure, data=rows_of(**_columns(plan)))


def _table(columns: dict[str, Any], most: int | None = None) -> dict[str, Any]:
    forms = {"station": "{}", "latitude": "{:.5f}", "longitude": "{:.5f}", "load": "{:.0%}"}
    cells = [
        [
            _people(each) if name == "people" else forms.get(name, "{:,.0f}").format(each)
            for each in values[:most]
        ]
        for name, values in columns.items()
    ]
    return {"header": list(columns), "rows": list(zip(*cells, strict=True))}


def _stations(plan: Plan) -> Section:
    return Section("The stations", **_table(_columns(plan)))


def _left_out(plan: Plan, cell_m: float = 1e-3) -> dict[str, Floats]:
    """Return the unserved people, most first, in cells of this size."""
    problem, people = plan.census.problem, plan.census.each_people
    left = (plan.server < 0) & (people > 0)
    at_m, people, _ = pooled(plan.census.places_m[left], people[left], np.full(2, cell_m))
    order = np.argsort(-people, kind="stable")
    x_m, y_m = at_m[order].T
    return {
        "x_m": x_m,
        "y_m": y_m,
        **problem.area.degrees(x_m, y_m),
        "people": people[order].round(6),
    }


def _left_out_section(plan: Plan, by_place: dict[str, Floats]) -> Section:
    if not len(by_place["people"]):
        return Section("Who is left out", "Nobody.")
    cell_m = float(f"{plan.census.problem.area.size_m.max() / 20:.1g}")
    text = f"{_people(plan.people - plan.covered)} people. These are the largest groups, in squares"
    text += f" of {cell_m:,.10g} m. Every place is in left_out.csv."
    return Section("Who is left out", text, **_table(_left_out(plan, cell_m), MOST_LEFT_OUT))


def _geojson(plan: Plan) -> dict[str, Any]:
    """Return a point and a footprint for each station (RFC 7946)."""
    angles = np.linspace(0, 2 * np.pi, RIM_POINTS, endpoint=False)
    circle, features = np.column_stack([np.cos(angles), np.sin(angles)]), []
    for row, at_m, reach_m in zip(
        rows_of(**_columns(plan)), plan.positions_m, _reaches_m(plan), strict=True
    ):
        degrees = plan.census.problem.area.degrees(*np.vstack([at_m, at_m + reach_m * circle]).T)
        longitudes = degrees["longitude"]
        # A footprint that crosses 180° stays in one piece.
        longitudes = longitudes[0] + (longitudes - longitudes[0] + 180) % 360 - 180
        centre, *rim = np.column_stack([longitudes, degrees["latitude"]]).round(DECIMALS).tolist()
        for part, kind, at in (
            ("station", "Point", centre),
            ("footprint", "Polygon", [[*rim, rim[0]]]),
        ):
            geometry = {"type": kind, "coordinates": at}
            features.append(
                {"type": "Feature", "properties": row | {"part": part}, "geometry": geometry}
            )
    return {"type": "FeatureCollection", "features": features}
