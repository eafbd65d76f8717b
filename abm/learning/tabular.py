"""Q-learning and SARSA, on a table of the states that were visited."""

from typing import Annotated, Final, Literal, cast

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints, kernel
from abm.learning.actions import ACTIONS, ActionsName
from abm.learning.base import Learner, Policy
from abm.learning.exploration import Exploration, ExplorationSettings
from abm.learning.observation import SITE, Observation
from abm.learning.reward import Reward, RewardSettings
from abm.scenario import InputError, Scenario

BEST: Final = -1


@kernel
def _greedy(q: Floats, row: int, draw: float) -> int:
    """Return the best action. `draw`, from [0, 1), picks among equals."""
    best, ties = q[row].max(), 0
    for value in q[row]:
        ties += value == best
    pick = int(draw * ties)
    for action in range(q.shape[1]):
        pick -= q[row, action] == best
        if pick < 0:
            break
    return action


@kernel
def _update(
    q: Floats,
    row: int,
    action: int,
    reward: float,
    next_row: int,
    next_action: int,
    alpha: float,
    gamma: float,
) -> bool:
    """Q(s, a) += α (r + γ Q(s', a') − Q(s, a)). Return whether the greedy action changed."""
    before = q[row].argmax()
    onward = q[next_row].max() if next_action == BEST else q[next_row, next_action]
    q[row, action] += alpha * (reward + gamma * onward - q[row, action])
    return q[row].argmax() != before


class TabularSettings(RewardSettings, ExplorationSettings):
    actions: ActionsName = "go_to_site"
    state: Literal["own", "all", "shared"] | None = None
    """Its own site, every station's site as heard, or one state that all sites share.

    Left out: shared for go_to_site, and otherwise own.
    """
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.3
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.5
    initial_value: Annotated[float, Field(ge=-1e12, le=1e12)] = 0


class QLearning(Learner, kind="q_learning"):
    """Learns toward the best action of the next state (Watkins, 1989)."""

    Settings = TabularSettings
    values_label = "Learnt value (users)"
    on_policy = False

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given = scenario.learner
        usual = "shared" if given.actions == "go_to_site" else "own"
        return scenario.changed("learner.state", given.state or usual)

    def setup(self) -> None:
        given = self.settings
        self.measures_alone = given.reward == "difference"
        self._actions = ACTIONS[given.actions](self.briefing, self.random)
        self._exploration, self._reward = Exploration(given, self.briefing), Reward(given)
        self._state, self._alpha, self._gamma = given.state, given.alpha, given.gamma
        self._rows: dict[int | bytes, int] = {}
        self._q = np.full((1, self._actions.count), given.initial_value)

    def begin_episode(self, episode: int) -> None:
        self.epsilon: float = self._exploration.begin_episode(episode)
        self._next_row = self._next_action = BEST

    def choose(self, seen: Observation) -> int | None:
        if self._exploration.varies:
            self.epsilon = self._exploration.update(seen.time_s, seen.covered)
        self._row = row = self._row_of(seen)
        # SARSA keeps the action that it learnt toward, unless the state has changed since.
        self._action = self._next_action if row == self._next_row else self._pick(row)
        return self._actions.destination(seen.site, self._action)

    def learn(self, seen: Observation) -> None:
        row = self._row_of(seen)
        if self.on_policy:
            self._next_row, self._next_action = row, self._pick(row)
        self.updates += 1
        self.policy_changes += _update(
            self._q,
            self._row,
            self._action,
            self._reward.of(seen),
            row,
            self._next_action,
            self._alpha,
            self._gamma,
        )

    def _pick(self, row: int) -> int:
        draw = self.random.random
        if draw() < self.epsilon:
            return int(draw() * self._actions.count)
        return _greedy(self._q, row, draw())

    def _row_of(self, seen: Observation) -> int:
        """Return the state's row of the table, which a first visit adds."""
        state: int | bytes = 0
        if self._state == "all":
            state = seen.heard[:, SITE].tobytes()
        elif self._state == "own":
            state = seen.site
        row = self._rows.setdefault(state, len(self._rows))
        if row == len(self._q):
            self._q = np.vstack([self._q, np.full_like(self._q, self.settings.initial_value)])
        return row

    def _states(self) -> Ints:
        """Return each row's state: no site, its own site or every station's site."""
        if self._state == "all":
            flat = np.frombuffer(b"".join(cast(dict[bytes, int], self._rows)))
            return flat.reshape(-1, self.briefing.stations).astype(np.int32)
        states = np.array(list(self._rows), np.int32).reshape(-1, 1)
        return states if self._state == "own" else states[:, :0]

    def site_values(self) -> Floats:
        """Return the value of going to each site, or of being there, over the visited states."""
        q, states = self._q[: len(self._rows)], self._states()
        values = np.full(len(self.sites_m), np.nan)
        q = np.where(q == self.settings.initial_value, np.nan, q)  # never tried
        if self.settings.actions == "go_to_site":
            return np.fmax.reduce(q, axis=0, initial=np.nan)
        if self._state != "shared":
            own = states[:, self.station if self._state == "all" else 0]
            np.fmax.at(values, own, np.fmax.reduce(q, axis=1))
        return values

    def policy(self) -> Policy:
        return {
            "actions": np.array(self.settings.actions),
            "state": np.array(self._state),
            "states": self._states(),
            "q": self._q[: len(self._rows)],
            "reward_mean": np.array([self._reward.mean, self._reward.samples]),
        }

    def restore(self, policy: Policy) -> None:
        for key in ("actions", "state"):
            if str(policy[key]) != getattr(self.settings, key):
                raise InputError(f"was learnt with learner.{key} = {policy[key]}; set that")
        states, q = policy["states"], policy["q"]
        if q.shape != (len(states), self._actions.count) or not np.isfinite(q).all():
            raise ValueError("the table does not match its states and actions")
        for state in states:
            name = state.astype(np.float64).tobytes() if self._state == "all" else int(state.sum())
            self._rows[name] = len(self._rows)
        self._q = np.vstack([q, self._q])
        self._reward.mean, self._reward.samples = policy["reward_mean"].tolist()


class Sarsa(QLearning, kind="sarsa"):
    """Learns toward the action that it will take next (Rummery and Niranjan, 1994)."""

    on_policy = True
