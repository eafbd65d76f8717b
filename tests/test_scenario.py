import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm
from abm.scenario import files
from abm.scenario.overrides import parse_value
from abm.scenarios import copy, listing

MAIN = files.find("haps_mobile")


@pytest.mark.parametrize("name", files.bundled())
def test_a_bundled_scenario_survives_being_saved(name):
    scenario = abm.load(name)
    assert abm.load(tomllib.loads(files.to_toml(scenario))) == scenario


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("users.cuont=5", ["users.cuont", "did you mean 'count'"]),
        ("stations.altitude=5", ["did you mean 'altitude_m'"]),
        ("learner.kind=q_lerning", ["learner.kind", "did you mean 'q_learning'"]),
        ("learner.epsilon=2", ["learner.epsilon", "less than or equal to 1"]),
        ("learner.epsilon=nan", ["learner.epsilon"]),
        ("users.count=many", ["users.count", "integer"]),
        ("users.count=true", ["users.count"]),
        ("learner.epsilom=none", ["did you mean 'epsilon'"]),
        ("learner.kind=none", ["learner.kind", "stay"]),
        ("radio.semi_axes_m=[true, 5]", ["semi_axes_m", "not a switch"]),
        ("events[0].at_s=5", ["no item 0"]),
        ("policy.path=~nobody-here/a.npz", ["policy.path", "no file"]),
        (f"policy.path={'a' * 300}", ["policy.path", "no file"]),
        ("policy.path=caf\udce9.npz", ["policy.path", "not UTF-8"]),
        ("policy.path=2024", ["policy.path", "./"]),
        ("users.placement.outside=keep", ["users.placement.outside", "static"]),
        ("users=5", ["users", "table"]),
        ("users.count", ["KEY=VALUE"]),
        ("stations.count=48", ["stations.count", "47 sites"]),
        ("stations.start_m=[[1, 1]]", ["stations.start_m", "4 stations"]),
        ("stations.start_m=[[1, 1], [2, 2], [3, 3], [4, 4]]", ["start_m[0]", "outside"]),
        ("users.count=10_000_001", ["users.count", "10,000,000"]),
        ("stations.count=1001", ["stations.count", "1,000"]),
        ("stations.sites.spacing_m=0.001", ["spacing_m", "100,000"]),
        ("time.steps=1_000_000_001", ["time.steps", "1,000,000,000"]),
        ("time.episodes=999_999", ["time.steps", "1,000,000,000"]),
    ],
)
def test_bad_input_gets_one_line_with_the_key_and_the_cure(override, words):
    with pytest.raises(abm.InputError) as caught:
        abm.load("haps_mobile", [override])
    assert "\n" not in str(caught.value)
    assert [word for word in words if word not in str(caught.value)] == []


def test_broken_toml_names_its_line(tmp_path):
    (tmp_path / "mine.toml").write_text("seed = 1\n\n[time\n")
    with pytest.raises(abm.InputError, match=r"mine\.toml.*line 3"):
        abm.load(tmp_path / "mine.toml")


def test_an_empty_file_is_not_the_default_scenario(tmp_path):
    (tmp_path / "mine.toml").touch()
    with pytest.raises(abm.InputError, match=r"mine\.toml: is empty"):
        abm.load(tmp_path / "mine.toml", ["seed=2"])


def test_a_file_from_windows_is_the_same_scenario(tmp_path):
    (tmp_path / "mine.toml").write_text(MAIN.read_text(), "utf-8-sig", newline="\r\n")
    assert abm.load(tmp_path / "mine.toml") == abm.load("haps_mobile")


def test_overrides_apply_in_order_and_a_new_kind_resets_its_table():
    overrides = ["learner.epsilon=0.3", "learner.kind=sarsa", "seed=2", "seed=3"]
    scenario = abm.load("haps_mobile", overrides)
    assert (scenario.learner.epsilon, scenario.seed) == (0.01, 3)
    same_kind = abm.load("haps_mobile", ["learner.epsilon=0.3", "learner.kind=q_learning"])
    assert same_kind.learner.epsilon == 0.3


def test_a_later_override_moves_the_defaults_that_follow_from_it():
    link = abm.load(abm.load("haps_mobile"), {"stations.decide_every_s": 600}).link
    assert (link.broadcast_every_s, link.forget_after_s) == (600, 1_800)


def test_an_edited_copy_is_checked_and_keeps_its_edit():
    scenario = abm.load("haps_mobile")
    edited = scenario.model_copy(update={"seed": 9})
    assert abm.load(edited, ["users.count=5"]) == abm.load(scenario, ["seed=9", "users.count=5"])
    with pytest.raises(abm.InputError, match="47 sites"):
        abm.load(scenario.changed("stations.count", 48))


def test_a_path_is_relative_to_its_file_or_to_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/users.csv").write_text("x_m,y_m\n50,50\n")
    (tmp_path / "users.csv").write_text("x_m,y_m\n50,50\n60,60\n")
    tables = '[area]\nsize_m = 1e6\n[users.placement]\nkind = "file"\npath = "users.csv"'
    (tmp_path / "inner/mine.toml").write_text(tables)
    monkeypatch.chdir(tmp_path)

    assert abm.load("inner/mine.toml").users.count == 1
    assert abm.load("inner/mine.toml", ["users.placement.path=users.csv"]).users.count == 2


ODD_VALUES = st.recursive(
    st.sampled_from([0, -1, 1, 3, 0.5, 1e-300, 1e300, 10**30, float("inf"), "", "\0", "x", True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("kind"), inner),
    max_leaves=4,
)
KEYS = sorted(
    {
        key.rsplit(".", cut)[0]
        for name in ("haps_mobile", "drones_2")
        for key, _ in abm.load(name).leaves()
        for cut in (0, 1)
    }
)


@settings(max_examples=400)
@given(st.sampled_from(["haps_mobile", "drones_2"]), st.sampled_from(KEYS), ODD_VALUES)
def test_any_value_of_any_key_gives_a_run_or_one_line(name, key, value):
    try:
        rows = abm.CoverageModel(abm.load(name, {key: value})).advance(7)
    except abm.InputError as error:
        assert str(error).isprintable()
    else:
        assert (rows >= 0).all()


@settings(max_examples=100)
@given(st.integers(0, MAIN.stat().st_size), st.integers(0, 20), st.binary(max_size=4))
def test_a_damaged_file_gives_a_scenario_or_one_line(tmp_path, at, cut, junk):
    whole = MAIN.read_bytes()
    (tmp_path / "mine.toml").write_bytes(whole[:at] + junk + whole[at + cut :])
    try:
        assert abm.load(tmp_path / "mine.toml").stations.count >= 1
    except abm.InputError as error:
        assert str(error).isprintable()
        assert "mine.toml" in str(error)


def test_a_bundled_file_is_copied_out_and_overwrites_nothing(tmp_path):
    assert "epsilon" in listing()
    scenario = copy("haps_mobile", tmp_path)
    assert abm.load(scenario) == abm.load("haps_mobile")

    scenario.write_text("seed = 7")
    with pytest.raises(abm.InputError, match="exists already"):
        copy("haps_mobile", tmp_path)
    assert scenario.read_text() == "seed = 7"


def test_an_item_of_a_list_is_set_as_the_errors_name_it():
    for key in "events[0].at_s", "events.0.at_s":
        assert abm.load("haps_failure", [f"{key}=5"]).events[0].at_s == 5
    assert abm.load("haps_failure", ["events[0]=none"]).events == ()
    assert abm.load("haps_mobile", ["area.size_m[1]=3e5"]).area.size_m == (500e3, 300e3)


def test_numpy_values_are_plain_values():
    start_m = np.array([[250e3, 130e3]])
    overrides = {"stations.count": np.int64(1), "stations.start_m": start_m}
    assert abm.load("haps_mobile", overrides).stations.start_m == ((250e3, 130e3),)


def test_a_bare_word_is_kept_whole():
    assert [parse_value(text) for text in ("1#a.csv", "1,5", "1e5")] == ["1#a.csv", "1,5", 1e5]


def test_free_space_serves_its_whole_cone_from_a_platform_by_default():
    reach_m = abm.CoverageModel(
        abm.load("haps_mobile", ["radio.kind=free_space"])
    ).world.radio.reach_m
    assert reach_m == pytest.approx([20e3 * np.tan(np.radians(30))] * 2)
    assert abm.load("drones_2", ["radio.min_sinr_db=none"]).radio.min_sinr_db == 40
