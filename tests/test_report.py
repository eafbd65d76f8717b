"""The figures of odd runs: nothing is clipped, hidden or drawn that is not there."""

import numpy as np
import pytest

import abm
from abm.report.headline import headline
from abm.report.run import summary
from abm.report.study.answer import answer
from abm.report.study.curves import Panels, spaced
from abm.report.study.data import Findings
from abm.report.study.series import TOTAL, Bands, Series
from abm.report.style import styled
from abm.report.units import from_to

FAILURES = [{"kind": "failure", "station": n % 4, "at_s": 240 * n, "for_s": 120} for n in range(12)]


def run(**changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return abm.simulate(abm.load("haps_mobile", {"time.steps": 60, "users.count": 50, **changes}))


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    labels = axis.get_ticklabels()
    at = "xy".index(axis.axis_name)
    return [each.get_window_extent() for each in labels if low <= each.get_position()[at] <= high]


@pytest.mark.parametrize(
    "changes",
    [
        {"events": FAILURES},
        {"area__size_m": [2000e3, 10e3], "learner__kind": "cooperative"},
        {"area__size_m": [10e3, 2000e3], "learner__kind": "cooperative"},
        {"stations__count": 2, "learner__kind": "log_linear"},
    ],
    ids=["events", "flat", "tall", "long label"],
)
def test_no_text_is_clipped_and_no_ticks_collide(changes):
    for name, figure in run(**changes).figures().items():
        with styled():
            figure.draw_without_rendering()
            inked = figure.get_tightbbox()
        assert inked.min.min() >= 0 and (inked.max <= figure.get_size_inches()).all(), name
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            boxes = shown_ticks(axis)
            assert all(box.count_overlaps(boxes) == 1 for box in boxes), name


def test_each_kind_of_event_is_named_once_and_the_terminal_stays_short():
    result = run(events=FAILURES)

    assert legend_of(result.figures()["local_coverage"]) == [f"Station {n} down" for n in range(4)]
    assert len(headline(result.summary)) < 10 < len(headline(result.summary, brief=False))


def test_a_run_of_one_step_shows_its_counts():
    result = run(time__steps=1, stations__count=1)

    for name in ("coverage", "local_coverage"):
        line = result.figures()[name].axes[0].lines[0]
        assert line.get_xydata().tolist() == [
            [at, result.summary["mean_covered"]] for at in (0, 60)
        ]
    assert headline(result.summary)["World"] == "50 users, 1 station, 47 sites"


def test_many_episodes_get_a_running_mean():
    result = run(time__steps=1, time__episodes=120)

    trend = result.figures()["episodes"].axes[0].lines[1]
    assert trend.get_ydata()[3] == pytest.approx(result.episodes["mean_covered"][:6].mean())


def test_a_map_without_users_shows_no_best_placement(tmp_path):
    (tmp_path / "trace.csv").write_text("id,time_s,x_m,y_m\n1,0,100,100\n1,60,900,500\n")
    trace = {"kind": "trace", "path": str(tmp_path / "trace.csv")}
    result = abm.simulate({"time": {"steps": 20, "step_s": 10}, "users": {"mobility": trace}})

    assert legend_of(result.figures()["map"]) == ["Site", "Track", "Station"]


def test_panels_picked_from_a_grid_show_each_value_of_its_last_key():
    picked = spaced(list(range(24)), 12)

    assert len(picked) == 12 and {number % 2 for number in picked} == {0, 1}


def test_a_vast_band_does_not_flatten_its_mean():
    panels = Panels(["two seeds"], [60], "Users")
    bands = Bands(np.array([0.0, 60]), np.full((2, 1), 10.0), np.full((2, 1), 500.0))
    panels.band(panels.axes[0], "Mean", bands, 0, color="black")
    panels.finished()

    assert 10 < panels.axes[0].get_ylim()[1] < 15


def test_a_station_that_is_down_has_no_footprint():
    figure = run(events=[{"kind": "failure", "station": 2, "at_s": 600}]).figures()["map"]

    shaded = [each for each in figure.axes[0].collections if len(each.get_facecolor())]
    assert [len(each.get_offsets()) for each in shaded] == [3]
    assert "Station down" in legend_of(figure)


def test_a_study_of_one_step_draws_lines_and_owns_up_to_runs_without_its_measure(tmp_path):
    study = {"scenario": "haps_mobile", "seeds": 2, "measure": "optimum_share"}
    study["vary"] = {"output.optimum_samples": [0, 1]}
    runs = abm.run_study(study, {"time.steps": 1}, tmp_path / "out", workers=1, report=False)

    findings = Findings(abm.read_study(tmp_path / "out"))

    assert "Left out, for having no optimum_share: 2 runs." in answer(findings)
    assert Series(findings).bands(0).time_s.tolist() == [0, 60]
    assert Series(findings).bands(0).mean[:, TOTAL] == pytest.approx(runs["mean_covered"].mean())


def test_a_caption_gives_the_step_at_which_its_figure_was_sampled():
    result = run(radio__kind="ntn")
    page = result._repr_html_()

    assert "mean Shannon rate over the final span" in page
    assert f"best placement is that of step {result.optimum['step'].iloc[-1]}." in page


@pytest.mark.parametrize(
    ("low", "high", "spelt"),
    [
        ("1.0 users", "2.0 users", "1.0 to 2.0 users"),
        ("900 kbit/s", "1.2 Mbit/s", "900 kbit/s to 1.2 Mbit/s"),
        ("24.6%", "24.6%", "24.6%"),
        ("80%", "87%", "80% to 87%"),
    ],
)
def test_a_range_has_its_unit_once_and_no_equal_ends(low, high, spelt):
    assert from_to(low, high) == spelt


def test_the_answer_gives_what_a_failure_cost():
    still = {"users.mobility.kind": "static", "learner.kind": "stay", "time.steps": 200}
    failure = {"kind": "failure", "fleet": "stations", "at_s": 3_600, "for_s": 3_600}
    result = abm.simulate(abm.load("haps_mobile", still | {"events": [failure]}))
    users = int(result.steps["covered"].iloc[0])  # all of whom go unserved for the hour
    assert 10 <= users < 500
    hours = f"{users:.1f}" if users < 100 else users
    text = summary.answer(result).text
    assert f"cost {hours} user-hours, and coverage was back after 60 min." in text


def test_episodes_are_drawn_in_the_objective():
    keys = {"objective.kind": "fair_coverage", "time.steps": 20, "time.episodes": 3}
    result = abm.simulate(abm.load("haps_mobile", keys | {"output.optimum_samples": 0}))
    (axes,) = result.figures()["episodes"].axes
    means = result.steps.groupby("episode")["objective"].mean()
    assert axes.lines[0].get_ydata() == pytest.approx(means.to_numpy())
