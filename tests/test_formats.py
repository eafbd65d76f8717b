"""What users stored opens in every later version. test_study.py opens the study of format 1."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import abm

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"
FORMAT_2 = FORMAT_1.with_name("format2")
POLICIES = sorted((FORMAT_1 / "policies").glob("*.npz"))


def test_a_scenario_opens_as_written_and_as_saved():
    written, saved = (abm.load(FORMAT_1 / name) for name in ("scenario.toml", "run/scenario.toml"))
    assert (written.link.delay_s, written.events[0].station, written.users.count) == (60, 1, 6)
    assert abm.simulate(written).stations.equals(abm.simulate(saved).stations)


def test_a_result_opens_whole(tmp_path):
    result = abm.read_result(FORMAT_1 / "run")
    tables = result.steps, result.stations, result.users, result.episodes, result.optimum
    assert [len(table) for table in tables] == [120, 240, 24, 2, 4]
    assert result.steps["covered"].mean() == pytest.approx(result.summary["mean_covered"])
    assert result.policy["station_1/q"].shape == (1, 9)
    assert result.write_report(tmp_path).read_text().count("<img") == 5


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
def test_a_policy_is_restored_whole(path):
    overrides = {"learner.kind": path.stem, "policy": {"path": str(path), "frozen": True}}
    model = abm.CoverageModel(abm.load(FORMAT_1 / "scenario.toml", overrides))
    restored = model.stations[1].learner.policy()
    with np.load(path) as saved:
        names = [name for name in saved if name.startswith("station_1/")]
        assert names
        for name in names:
            np.testing.assert_array_equal(restored[name.partition("/")[2]], saved[name])


def test_a_result_of_a_later_format_asks_for_an_upgrade(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    (folder / "summary.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(abm.InputError, match="upgrade"):
        abm.read_result(folder)


def test_a_result_of_format_2_opens_whole(tmp_path):
    result = abm.read_result(FORMAT_2 / "run")
    assert (result.summary["format"], len(result.steps), len(result.stations)) == (2, 40, 160)
    assert result.stations["battery_wh"].count() == 40  # only one of four stations has a battery
    assert result.steps["covered"].mean() == pytest.approx(result.summary["mean_covered"])
    for path in (FORMAT_2 / "run").glob("*.parquet"):
        assert len(result.table(path.stem))
    assert "<img" in result.write_report(tmp_path).read_text("utf-8")


def test_a_scenario_of_format_2_takes_up_its_policy():
    saved = FORMAT_2 / "run" / "policy.npz"
    frozen = {"policy": {"path": saved, "frozen": True}}
    for name in ("scenario.toml", "run/scenario.toml"):
        learners = abm.CoverageModel(abm.load(FORMAT_2 / name, frozen)).learners
        assert [learner.kind for learner in learners] == ["cooperative", "q_learning"]
        with np.load(saved) as arrays:
            for key in (key for key in arrays if key.startswith("station_3/")):
                restored = learners[1].policy()[key.partition("/")[2]]
                np.testing.assert_array_equal(restored, arrays[key])


def test_a_study_of_format_2_opens_whole():
    study = abm.read_study(FORMAT_2 / "study")
    assert study.runs["seed"].tolist() == [1, 2]
    assert study.runs["final_objective"].gt(0).all()


@pytest.mark.parametrize("name", ["best.npz", "curves.parquet", "summary.json", "scenario.toml"])
def test_damage_to_a_result_with_no_checksums_gives_one_line(tmp_path, name):
    path = shutil.copytree(FORMAT_1 / "run", tmp_path / "run") / name
    whole, rng, refused = path.read_bytes(), np.random.default_rng(1), 0
    for place in -rng.integers(1, min(len(whole), 400), 60):  # the archives' lists are at the end
        path.write_bytes(whole[:place] + b"\x7f" + whole[place:][1:])
        try:
            result = abm.read_result(path.parent)
            result.arrays("best"), result.episodes, result.curves
        except abm.InputError as error:
            refused += 1
            assert name in str(error)
    assert refused
