"""What the environments add to the engine's own time, and their speed beside mobile-env."""

from importlib.util import find_spec
from time import process_time

import numpy as np

import abm
from abm.env import FleetEnv, parallel_env
from benchmarks.measure import header, row

REPEATS, STEPS = 7, 4_000
WORLDS = {
    "haps_mobile": ("haps_mobile", {}),
    "haps_mobile, deciding at every step": ("haps_mobile", {"stations.decide_every_s": 60}),
    "drones_2": ("drones_2", {}),
}


def engine_s(scenario):
    """Time an episode of the bare engine, with no recording."""
    model = abm.CoverageModel(scenario)
    started_s = process_time()
    model.advance(scenario.time.steps)
    return process_time() - started_s


def episode_s(env, scenario):
    """Time an episode in which every station goes to random sites. Return its steps too."""
    decisions = int(scenario.time.steps * scenario.time.step_s / scenario.decide_every_s)
    shape = decisions, scenario.stations.count
    rng = np.random.default_rng(1)
    if np.ndim(env.continue_action):
        actions = rng.uniform(-1, 1, (*shape, 2)).astype(np.float32)
    else:
        actions = rng.integers(env.continue_action, size=shape)
    if not isinstance(env, FleetEnv):
        rows = actions.tolist() if actions.ndim == 2 else actions
        actions = [dict(zip(env.possible_agents, each, strict=True)) for each in rows]
    env.reset(seed=scenario.seed)
    started_s = process_time()
    for action in actions:
        env.step(action)
    return process_time() - started_s, decisions


def reset_ms(overrides):
    """Time reset(seed=n) at 50,000 users."""
    env, times_s = parallel_env("haps_mobile", {"users.count": 50_000, **overrides}), []
    for seed in range(2 * REPEATS):
        started_s = process_time()
        env.reset(seed=seed)
        times_s.append(process_time() - started_s)
    return 1000 * np.median(times_s)


def mobile_env_steps_per_s(users, stations, steps=20):
    from mobile_env.core.base import MComCore
    from mobile_env.core.entities import BaseStation, UserEquipment

    config, rng = MComCore.default_config(), np.random.default_rng(1)
    places = rng.integers(config["width"], size=(stations, 2)).tolist()
    env = MComCore(
        [BaseStation(number, place, **config["bs"]) for number, place in enumerate(places)],
        [UserEquipment(number, **config["ue"]) for number in range(users)],
    )
    env.reset(seed=1)
    actions = rng.integers(stations + 1, size=(steps, users))
    started_s = process_time()
    for action in actions:
        env.step(action)
    return steps / (process_time() - started_s)


def main():
    print("Stations go to random sites; the engine runs the learner random, and records nothing.\n")
    header("World", "Engine, µs", "PettingZoo, µs", "Times", "Gymnasium, µs", "Times", "Target")
    rates = {}
    for name, (world, overrides) in WORLDS.items():
        scenario = abm.load(world, {**overrides, "learner.kind": "random", "time.steps": STEPS})
        envs, times_s = (parallel_env(scenario), FleetEnv(scenario)), []
        for _ in range(REPEATS):
            (parallel_s, steps), (central_s, _) = (episode_s(env, scenario) for env in envs)
            times_s.append((engine_s(scenario), parallel_s, central_s))
        own_s, parallel_s, central_s = np.min(times_s, axis=0)
        cells = [f"{1e6 * own_s / steps:.1f}"]
        for each_s in parallel_s, central_s:
            cells += f"{1e6 * each_s / steps:.1f}", f"{each_s / own_s:.2f}"
        row(name, *cells, "≤ 2")
        if world == "haps_mobile":
            rates[name] = steps / parallel_s, steps / central_s

    print("\nThe PettingZoo environment of haps_mobile, with random velocities.\n")
    header("Observation", "Steps per CPU second")
    scenario = abm.load("haps_mobile", {"time.steps": 5000})
    around = {"user_map": 7, "map_around": "station"}
    for name, options in ("A vector", {}), ("With 7 × 7 cells around each station", around):
        env = parallel_env(scenario, actions="velocity", observation="vector", **options)
        time_s, steps = min(episode_s(env, scenario) for _ in range(REPEATS))
        row(name, f"{steps / time_s:,.0f}")

    print()
    header("reset(seed=n) at 50,000 users", "CPU ms")
    row("New users", f"{reset_ms({}):.1f}")
    row("With users.layout_seed", f"{reset_ms({'users.layout_seed': 1}):.1f}")

    if not find_spec("mobile_env"):
        print('\nmobile-env is missing, so it was not compared; pip install ".[bench]" brings it.')
        return
    peer = mobile_env_steps_per_s(users=500, stations=4)
    print(
        f"\nWith 500 users and 4 stations, mobile-env makes {peer:.1f} steps per CPU second. The "
        "two do different work in a step: it works out each user's data rate and utility, and "
        "takes an action for each user; we work out coverage, and take one for each station.\n"
    )
    header("World", "Environment", "Steps per CPU second")
    for name, pair in rates.items():
        for kind, rate in zip(("PettingZoo", "Gymnasium"), pair, strict=True):
            row(name, kind, f"{rate:,.0f}")
