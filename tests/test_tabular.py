import math

import numpy as np
import pytest
from worlds import three_sites

import abm


def corridor(tmp_path, **learner):
    usual = {"actions": "move", "gamma": 0.5, "centre_reward": False}
    return three_sites(tmp_path, (0, 1, 3), 6_000, usual | learner)


# For each site, where east, west, north, south and stay lead.
LEADS_TO = np.array([[1, 0, 0, 0, 0], [2, 0, 1, 1, 1], [2, 1, 2, 2, 2]])
REWARD = np.array([0, 1, 3])


def learnt(scenario):
    model = abm.CoverageModel(scenario)
    model.advance(model.settings.time.steps)
    policy = model.stations[0].learner.policy()
    return policy["q"][policy["states"][:, 0].argsort()]


@pytest.mark.parametrize("speed_m_s", [None, 10])
def test_q_learning_finds_the_optimal_values(tmp_path, speed_m_s):
    scenario = corridor(tmp_path, epsilon=1, alpha=0.5)
    scenario["stations"]["speed_m_s"] = speed_m_s
    # Staying over three users is worth 3 / (1 − γ); so is stepping there; and 1 + γ 6 from the end.
    best = np.array([4, 6, 6])
    assert learnt(scenario) == pytest.approx((REWARD + 0.5 * best)[LEADS_TO])


def test_sarsa_finds_the_values_of_the_policy_that_it_follows(tmp_path):
    scenario = corridor(tmp_path, kind="sarsa", epsilon=1, alpha_min=0.005)
    scenario["time"]["steps"] = 20_000
    chances = np.array([np.bincount(row, minlength=3) / 5 for row in LEADS_TO])
    values = np.linalg.solve(np.eye(3) - 0.5 * chances, chances @ REWARD)
    assert learnt(scenario) == pytest.approx((REWARD + 0.5 * values)[LEADS_TO], abs=0.15)


def test_with_alpha_left_out_a_value_is_the_mean_of_its_rewards():
    learner = {"centre_reward": False, "alpha_min": 1e-9, "epsilon": 0.5}
    model, rewards = abm.CoverageModel("haps_mobile", learner=learner), {}
    mind = model.stations[0].learner
    learn = mind.learn
    mind.learn = lambda seen: (rewards.setdefault(seen.site, []).append(seen.covered), learn(seen))
    model.advance(5_000)

    means = [np.mean(rewards[site]) if site in rewards else np.nan for site in range(47)]
    assert mind.site_values() == pytest.approx(means, nan_ok=True)


@pytest.mark.parametrize("centred", [False, True])
def test_only_a_centred_reward_frees_the_first_action(tmp_path, centred):
    """With a zero table and a reward that is always positive, the first action stays greedy."""
    scenario = corridor(tmp_path, actions="go_to_site", epsilon=0.05, gamma=0.9, alpha=0.01)
    scenario["time"]["steps"], scenario["learner"]["centre_reward"] = 1_000, centred
    ends = [abm.CoverageModel(scenario, seed).advance(1_000)[500:, 0, 2] for seed in range(12)]
    assert (np.mean(ends, axis=1).min() > 2.5) == centred


def test_epsilon_decays_by_episode_and_by_time():
    model = abm.CoverageModel("drones_2", **{"time.steps": 10})
    model.advance(35)
    assert model.stations[0].learner.epsilon == pytest.approx(math.exp(-3 / 20))

    learner = {"epsilon": 0.5, "epsilon_decay_s": 10, "epsilon_min": 0.1}
    model = abm.CoverageModel("drones_2", learner=learner)
    model.advance(11)
    assert model.stations[0].learner.epsilon == pytest.approx(0.5 / math.e)
    model.advance(100)
    assert model.stations[0].learner.epsilon == 0.1


def test_only_visited_states_are_stored():
    model = abm.CoverageModel("drones_8")
    model.advance(50)
    policy = model.stations[0].learner.policy()
    assert 50 <= len(policy["q"]) <= 100
    assert policy["states"].shape[1] == 8


def test_q_learning_beats_random_on_the_main_scenario():
    def final(seed, **overrides):
        rows = abm.CoverageModel("haps_mobile", seed, **overrides).advance(21_600)
        return rows[10_800:, :, 2].sum(axis=1).mean()

    finals = [(final(seed), final(seed, learner={"kind": "random"})) for seed in range(1, 21)]
    learning, chance = np.mean(finals, axis=0)
    assert learning >= 1.4 * chance
