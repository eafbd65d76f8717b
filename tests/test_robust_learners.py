"""Learners in worlds unlike the bundled ones. Chance is `random`, on the same seeds."""

import numpy as np
import pytest

import abm
from benchmarks.generated import REPORTED, generated_world

CITY = {
    "time": {"step_s": 4, "steps": 900},
    "area": {"size_m": 2000},
    "users": {"count": 200, "placement": {"kind": "clusters"}},
    "stations": {"count": 4, "altitude_m": 100, "speed_m_s": 15},
    "radio": {"semi_axes_m": 200},
}


def finish(model):
    """Run to the end, and return each step's rows of the final span."""
    time = model.settings.time
    model.advance(time.final_from)
    return model.advance(time.total_steps)


def covered(kind, changes, seeds=3, scenario=CITY):
    """Return each seed's `final_covered`."""
    scenario = abm.load(scenario, {**changes, "learner": {"kind": kind}})
    models = (abm.CoverageModel(scenario, seed) for seed in range(1, seeds + 1))
    return np.array([finish(model)[:, :, 2].sum(axis=1).mean() for model in models])


@pytest.mark.parametrize("link", [{}, {"loss": 0.5}, {"delay_s": 12}, {"graph": "ring"}])
def test_log_linear_keeps_what_a_large_fleet_has_found(link):
    """Some station is always flying, so no placement but the start is ever heard at rest."""
    changes = {"stations.count": 16, "link": link}
    assert (covered("log_linear", changes, 2) > 1.5 * covered("random", changes, 2)).all()


def test_the_policy_of_a_large_fleet_is_not_its_start(tmp_path):
    changes = {"stations.count": 16, "learner.kind": "log_linear", "output.optimum_samples": 0}
    scenario = abm.load(CITY, {**changes, "learner.search_share": 1})
    path = abm.simulate(scenario, tmp_path / "run").folder / "policy.npz"
    frozen = abm.CoverageModel(scenario, **{"policy.path": path, "policy.frozen": True})
    assert finish(frozen)[-1, :, 2].sum() > 0.8 * CITY["users"]["count"]


@pytest.mark.parametrize("speed_m_s", [15, None])
def test_log_linear_finds_a_lone_tight_crowd(speed_m_s):
    crowd = {"kind": "clusters", "clusters": 1, "sigma_m": 30}
    changes = {"stations.count": 1, "stations.speed_m_s": speed_m_s, "users.placement": crowd}
    assert (covered("log_linear", changes, 6) > 0.6 * CITY["users"]["count"]).all()


def test_log_linear_with_no_trials_stays_where_it_is():
    model = abm.CoverageModel(CITY, learner={"kind": "log_linear", "trial_chance": 0})
    assert not np.ptp(model.advance(200)[:, :, :2], axis=0).any()


def test_cooperative_does_not_spend_a_short_run_at_the_edge():
    """The crowds outrun the stations, and keep to the inner 80% of the area."""
    changes = {"stations.speed_m_s": 0.3, "users.mobility.kind": "drift", "time.step_s": 20}
    scenario = abm.load(CITY, {**changes, "time.steps": 180, "learner.kind": "cooperative"})
    rows = np.array([finish(abm.CoverageModel(scenario, seed)) for seed in range(1, 21)])
    assert (np.abs(rows[..., :2] - 1000).max(axis=-1) > 800).mean() < 0.1


@pytest.mark.parametrize("graph", ["ring", "line", "star", "empty"])
def test_cooperative_settles_among_jammers_that_it_cannot_hear(graph):
    changes = {"link.graph": graph, "time.episodes": 1, "time.steps": 500}
    ours, chance = (covered(kind, changes, 2, "drones_8") for kind in ("cooperative", "random"))
    assert ours.mean() > 1.5 * chance.mean()


def test_cooperative_does_not_take_a_jammed_crowd_for_empty_ground():
    """Eight stations on a ring over two tight crowds: two over one crowd both count nobody."""
    changes = {"time.steps": 1500}
    ours, chance = (
        covered(kind, changes, 16, generated_world(9)) for kind in ("cooperative", "random")
    )
    assert ours.mean() > chance.mean()


def test_cooperative_stops_searching_where_users_are_spread_evenly():
    scenario = abm.load(CITY, {"users.placement": {"kind": "uniform"}})
    best = [abm.best_placement(abm.load(scenario, {"seed": seed})).covered for seed in (1, 2, 3)]
    assert (covered("cooperative", {}, 3, scenario) / best).mean() > 0.92


def test_the_generated_worlds_are_valid_repeatable_and_varied():
    worlds = [abm.load(generated_world(seed)) for seed in REPORTED]
    assert worlds[0] == abm.load(generated_world(REPORTED[0]))
    assert np.ptp([world.stations.count for world in worlds]) >= 15
    assert {world.users.mobility.kind for world in worlds} == {"static", "random_walk", "drift"}
    assert {world.stations.speed_m_s is None for world in worlds} == {True, False}
    assert {world.link.graph == "complete" for world in worlds} == {True, False}
