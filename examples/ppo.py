"""PPO from Stable-Baselines3 flies two drones. It needs: pip install stable-baselines3"""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import abm
from abm.env import FleetEnv

STEPS = 30
torch.set_num_threads(1)  # threads only slow so small a network

# Every copy gets its own seed. The layout's seed gives them all the same users.
overrides = {"time.steps": STEPS, "users.layout_seed": 1}
options = {"scenario": "drones_2", "overrides": overrides, "actions": "move"}
envs = VecNormalize(make_vec_env(FleetEnv, 16, seed=1, env_kwargs=options), gamma=0.8)
agent = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, gamma=0.8, learning_rate=0.003, seed=1)
best = abm.best_placement(envs.get_attr("model")[0].world).covered


def share_of_best():
    total, _ = evaluate_policy(agent, envs, n_eval_episodes=32, deterministic=False)
    return total / STEPS * envs.get_attr("model")[0].settings.user_count / best


print(f"untrained: {share_of_best():.0%} of the best placement")
agent.learn(20_000)
print(f"trained: {share_of_best():.0%} of the best placement")
