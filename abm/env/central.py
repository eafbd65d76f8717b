"""The Gymnasium environment: one agent that controls every station."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from abm.env.control import METADATA, Control
from abm.env.options import Options
from abm.kernels import Bools, Singles
from abm.model import CoverageModel
from abm.scenario.overrides import Overrides
from abm.scenario.reading import Source


class FleetEnv(gymnasium.Env, EzPickle):
    """The agent observes every station, with no link in between, and gives each an action.

    `scenario` and `overrides` are those of `abm.load`; docs/environments.md has the rest.
    """

    metadata = METADATA

    def __init__(
        self,
        scenario: Source = "haps_mobile",
        overrides: Overrides = None,
        *,
        actions: str = "go_to_site",
        observation: str | None = None,
        user_map: int = 0,
        charging: bool = False,
        new_users: bool = False,
        render_mode: str | None = None,
    ) -> None:
        given = {"actions": actions, "observation": observation, "user_map": user_map}
        given |= {"charging": charging, "new_users": new_users, "render_mode": render_mode}
        EzPickle.__init__(self, scenario, overrides, **given)
        options = Options(actions, observation, user_map, "area", charging)
        self.control = control = Control(scenario, overrides, options, new_users, render_mode)
        self.render_mode = render_mode
        self.metadata = METADATA.copy()  # vector environments write to it
        self.continue_action, self.reward_unit = control.commands.keep_on, control.reward_unit
        self.action_space = control.commands.space(len(control.agents))
        self.observation_space = spaces.Box(0, 1, (control.features.size,), np.float32)

    @property
    def model(self) -> CoverageModel:
        """The live model, to look at."""
        return self.control.model

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Singles, dict[str, Any]]:
        """Begin the run of this seed. With none: the next episode, or at first a fresh run."""
        info = self.control.reset(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self._observe(info), info

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        """Run to the next decision time. A station whose action is masked continues."""
        control = self.control
        info = control.act(control.commands.split(action, len(control.agents)))
        reward = info["objective"] / control.reward_unit
        return self._observe(info), reward, False, not control.running, info

    def _observe(self, info: dict[str, Any]) -> Singles:
        control = self.control
        if control.is_velocity:
            info["action_mask"], info["decides"] = None, self.action_masks()
        elif control.options.observation:
            info["action_mask"] = control.masks().ravel()
        return control.observe_fleet(control.step, control.users_m)

    def action_masks(self) -> Bools:
        """Return each station's mask in turn, as MaskablePPO of sb3-contrib asks for them."""
        return self.control.masks().ravel().astype(bool)

    def render(self) -> Any:
        return self.control.render()
