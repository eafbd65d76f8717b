"""People, capacity, demand, rates and objectives, at an instant."""

import re

import numpy as np
import pytest
from fleets import SIDE_M, links
from hypothesis import given, settings
from plain_service import plain_service, plain_worth, with_terms

import abm
from abm.state import hovering
from abm.world import World
from abm.world.service.bounds import upper_bounds
from abm.world.service.shares import spectral_efficiency

TOWN = {
    "time": {"step_s": 1, "steps": 10},
    "area": {"shape": "rectangle", "size_m": SIDE_M},
    "users": {"count": 200, "placement": {"kind": "uniform"}},
    "stations": {"start_m": [[300, 500], [500, 500], [700, 500]], "altitude_m": 100},
    "radio": {"kind": "air_to_ground", "power_w": 0.05},
    "learner": {"kind": "stay"},
}


@settings(max_examples=60)
@given(tables=with_terms())
def test_assignment_rates_and_objectives_match_a_plain_implementation(tables):
    model, kind, served_steps = abm.CoverageModel(tables), tables["objective"]["kind"], 0
    world, stations = model.world, range(len(model.stations))
    for step in range(tables["time"]["steps"]):
        (row,) = model.record(1)
        server, rates, people = plain_service(model)
        assert world.server.tolist() == server.tolist()
        users, _ = world.service.measured(world.users_m, world.stations)
        if world.service.has_sinr:  # the tables are within 0.001 dB of the formula
            assert users.rate_bit_s == pytest.approx(rates, rel=1e-3)
        worth = plain_worth(kind, rates, people, served_steps / max(step, 1) + 0 * rates)
        assert row["objective"] == pytest.approx([worth[server == s].sum() for s in stations], 1e-3)
        assert row["served"].tolist() == [np.sum(server == s) for s in stations]
        served_steps = served_steps + (server >= 0)

        room = np.array([each.fleet.settings.capacity or np.inf for each in model.stations])
        room -= people * row["served"]
        assert (room >= -1e-9).all()
        if not model.settings.users.demand_bit_s:
            sinr, least = links(model)
            assert not (sinr > 1.001 * least)[room >= people][:, world.server < 0].any()

    service, given = world.service, (world.users_m, world.stations, world.weights)
    assert service.value(*given) == pytest.approx(row["objective"].sum())
    assert (upper_bounds(service, *given) >= row["objective"] * (1 - 1e-9)).all()


@pytest.mark.parametrize("terms", [{"stations.capacity": 70}, {"users.demand_bit_s": 1e6}])
@pytest.mark.parametrize("sigma_m", [0.001, 150])
def test_a_large_crowd_spills_from_station_to_station_as_a_plain_implementation_says(
    terms, sigma_m
):
    """Exact SINRs, unlike the tables', put a thousand users in the same order in both."""
    crowd = {"kind": "clusters", "clusters": 2, "sigma_m": sigma_m}
    radio = {"kind": "free_space", "beam_deg": 170, "interference": False, "min_sinr_db": 5}
    stations = {"count": 12, "altitude_m": 100, "sites": {"spacing_m": 170}}
    radio |= {"bandwidth_hz": 5e6, "power_w": 0.01}
    tables = TOWN | {"users": {"count": 1_000}, "stations": stations, "radio": radio}
    model = abm.CoverageModel(abm.load(tables, terms | {"users.placement": crowd}))
    if sigma_m < 1:  # then all are on one spot, and the lowest numbers are served first
        model.world.users_m[:] = 437, 519
        model.world.measure()
    assert 300 < model.covered < 1_000
    assert model.world.server.tolist() == plain_service(model)[0].tolist()


def test_the_logarithm_is_the_librarys():
    sinr = np.append(0, np.geomspace(1e-30, 1e60, 5_000))
    spectral_efficiency(found := np.empty_like(sinr), sinr)
    assert found == pytest.approx(np.log1p(sinr) / np.log(2), rel=1e-12, abs=0)


def test_nothing_depends_on_the_threads():
    changes = {"users.count": 110_000, "stations.capacity": 30_000, "objective.kind": "log_rate"}
    world, found = World(abm.load(TOWN, changes | {"radio.shadowing": True})), []
    for world.service.threads.count in (1, 2):
        world.measure()
        found.append((world.server.tobytes(), world.stations["objective"].tolist()))
    assert found[0] == found[1]


def test_rates_do_not_depend_on_the_sample(shared_data):
    census = {"kind": "file", "path": str(shared_data / "pr_tract2020_cenpop.csv")}
    tables = {
        "time": {"steps": 2},
        "users": {"placement": census, "active_share": 0.02},
        "stations": {"start_m": [[40e3, 35e3], [90e3, 35e3], [135e3, 45e3]]},
        "radio": {"kind": "ntn", "beams": 100},
        "learner": {"kind": "stay"},
        "output": {"optimum_samples": 0},
    }
    few, many = (
        abm.simulate(abm.load(tables, {"users.count": n})).summary for n in (2_000, 50_000)
    )
    assert few["people"] == 3_285_874
    for key in ("rate_mean_bit_s", "served_rate_p5_bit_s", "rate_jain", "final_covered_people"):
        assert few[key] == pytest.approx(many[key], rel=0.1)


@pytest.mark.parametrize("terms", [{"stations.capacity": 500}, {"users.demand_bit_s": 1e5}])
def test_a_coarse_sample_is_refused_with_the_count_that_would_do(terms):
    terms = terms | {"users.people": 3_000_000, "users.active_share": 0.02}
    with pytest.raises(abm.InputError, match=r"users\.count: .*too coarse") as caught:
        abm.load(TOWN, terms)
    count = int(re.search(r"use ([\d,]+) or more", str(caught.value))[1].replace(",", ""))
    world, fine = (World(abm.load(TOWN, terms | {"users.count": n})) for n in (count, 60_000))
    people = world.stations["served"].sum() * world.service.people
    assert people == pytest.approx(fine.stations["served"].sum(), rel=0.1)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"radio": {}, "users.demand_bit_s": 1e6}, "users.demand_bit_s: needs rates"),
        ({"radio": {}, "objective.kind": "log_rate"}, "objective.kind: needs rates"),
        ({"stations.capacity": 0.5}, "stations.capacity: is less than one person"),
        ({"radio.sigma_los_db": 3}, "radio.shadowing = true"),
        ({"radio": {"kind": "ntn", "shadowing": True, "reliability": 0.9}}, "radio.reliability"),
    ],
)
def test_terms_that_cannot_hold_are_refused(changes, said):
    with pytest.raises(abm.InputError, match=said):
        abm.load(TOWN, changes | {"stations.sites.spacing_m": 200})


class Nearest(abm.Radio, kind="test_nearest"):
    class Settings(abm.Settings):
        bandwidth_hz: float = 1e6

    def setup(self):
        self.reach_m = 450, 450

    def _apart_m(self, users_m, stations_m):
        return np.linalg.norm(users_m[:, None] - stations_m, axis=2)

    def serve(self, users_m, stations_m, server):
        apart_m = self._apart_m(users_m, stations_m)
        server[:] = np.where(apart_m.min(axis=1) < 450, apart_m.argmin(axis=1), -1)

    def sinr(self, users_m, stations_m):
        return 1e7 / (self._apart_m(users_m, stations_m).min(axis=1) ** 2 + 1e4)


def test_a_users_own_radio_keeps_to_capacity_and_demand():
    own = {"radio": {"kind": "test_nearest"}, "stations.sites.spacing_m": 200}
    world = World(abm.load(TOWN, own | {"stations.capacity": 52}))
    served, reached = (
        world.stations["served"],
        world.service.links(world.users_m, world.stations) > 0,
    )
    assert served.max() == 52 and served[1] > World(abm.load(TOWN, own)).stations["served"][1]
    assert not reached[served < 52][:, world.server < 0].any()

    world = World(abm.load(TOWN, own | {"users.demand_bit_s": 2e5}))
    users, served = world.ledger.users, world.server >= 0
    assert 60 < served.sum() < 150 and users.rate_bit_s[served].min() >= 2e5
    bands_hz = users.rate_bit_s[served] / np.log2(1 + users.sinr[served])
    assert np.bincount(world.server[served], bands_hz) == pytest.approx([1e6] * 3)


class Westerners(abm.Objective, kind="test_westerners"):
    def worth(self, users):
        return 1e6 * (users.positions_m[:, 0] < 400)


@pytest.mark.parametrize("learner", ["q_learning", "log_linear", "swarm"])
def test_learners_follow_a_users_own_objective(learner):
    """Most users are in the east, and count for nothing."""
    rng = np.random.default_rng(1)
    changes = {"objective.kind": "test_westerners", "learner.kind": learner, "time.steps": 600}
    changes |= {"radio": {"semi_axes_m": 200}, "stations": {"count": 1, "altitude_m": 100}}
    model = abm.CoverageModel(abm.load(TOWN, changes))
    centres_m = np.repeat([[100, 500], [900, 500]], [60, 140], axis=0)
    model.world.users_m[:] = rng.normal(centres_m, 30)
    model.world.measure()
    assert model.record(600)["objective"][-100:].mean() > 20e6
    assert model.stations[0].x_m < 400


def test_a_change_of_rate_alone_is_news_on_the_link():
    changes = {"objective.kind": "throughput", "radio.interference": True, "radio.min_sinr_db": -30}
    model = abm.CoverageModel(
        abm.load(TOWN, changes | {"stations.capacity": 20, "stations.sites.spacing_m": 200})
    )
    model.stations[0].learner.choose = lambda seen: 0
    heard = []
    model.stations[0].learner.learn = heard.append
    before, (after,) = model.world.stations.copy(), model.record(1)
    assert before["served"].tolist() == after["served"].tolist()
    assert before["objective"][1] != after["objective"][1]
    assert heard[0].parts.tolist() == after["objective"].tolist()


def test_power_is_charged_to_the_objective():
    world = World(abm.load(TOWN, {"objective.cost_per_w": 0.1}))
    stations = hovering(np.array([[500.0, 500.0]]), 100)
    free = world.service.value(world.users_m, stations)
    stations["power_w"] = 250
    assert world.service.value(world.users_m, stations) == free - 25


def test_four_stations_of_capacity_18_in_a_crowd_are_proved_at_72():
    best = abm.best_placement(World(abm.load("drones_4", {"stations.capacity": 18})))
    assert best.covered == best.bound == 72
