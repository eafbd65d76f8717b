import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm
from abm.scenario import files
from abm.study.labels import name_values
from abm.study.plan import STUDIES, describe, read_plan


def plan(overrides=None, **keys):
    return read_plan({"scenario": "haps_paper", "seeds": 2, **keys}, overrides)


def names(study):
    return [describe(each.levels) for each in study.combinations]


@pytest.mark.parametrize("name", files.bundled(STUDIES))
def test_every_bundled_study_loads(name):
    assert read_plan(name).runs > 1


def test_the_epsilon_study_is_the_papers():
    study = read_plan("epsilon")
    learners = [each.scenario.learner for each in study.combinations]
    assert study.seeds == list(range(1, 31))
    assert [learner.epsilon for learner in learners] == [0.01, 0.1, 0.5, 0.99]
    assert {(each.actions, each.initial_value) for each in learners} == {("remain_relocate", 0)}


def test_set_comes_first_then_the_overrides_and_then_vary():
    study = plan(
        ["users.count=30", "learner.epsilon=0.7"],
        set={"users": {"count": 20}, "time.steps": 9},
        vary={"learner": {"epsilon": np.array([0.2])}},
    )
    scenario = study.combinations[0].scenario
    assert (scenario.time.steps, scenario.users.count, scenario.learner.epsilon) == (9, 30, 0.2)


@pytest.mark.parametrize("whole", [{"learner": [{"kind": "sarsa"}]}, {"learner.kind": ["sarsa"]}])
def test_a_table_or_a_kind_does_not_undo_a_key_that_is_varied_inside_it(whole):
    learner = plan(vary={"learner.epsilon": [0.3], **whole}).combinations[0].scenario.learner
    assert (learner.kind, learner.epsilon, learner.actions) == ("sarsa", 0.3, "go_to_site")


def test_none_leaves_a_key_out():
    study = plan(vary={"stations.speed_m_s": ["none", 5]})
    assert [each.scenario.stations.speed_m_s for each in study.combinations] == [None, 5]


def test_a_case_changes_several_keys():
    study = plan(cases={"size": {"As is": {}, "Small": {"users.count": 9, "stations.count": 2}}})
    assert names(study) == ["size=As is", "size=Small"]
    sizes = [(c.scenario.users.count, c.scenario.stations.count) for c in study.combinations]
    assert sizes == [(500, 4), (9, 2)]


def test_scenarios_vary_and_combinations_are_skipped():
    vary = {"scenario": ["haps_paper", "drones_2"], "learner.kind": ["stay", "random"]}
    study = read_plan({"vary": vary, "skip": [{"scenario": "drones_2", "learner.kind": ["stay"]}]})
    kept = [(c.scenario.stations.count, c.scenario.learner.kind) for c in study.combinations]
    assert kept == [(4, "stay"), (4, "random"), (2, "random")]


def test_paths_are_relative_to_the_study(tmp_path):
    (tmp_path / "haps_paper.toml").write_text("area.size_m = 1e6")
    (tmp_path / "users.csv").write_text("x_m,y_m\n1,2\n3,4\n")
    text = """scenario = "haps_paper.toml"
    vary.users.placement = [{ kind = "file", path = "users.csv" }]"""
    (tmp_path / "study.toml").write_text(text)
    scenario = read_plan(tmp_path / "study.toml").combinations[0].scenario
    assert (scenario.area.size_m, scenario.users.count) == ((1e6, 1e6), 2)


def test_a_table_is_named_by_its_kind_and_what_sets_it_apart():
    sarsa = {"kind": "sarsa", "alpha": 0.3}
    values = [{"kind": "stay"}, {**sarsa, "epsilon": 0.5}, sarsa, {"loss": 0.1}, {}, [6e4, 1], True]
    expected = ["stay", "sarsa epsilon=0.5", "sarsa", "loss=0.1", "default", "[60000, 1]", "true"]
    assert name_values(values) == expected


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"vary": {"learner.epsilon": [0.1, 7]}}, r"with learner.epsilon=7\).*less than or equal"),
        ({"vary": {"learner.epsilom": [0.1]}}, "did you mean 'epsilon'"),
        ({"vary": {"learner.epsilon": 0.1}}, "vary.learner.epsilon: should be a list"),
        ({"vary": {"learner.epsilon": []}}, "should be a list"),
        ({"vary": {"learner.epsilon": [1, 1.0]}}, "more than once"),
        ({"vary": {"seed": [1, 2]}}, "the study's seeds"),
        ({"vary": {"link.loss": [0]}, "labels": {"link.loss": ["a", "b"]}}, "list of 1 names"),
        ({"vary": {"link.loss": [0]}, "skip": [{"link.loss": 1}]}, "no value is called '1'"),
        ({"vary": {"link.loss": [0]}, "skip": [{"link.loss": 0}]}, "leaves no combination"),
        ({"vary": {"link.loss": [0]}, "cases": {"c": {"a": {"link.loss": 1}}}}, "more than once"),
        ({"seeds": 0}, "seeds: should be a count"),
        ({"seeds": [1, -2]}, "seeds: should be a count"),
        ({"seeds": [3, 3]}, "more than once"),
        ({"sedes": 3}, "did you mean 'seeds'"),
        ({"scenario": "haps_papr"}, "did you mean 'haps_paper'"),
        ({"scenario": None}, "scenario: is missing"),
        ({"seeds": 10**12}, "past the limit"),
        ({"seeds": 60_000, "vary": {"link.loss": [0, 1]}}, "120,000 runs are past the limit"),
        ({"vary": {"users.count": range(1, 10**12)}}, "at most 1,000 values"),
        ({"vary": dict.fromkeys("abcdefghij", range(99))}, "combinations are past the limit"),
    ],
)
def test_a_bad_study_is_refused_in_one_line(keys, words):
    with pytest.raises(abm.InputError, match=words):
        plan(**keys)


def test_a_scenario_is_no_study():
    for name in ("haps_paper", files.BUNDLED / "haps_paper.toml"):
        with pytest.raises(abm.InputError, match="is a scenario, not a study"):
            read_plan(name)


WORDS = st.sampled_from(
    ["learner", "learner.kind", "kind", "stay", "scenario", "drones_2", "link.loss", "none", ""]
) | st.text(max_size=4)
VALUES = st.recursive(
    WORDS | st.integers(-1, 3) | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)
TABLES = st.dictionaries(WORDS, st.lists(VALUES, max_size=2) | VALUES, max_size=2)
KEYS = st.sampled_from(["scenario", "seeds", "set", "vary", "cases", "labels", "skip", "measure"])


@settings(max_examples=200)
@given(st.dictionaries(KEYS, TABLES | VALUES | st.lists(TABLES, max_size=2), max_size=2))
def test_any_study_gives_a_plan_or_one_line(keys):
    try:
        assert plan(**keys).runs
    except abm.InputError as error:
        assert str(error).isprintable()


@pytest.mark.parametrize("name", ["~nobody-at-all/x.toml", "x" * 5000], ids=["tilde", "long"])
def test_a_scenario_that_cannot_be_a_path_is_refused_in_one_line(name):
    with pytest.raises(abm.InputError):
        read_plan({"scenario": name})
