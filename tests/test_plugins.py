"""Users' own kinds, from the examples and with the mistakes that newcomers make."""

import traceback

import mesa
import numpy as np
import pytest
from conftest import ROOT

import abm
from abm.scenario import KINDS

QUICK = {"time.steps": 60, "time.episodes": 1, "output.optimum_samples": 0}
KEYS = {
    abm.Learner: "learner.kind",
    abm.Mobility: "users.mobility.kind",
    abm.Placement: "users.placement.kind",
    abm.Radio: "radio.kind",
}
PLUGINS = sorted(ROOT.glob("examples/own_*.py"))
OWN = {
    "learner.kind": "climber",
    "learner.try_chance": 0.5,
    "users.mobility.kind": "levy",
    "users.placement.kind": "ring",
    "radio.kind": "square",
}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    for family, kinds in KINDS.items():
        monkeypatch.setitem(KINDS, family, kinds.copy())


def run(overrides, world="haps_mobile"):
    return abm.simulate(abm.load(world, {**QUICK, **overrides}))


def test_all_four_families_give_one_result_in_a_run_and_on_a_study_s_workers(command, tmp_path):
    options = [f"--plugin={path}" for path in PLUGINS] + ["--no-report"]
    options += [f"--set={key}={value}" for key, value in {**QUICK, **OWN}.items()]
    (tmp_path / "study.toml").write_text('scenario = "haps_mobile"\nseeds = 2')

    single = command("abm.run", "haps_mobile", *options, "--out=run")
    study = command("abm.sweep", "study.toml", *options, "--out=study", "--workers=2")

    assert single.returncode == study.returncode == 0, single.stderr + study.stderr
    covered = abm.read_result(tmp_path / "run").summary["mean_covered"]
    assert abm.read_study(tmp_path / "study").runs["mean_covered"][0] == covered > 0
    with pytest.raises(abm.InputError, match=r"unknown kind 'ring'.*--plugin"):
        abm.load(tmp_path / "run" / "scenario.toml")  # the file alone runs no code


def test_own_settings_are_checked_like_ours():
    class Mine(abm.Learner, kind="mine"):
        class Settings(abm.Settings):
            patience: int = 3

    assert abm.load("haps_mobile", {"learner.kind": "mine"}).learner.patience == 3
    with pytest.raises(abm.InputError, match=r"learner\.patiance: .*did you mean 'patience'"):
        abm.load("haps_mobile", {"learner.kind": "mine", "learner.patiance": 1})
    with pytest.raises(abm.InputError, match=r"learner\.patience: should be a valid integer"):
        abm.load("haps_mobile", {"learner.kind": "mine", "learner.patience": "much"})


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(abm.InputError, match="built in"):
        type("Mine", (abm.Learner,), {}, kind="random")


@pytest.mark.parametrize(
    ("base", "method"),
    [
        (abm.Learner, "choose"),
        (abm.Mobility, "move"),
        (abm.Placement, "place"),
        (abm.Radio, "setup"),
    ],
)
def test_an_error_in_own_code_keeps_its_traceback(base, method):
    def faulty(*_):
        return int("many")

    type("Mine", (base,), {method: faulty}, kind="mine")
    with pytest.raises(ValueError, match="many") as caught:
        run({KEYS[base]: "mine"})
    assert 'return int("many")' in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("world", ["haps_mobile", "drones_2"])
@pytest.mark.parametrize("site", [-1, 500, 3.0, (10.0, 20.0)])
def test_a_choice_that_is_no_site_is_named(site, world):
    type("Mine", (abm.Learner,), {"choose": lambda *_: site}, kind="mine")
    with pytest.raises(abm.InputError, match=r"Mine\.choose: returned .*a site from 0 to"):
        run({"learner.kind": "mine"}, world)


@pytest.mark.parametrize(
    ("base", "members", "complaint"),
    [
        (abm.Learner, {}, "choose: is missing"),
        (abm.Learner, {"Settings": type("Settings", (), {})}, "Settings: is a plain class"),
        (abm.Mobility, {"move": lambda _, users_m, time_s: users_m + 1}, "move: returned a value"),
        (abm.Placement, {"place": lambda _, count: np.ones((2, count))}, "place: gave the shape"),
        (abm.Placement, {"place": lambda _, count: -np.ones((count, 2))}, "place: .* outside"),
        (abm.Radio, {"reach_m": 5e4}, "setup: should set reach_m"),
        (abm.Radio, {"reach_m": (5e4, 5e4), "serve": lambda *args: args[3].fill(9)}, "serve: "),
    ],
)
def test_a_newcomer_s_mistake_is_named(base, members, complaint):
    with pytest.raises(abm.InputError, match=rf"Mine\.{complaint}"):
        type("Mine", (base,), members, kind="mine")
        run({KEYS[base]: "mine"})


def test_batch_run_gives_the_coverage_of_simulate():
    parameters = {"scenario": "haps_mobile", **QUICK, "seed": [1, 2]}
    rows = mesa.batch_run(
        abm.CoverageModel, parameters, data_collection_period=1, display_progress=False
    )
    for seed in 1, 2:
        covered = [row["covered"] for row in rows if row["seed"] == seed]
        np.testing.assert_equal(covered, run({"seed": seed}).steps["covered"].to_numpy())


def test_a_result_shows_itself_in_a_notebook():
    result = run({})
    assert result.steps.shape == (60, 4) and result.stations["station"].nunique() == 4
    assert "<img" in result._repr_html_()
    assert all(figure.axes for figure in result.figures().values())
