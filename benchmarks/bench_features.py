"""Each feature through each interface, and at ten times the users, stations, sites and steps.

For some features only: python -m benchmarks.bench_features NAME...
"""

import gc
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from time import process_time

import numpy as np

import abm
from abm.env import parallel_env
from abm.scenario.files import to_toml
from benchmarks.features import FEATURES, Size, Town
from benchmarks.measure import header, python, row
from viz import frames
from viz.history import History

SMALL, WARM_UP = Size(), Size(users=300, sites=60, steps=240)
TENFOLD = {name: replace(SMALL, **{name: 10 * count}) for name, count in asdict(SMALL).items()}
LOOKS = 30  # environment steps, and frames
STUDY = 'scenario = "{}"\nseeds = 2\n'


def cpu_s(work: Callable[[], object]) -> float:
    gc.freeze()  # or a search through all that came before may fall within a brief timing
    started_s = process_time()
    work()
    return process_time() - started_s


def world(feature: str, size: Size, folder: Path) -> abm.Scenario:
    town = Town(size, folder, seed=1 + list(FEATURES).index(feature))
    return abm.load(town.tables(), FEATURES[feature](town))


def saved(scenario: abm.Scenario, folder: Path) -> Path:
    (path := folder / "world.toml").write_text(to_toml(scenario), "utf-8")
    return path


def env_step_s(scenario: abm.Scenario) -> float:
    env, rng = parallel_env(scenario), np.random.default_rng(1)
    env.reset(seed=1)
    sites = rng.integers(env.continue_action, size=(LOOKS, len(env.agents))).tolist()
    actions = [dict(zip(env.agents, each, strict=True)) for each in sites]
    return cpu_s(lambda: [env.step(each) for each in actions]) / LOOKS


def frame_s(scenario: abm.Scenario) -> float:
    """Time the browser's server over a step and its frame. `browser` times the page."""
    history, look = History(abm.CoverageModel(scenario)), frames.Look()

    def frame() -> object:
        history.advance(1)
        history.catch_up()
        drawn = frames.on_map(history, look), frames.on_curves(history)
        return frames.figures(history, look), frames.stations(history), drawn

    return cpu_s(lambda: [frame() for _ in range(LOOKS)]) / LOOKS


def in_process_s(scenario: abm.Scenario, folder: Path) -> np.ndarray:
    """Return the times of a run, its report, an environment's step and a frame."""
    results = []
    run_s = cpu_s(lambda: results.append(abm.simulate(scenario)))
    report_s = cpu_s(lambda: results[0].write_report(folder))
    return np.array([run_s, report_s, env_step_s(scenario), frame_s(scenario)])


def time_feature(feature: str, folder: Path) -> None:
    gc.unfreeze()
    gc.collect()
    in_process_s(world(feature, WARM_UP, folder), folder)
    small_s = in_process_s(scenario := world(feature, SMALL, folder), folder)
    (study := folder / "study.toml").write_text(STUDY.format(saved(scenario, folder).name))
    command_s = python("-m", "abm.run", folder / "world.toml", "--quiet").cpu_s
    study_s = python("-m", "abm.sweep", study, "--workers", 1, "--quiet").cpu_s
    growths = (
        in_process_s(world(feature, size, folder), folder) / small_s for size in TENFOLD.values()
    )
    row(
        feature,
        *(f"{each_s:.1f}" for each_s in (command_s, study_s, *small_s[:2])),
        *(f"{1e3 * each_s:.2f}" for each_s in small_s[2:]),
        *(", ".join(f"{times:.1f}" for times in growth) for growth in growths),
    )


def time_planner(folder: Path) -> None:
    def plan_s(scenario: abm.Scenario) -> str:
        plans = []
        time_s = cpu_s(lambda: plans.append(abm.plan_fleet(scenario, 0.9)))
        return f"{time_s:.1f} s, {plans[0].stations} stations"

    small = world("plain", SMALL, folder)
    narrow = abm.load(small, {"radio.semi_axes_m": small.radio.semi_axes_m[0] / 10**0.5})
    abm.plan_fleet(world("plain", WARM_UP, folder), 0.5)
    header("A plan for 90%", "Small", "10 × users", "A tenth of the footprint")
    row("plain", *map(plan_s, (small, world("plain", TENFOLD["users"], folder), narrow)))


def main(names: list[str] | None = None) -> None:
    print(f"CPU time at {SMALL}. The growths are of the run, report, step and frame.\n")
    small = "Command, s", "Study of 2 runs, s", "Run, s", "Report, s", "Step, ms", "Frame, ms"
    header("Feature", *small, *(f"10 × {name}" for name in TENFOLD))
    for name in names or [*FEATURES, "planner"]:
        with tempfile.TemporaryDirectory() as folder:
            if name == "planner":
                print()
                time_planner(Path(folder))
            else:
                time_feature(name, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
