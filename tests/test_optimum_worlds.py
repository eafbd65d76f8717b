"""The best placement anywhere, and in worlds of mixed fleets, limits and objectives."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.raster import raster_bound
from abm.analysis.optimum.solving import solve
from abm.kernels import points
from abm.state import hovering
from abm.world import Sites, World

STILL = {"kind": "static"}


def free_world(stations, axes_m=(20, 20), users=10, **more):
    tables = {
        "area": {"shape": "rectangle", "size_m": [100, 100]},
        "users": {"count": users, "mobility": STILL},
        "stations": {"count": stations, "free": True},
        "radio": {"semi_axes_m": list(axes_m)},
    }
    return World(abm.load(tables, more))


def most_by_crossings(users_m, weights, axes_m, stations):
    """Try every set of points at which two users' circles cross, or a user stands."""
    z = (users_m / axes_m) @ [1, 1j]
    centres = list(z)
    for a, b in itertools.combinations(z, 2):
        if 0 < abs(a - b) <= 2 + 1e-12:
            off = 1j * (b - a) / abs(b - a) * max(0, 1 - abs(b - a) ** 2 / 4) ** 0.5
            centres += [(a + b) / 2 + off, (a + b) / 2 - off]
    sets = np.unique(np.abs(np.array(centres)[:, None] - z) <= 1 + 1e-10, axis=0)
    choices = list(itertools.combinations_with_replacement(range(len(sets)), stations))
    return (sets[choices].any(axis=1) @ weights).max()


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([20, 25]), st.booleans())
def test_anywhere_is_the_best_of_all_crossings(seed, stations, a_m, on_grid):
    """On a grid, users share places, and lie exactly on rims and on common circles."""
    rng, world = np.random.default_rng(seed), free_world(stations, (a_m, 20 if seed % 2 else a_m))
    users_m = rng.integers(11, size=(11, 2)) * 10.0 if on_grid else rng.uniform(0, 100, (11, 2))
    weights = rng.integers(1, 9, 11) * (1.0 if seed % 3 else 0.37)
    problem = replace(Problem.of(world), users_m=points(users_m), weights=weights)

    best = solve(problem, 1e8)

    most = most_by_crossings(users_m, weights, world.radio.reach_m, stations)
    assert best.proved and best.anywhere
    assert best.objective == pytest.approx(most)
    offsets = (users_m[:, None] - best.positions_m) / world.radio.reach_m
    assert weights @ (np.square(offsets).sum(axis=2) <= 1 + 1e-12).any(axis=1) == pytest.approx(
        most
    )


@pytest.mark.parametrize("seed", range(4))
def test_without_a_cover_the_answer_is_near_the_proved_one_and_the_bound_holds(seed, monkeypatch):
    world = free_world(2 + seed, (12, 9), 400, seed=seed)
    proved = abm.best_placement(world)
    monkeypatch.setattr("abm.analysis.optimum.solver.find_reach", lambda *_: None)

    best = abm.best_placement(world, effort=0.02)

    assert proved.proved
    assert 0.96 * proved.covered <= best.covered <= proved.covered <= best.bound
    assert best.bound < 1.35 * proved.covered


def test_the_raster_bound_counts_users_on_opposite_rims():
    users_m = np.array([[0.0, 0], [20, 0], [10, 10], [70, 53]])
    for work in (1, 1e6, 1e8):
        left, pay = raster_bound(users_m, np.ones(4), np.full((1, 2), 10.0), np.array([1]), work)
        assert left + pay[0] >= 3


def test_a_free_station_takes_the_published_best_elevation():
    """Al-Hourani et al. (2014): 42.44° in a city."""
    radio = {"kind": "air_to_ground", "power_w": 2e-5}
    world = free_world(1, users=300, radio=radio, **{"stations.altitude_range_m": [5, 200]})

    best = abm.best_placement(world, effort=0.01)

    (altitude_m,), ((reach_m, _),) = best.altitudes_m, world.radio.reach_at_m(best.altitudes_m)
    assert np.degrees(np.arctan2(altitude_m, reach_m)) == pytest.approx(42.44, abs=3)
    assert best.covered <= best.bound <= 1.03 * best.covered


def test_four_stations_of_capacity_18_in_a_crowd_are_proved_at_72():
    for free in (False, True):
        changes = {"stations.capacity": 18, "stations.free": free}
        best = abm.best_placement(abm.load("haps_mobile", changes))
        assert best.covered == best.bound == 72


def test_equal_placements_share_the_load_and_stand_over_their_users():
    """Either station could cover both groups from between them."""
    world = free_world(2, (30, 30), 8)
    corners_m = np.array([[-2, -2], [-2, 2], [2, -2], [2, 2]])
    world.users_m[:] = np.vstack([corners_m + np.array(at_m) for at_m in ([30, 50], [70, 50])])

    assert abm.best_placement(world).positions_m == pytest.approx(np.array([[30, 50], [70, 50]]))


@st.composite
def mixed_worlds(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    rates = pick(False, True)

    def fleet(**table):
        radio = {
            "kind": "air_to_ground",
            "power_w": pick(6e-5, 1.5e-4),
            "interference": pick(False, False, True),
        }
        if not rates:
            radio = pick(
                radio, {"semi_axes_m": [pick(20, 35), 25]}, {"kind": "free_space", "beam_deg": 90}
            )
        return {"altitude_m": 30, "radio": radio, "capacity": pick(None, None, 6)} | table

    fleets = {
        "a": fleet(
            count=pick(1, 2),
            speed_m_s=pick(None, 5),
            sites={"spacing_m": 50, "altitudes_m": pick(None, [30, 50])},
        )
    }
    if pick(False, True):
        fleets["towers"] = fleet(airframe={"kind": "tower"}, start_m=[[20, 20], [90, 60]])
    if pick(False, True):
        fleets["b"] = fleet(count=1, sites={"spacing_m": [40, 60]})
    return {
        "seed": draw(st.integers(0, 999)),
        "area": {"shape": "rectangle", "size_m": [100, 100]},
        "users": {
            "count": 30,
            "mobility": STILL,
            "demand_bit_s": pick(None, 3e6) if rates else None,
        },
        "fleets": fleets,
        "objective": {
            "kind": pick("coverage", "throughput", "log_rate")
            if rates
            else pick("coverage", "fair_coverage")
        },
    }


def worth(world, placed):
    """Put these stations in the places of those that move and are up."""
    stations = world.stations.copy()
    moves = np.array([world.fleets[fleet].airframe.moves for fleet in stations["fleet"]])
    stations[moves & stations["up"]] = placed
    return world.service.value(world.users_m, stations, world.weights)


def every_placement(world):
    each = []
    for fleet in world.fleets:
        if fleet.airframe.moves:
            stacks = fleet.settings.speed_m_s
            choose = itertools.combinations_with_replacement if stacks else itertools.combinations
            choices = choose(range(len(fleet.sites)), world.stations["up"][fleet.rows].sum())
            each.append([fleet.on_sites(np.array(sites, int)) for sites in choices])
    return map(np.concatenate, itertools.product(*each))


def made(tables, fails):
    world = World(abm.load(tables))
    world.set_failed([len(world.stations) - 1] * fails, True)
    if world.weights is not None:
        world.weights[:] = np.linspace(0.2, 1, len(world.weights))
    return world


@settings(max_examples=40)
@given(mixed_worlds(), st.booleans())
def test_mixed_fleets_on_sites_get_the_answer_of_brute_force(tables, fails):
    world = made(tables, fails)
    most = max(worth(world, placed) for placed in every_placement(world))

    best, starved = (abm.best_placement(world, effort=effort) for effort in (0.1, 1e-6))

    assert best.proved
    assert best.objective == pytest.approx(most, rel=1e-5)
    assert worth(world, best.stations) == pytest.approx(best.objective)
    assert starved.objective <= most * (1 + 1e-9) <= starved.objective_bound * (1 + 1e-5)


@settings(max_examples=25)
@given(mixed_worlds(), st.sampled_from([None, [20, 60]]))
def test_the_bound_for_free_fleets_holds_against_a_longer_search(tables, range_m):
    tables["fleets"]["a"] |= {"free": True, "altitude_range_m": range_m, "sites": {"spacing_m": 50}}
    world = made(tables, False)

    quick, best = (abm.best_placement(world, effort=effort) for effort in (1e-5, 0.005))

    assert worth(world, best.stations) == pytest.approx(best.objective)
    assert world.area.airspace(best.positions_m).all()
    assert best.objective <= quick.objective_bound * (1 + 1e-5) and best.covered <= quick.bound
    rng, placed = np.random.default_rng(0), best.stations.copy()
    for user in rng.integers(30, size=20):
        placed[0] = hovering(world.users_m[[user]], rng.uniform(*(range_m or [30, 30])))[0]
        assert worth(world, placed) <= best.objective_bound * (1 + 1e-5)


def town(path, stations):
    return abm.load(
        {
            "users": {"placement": {"kind": "file", "path": str(path)}},
            "stations": {"count": stations, "free": True},
            "radio": {"semi_axes_m": 800},
        }
    )


@pytest.mark.parametrize(
    ("name", "on_places", "anywhere"),
    [
        ("sjc324", {1: 5_461, 2: 8_790, 3: 11_604, 4: 12_106, 5: 12_152}, {2: 8_954, 3: 11_910}),
        ("sjc818", {3: 17_507, 5: 24_531, 8: 27_813, 10: 28_838}, {5: 25_017}),
    ],
)
def test_the_covering_benchmarks_optima_are_proved(shared_data, name, on_places, anywhere):
    """Lorena and Pereira's blocks of São José dos Campos, at 800 m, as HiGHS proved them."""
    from abm.world.placement.file import FromFile

    scenario = town(shared_data / f"{name}.csv", 1)
    rows, problem = FromFile.rows(scenario), Problem.of(World(scenario))
    places = Sites.listed(rows.positions_m, np.array([20e3]), (800, 800))
    for sites, optima in ((places, on_places), (None, anywhere)):
        for count, people in optima.items():
            subfleets = (replace(problem.subfleets[0], count=count, sites=sites),)
            posed = {"users_m": points(rows.positions_m), "weights": rows.weights}
            best = solve(replace(problem, subfleets=subfleets, **posed), 4e9)
            assert best.objective == best.objective_bound == people


def test_the_main_job_has_408_anywhere_and_362_on_its_sites():
    for free, users in ((True, 408), (False, 362)):
        best = abm.best_placement(abm.load("haps_mobile", {"stations.free": free}))
        assert best.covered == best.bound == users


def test_a_run_follows_towers_free_stations_and_the_objective(tmp_path):
    tables = {
        "time": {"step_s": 1, "steps": 4},
        "area": {"shape": "rectangle", "size_m": [100, 100]},
        "users": {"count": 40, "mobility": STILL},
        "radio": {"kind": "air_to_ground", "power_w": 6e-5},
        "objective": {"kind": "throughput"},
        "fleets": {
            "masts": {"airframe": {"kind": "tower"}, "start_m": [[20, 20]]},
            "drones": {"count": 1, "free": True, "altitude_m": 30, "learner": {"kind": "stay"}},
        },
    }

    summary = abm.simulate(tables, tmp_path).summary

    with np.load(tmp_path / "best.npz") as best:
        placed = hovering(best["positions_m"], best["altitudes_m"], best["fleets"])
    assert summary["optimum_anywhere"] and placed["fleet"].tolist() == [1]
    assert summary["optimum_objective"] == pytest.approx(
        worth(World(abm.load(tables)), placed), rel=0.01
    )
    assert (
        summary["on_sites_share"] == summary["optimum_share_low"] <= summary["optimum_share"] <= 1
    )


def test_a_run_on_sites_says_how_much_more_is_possible_anywhere():
    from abm.analysis.anywhere import AnywhereProbe

    scenario = abm.load("haps_mobile", {"time.steps": 1})

    result, plain = abm.simulate(scenario, probes=[AnywhereProbe]), abm.simulate(scenario)

    best = result.arrays("best")
    assert best["anywhere_covered"] == 408 and best["anywhere_proved"]
    assert best["anywhere_gain_share"] == pytest.approx(408 / 362 - 1)
    assert result.summary == plain.summary and "anywhere_covered" not in plain.arrays("best")
