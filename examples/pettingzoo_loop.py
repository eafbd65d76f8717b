"""Independent bandits in the PettingZoo environment: each station scores every site."""

import numpy as np

import abm
from abm.env import parallel_env

env = parallel_env("haps_mobile", {"users.mobility.kind": "static"}, reward="difference")
rng = np.random.default_rng(1)
# A station tries every site once, as each starts with the highest reward that there is.
scores = {agent: np.ones(env.continue_action) for agent in env.possible_agents}
sites = {}

observations, infos = env.reset(seed=1)
rewards, first = {}, infos["station_0"]["covered"]
while env.agents:
    actions = {}
    for agent in env.agents:
        if observations[agent]["action_mask"][: env.continue_action].any():  # not in flight
            if agent in sites:
                scores[agent][sites[agent]] = rewards[agent]
            best = np.flatnonzero(scores[agent] == scores[agent].max())
            actions[agent] = sites[agent] = rng.choice(best)
    observations, rewards, terminations, truncations, infos = env.step(actions)

print(f"at the start: {first} users")
print(f"at the end: {infos['station_0']['covered']} users")
print(f"the best placement: {abm.best_placement(env.model.world).covered} users")
