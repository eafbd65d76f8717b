"""What holds in any scenario, whatever its kinds. EXAMPLES=600 in the environment tries more."""

import os

import numpy as np
import pytest
from any_scenario import BUILT_IN, Drawn

import abm
from abm.scenario import KINDS
from abm.scenario.events import Crowd, Failure
from abm.scenario.fleets import FleetSettings, SiteSettings
from abm.scenario.kinds import DEFAULT_KINDS
from abm.scenario.output import Output
from abm.scenario.places import PlaceOptions, TraceOptions
from abm.scenario.schema import LinkSettings, Time, Users
from abm.state import CHARGING, ON_STATION, copied

SHORT_RUN, LONG_RUN = 32, 600
EXAMPLES = range(int(os.environ.get("EXAMPLES", SHORT_RUN)))
REPORT_EVERY = 19
SLACK = 1 + 1e-5  # for rounding
LOSSES = (
    "lost_by_learner_share",
    "lost_to_speed_share",
    "lost_to_lattice_share",
    "out_of_reach_share",
)
INSTANT = ["episode", "step"]


def top_speed_m_s(scenario):
    own = dict(scenario.users.mobility)
    speed_m_s = own.get("max_speed_m_s") or own.get("speed_m_s", 0) + own.get("group_speed_m_s", 0)
    if own["kind"] == "trace":
        speed_m_s = 0.0101 * scenario.area.size_m[0] / scenario.time.step_s
    return max([speed_m_s, *(getattr(event, "speed_m_s", 0) for event in scenario.events)])


def longest_step_m(table, who, axes=("x_m", "y_m")):
    moves = table.groupby(["episode", who])[["step", *axes]].diff().query("step == 1")
    return np.linalg.norm(moves[list(axes)].to_numpy(float), axis=1).max(initial=0)


def by_fleet(scenario, table):
    first = 0
    for alone in scenario.by_fleet.values():
        yield (
            alone.stations,
            table[table["station"].between(first, first + alone.stations.count - 1)],
        )
        first += alone.stations.count


def check_users(scenario, run, world):
    covered = run.steps.set_index(INSTANT)["covered"]
    assert run.stations.groupby(INSTANT)["served"].sum().tolist() == covered.tolist()
    served = run.users[run.users["station"] >= 0].groupby([*INSTANT, "station"]).size()
    counts = run.stations.set_index([*INSTANT, "station"])["served"]
    assert served.reindex(counts.index, fill_value=0).tolist() == counts.tolist()

    if scenario.users.placement.outside != "keep":
        assert world.area.contains(run.users[["x_m", "y_m"]].to_numpy()).all()
    reach_m = top_speed_m_s(scenario) * scenario.time.step_s
    assert longest_step_m(run.users, "user") <= reach_m * SLACK


def check_fleet(scenario, fleet, rows):
    step_s, airframe = scenario.time.step_s, dict(fleet.airframe)
    if fleet.capacity:
        assert rows["served"].max() * scenario.active_people_per_user <= fleet.capacity * SLACK
    if airframe.get("battery_wh"):
        assert rows["battery_wh"].between(0, airframe["battery_wh"] * SLACK).all()

    if airframe["kind"] == "tower":
        assert longest_step_m(rows, "station") == 0
    elif fleet.speed_m_s:
        over_ground_m_s = fleet.speed_m_s + np.hypot(*airframe.get("wind_m_s", (0, 0)))
        assert longest_step_m(rows, "station") <= over_ground_m_s * step_s * SLACK

    serving = rows[rows["served"] > 0]  # others may be on their way to a charger
    points_m = serving[["x_m", "y_m"]].to_numpy()
    assert (abs(points_m / scenario.area.size_m - 0.5) <= 0.5 * SLACK).all()
    if scenario.area.shape == "ellipse":
        assert (np.hypot(*(points_m / scenario.area.size_m - 0.5).T) <= 0.5 * SLACK).all()
    low_m, high_m = fleet.altitude_span_m
    assert serving["altitude_m"].between(low_m / SLACK, high_m * SLACK).all()
    if climb_m_s := fleet.climb_m_s or fleet.speed_m_s:
        assert longest_step_m(serving, "station", ["altitude_m"]) <= climb_m_s * step_s * SLACK


def check_optimum(scenario, run, world):
    """No placement that the optimum could have chosen is above its bound."""
    assert len(run.optimum) > 0
    sites = set(map(tuple, world.sites.positions_m))
    for sample in run.optimum.itertuples():
        assert sample.covered <= sample.bound
        assert sample.objective <= sample.objective_bound * SLACK
        now = run.stations.query(f"episode == {sample.episode} and step == {sample.step}")
        if all(
            fleet.free
            or fleet.airframe.kind == "tower"
            or (
                fleet is scenario.stations
                and not fleet.sites.altitudes_m
                and set(map(tuple, rows[["x_m", "y_m"]].to_numpy())) <= sites
            )
            for fleet, rows in by_fleet(scenario, now)
        ):
            assert sample.achieved <= sample.bound
            assert sample.achieved_objective <= sample.objective_bound * SLACK


def check_instant(world):
    """What a step's shortcuts left is what the general rule gives afresh."""
    users, afresh = world.service.measured(world.users_m, world.stations, world.weights)
    assert world.server.tolist() == users.station.tolist()
    assert world.stations["objective"] == pytest.approx(afresh["objective"])
    is_able = ~world.failed & (world.stations["duty"] == ON_STATION)
    assert world.stations["up"].tolist() == is_able.tolist()
    assert not world.stations["served"][~is_able].any()
    for fleet in world.fleets:
        own = world.stations[fleet.rows]
        charging = own[own["duty"] == CHARGING][["x_m", "y_m"]].tolist()
        places = dict(fleet.settings.airframe).get("charger_places") or len(own)
        assert all(charging.count(point_m) <= places for point_m in charging)


def check_batteries(world, before, was_failed, step_s):
    """A drone's charge falls by what it draws, and rises only at a charger."""
    for fleet in world.fleets:
        if fleet.airframe.kind == "rotary" and fleet.airframe.battery_wh:
            old, new = before[fleet.rows], world.stations[fleet.rows]
            gains_w = (new["battery_wh"] - old["battery_wh"]) * 3600 / step_s
            charges = (old["duty"] == CHARGING) & ~was_failed[fleet.rows]
            rounding_w = np.spacing(fleet.airframe.battery_wh) * 3600 / step_s
            drawn_w = pytest.approx(new["power_w"][~charges], rel=1e-9, abs=rounding_w)
            assert -gains_w[~charges] == drawn_w
            assert (gains_w <= fleet.settings.airframe.charge_w * SLACK).all()


def check_by_hand(scenario, run, earlier):
    """Step a model that shares another's parts. Late in the run, remove a station and a user."""
    model, time = abm.CoverageModel(scenario, earlier=earlier), scenario.time
    world, removal_step = model.world, time.total_steps * 2 // 3
    recorded = run.stations[["x_m", "y_m", "served"]].to_numpy().reshape(time.total_steps, -1, 3)
    for step in range(time.total_steps):
        if step == removal_step:
            model.stations[0].remove()
            model.users[-1].remove()
        before, was_failed = copied(world.stations), world.failed
        (row,) = model.advance(1)
        check_instant(world)
        if model.episode_step:
            check_batteries(world, before, was_failed, time.step_s)
        if step < removal_step:
            assert row.tolist() == recorded[step].tolist()
            continue
        assert world.server[-1] < 0 and not world.stations["power_w"][0]
        assert not model.episode_step or row[0, :2].tolist() == [before[0]["x_m"], before[0]["y_m"]]


@pytest.mark.parametrize("number", EXAMPLES)
def test_every_scenario_keeps_the_rules(tmp_path, number):
    scenario = abm.load(Drawn(number, tmp_path).tables)
    run, other_seed = abm.simulate(scenario), abm.CoverageModel(scenario, seed=number + 1)
    world = other_seed.world

    check_by_hand(scenario, run, other_seed)
    check_users(scenario, run, world)
    for fleet, rows in by_fleet(scenario, run.stations):
        check_fleet(scenario, fleet, rows)
    if run.summary["occupied_steps"]:
        check_optimum(scenario, run, world)

    losses = [value for key, value in run.summary.items() if key in LOSSES and value is not None]
    assert min(losses, default=0) >= 0 and sum(losses) <= SLACK

    folder = run.save(tmp_path / "run")
    for source in tmp_path.glob("*.*"):
        source.unlink()
    again = abm.simulate(folder / "scenario.toml")
    assert again.summary == run.summary
    assert again.stations.equals(run.stations) and again.users.equals(run.users)

    if number % REPORT_EVERY == REPORT_EVERY - 1:
        page = abm.read_result(folder).write_report(folder).read_text("utf-8")
        assert "<img" in page and " nan" not in page


def test_a_run_that_serves_nobody_has_a_report_with_no_fairness():
    never_up = [{"kind": "failure", "fleet": "stations", "at_s": 0}]
    changes = {"time.steps": 4, "time.episodes": 1, "events": never_up, "output.service": True}

    figures = abm.simulate(abm.load("drones_2", changes)).figures()

    assert "outage" in figures and "fairness" not in figures


def kinds_and_keys(table, name=""):
    """Yield each key with its table's kind, or else with the table's name."""
    if isinstance(table, list):
        for each in table:
            yield from kinds_and_keys(each, name)
    elif isinstance(table, dict):
        for key, value in table.items():
            yield table.get("kind", DEFAULT_KINDS.get(name, name)), key
            yield from kinds_and_keys(value, "stations" if name == "fleets" else key)


def test_the_examples_use_every_kind_and_in_a_long_run_every_key(tmp_path):
    kinds = {name: KINDS[family][name].Settings for family in BUILT_IN for name in BUILT_IN[family]}
    examples = [Drawn(number, tmp_path).tables for number in range(LONG_RUN)]
    assert kinds.keys() <= {kind for kind, _ in kinds_and_keys(examples[:SHORT_RUN])}

    tables = {"stations": FleetSettings, "sites": SiteSettings, "users": Users, "time": Time}
    tables |= {"link": LinkSettings, "output": Output, "crowd": Crowd, "failure": Failure}
    wanted = {(name, key) for name, each in (kinds | tables).items() for key in each.model_fields}
    # How a file is read has its own fuzz tests, and users' own kinds their own examples.
    elsewhere = {*PlaceOptions.model_fields, *TraceOptions.model_fields, "backdrop", "measures"}
    unused = wanted - set(kinds_and_keys(examples))
    assert {(name, key) for name, key in unused if key not in {*elsewhere, "kind"}} == set()
