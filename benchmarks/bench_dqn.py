"""Decisions per CPU second of the learner dqn, beside Stable-Baselines3's DQN."""

from time import process_time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN

import abm
from abm.learning.dqn import FEATURES, FIRST_UPDATE
from benchmarks.measure import header, row

EPSILON = 0.1
TARGET = 2


class Empty(gymnasium.Env):
    """Costs next to nothing, so that Stable-Baselines3 pays for no world. We pay for ours."""

    observation_space = gymnasium.spaces.Box(-1, 1, (FEATURES,))
    action_space = gymnasium.spaces.Discrete(5)
    state = np.linspace(-1, 1, FEATURES, dtype=np.float32)

    def reset(self, *, seed=None, options=None):
        return self.state, {}

    def step(self, action):
        return self.state, float(action), False, False, {}


def ours(scenario, decisions):
    model = abm.CoverageModel(scenario)
    model.advance(200)
    started_s = process_time()
    model.advance(decisions // len(model.stations))
    return decisions / (process_time() - started_s)


def theirs(given, decisions):
    agent = DQN(
        "MlpPolicy",
        Empty(),
        policy_kwargs={"net_arch": list(given.hidden)},
        learning_rate=given.learning_rate,
        buffer_size=given.replay,
        learning_starts=FIRST_UPDATE,
        batch_size=given.batch,
        gamma=given.gamma,
        train_freq=given.update_every,
        target_update_interval=given.update_every * given.target_every,
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        device="cpu",
        seed=1,
    ).learn(200)
    started_s = process_time()
    agent.learn(decisions, reset_num_timesteps=False)
    return decisions / (process_time() - started_s)


def main():
    torch.set_num_threads(1)
    header("Decisions per update", "dqn, with its world", "Stable-Baselines3", "Ratio", "Target")
    for update_every, decisions in (16, 20_000), (4, 8_000), (1, 3_000):
        steady = {"learner.epsilon": EPSILON, "learner.epsilon_min": EPSILON}
        scenario = abm.load("drones_dqn", {**steady, "learner.update_every": update_every})
        rate, peer = ours(scenario, decisions), theirs(scenario.learner, decisions)
        row(update_every, f"{rate:,.0f}", f"{peer:,.0f}", f"{rate / peer:.1f}", f"≥ {TARGET}")
