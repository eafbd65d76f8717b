"""Every learner that learns goes through the same contract."""

import shutil
import zipfile

import numpy as np
import pytest

import abm
from abm.learning import Learner
from abm.scenario import KINDS

LEARNERS = [name for name, kind in KINDS["learner"].items() if kind.policy is not Learner.policy]
LEARNERS.append("decomposed")
QUICK = {"time.episodes": 1, "output.optimum_samples": 0}
WORLDS = {
    "haps_mobile": {**QUICK, "users.mobility.kind": "static"},
    "drones_2": {**QUICK, "time.steps": 2000},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Return a scenario that starts from a policy, and the run that learnt that policy."""
    runs = {}

    def train(kind, world="drones_2"):
        if (kind, world) not in runs:
            learner = {"rule": kind} if kind == "decomposed" else {"kind": kind}
            scenario = abm.load(world, {**WORLDS[world], "learner": learner})
            result = abm.simulate(scenario, tmp_path_factory.mktemp("policy") / "run")
            onward = {"policy.path": result.folder / "policy.npz"}
            runs[kind, world] = abm.load(scenario, onward), result
        return runs[kind, world]

    return train


def test_every_kind_that_learns_has_a_policy():
    learning = {name for name, kind in KINDS["learner"].items() if kind.learn is not Learner.learn}
    assert {"q_learning", "sarsa", "dqn"} <= learning <= set(LEARNERS)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("kind", LEARNERS)
def test_a_frozen_policy_beats_chance_and_stays_as_it_was(kind, world, trained):
    scenario, training = trained(kind, world)

    frozen = abm.simulate(abm.load(scenario, {"policy.frozen": True}))

    np.testing.assert_equal(frozen.policy, training.policy)
    chance = abm.simulate(abm.load(scenario, {"policy": None, "learner.kind": "random"}))
    assert frozen.summary["final_covered"] > 1.2 * chance.summary["final_covered"]


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_policy_learns_on_under_another_mobility(kind, trained):
    scenario, training = trained(kind, "haps_mobile")
    scenario = abm.load(scenario, {"users.mobility.kind": "drift", "time.steps": 3000})

    onward, afresh = abm.simulate(scenario), abm.simulate(abm.load(scenario, {"policy": None}))

    for other in training, afresh:
        with pytest.raises(AssertionError):
            np.testing.assert_equal(onward.policy, other.policy)


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("q_learning", {"learner.kind": "sarsa"}, "learnt by q_learning, not sarsa"),
        ("q_learning", {"stations.count": 3}, "for 2 stations, not 3"),
        ("q_learning", {"stations.sites.spacing_m": 20}, "121 sites that are not these 25"),
        ("q_learning", {"learner.actions": "remain_relocate"}, "learner.actions = "),
        ("decomposed", {"learner.rule": "textbook"}, "learner.rule = decomposed"),
        ("dqn", {"learner.actions": "go_to_site"}, "learner.actions = move"),
        ("dqn", {"learner.hidden": [64, 32]}, r"learner.hidden = \[64, 64\]"),
        ("random", {}, "holds nothing that was learnt"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_with_the_reason(kind, changes, reason, trained):
    with pytest.raises(abm.InputError, match=f"policy.npz: .*{reason}"):
        abm.CoverageModel(abm.load(trained(kind)[0], changes))


DAMAGE = {
    "missing": None,
    "cut": lambda array: np.ravel(array)[:-1],
    "text": lambda array: np.full(array.shape, "text"),
    "nan": lambda array: np.full(array.shape, np.nan),
    "negative": lambda array: np.full(array.shape, -(10**6)),
    "huge": lambda array: np.full(array.shape, 10**9),
    "pickled": lambda array: np.array([{}]),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", LEARNERS)
def test_a_damaged_policy_is_refused_in_one_line_or_runs(kind, trained, tmp_path):
    scenario, training = trained(kind)
    path, refused = tmp_path / "damaged.npz", set()
    path.touch()
    scenario = abm.load(scenario, {"policy.path": path, "time.steps": 80})
    for key in (key for key in training.policy if not key.startswith("station_1")):
        for name, damage in DAMAGE.items():
            arrays = dict(training.policy)
            whole = arrays.pop(key)
            np.savez(path, **arrays, **({key: damage(whole)} if damage else {}))
            try:
                model = abm.CoverageModel(scenario)
            except abm.InputError as error:
                assert str(error).startswith(str(path))
                refused.add(name)
            else:
                model.advance(80)
    assert refused == set(DAMAGE)


def test_the_command_and_a_study_take_a_policy(trained, command, tmp_path):
    scenario, training = trained("q_learning")
    frozen = abm.load(scenario, {"policy.frozen": True, "seed": 2})
    expected = abm.simulate(frozen).summary["mean_covered"]
    saved = training.folder / "scenario.toml"

    options = "--policy", training.folder / "policy.npz", "--frozen", "--set", "seed=2"
    done = command("abm.run", saved, *options, "--out", "test", "--no-report")
    assert done.returncode == 0, done.stderr
    policy = {"policy.path": training.folder / "policy.npz", "policy.frozen": True}
    runs = abm.run_study({"scenario": saved, "seeds": [2]}, policy, workers=1)

    assert abm.read_result(tmp_path / "test").summary["mean_covered"] == expected
    assert runs["mean_covered"].item() == expected
    assert abm.simulate(tmp_path / "test" / "scenario.toml").summary["mean_covered"] == expected


def test_a_frozen_optimist_does_not_roam_among_its_untried_sites(tmp_path):
    short = abm.load(
        "haps_mobile", {**QUICK, "time.steps": 1500, "learner": {"initial_value": 500}}
    )
    training = abm.simulate(short, tmp_path / "run")
    onward = {"policy.path": training.folder / "policy.npz", "policy.frozen": True}

    frozen = abm.simulate(abm.load(short, onward))

    assert (training.policy["station_0/lessons"] == 0).any()
    late = frozen.stations.query("step >= 750")
    assert len(late[["x_m", "y_m"]].drop_duplicates()) == 4
    np.testing.assert_equal(frozen.policy, training.policy)


def test_a_policy_that_an_earlier_release_saved_under_numpy_2_0_opens(trained, tmp_path):
    """It holds one array more, since np.savez took the option allow_pickle for one."""
    scenario, training = trained("sarsa")
    shutil.copy(scenario.policy.path, path := tmp_path / "policy.npz")
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)

    frozen = abm.simulate(abm.load(scenario, {"policy": {"path": path, "frozen": True}}))

    np.testing.assert_equal(frozen.policy, training.policy)
