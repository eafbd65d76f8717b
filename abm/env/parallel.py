"""The PettingZoo environment: an agent for each station."""

from collections.abc import Mapping
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any, Final

import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo import ParallelEnv

from abm.env.control import METADATA, Control
from abm.env.options import Options, check_option
from abm.kernels import Floats, Ints, Singles, bind, brief_kernel
from abm.learning.reward import SIGNALS
from abm.learning.told import told_more
from abm.model import CoverageModel
from abm.scenario import InputError
from abm.scenario.errors import shown, suggest
from abm.scenario.overrides import Overrides
from abm.scenario.reading import Source
from abm.state import STATION, States

ByAgent = dict[str, Any]
# In the state: a user's x and y, and 1 (served), 0 (not) or -1 (absent).
PER_USER: Final = 3


@brief_kernel
def _add_parts(rewards: Floats, known: States, agents: Ints, others: bool, unit: float) -> None:
    for row, me in enumerate(agents):
        total = 0.0
        for sender in range(len(known)):
            total += known[me, sender].objective * (others or sender == me)
        rewards[row] = total / unit


class StationsEnv(ParallelEnv, EzPickle):
    """Each agent observes only what its station measured or heard.

    `scenario` and `overrides` are those of `abm.load`; docs/environments.md has the rest.
    `told_more` says what it tells an agent that the link does not, if anything.
    """

    metadata = METADATA

    def __init__(
        self,
        scenario: Source = "haps_mobile",
        overrides: Overrides = None,
        *,
        actions: str = "go_to_site",
        observation: str | None = None,
        reward: str = "global",
        user_map: int = 0,
        map_around: str = "area",
        charging: bool = False,
        new_users: bool = False,
        render_mode: str | None = None,
    ) -> None:
        options = Options(actions, observation, user_map, map_around, charging)
        more = {"reward": reward, "new_users": new_users, "render_mode": render_mode}
        EzPickle.__init__(self, scenario, overrides, **asdict(options), **more)
        check_option("reward", reward, SIGNALS)
        self.control = control = Control(scenario, overrides, options, new_users, render_mode)
        self._reward, self.render_mode = reward, render_mode
        asks = SimpleNamespace(measures_alone=reward == "difference", sees_users=user_map)
        self.told_more = told_more([asks])
        self.continue_action, self.reward_unit = control.commands.keep_on, control.reward_unit
        self._known = known = np.empty((control.stations, control.stations), STATION)
        self._vectors = control.features.of_stations(known, control.agents)
        self._rewards = np.empty(len(control.agents))
        terms = np.array(control.agents), reward == "global", float(self.reward_unit)
        self._add_parts = bind(_add_parts, self._rewards, known, *terms)
        self.agents: list[str] = []
        self.possible_agents = control.names.copy()
        self._idle = dict.fromkeys(self.possible_agents, self.continue_action)
        self._never = dict.fromkeys(self.possible_agents, False)
        self.action_spaces = {name: control.commands.space() for name in self._idle}
        self.observation_spaces = {name: self._seen_space() for name in self._idle}
        state_size = control.features.size - user_map**2 + PER_USER * control.users
        self.state_space = spaces.Box(-np.inf, np.inf, (state_size,), np.float32)

    def _seen_space(self) -> spaces.Space:
        control = self.control
        vector = spaces.Box(0, 1, (control.features.size,), np.float32)
        space = control.options.packed(vector, spaces.Box(0, 1, (control.commands.count,), np.int8))
        return spaces.Dict(**space) if isinstance(space, dict) else space

    @property
    def model(self) -> CoverageModel:
        """The live model, to look at."""
        return self.control.model

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        """Begin the run of this seed. With none: the next episode, or at first a fresh run."""
        info = self.control.reset(seed)
        self._recall = self.model.link.recaller(self._known)
        observations, _, infos = self._observe(info)
        self.agents = self.possible_agents.copy()
        if seed is not None or not hasattr(self, "np_random"):  # SuperSuit's wrappers draw from it
            self.np_random = np.random.default_rng(self.model.settings.seed)
        return observations, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Run to the next decision time. An agent with no action, or a masked one, continues."""
        if not isinstance(actions, (dict, Mapping)):  # the first is quicker to tell
            raise InputError(f"should be a dict by agent, not {shown(actions)}", "actions")
        control, names, chosen = self.control, self.possible_agents, {**self._idle, **actions}
        if len(chosen) > len(names):
            name = list(chosen)[-1]
            raise InputError(f"there is no agent {shown(name)}; {suggest(name, names)}")
        observations, rewards, infos = self._observe(control.act(chosen.values()))
        if control.running:
            return observations, rewards, self._never.copy(), self._never.copy(), infos
        self.agents = []
        return observations, rewards, self._never.copy(), dict.fromkeys(names, True), infos

    def _observe(self, info: dict[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent]:
        control = self.control
        self._recall(control.step)
        if self._reward == "difference":
            alone = control.model.world.served_alone
            self._rewards[:] = [alone(station) / self.reward_unit for station in control.agents]
        else:
            self._add_parts()
        vectors, masks = self._vectors(control.step, control.users_m), control.masks()
        options, is_velocity, earned = control.options, control.is_velocity, self._rewards.tolist()
        observations, rewards, infos, packed = {}, {}, {}, options.packed
        for me, name in enumerate(self.possible_agents):
            observations[name] = packed(vectors[me], mask := masks[me])
            rewards[name] = earned[me]
            infos[name] = own = info.copy()
            if is_velocity:  # None is the only mask that a Box's `sample` takes
                own["action_mask"], own["decides"] = None, bool(mask.item())
            elif options.observation:
                own["action_mask"] = mask
        return observations, rewards, infos

    def state(self) -> Singles:
        """Return every station and every user as they are, for centralised training."""
        control, world = self.control, self.model.world
        users = np.column_stack([world.users_m / world.area.size_m, world.server >= 0])
        users[np.isnan(users[:, 0])] = 0, 0, -1
        fleet = control.observe_fleet(control.step, None)
        return np.concatenate([fleet, users.ravel()], dtype=np.float32)

    def render(self) -> Any:
        return self.control.render()
