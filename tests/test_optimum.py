"""The best placement, held against brute force."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import servers

import abm
from abm.analysis.optimum import best_placement, highs, solver
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.reach import Demand, survey
from abm.analysis.optimum.search import Search
from abm.analysis.optimum.solving import solve
from abm.kernels import points
from abm.scenario import InputError
from abm.world import Radio, World
from abm.world.service import Service

RADIOS = {
    "served": {"kind": "footprint", "semi_axes_m": [24, 17]},
    "wide": {"kind": "footprint", "semi_axes_m": 60},
    "unserved": {"kind": "free_space", "beam_deg": 70},
    "jammed": {"kind": "free_space", "beam_deg": 120},
    "depends": {"kind": "free_space", "beam_deg": 100, "min_sinr_db": 1.5},
    "two_share": {"kind": "free_space", "beam_deg": 100, "min_sinr_db": -1},
    "air": {"kind": "air_to_ground", "power_w": 1.5e-5},
    "air_shared": {"kind": "air_to_ground", "interference": True, "power_w": 5e-5},
    "narrow_shared": {"kind": "air_to_ground", "interference": True, "power_w": 1.2e-5},
    "ntn_shared": {"kind": "ntn", "interference": True, "aperture_radius_m": 0.05},
}


def small_world(radio, stations, users=40, seed=1, flies=False, spacing_m=20, shape="rectangle"):
    return World(
        abm.load(
            {
                "seed": seed,
                "area": {"shape": shape, "size_m": [80, 50]},
                "users": {
                    "count": users,
                    "placement": {"kind": "clusters", "sigma_m": 15, "outside": "keep"},
                    "mobility": {"kind": "static"},
                },
                "stations": {
                    "count": stations,
                    "altitude_m": 30,
                    "sites": {"spacing_m": spacing_m},
                    **({"speed_m_s": 1} if flies else {}),
                },
                "radio": RADIOS[radio],
            }
        )
    )


def served(world, stations_m):
    return int((servers(world, stations_m) >= 0).sum())


def brute_force(world):
    flies, sites_m = world.scenario.stations.speed_m_s, world.sites.positions_m
    choose = itertools.combinations_with_replacement if flies else itertools.combinations
    placements = choose(range(len(sites_m)), world.stations["up"].sum())
    return max(served(world, sites_m[list(placement)]) for placement in placements)


def reach_of(world, grain=0):
    problem = Problem.of(world)
    return survey(problem, Demand.of(problem), grain)


def spans(cover, stations, apart=True):
    return np.tile([0, cover.site_count, apart], (stations, 1))


def check_placement(world, best):
    """It is a legal placement, and the radio serves what it claims."""
    positions = list(map(tuple, best.positions_m.tolist()))
    assert len(positions) == world.stations["up"].sum()
    assert set(positions) <= set(map(tuple, world.sites.positions_m.tolist()))
    assert world.scenario.stations.speed_m_s or len(set(positions)) == len(positions)
    assert served(world, best.positions_m) == best.covered


worlds = st.builds(
    small_world,
    radio=st.sampled_from(list(RADIOS)),
    stations=st.integers(1, 4),
    users=st.sampled_from([1, 5, 40, 200]),
    seed=st.integers(0, 10**6),
    flies=st.booleans(),
    shape=st.sampled_from(["rectangle", "ellipse"]),
)


@settings(max_examples=120)
@given(worlds, st.sampled_from([0, 0, 0.5, 1]))
def test_the_answer_is_that_of_brute_force(world, absent_share):
    world.users_m[: int(absent_share * len(world.users_m))] = np.nan

    best = best_placement(world)

    check_placement(world, best)
    assert best.covered == best.bound == brute_force(world)


@given(worlds, st.floats(-9, -3))
def test_with_little_effort_the_bound_still_holds(world, exponent):
    best = best_placement(world, effort=10**exponent)

    check_placement(world, best)
    assert best.covered <= brute_force(world) <= best.bound


@settings(max_examples=100)
@given(
    st.sampled_from(["served", "unserved"]),
    st.integers(3, 7),
    st.integers(0, 10**6),
    st.booleans(),
    st.sampled_from([2e4, 1e5, 1e9]),
)
def test_branching_alone_finds_the_best_however_often_it_is_cut_short(
    radio, stations, seed, may_stack, work
):
    """Annealing solves worlds this small by itself, and would hide a bound that cuts too much."""
    world = small_world(radio, stations, 150, seed)
    reached = np.array([servers(world, [at]) >= 0 for at in world.sites.positions_m])
    choose = (
        itertools.combinations_with_replacement
        if may_stack and stations < 6
        else itertools.combinations
    )
    counts = reached[list(choose(range(len(reached)), stations))].sum(axis=1, dtype=np.int8)
    values = (counts >= 1 if radio == "served" else counts == 1).sum(axis=1)
    cover, stacks = reach_of(world).cover, choose is not itertools.combinations
    search = Search(
        cover,
        spans(cover, stations, not stacks),
        np.full(stations, -1),
        float(radio == "served"),
        -1,
    )
    search._relax(1e5)
    search.value, search.bound = -1.0, np.inf

    while search.is_open:
        search._solve_fewer(work)
        search._branch(search.value, work)
        work *= 1.5

    assert search.value == search.bound == values.max()
    rows = search.all_above(values.max() - 5, len(values), 1e9)
    assert sorted(rows[:, -1]) == sorted(values[values > values.max() - 5])


@pytest.mark.parametrize("seed", range(12))
def test_a_site_that_reaches_nobody_still_interferes_and_is_tried(seed, monkeypatch):
    """Annealing would find the quietest site by itself, and hide a proof that skips it."""
    monkeypatch.setattr(solver, "anneal_on_service", lambda problem, start, work: start)
    world = small_world("narrow_shared", 3, 1 + seed % 4, seed, flies=seed % 2)

    best = best_placement(world)

    assert best.covered == best.bound == brute_force(world)


@settings(max_examples=6)
@given(st.integers(2, 4), st.integers(0, 10**6))
def test_highs_agrees_with_brute_force(stations, seed):
    world = small_world("served", stations, 100, seed)
    reach, most = reach_of(world), brute_force(world)

    placement, bound = highs.improve(reach.cover, spans(reach.cover, stations), 1e10)

    assert served(world, reach.points_m[placement, :2]) == most
    assert most <= bound + 1e-6 < most + 1


def test_many_stations_with_small_footprints_are_proved_by_highs(monkeypatch):
    small = {"radio.semi_axes_m": 10e3, "stations.sites.spacing_m": 10e3, "stations.count": 64}
    world = World(abm.load("haps_mobile", small | {"seed": 1001}))
    assert not best_placement(world, effort=0.01).proved
    monkeypatch.setattr(highs, "is_affordable", lambda *_: True)

    best = best_placement(world, effort=0.01)

    check_placement(world, best)
    assert best.proved


@given(st.sampled_from(list(RADIOS)), st.integers(0, 10**6), st.sampled_from([0.1, 0.25, 0.6]))
def test_cells_of_users_and_sites_still_give_a_bound(radio, seed, grain):
    world = small_world(radio, 2, 300, seed, spacing_m=8)
    cover = reach_of(world, grain).cover
    search = Search(cover, spans(cover, 2, False), np.full(2, -1), 1.0)

    search.run(1e8)

    assert search.bound >= best_placement(world).covered


def test_a_lattice_too_fine_to_survey_gets_a_good_answer_and_a_true_bound():
    """The lattice of 2,873 sites, which can be solved, is part of that of 46,000."""
    world = World(abm.load("haps_mobile", {"stations.sites.spacing_m": [7500, 4750]}))
    known = best_placement(world)

    best = best_placement(world, finer=4, effort=0.03)

    assert known.proved
    assert 0.98 * known.covered <= best.covered <= best.bound
    assert served(world, best.positions_m) == best.covered
    assert known.bound <= best.bound < 1.2 * known.bound


def test_flying_stations_stack_where_a_spare_one_would_only_jam():
    """Three sites in a row. Two stations that must part spoil a user; on one site they do not."""
    found = {}
    for flies in (False, True):
        world = small_world("unserved", 3, 3, flies=flies, spacing_m=[30, 100])
        world.users_m[:] = [[10, 25], [25, 25], [26, 25]]
        found[flies] = best_placement(world).covered
    assert found == {False: 1, True: 3}


def test_failed_stations_are_not_placed():
    world = small_world("served", 2)
    world.set_failed([0], True)
    best = best_placement(world)
    check_placement(world, best)
    assert best.covered == brute_force(world)

    world.set_failed([1], True)
    best = best_placement(world)
    assert (best.covered, best.bound, best.positions_m.shape) == (0, 0, (0, 2))


def test_users_on_the_rim_count_as_the_radio_counts_them():
    world = World(abm.load("haps_mobile", {"users.count": 47, "stations.count": 2}))
    world.users_m[:] = world.sites.positions_m

    assert best_placement(world).covered == brute_force(world) == 10


class Square(Radio):
    overlap = "served"

    def setup(self):
        self.reach_m = (15, 15)

    def serve(self, users_m, stations_m, server):
        inside = np.abs(users_m[:, None] - stations_m).max(axis=2) <= 15
        server[:] = np.where(inside.any(axis=1), inside.argmax(axis=1), -1)


class Limited(Radio):
    """Each station in turn takes the eight nearest users who are still unserved."""

    def setup(self):
        self.reach_m = (25, 25)

    def serve(self, users_m, stations_m, server):
        server[:] = -1
        for station, at_m in enumerate(sorted(stations_m.tolist())):
            distance_m = np.where(server < 0, np.hypot(*(users_m - at_m).T), np.inf)
            nearest = distance_m.argsort()[:8]
            server[nearest[distance_m[nearest] <= 25]] = station


@pytest.mark.parametrize("kind", [Square, Limited])
@pytest.mark.parametrize("seed", range(3))
def test_a_users_own_radio_is_solved_too(kind, seed):
    world = small_world("served", 3, 30, seed)
    world.radio = world.lead.radio = kind(world.scenario)
    world.service = Service([world.radio], world.area.size_m, 30)

    best = best_placement(world)

    check_placement(world, best)
    assert best.covered == best.bound == brute_force(world)


@pytest.mark.parametrize("name", ["haps_mobile", "drones_2", "drones_4", "drones_8"])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_bundled_scenarios_are_proved(name, seed):
    world = World(abm.load(name, {"seed": seed}))

    best = best_placement(world)

    check_placement(world, best)
    assert best.proved


def test_a_lower_threshold_never_gives_a_worse_answer():
    """At 1 dB, the placement that is proved best at 40 dB still serves all its users."""
    strict, lenient = (abm.load("drones_8", {"radio.min_sinr_db": db}) for db in (40, 1))

    assert best_placement(lenient, effort=0.5).covered >= best_placement(strict).covered


def test_an_open_answer_repeats():
    scenario = abm.load("drones_8", {"radio.min_sinr_db": 1})

    first, second = (best_placement(scenario, effort=0.01) for _ in range(2))

    assert not first.proved
    assert (first.covered, first.bound) == (second.covered, second.bound)
    assert np.array_equal(first.positions_m, second.positions_m)


def test_the_optimum_of_the_drone_studys_20_users_is_16(shared_data):
    """The value that the data's notes give, at (40, 40) with (40, 70) or (30, 70)."""
    table = np.genfromtxt(shared_data / "fig1_users.csv", delimiter=",", names=True)
    problem = Problem.of(World(abm.load("drones_curve")))

    best = solve(replace(problem, users_m=points(np.c_[table["x_m"], table["y_m"]])), 1e8)

    assert best.covered == best.bound == 16
    assert sorted(best.positions_m.tolist()) in ([[40, 40], [40, 70]], [[30, 70], [40, 40]])


@pytest.mark.parametrize(
    "option", [{"effort": 0}, {"effort": np.nan}, {"finer": 0}, {"finer": 1.5}, {"finer": 100}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"^{next(iter(option))}: "):
        best_placement("haps_mobile", **option)


def test_the_command_prints_json_with_the_finer_lattice_beside_it(command):
    done = command("abm.optimum", "drones_2", "--set", "seed=3", "--json", "--finer", "2")

    answer, world = json.loads(done.stdout), World(abm.load("drones_2", {"seed": 3}))
    assert answer["covered"] == answer["bound"] == brute_force(world)
    assert served(world, answer["positions_m"]) == answer["covered"]
    assert (answer["sites"], answer["finer"]["sites"]) == (11**2, 21**2)
    assert served(world, answer["finer"]["positions_m"]) == answer["finer"]["covered"]
    assert answer["finer"]["covered"] >= answer["covered"]


def test_the_command_says_whether_the_answer_is_proved(monkeypatch, capsys):
    from abm.optimum import main

    for line, words in [
        ("haps_mobile --finer", "of 500 users, proved the best"),
        ("drones_8 --effort 0.0001", "of 1,050 users, not proved"),
    ]:
        monkeypatch.setattr("sys.argv", ["abm-optimum", *line.split()])
        main()
        text = capsys.readouterr().out
        assert text.startswith("Best placement on these sites")
        assert words in text
