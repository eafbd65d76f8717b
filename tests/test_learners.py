"""cooperative, log_linear and swarm, and the Q-learners' choice of reward."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import three_sites

import abm
from abm.learning.travel import site_toward

KINDS = ["cooperative", "log_linear", "swarm"]


def town(kind, speed_m_s=None, steps=1_500, **tables):
    """Three stations over 200 still users, on 35 sites: few enough to try every placement."""
    return {
        "time": {"step_s": 1, "steps": steps},
        "area": {"shape": "rectangle", "size_m": [120, 80]},
        "users": {"count": 200, "placement": {"kind": "clusters", "clusters": 4, "sigma_m": 9}},
        "stations": {"count": 3, "altitude_m": 30, "speed_m_s": speed_m_s},
        "radio": {"semi_axes_m": 20},
        "learner": {"kind": kind},
        **tables,
    }


def under(model):
    """For each site and user, whether that site's footprint holds the user."""
    world = model.world
    apart = (world.sites.positions_m[:, None] - world.users_m) / world.radio.reach_m
    return (apart**2).sum(axis=2) <= 1


def brute_force(model, stations):
    masks = under(model).astype(np.int8)
    beams = masks[list(itertools.combinations(range(len(masks)), stations))].sum(axis=1)
    return (beams == 1 if model.world.radio.overlap == "unserved" else beams > 0).sum(axis=1).max()


def finish(model):
    """Run to the end, and return `final_covered`."""
    time = model.settings.time
    model.advance(time.final_from - model.steps_done)
    return model.advance(time.total_steps)[:, :, 2].sum(axis=1).mean()


def mean_share(scenario, seeds=8, stations=3):
    models = [abm.CoverageModel(scenario, seed) for seed in range(1, seeds + 1)]
    return np.mean([finish(model) / brute_force(model, stations) for model in models])


@pytest.mark.parametrize("speed_m_s", [None, 10])
@pytest.mark.parametrize("radio", [{"semi_axes_m": 20}, {"kind": "free_space", "beam_deg": 70}])
@pytest.mark.parametrize(("kind", "least"), [("cooperative", 0.95), ("log_linear", 0.95)])
def test_still_users_are_covered_nearly_as_well_as_can_be(kind, least, radio, speed_m_s):
    assert mean_share(town(kind, speed_m_s, 3_000, radio=radio)) > least


@pytest.mark.parametrize("speed_m_s", [None, 10])
def test_the_swarm_beats_chance(speed_m_s):
    assert mean_share(town("swarm", speed_m_s)) > 1.3 * mean_share(town("random", speed_m_s))


def test_cooperative_keeps_up_with_a_drift_that_q_learning_loses():
    def covered(kind):
        models = [abm.CoverageModel("haps_drift", s, learner={"kind": kind}) for s in (1, 2)]
        return np.mean([finish(model) for model in models])

    assert covered("cooperative") > 1.4 * covered("q_learning")


@pytest.mark.parametrize("link", [{"loss": 0.8}, {"delay_s": 4}, {"broadcast_every_s": 7}])
def test_cooperative_stays_near_the_best_on_a_poor_link(link):
    assert mean_share(town("cooperative", 10, link=link)) > 0.92


def test_cooperative_takes_over_from_a_failed_station():
    events = [{"kind": "failure", "station": 1, "at_s": 600}]
    assert mean_share(town("cooperative", 10, events=events), stations=2) > 0.95


def test_the_demand_map_approaches_the_true_counts():
    model = abm.CoverageModel(
        town("cooperative", 10, learner={"kind": "cooperative", "curiosity": 5})
    )
    finish(model)
    truth = under(model).sum(axis=1)
    for station in model.stations:
        assert np.abs(station.learner.site_values() - truth).mean() < 0.3 * truth.mean()


def test_the_gauged_fading_follows_the_speed_of_the_crowds():
    def change(mobility):
        overrides = {"learner.kind": "cooperative", "users.mobility": mobility, "time.steps": 4_000}
        model = abm.CoverageModel("haps_mobile", **overrides)
        finish(model)
        return model.stations[0].learner.map.gauge["q"]

    slow, fast = (change({"kind": "drift", "group_speed_m_s": speed}) for speed in (0.1, 1))
    assert change({"kind": "static"}) < slow / 2 < fast / 6


def test_a_map_of_another_footprint_is_refused(tmp_path):
    scenario = town("cooperative", steps=20, output={"optimum_samples": 0})
    scenario["stations"]["sites"] = {"spacing_m": 20}
    policy = {"policy.path": abm.simulate(scenario, tmp_path / "run").folder / "policy.npz"}
    with pytest.raises(abm.InputError, match=r"footprints of \[20, 20\] m, not \[25, 25\] m"):
        abm.CoverageModel(scenario, **policy, **{"radio.semi_axes_m": 25})


def test_maps_past_the_limit_are_refused():
    vast = {"area.size_m": [6_000, 6_000], "stations.count": 200}
    with pytest.raises(abm.InputError, match="past the limit of 40,000,000 cells and sites"):
        abm.CoverageModel(town("cooperative"), **vast)


def corridor(tmp_path, counts, **learner):
    return three_sites(tmp_path, counts, 20_000, {"kind": "log_linear", **learner})


def test_log_linear_keeps_a_move_by_the_logit_of_its_gain(tmp_path):
    temperature = 0.2
    settings = {"temperature": temperature, "final_temperature": temperature, "trial_chance": 1}
    scenario = corridor(tmp_path, (8, 10, 8), search_share=1, **settings)
    served = abm.CoverageModel(scenario).advance(20_000)[:, 0, 2]
    # A trial takes an even step, and a rejected one is undone in the next.
    before, tried, after = served[1:-2:2], served[2:-1:2], served[3::2]
    for start, end in (10, 8), (8, 10):
        kept = after[(before == start) & (tried == end)] == end
        logit = 1 / (1 + math.exp(-(end - start) / (temperature * start)))
        # Four standard errors, and the returns to the best placement, which are 1 turn in 125.
        assert kept.mean() == pytest.approx(logit, abs=2 / math.sqrt(len(kept)) + 0.01)


def test_log_linear_ends_on_the_best_placement_heard():
    model = abm.CoverageModel("drones_4", **{"learner.kind": "log_linear", "time.episodes": 2})
    covered = model.advance(4_000)[:, :, 2].sum(axis=1)
    assert (covered[3_000:] == covered.max()).all()


def test_log_linear_drops_a_best_placement_that_the_users_have_left():
    def covered(**learner):
        models = [abm.CoverageModel("haps_drift", seed, learner=learner) for seed in (1, 2)]
        return np.mean([finish(model) for model in models])

    assert covered(kind="log_linear") > 1.5 * covered(kind="random")


@given(st.floats(-50, 170), st.floats(-50, 130), st.integers(0, 34))
def test_the_walk_toward_a_point_ends_on_the_nearest_site(x_m, y_m, start):
    briefing = abm.CoverageModel(town("stay")).stations[0].learner.briefing
    apart_m = np.hypot(*(briefing.sites_m - (x_m, y_m)).T)
    site = site_toward(briefing.sites_m, briefing.neighbours, start, x_m, y_m)
    assert apart_m[site] == pytest.approx(apart_m.min())


@given(
    kind=st.sampled_from(KINDS),
    shape=st.sampled_from(["ellipse", "rectangle"]),
    reach_m=st.tuples(*[st.sampled_from([0.5, 7, 20, 5_000])] * 2),
    spacing_m=st.sampled_from([3, 11, 30, 500]),
    speed_m_s=st.sampled_from([None, 0.5, 40]),
    users=st.sampled_from([1, 50]),
    link=st.sampled_from([{}, {"loss": 0.6, "delay_s": 3}, {"graph": "line"}]),
)
def test_any_small_world_runs(kind, shape, reach_m, spacing_m, speed_m_s, users, link):
    scenario = town(kind, speed_m_s, steps=60, link=link, radio={"semi_axes_m": reach_m})
    scenario["area"]["shape"], scenario["time"]["episodes"] = shape, 2
    scenario["users"] |= {"count": users, "mobility": {"kind": "random_walk"}}
    starts_m = [[60, 0], [0, 40], [120, 40]][: 1 if spacing_m > 100 else 3]
    scenario["stations"] |= {"count": len(starts_m), "start_m": starts_m}
    scenario["stations"]["sites"] = {"spacing_m": spacing_m}
    model = abm.CoverageModel(scenario)
    finish(model)
    for learner in (station.learner for station in model.stations):
        assert learner.site_values().shape == (len(model.world.sites),)
        assert all(np.isfinite(array).all() for array in learner.policy().values())


@pytest.mark.parametrize("reward", ["global", "local", "difference"])
def test_each_reward_is_what_its_name_says(reward):
    """With no discount and α = 1, a site's value is the last reward that it gave."""
    learner = {"reward": reward, "centre_reward": False, "alpha": 1, "gamma": 0, "epsilon": 1}
    scenario = town("q_learning", learner=learner)
    scenario["radio"]["semi_axes_m"], scenario["stations"]["sites"] = 40, {"spacing_m": 20}
    model = abm.CoverageModel(scenario)
    last, masks, told_apart = model.stations[-1], under(model), False
    for _ in range(30):
        before = last.site
        model.advance(1)
        others = masks[[station.site for station in model.stations[:-1]]].any(axis=0)
        expected = {
            "global": (masks[last.site] | others).sum(),
            "local": (model.world.server == last.index).sum(),
            "difference": (masks[last.site] & ~others).sum(),
        }
        told_apart |= len(set(expected.values())) == 3
        if last.site != before:
            assert last.learner.site_values()[last.site] == expected[reward]
    assert told_apart
