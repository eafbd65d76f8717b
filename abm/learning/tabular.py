"""Q-learning and SARSA, on a table of the states that were visited."""

from typing import Annotated, Final, Literal, cast

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints, brief_kernel, direct
from abm.learning.actions import ACTIONS, ActionsName
from abm.learning.base import Learner, Policy
from abm.learning.exploration import Exploration, ExplorationSettings
from abm.learning.observation import SITE, Observation
from abm.learning.reward import Reward, RewardSettings
from abm.scenario import InputError, Scenario

GREEDY: Final = -1
# For each state, the table holds these two rows, with a column for each action.
VALUES, LESSONS = range(2)


@brief_kernel
def _best(table: Floats, row: int) -> int:
    """Return the first of the best actions."""
    best, most = 0, table[row, VALUES, 0]
    for action in range(1, table.shape[2]):
        if table[row, VALUES, action] > most:
            best, most = action, table[row, VALUES, action]
    return best


@brief_kernel
def _greedy(table: Floats, row: int, draw: float) -> int:
    """Return the best action. `draw`, from [0, 1), picks among equals."""
    action = _best(table, row)
    most, ties = table[row, VALUES, action], 0
    for other in range(table.shape[2]):
        ties += table[row, VALUES, other] == most
    pick = int(draw * ties)
    while pick:
        action += 1
        pick -= table[row, VALUES, action] == most
    return action


@brief_kernel
def _update(
    table: Floats,
    row: int,
    action: int,
    reward: float,
    next_row: int,
    next_action: int,
    draw: float,
    rule: Floats,
) -> tuple[int, bool]:
    """Q(s, a) += α (r + γ Q(s', a') − Q(s, a)).

    Return the action to take next, and whether this state's greedy action changed.
    """
    alpha, averages, gamma, on_policy = rule
    before = _best(table, row)
    if on_policy and next_action == GREEDY:
        next_action = _greedy(table, next_row, draw)
    onward = next_action if on_policy else _best(table, next_row)
    target = reward + gamma * table[next_row, VALUES, onward]
    table[row, LESSONS, action] += 1
    if averages:
        alpha = max(alpha, 1 / table[row, LESSONS, action])
    table[row, VALUES, action] += alpha * (target - table[row, VALUES, action])
    if next_action == GREEDY:
        next_action = _greedy(table, next_row, draw)
    return next_action, _best(table, row) != before


Rate = Annotated[float, Field(gt=0, le=1)]


class TabularSettings(RewardSettings, ExplorationSettings):
    actions: ActionsName = "go_to_site"
    state: Literal["own", "all", "shared"] | None = None
    """Its own site, every station's site as heard, or one state that all sites share.

    Left out: shared for go_to_site, and otherwise own.
    """
    alpha: Rate | None = None
    """The learning rate. Left out: 1/n at an action's nth lesson, down to alpha_min."""
    alpha_min: Rate = 0.003
    gamma: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The discount. Left out: 0 with a shared state, and otherwise 0.5."""
    initial_value: Annotated[float, Field(ge=-1e12, le=1e12)] = 0


class QLearning(Learner, kind="q_learning"):
    """Learns toward the best action of the next state (Watkins, 1989)."""

    Settings = TabularSettings
    values_label = "Learnt value (users)"
    on_policy = False

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given = scenario.learner
        state = given.state or ("shared" if given.actions == "go_to_site" else "own")
        gamma = 0.0 if state == "shared" else 0.5
        return scenario.changed("learner", given.or_else(state=state, gamma=gamma))

    def setup(self) -> None:
        given = self.settings
        self.measures_alone = given.reward == "difference"
        self._actions = ACTIONS[given.actions](self.briefing, self.random)
        self._exploration, self._reward = Exploration(given, self.briefing), Reward(given)
        self._state, alpha = given.state, given.alpha or given.alpha_min
        self._rule = np.array([alpha, given.alpha is None, given.gamma, self.on_policy])
        self._draw = self.random.random
        self._rows: dict[int | bytes, int] = {}
        self._table = self._blank(1)
        self._frozen_q: Floats | None = None
        self._greedy = direct(_greedy, self._table, 0, 0.0)
        self._update = direct(_update, self._table, 0, 0, 0.0, 0, 0, 0.0, self._rule)

    def _blank(self, rows: int) -> Floats:
        table = np.zeros((rows, 2, self._actions.count))
        table[:, VALUES] = self.settings.initial_value
        return table

    def begin_episode(self, episode: int) -> None:
        self.epsilon: float = self._exploration.begin_episode(episode)
        self._next_row = self._next_action = -1

    def choose(self, seen: Observation) -> int | None:
        if self._exploration.varies:
            self.epsilon = self._exploration.update(seen.time_s, seen.covered)
        self._row = row = self._row_of(seen)
        # The last lesson picked the next action, which holds unless the state has changed since.
        action = self._next_action if row == self._next_row else self._explore()
        if action == GREEDY:
            action = self._greedy(self._table, row, self._draw())
        self._action = action
        return self._actions.destination(seen.site, action)

    def learn(self, seen: Observation) -> None:
        self._next_row = row = self._row_of(seen)
        reward, action, draw = self._reward.of(seen), self._explore(), self._draw()
        self._next_action, changed = self._update(
            self._table, self._row, self._action, reward, row, action, draw, self._rule
        )
        self.updates += 1
        self.policy_changes += changed

    def _explore(self) -> int:
        """Return a random action with the chance ε, and otherwise GREEDY."""
        return int(self._draw() * self._actions.count) if self._draw() < self.epsilon else GREEDY

    def _row_of(self, seen: Observation) -> int:
        """Return the state's row of the table, which a first visit adds."""
        state: int | bytes = 0
        if self._state == "all":
            state = seen.heard[:, SITE].tobytes()
        elif self._state == "own":
            state = seen.site
        row = self._rows.get(state)
        if row is None:
            row = self._rows[state] = len(self._rows)
            if row == len(self._table):
                self._table = np.vstack([self._table, self._blank(row)])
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
        table, states = self._table[: len(self._rows)], self._states()
        values = np.full(len(self.sites_m), np.nan)
        q = np.where(table[:, LESSONS] > 0, table[:, VALUES], np.nan)
        if self.settings.actions == "go_to_site":
            return np.fmax.reduce(q, axis=0, initial=np.nan)
        if self._state != "shared":
            own = states[:, self.station if self._state == "all" else 0]
            np.fmax.at(values, own, np.fmax.reduce(q, axis=1))
        return values

    def policy(self) -> Policy:
        q = self._table[: len(self._rows), VALUES].copy()
        if self._frozen_q is not None:
            q[: len(self._frozen_q)] = self._frozen_q
        return {
            "actions": np.array(self.settings.actions),
            "state": np.array(self._state),
            "states": self._states(),
            "q": q,
            "lessons": self._table[: len(self._rows), LESSONS],
            "reward_mean": np.array([self._reward.mean, self._reward.samples]),
        }

    def restore(self, policy: Policy) -> None:
        for key in ("actions", "state"):
            if str(policy[key]) != getattr(self.settings, key):
                raise InputError(f"was learnt with learner.{key} = {policy[key]}; set that")
        states, table = policy["states"], np.stack([policy["q"], policy["lessons"]], axis=1)
        if table.shape != (len(states), 2, self._actions.count) or not np.isfinite(table).all():
            raise ValueError("the table does not match its states and actions")
        for state in states:
            name = state.astype(np.float64).tobytes() if self._state == "all" else int(state.sum())
            self._rows[name] = len(self._rows)
        if self.briefing.frozen:  # no lesson would wear optimism down, so it would roam for ever
            self._frozen_q, untried = policy["q"], table[:, LESSONS] == 0
            table[:, VALUES][untried] = np.minimum(table[:, VALUES][untried], 0)
        self._table = np.ascontiguousarray(np.vstack([table, self._table]), np.float64)
        self._reward.restore(policy["reward_mean"])


class Sarsa(QLearning, kind="sarsa"):
    """Learns toward the action that it will take next (Rummery and Niranjan, 1994)."""

    on_policy = True
