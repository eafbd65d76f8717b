"""The model, stopped before each decision so that actions can come from outside."""

import secrets
from collections.abc import Callable, Collection
from typing import Any, Final

import numpy as np

from abm.clock import Cadence
from abm.env.commands import Masks, Numbered, Velocity, make_commands, whole
from abm.env.features import Features
from abm.env.options import Options, check_flag, check_option
from abm.kernels import Ints, bind, brief_kernel
from abm.learning import Learner, Observation
from abm.learning.base import Choice
from abm.loading import load
from abm.model import CoverageModel, make_model
from abm.scenario import InputError, Scenario
from abm.scenario.fleets import table_of
from abm.scenario.overrides import Overrides, as_pairs
from abm.scenario.reading import Source, blaming, read
from abm.state import States

METADATA: Final = {"name": "skycover_v0", "render_modes": ["rgb_array"], "render_fps": 20}
SEED_BITS: Final = 48


@brief_kernel
def _count(rows: States, stations: States) -> tuple[int, float, float]:
    """Return the coverage now, its mean over the rows, and the objective now."""
    now = total = objective = 0.0
    for station in stations:
        now += station.served
        objective += station.objective
    for row in rows:
        for station in row:
            total += station.served
    return int(now), total / len(rows) if len(rows) else now, objective


@brief_kernel
def _mask(
    masks: Ints, stations: States, steps_left: Ints, allowed: Ints, closed: Ints, is_due: bool
) -> None:
    """Write one fleet's masks. `allowed` has a row for each site."""
    for i in range(len(stations)):
        decides, site = is_due and stations[i].up and not steps_left[i], stations[i].site
        for action in range(masks.shape[1]):
            masks[i, action] = allowed[site, action] if decides else closed[action]


class Remote(Learner):
    """Stands in for a station's learner, and takes its own of the actions that were handed in."""

    def __init__(
        self, idle: Learner, commands: Numbered | Velocity, actions: list[Any], row: int
    ) -> None:
        super().__init__(None, idle.station, idle.briefing, idle.rng)
        self._steer = commands.steer(self.station, self.briefing, self.random)
        self._actions, self._row = actions, row

    def choose(self, seen: Observation) -> Choice:
        return self._steer(self._actions[self._row], seen)


def _without_learners(scenario: Source, overrides: Overrides, free: bool) -> Scenario:
    pairs = as_pairs(overrides)
    with blaming(scenario, pairs):
        given = read(scenario, pairs)
    pairs += [(f"fleets.{name}.learner", None) for name in given.fleets]
    for name, alone in given.by_fleet.items():
        if free and alone.stations.moves:
            pairs.append((f"{table_of(name)}.free", True))
    return load(scenario, [*pairs, ("learner", {"kind": "stay"}), ("policy", None)])


class Control:
    """What the two environments share. One `act` runs from one decision time to the next.

    Towers take no actions. All other stations have the same space of actions.
    """

    def __init__(
        self,
        scenario: Source,
        overrides: Overrides,
        options: Options,
        new_users: bool,
        render_mode: str | None,
    ) -> None:
        check_option("render_mode", render_mode or "rgb_array", METADATA["render_modes"])
        check_flag("new_users", new_users)
        self.options, self._new_users, self._render_mode = options, new_users, render_mode
        self.is_velocity = options.actions == "velocity"
        self.scenario = scenario = _without_learners(scenario, overrides, self.is_velocity)
        self.stations, self.users = scenario.station_count, scenario.user_count
        self._last_step = scenario.time.steps - 1
        model = make_model(scenario)
        if not model.learners:
            raise InputError("has only towers, which take no actions; add a fleet that moves")
        self.agents = [learner.station for learner in model.learners]
        self.names = [f"station_{station}" for station in self.agents]
        fleets = list({each.briefing.fleet: each.briefing for each in model.learners}.values())
        self.commands, self.features = make_commands(options, fleets), Features(options, fleets[0])
        # The objective that makes a reward of 1: under coverage, all users.
        self.reward_unit = self.users * fleets[0].user_worth
        self._masks = np.empty((len(self.agents), len(self.commands.closed)), np.int8)
        # For each fleet that moves: its stations, and the actions that are open at each site.
        self._fleets = [(told.fleet, self.commands.open_at_sites(told)) for told in fleets]
        first, *others = dues = self._dues = [
            Cadence(told.decide_every_s, scenario.time.step_s).due_from for told in fleets
        ]
        self._next_decision = (lambda step: min(due(step) for due in dues)) if others else first
        self._build(model)
        self.running = self._begun = False

    def _build(self, model: CoverageModel) -> None:
        self.model, self.states, self.users_m = model, model.world.stations, model.world.users_m
        self.observe_fleet = self.features.of_fleet(self.states)
        self._maskers = [self._masker(*each) for each in self._fleets]
        self._actions: list[Any] = [self.commands.keep_on] * len(self.agents)
        for row, idle in enumerate(model.learners):
            model.stations[idle.station].learner = Remote(idle, self.commands, self._actions, row)

    def _masker(self, fleet: range, allowed: Masks) -> Callable[[bool], None]:
        own, row = slice(fleet.start, fleet.stop), self.agents.index(fleet.start)
        masks, steps_left = self._masks[row : row + len(fleet)], self.model.world.flights.steps_left
        arrays = masks, self.states[own], steps_left[own], allowed
        return bind(_mask, *arrays, self.commands.closed, then=(bool,))

    def reset(self, seed: int | None) -> dict[str, Any]:
        """Begin the run of this seed, or else the present run's next episode, or a fresh run."""
        if seed is None and self._begun and not self._new_users:
            self.model.next_episode()
        else:
            if seed is not None:
                seed = whole(seed, "seed")
            elif self._begun:  # from the last, so that one seed repeats a whole training
                seed = int(self.model.rng.integers(1 << SEED_BITS))
            else:  # drawn now, and not when it was made, so that forked copies differ too
                seed = secrets.randbits(SEED_BITS)
            if self._begun or seed != self.model.settings.seed:
                # No default follows from the seed, so the scenario need not be completed again.
                given = read(self.scenario, [("seed", seed)])
                seeded = self.scenario.changed("seed", seed).completed_from(given)
                self._build(make_model(seeded, earlier=self.model))
        self.running = self._begun = True
        return self._run_to(0)

    def act(self, actions: Collection[Any]) -> dict[str, Any]:
        """Hand each station its action, and run on. One that is not due ignores it."""
        if not self.running:
            raise RuntimeError("no episode is running; call reset() first")
        self._actions[:] = self.commands.all_checked(actions, self.names)
        step = self._next_decision(self.step + 1)
        self.running = step <= self._last_step
        return self._run_to(step)

    def _run_to(self, step: int) -> dict[str, Any]:
        covered, mean, objective = _count(self.model.run_to_decisions(step), self.states)
        self.step = step = step if self.running else self._last_step
        return {"step": step, "covered": covered, "mean_covered": mean, "objective": objective}

    def masks(self) -> Masks:
        """Return a row for each agent, with 1 for each action that is open to it."""
        if len(self._maskers) == 1:  # the model stops only when this fleet is due
            self._maskers[0](True)
        else:
            for mask, due_from in zip(self._maskers, self._dues, strict=True):
                mask(not self.running or due_from(self.step) == self.step)
        return self._masks.copy()

    def render(self) -> Any:
        from abm.report.frame import draw_frame

        return draw_frame(self.model) if self._render_mode else None
