"""A policy that was trained in an environment, as a kind of learner."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Final

import numpy as np

from abm.env.central import FleetEnv
from abm.env.commands import Masks, Numbered, Velocity
from abm.env.features import Features
from abm.env.options import Options
from abm.env.parallel import StationsEnv
from abm.learning import Learner, Observation
from abm.learning.base import Choice
from abm.learning.central import Controller
from abm.scenario import InputError, Scenario
from abm.scenario.errors import shown
from abm.state import STATION
from abm.world import Area, Fleet

# A new learner is tried on so many made-up observations.
PROBES: Final = 16


class Predictor:
    """Any library's policy as one function, which holds no environment and so can be sent."""

    def __init__(self, policy: Any) -> None:
        # Of an agent of Stable-Baselines3: its network, and the scaling that it was trained behind.
        self._scaling = getattr(policy, "get_vec_normalize_env", lambda: None)()
        # Its file has no public sign of a scaling that was left behind; a test watches this one.
        if not self._scaling and getattr(policy, "_last_original_obs", None) is not None:
            cure = "give a function that calls its normalize_obs, and then predict"
            raise InputError(f"was trained behind a VecNormalize that it lacks; {cure}", "policy")
        if hasattr(policy, "predict") and hasattr(getattr(policy, "policy", None), "predict"):
            policy = policy.policy
        self._policy, self._predicts = policy, hasattr(policy, "predict")
        if not (self._predicts or callable(policy)):
            cure = "give an agent of Stable-Baselines3, or a function from observation to action"
            raise InputError(f"is {shown(policy)}; {cure}; load a saved one first", "policy")
        self._takes_masks = self._predicts and (
            "action_masks" in inspect.signature(policy.predict).parameters
        )
        self.weights = policy.state_dict() if hasattr(policy, "state_dict") else {}

    def __call__(self, observation: Any, mask: Masks) -> Any:
        if self._scaling:
            observation = self._scaling.normalize_obs(observation)
        if not self._predicts:
            return self._policy(observation)
        more = {"action_masks": mask.astype(bool)} if self._takes_masks else {}
        return self._policy.predict(observation, deterministic=True, **more)[0]


class Trained(Learner):
    """What the learners of both environments share. `as_learner` fills in a subclass."""

    previews = True
    options: ClassVar[Options]
    commands: ClassVar[Numbered | Velocity]
    # By station; and the world that they were trained in, as far as it shapes the spaces.
    predictors: ClassVar[dict[int, Predictor]]
    fleets: ClassVar[list[str]]
    layout: ClassVar[tuple[int, int]]

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        if cls.options.actions == "velocity":
            scenario = scenario.changed("stations.free", True)
        own = _described(Fleet("stations", scenario, Area(scenario), 0, 0), cls.options)
        if own not in cls.fleets:
            raise cls._misfit(" or ".join(cls.fleets), own)
        return scenario

    @classmethod
    def _misfit(cls, trained: str, here: str) -> InputError:
        problem = f"{cls.kind} was trained for {trained}, not {here}"
        return InputError(f"{problem}; train it in this scenario", "learner.kind")

    def setup(self) -> None:
        self._features = Features(self.options, self.briefing)
        if self._features.layout != self.layout:
            words = "{} stations in all, of {} figures each"
            raise self._misfit(words.format(*self.layout), words.format(*self._features.layout))
        if not set(self.briefing.fleet) <= self.predictors.keys():
            raise self._misfit(f"the stations {shown([*self.predictors])}", str(self.station))
        self._open = self.commands.open_at_sites(self.briefing)

    def _step(self, seen: Observation) -> int:
        return round(seen.time_s / self.briefing.time.step_s)


class StationPolicy(Trained):
    """Acts on what its station knew before any station moved, as a PettingZoo agent does."""

    def setup(self) -> None:
        super().setup()
        self._steer = self.commands.steer(self.station, self.briefing, self.random)
        self._known = np.empty((1, self.briefing.stations), STATION)
        self._observe = self._features.of_stations(self._known, [self.station])

    def preview(self, seen: Observation) -> None:
        self._seen = seen

    def choose(self, seen: Observation) -> Choice:
        before = self._seen
        self._known[0] = before.heard
        (vector,) = self._observe(self._step(before), before.users_m)
        mask = self._open[before.site].copy()
        action = self.predictors[self.station](self.options.packed(vector, mask), mask)
        return self._steer(self.commands.checked(action, f"{self.kind}'s action"), seen)


class FleetPolicy(Trained, Controller):
    """Acts on every station's true state, as the Gymnasium agent does."""

    def setup(self) -> None:
        super().setup()
        told = self.briefing
        self._observe = self._features.of_fleet(self.world.stations)
        self._steers = [self.commands.steer(each, told, self.random) for each in told.fleet]

    def preview(self, seen: Observation) -> None:
        world, agents = self.world, list(self.predictors)
        self._vector = self._observe(self._step(seen), world.users_m)
        self._mask = np.tile(self.commands.closed, (len(agents), 1))
        self._first = agents.index(self.station)
        for row, number in enumerate(self.briefing.fleet, self._first):
            if world.stations["up"][number] and not world.flights.steps_left[number]:
                self._mask[row] = self._open[world.stations["site"][number]]

    def plan(self, seen: Observation) -> list[Choice]:
        action = self.predictors[self.station](self._vector, self._mask.ravel())
        actions = self.commands.split(action, len(self.predictors))[self._first :]
        name, sites = f"{self.kind}'s action", seen.sites[self.station :].tolist()
        return [
            steer(self.commands.checked(own, name), replace(seen, site=site))
            for steer, own, site in zip(self._steers, actions, sites, strict=False)
        ]


def _described(fleet: Fleet, options: Options) -> str:
    """Return all about a fleet that shapes its observations and actions."""
    words = f"{len(fleet.numbers)} stations"
    if options.actions == "go_to_site":
        words += f" on {len(fleet.sites)} sites"
    if np.ptp(fleet.settings.altitude_span_m):
        words += " that climb"
    return words + " with batteries" * bool(fleet.airframe.battery_wh)


def as_learner(
    policy: Callable[[Any], Any] | Mapping[str, Any] | Any, env: Any, kind: str = "trained"
) -> type[Learner]:
    """Enter a policy in the registry as the learner `kind`, and return its class.

    `policy` is an agent of Stable-Baselines3, or a function from an observation of `env` to an
    action; or, for a PettingZoo environment, a dict of those by agent.
    """
    inner = _unwrapped(env)
    control, is_central = inner.control, isinstance(inner, FleetEnv)
    names = control.names
    if not isinstance(kind, str) or not kind:
        raise InputError(f"should be a name for the learner, not {shown(kind)}", "kind")
    if not isinstance(policy, Mapping):
        predictors = [Predictor(policy)] * len(names)
    elif not is_central and policy.keys() == set(names):
        predictors = [Predictor(policy[name]) for name in names]
    else:
        wanted = "one policy" if is_central else f"one policy, or one for each of {shown(names)}"
        raise InputError(f"has the keys {shown([*policy])}; give {wanted}", "policy")

    distinct = list(dict.fromkeys(predictors))
    fleets = [fleet for fleet in control.model.world.fleets if fleet.airframe.moves]
    members = {
        # The caller's module, so that a study sends the class to its workers as any own kind.
        "__module__": sys._getframe(1).f_globals.get("__name__", "__main__"),
        "__doc__": "A policy that was trained in an environment.",
        "options": control.options,
        "commands": control.commands,
        "predictors": dict(zip(control.agents, predictors, strict=True)),
        "fleets": list(dict.fromkeys(_described(fleet, control.options) for fleet in fleets)),
        "layout": control.features.layout,
        "sees_users": bool(control.options.user_map) and not is_central,
        # A resumed study looks at a kind's members, and tells a changed policy by these.
        "signature": [(each.weights, _answers(each, inner)) for each in distinct],
    }
    base: Any = FleetPolicy if is_central else StationPolicy
    return type("TrainedPolicy", (base,), members, kind=kind)


def _unwrapped(env: Any) -> FleetEnv | StationsEnv:
    inner = getattr(env, "unwrapped", None)
    if not isinstance(inner, FleetEnv | StationsEnv):
        cure = "give one environment of abm.env, made with the arguments of the training"
        raise InputError(f"is {shown(env)}; {cure}", "env")
    if _spaces(env) != _spaces(inner):
        cure = "give the bare environment, and a function that does the wrapper's work"
        raise InputError(f"has a wrapper that changes its spaces; {cure}", "env")
    return inner


def _spaces(env: Any) -> Sequence[Any]:
    if isinstance(env.unwrapped, FleetEnv):
        return env.observation_space, env.action_space
    agent = env.possible_agents[0]
    return env.observation_space(agent), env.action_space(agent)


def _answers(predictor: Predictor, env: FleetEnv | StationsEnv) -> list[Any]:
    """Try a policy, so that one which does not fit fails now, and not in a worker."""
    control, commands = env.control, env.control.commands
    stations = len(control.agents) if isinstance(env, FleetEnv) else 0
    mask = np.ones(len(commands.closed) * (stations or 1), np.int8)
    vectors = np.random.default_rng(0).random((PROBES, control.features.size), np.float32)
    answers = []
    for vector in vectors:
        action = predictor(vector if stations else control.options.packed(vector, mask), mask)
        parts = commands.split(action, stations) if stations else [action]
        answers += [commands.checked(part, "policy's action") for part in parts]
    return answers
