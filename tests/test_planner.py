"""The planner, held against brute force, closed forms, published optima and its own scenario."""

import itertools
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_optimum_worlds import most_by_crossings

import abm
from abm.analysis.planning.sizing import Sizing
from abm.plan import main
from abm.report.plan import headline

QUICK = {"effort": 0.01}


def table(folder, name, rows):
    header = ",".join(["x_m", "y_m", "population"][: len(rows[0])])
    np.savetxt(folder / name, rows, "%.17g", ",", header=header, comments="")
    return str(folder / name)


def town(folder, rows, **more):
    return {
        "time": {"steps": 2},
        "area": {"shape": "rectangle", "size_m": [100, 100]},
        "users": {"placement": {"kind": "file", "path": table(folder, "people.csv", rows)}},
        "stations": {"altitude_m": 30},
        "radio": {"semi_axes_m": 20},
    } | more


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.6, 0.8]), st.booleans(), st.booleans())
def test_the_plan_has_the_fewest_that_brute_force_finds(seed, target, on_sites, has_tower):
    rng = np.random.default_rng(seed)
    users_m, people, sites_m = (
        rng.uniform(0, 100, (7, 2)),
        rng.integers(1, 999, 7),
        rng.uniform(0, 100, (8, 2)),
    )
    with tempfile.TemporaryDirectory() as name:
        tables = town(Path(name), np.column_stack([users_m, people]))
        if on_sites:
            tables["stations"]["sites"] = {"path": table(Path(name), "sites.csv", sites_m)}
        if has_tower:
            tables["fleets"] = {"masts": {"airframe": {"kind": "tower"}, "start_m": [[50, 50]]}}
        plan = abm.plan_fleet(tables, target, **QUICK)

    def reached(points_m):
        return np.linalg.norm(users_m - np.reshape(points_m, (-1, 1, 2)), axis=2) <= 20 + 1e-9

    by_tower = reached([50, 50])[0] & has_tower
    left = people * ~by_tower

    def most(count):
        if on_sites:
            choices = itertools.combinations(reached(sites_m), count)
            return max(left @ np.any([by_tower, *each], axis=0) for each in choices)
        return most_by_crossings(users_m, left, 20, count) if count else 0

    goal = min(target * people.sum() - people @ by_tower, most(8) if on_sites else np.inf)
    assert plan.stations == plan.fewest_possible == next(n for n in range(8) if most(n) >= goal)
    assert plan.covered == pytest.approx(
        people @ (by_tower | reached(plan.positions_m).any(axis=0))
    )
    assert plan.people == people.sum() and plan.met == (plan.share >= target)
    assert plan.met or "no site reaches the rest" in plan.reason


def test_sao_miguel_needs_eight_for_nine_tenths(shared_data):
    """HiGHS proved 87.2% for seven and 91.05% for eight, at the cells' centres and 5 km."""
    placement = {"kind": "file", "path": str(shared_data / "sao_miguel_population.tif")}

    plan = abm.plan_fleet({"users": {"placement": placement}, "radio": {"semi_axes_m": 5e3}}, 0.9)

    assert plan.stations == plan.fewest_possible == 8
    assert plan.people == pytest.approx(145_603, abs=1)
    shares = {point.stations: point.covered / plan.people for point in plan.curve}
    # The projections differ a little, which moves a few cells across a rim.
    assert (shares[7], plan.share) == pytest.approx((0.872, 0.9105), abs=0.002)


def test_a_place_too_large_for_one_station_is_shared_out(tmp_path):
    """A tenth of 1,000 and of 250 people are active: three stations of 40, and one."""
    tables = town(tmp_path, [[20, 20, 1_000], [80, 80, 250]])
    changes = {"stations.capacity": 40, "users.active_share": 0.1, "users.count": 5}

    plan = abm.plan_fleet(tables, 1, overrides=changes, **QUICK)

    assert (plan.stations, plan.fewest_possible, plan.covered) == (4, 4, 1_250)
    assert plan.served.max() <= 400 and plan.loads.max() <= 1


def test_a_demand_needs_the_stations_that_shannon_says(tmp_path):
    radio = {"kind": "free_space", "interference": False, "bandwidth_hz": 1e6, "min_sinr_db": 0}
    snr = (299_792_458 / (4 * math.pi * 2.4e9 * 30)) ** 2 / (10 ** (-20.4) * 1e6)
    each = math.floor(1e6 * math.log2(1 + snr) / 1e5)
    tables = town(tmp_path, [[50, 50, 1_000]], radio=radio)

    plan = abm.plan_fleet(tables, 0.95, overrides={"users.demand_bit_s": 1e5}, **QUICK)

    assert plan.stations == plan.fewest_possible == math.ceil(950 / each) > 2


def test_under_shadowing_the_share_is_the_expected_one_for_any_seed(tmp_path):
    """From straight above, 0.2% of a suburb is out of sight, and σ is 0.72 dB in sight."""
    loss_db = 20 * math.log10(4 * math.pi * 20e3 * 2e9 / 299_792_458)
    snr_db = 10 * math.log10(40e3) - loss_db + 174 - 70 - 9
    tables = town(tmp_path, [[50, 50, 1_000]], radio={"kind": "ntn", "min_sinr_db": snr_db - 0.72})
    tables["stations"] = {"sites": {"path": table(tmp_path, "sites.csv", [[50, 50]])}}

    for seed in (1, 2):
        plan = abm.plan_fleet(tables | {"seed": seed}, 0.8, **QUICK)
        assert plan.stations == 1
        assert plan.share == pytest.approx(0.998 * 0.8413, abs=0.01)


@pytest.mark.parametrize(("capacity", "stations"), [(None, 2), (10, 4)])
def test_moving_users_are_planned_for_over_the_whole_run(tmp_path, capacity, stations):
    """All twenty go to the far corner for the second half, so each corner needs room for all."""
    crowd = {
        "kind": "crowd",
        "at_s": 500,
        "share": 1,
        "centre_m": [90, 90],
        "sigma_m": 1,
        "speed_m_s": 999,
    }
    tables = town(tmp_path, [[10, 10]] * 20, events=[crowd], time={"step_s": 1, "steps": 1_000})

    plan = abm.plan_fleet(tables, 0.9, overrides={"stations.capacity": capacity}, **QUICK)

    assert (plan.stations, plan.people) == (stations, 20)


def test_where_more_stations_jam_the_most_is_served_with_fewer(tmp_path):
    """Cones of 17 m jam each other, and the two sites' cones overlap on the largest place."""
    tables = town(
        tmp_path, [[30, 50, 10], [50, 50, 70], [70, 50, 20]], radio={"kind": "free_space"}
    )
    tables["stations"]["sites"] = {"path": table(tmp_path, "sites.csv", [[40, 50], [60, 50]])}

    plan = abm.plan_fleet(tables, 0.99, **QUICK)

    assert (plan.stations, plan.covered, plan.met) == (1, 90, False)
    assert "jam" in plan.reason


def test_ctrl_c_keeps_the_best_so_far(tmp_path, monkeypatch):
    tries, whole = itertools.count(), Sizing._try

    def interrupted(*given):
        if next(tries):
            raise KeyboardInterrupt
        return whole(*given)

    monkeypatch.setattr(Sizing, "_try", interrupted)

    plan = abm.plan_fleet(town(tmp_path, [[5, 5, 3], [95, 95, 4]]), 1, **QUICK)

    assert (plan.stations, plan.covered, plan.finished, plan.met) == (1, 4, False, False)


def test_the_command_writes_a_scenario_that_serves_what_it_says(tmp_path, monkeypatch, capsys):
    changes = [
        "radio={kind='air_to_ground', power_w=3}",
        "stations.free=true",
        "stations.altitude_range_m=[5e3,25e3]",
        "users.placement.scatter_m=0",
        "users.count=50000",
    ]
    options = [part for each in changes for part in ("--set", each)]
    line = [
        "island",
        "--target",
        "0.5",
        "--effort",
        "0.01",
        "--json",
        "--out",
        str(tmp_path),
        *options,
    ]
    monkeypatch.setattr("sys.argv", ["abm-plan", *line])

    main()

    answer = json.loads(capsys.readouterr().out)
    assert answer == json.loads((tmp_path / "plan.json").read_text())
    assert 1 <= answer["fewest_possible"] <= answer["stations"] == len(answer["positions_m"])
    model = abm.CoverageModel(tmp_path / "scenario.toml")
    assert model.covered / 50_000 == pytest.approx(answer["covered"] / answer["people"], abs=0.002)
    left = pd.read_csv(tmp_path / "left_out.csv")
    assert left.people.sum() == pytest.approx(answer["people"] - answer["covered"])
    features = json.loads((tmp_path / "plan.geojson").read_text())["features"]
    points = [each for each in features if each["geometry"]["type"] == "Point"]
    assert sum(each["properties"]["people"] for each in points) == pytest.approx(answer["covered"])
    assert len(features) == 2 * answer["stations"]
    assert "Who is left out" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("target", [0, 95, np.nan])
def test_a_target_that_is_no_share_is_named(target):
    with pytest.raises(abm.InputError, match=r"^target: .* such as 0\.95"):
        abm.plan_fleet("island", target)


def test_towers_alone_leave_nothing_to_plan():
    tables = {"fleets": {"masts": {"airframe": {"kind": "tower"}, "start_m": [[250e3, 130e3]]}}}
    with pytest.raises(abm.InputError, match="no fleet that moves"):
        abm.plan_fleet(tables, 0.5)


def test_a_cell_far_larger_than_a_footprint_is_not_served_from_its_centre(tmp_path):
    """Half of a square of 100 m needs at least four discs of 20 m."""
    grid = "ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 100\n1000\n"
    (tmp_path / "grid.asc").write_text(grid.replace("llcorner 0", "llcorner 5000"))
    placement = {"kind": "file", "path": str(tmp_path / "grid.asc")}

    plan = abm.plan_fleet(
        {"users": {"placement": placement}, "radio": {"semi_axes_m": 20}}, 0.5, **QUICK
    )

    assert 3 <= plan.stations <= 5


def test_stations_that_fly_share_a_site_where_one_is_too_small(tmp_path):
    """1,000 and 250 people need ten stations of 100, and three."""
    tables = town(tmp_path, [[20, 20, 1_000], [80, 80, 250]])
    sites = {"path": table(tmp_path, "sites.csv", [[20, 21], [80, 79]])}
    tables["stations"] |= {"sites": sites, "capacity": 100, "speed_m_s": 10}

    plan = abm.plan_fleet(tables, 1, **QUICK)

    assert (plan.stations, plan.fewest_possible, plan.met) == (13, 13, True)
    assert abm.CoverageModel(plan.scenario).covered == plan.scenario.user_count


@pytest.mark.parametrize(
    ("rows", "users", "capacity", "stations"),
    [
        ([[50, 50, 100_000], [51, 50, 50_000]], {}, 25_000, 6),
        ([[50, 50], [51, 50]], {"count": 30}, 10, 3),
        ([[50, 50], [51, 50]], {"people": 150_000}, 25_000, 6),
    ],
)
def test_stations_that_are_just_enough_are_found(tmp_path, rows, users, capacity, stations):
    tables = town(tmp_path, rows)
    tables["users"] |= users

    plan = abm.plan_fleet(tables, 1, overrides={"stations.capacity": capacity}, **QUICK)

    assert (plan.stations, plan.fewest_possible) == (stations, stations)
    assert plan.covered == pytest.approx(stations * capacity)


@pytest.mark.parametrize(
    "failure", [{"station": 6}, {"centre_m": [90, 90], "radius_m": 5}], ids=["number", "radius"]
)
def test_a_tower_that_fails_is_not_counted_on(tmp_path, failure):
    """Five stations come first as given, so the second mast is number 6; in the plan it is 2."""
    masts = {"airframe": {"kind": "tower"}, "start_m": [[10, 10], [90, 90]]}
    events = [{"kind": "failure", "at_s": 60, **failure}]
    tables = town(tmp_path, [[10, 10], [90, 90]], fleets={"masts": masts}, events=events)

    plan = abm.plan_fleet(tables, 1, overrides={"stations.count": 5}, **QUICK)

    assert plan.positions_m == pytest.approx(np.array([[90, 90]])) and not plan.not_allowed_for
    model = abm.CoverageModel(plan.scenario)
    model.advance(2)
    assert (model.world.failed.tolist(), model.covered) == ([False, False, True], 2)
    assert abm.plan_fleet(tables, 1, overrides={"events": []}, **QUICK).stations == 0


def test_a_plan_says_what_it_does_not_allow_for(tmp_path):
    tables = town(tmp_path, [[10, 10]], events=[{"kind": "failure", "at_s": 60, "station": 3}])
    tables["stations"] |= {"speed_m_s": 10, "airframe": {"kind": "rotary", "battery_wh": 100}}

    plan = abm.plan_fleet(tables, 1, **QUICK)

    assert plan.as_json()["not_allowed_for"] == ["failures of the planned stations", "batteries"]
    assert "batteries" in headline(plan)["Not allowed for"]


def test_a_demand_that_no_link_meets_is_not_blamed_on_jamming(tmp_path):
    tables = town(tmp_path, [[50, 50, 10]], radio={"kind": "free_space"})

    plan = abm.plan_fleet(tables, 0.5, overrides={"users.demand_bit_s": 1e12}, **QUICK)

    assert plan.covered == 0 and "the signal that they need" in plan.reason


def test_a_plan_keeps_no_station_that_it_can_do_without(shared_data):
    columns = {"latitude_column": 4, "longitude_column": 5, "weight_column": 14}
    placement = {"kind": "file", "path": str(shared_data / "geonames_wales.txt"), **columns}
    tables = {"users": {"placement": placement}, "stations": {"capacity": 300_000}}

    plan = abm.plan_fleet(tables | {"radio": {"semi_axes_m": 25e3}}, 0.9, effort=0.1)

    assert plan.met and plan.covered - plan.served.min() < 0.9 * plan.people
