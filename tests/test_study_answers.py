"""What a study's report concludes, and what it draws."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from test_study import in_this_process, study  # noqa: F401

import abm
from abm.report.study.answer import terminal_text
from abm.report.study.data import Findings
from abm.report.study.page import sections
from abm.report.study.series import OPTIMUM, Series
from abm.report.study.trend import trend
from abm.report.study.words import FIGURES, NEITHER, better
from abm.report.style import line_style, styled

STILL = {"users.mobility.kind": "static", "learner.kind": "stay"}
FAILURE = {"kind": "failure", "station": 0, "at_s": 1200}


def told(folder, **keys):
    runs = study(folder, **keys)
    return runs, terminal_text(abm.read_study(folder))


def test_a_shortfall_is_ranked_from_its_low_end_and_each_key_is_named(tmp_path):
    vary = {"users.count": [100, 900], "link.loss": [0, 0.5]}
    runs, text = told(tmp_path, seeds=5, vary=vary, set=STILL, measure="shortfall_users")
    few, many = runs.groupby("users.count")["shortfall_users"].mean()
    assert "where lower is better: best with 100 users, link loss = 0 and 1 other (" in text
    effect = f"Effect of number of users .*, {many - few:.1f} users lower with 100 than with 900"
    assert re.search(effect, text) and "No overall effect of link loss is shown" in text
    assert "No interaction of number of users and link loss is shown" in text
    rows = sections(abm.read_study(tmp_path))["pairs"].rows
    assert "100" in rows[0][0] and "900" in rows[-1][1]


def test_a_difference_of_shares_is_in_points_and_a_value_has_its_unit(tmp_path):
    vary = {"radio.semi_axes_m": [40e3, 90e3], "link.loss": [0, 0.5]}
    runs, text = told(tmp_path, seeds=5, vary=vary, set=STILL, measure="final_covered_share")
    small, large = runs.groupby("radio.semi_axes_m")["final_covered_share"].mean()
    gap = f"{100 * (large - small):.1f}"
    assert f"{gap} points higher with 90,000 m than with 40,000 m" in text
    parts = sections(abm.read_study(tmp_path))
    assert re.fullmatch(rf"{gap}\s±\s[\d.]+\spoints", parts["pairs"].rows[1][2])
    assert re.fullmatch(r"[\d.]+%\s±\s[\d.]+", parts["means"].rows[0][1])
    assert "%" not in parts["tukey"].text and "semi_axes" not in str(parts["anova"].rows)


def test_a_trend_stands_beside_the_optimum_of_its_own_span(tmp_path):
    dissolving = {"users.mobility.speed_m_s": 100, "time.steps": 200, "learner.kind": "stay"}
    runs, _ = told(tmp_path, vary={"link.loss": [0, 0.5]}, set=dissolving, measure="mean_covered")
    figure, _ = trend(Findings(abm.read_study(tmp_path)), "link.loss")
    whole, final = runs["episode_optimum_covered"].mean(), runs["optimum_covered"].mean()
    assert whole > final + 5
    assert figure.axes[0].lines[-1].get_ydata() == pytest.approx([whole, whole])


def test_a_trend_of_many_lines_is_parted_into_panels_that_agree_on_their_looks(tmp_path):
    vary = {"learner.kind": ["stay", "random", "swarm"], "link.delay_s": [0, 60, 600]}
    vary["users.count"] = [10, 20, 40]
    runs = study(tmp_path, seeds=1, vary=vary, set={"output.optimum_samples": 0})
    figure, data = trend(Findings(abm.read_study(tmp_path)), "users.count")

    assert len(data) == 27
    for axes, (delay_s, of_panel) in zip(figure.axes, runs.groupby("link.delay_s"), strict=True):
        assert axes.get_title() == f"link delay = {delay_s} s"
        for place, kind in enumerate(vary["learner.kind"]):
            line = axes.containers[place].lines[0]
            wanted = of_panel.loc[of_panel["learner.kind"] == kind, "final_covered"]
            assert list(line.get_ydata()) == pytest.approx(wanted.tolist())
            assert line.get_color() == line_style(place)["color"]


def test_every_figure_of_a_run_has_a_known_better_end():
    changes = {"time.steps": 40, "events": [FAILURE], "radio.kind": "ntn"}
    summary = abm.simulate(abm.load("haps_mobile", changes)).summary
    for key in summary:
        if re.search(r"covered|share\b|shortfall|recovery|cost_user|rate_", key):
            assert better(key) != NEITHER or key in FIGURES, key


def test_runs_that_never_recover_are_the_worst_and_a_late_event_is_named(tmp_path):
    cases = {"Brief": {"for_s": 600}, "For good": {}, "Too late": {"at_s": 1e6}}
    cases = {name: {"events": [FAILURE | change]} for name, change in cases.items()}
    alone = {**STILL, "stations.count": 1, "users.placement.kind": "uniform"}
    keys = {"vary": {}, "cases": {"failure": cases}, "set": alone}
    runs, text = told(tmp_path, measure="event_0_recovery_s", **keys)

    assert runs["event_0_recovery_s"].isna().tolist() == [False] * 2 + [True] * 4
    # Of 100 steps of a minute, 80 are left when the station fails.
    assert "best with Brief (10.00 ± 0.00), worst with For good (never)" in text
    assert "at 80.00: 2 runs that never recovered" in text
    assert "ending before that event: 2 runs" in text
    assert "having no" not in text
    assert "best with Brief" in told(tmp_path, measure="event_0_cost_user_s", **keys)[1]


def test_learners_that_are_told_more_are_marked_wherever_they_are_compared(tmp_path):
    class Seer(abm.Learner, kind="seer"):
        sees_users = True

        def choose(self, seen):
            return None

    learners = [{"kind": "q_learning", "reward": each} for each in ("global", "difference")]
    _, text = told(tmp_path, vary={"learner": [*learners, {"kind": "seer"}]})
    assert ["†" in line for line in text.splitlines()[1:4]] == [False, True, True]
    assert "stands in" not in text
    assert "others' true positions; or every user's true position" in text
    parts = sections(abm.read_study(tmp_path))
    for name in "means", "coverage", "box_plot", "pairs", "tukey":
        assert parts[name].footnote.startswith("† Told more")
    legend = [each.get_text() for each in parts["coverage"].figure.legends[0].texts]
    assert ["†" in name for name in legend[:3]] == [False, True, True]


def test_flying_between_coarse_sites_does_not_pass_for_skill(tmp_path):
    coarse = {"stations.sites.spacing_m": 240e3, "stations.count": 3, "time.steps": 2000}
    plan = {"scenario": "haps_mobile", "seeds": 3, "vary": {"learner.kind": ["random", "stay"]}}
    runs = abm.run_study(plan, coarse, tmp_path, report=False)
    means = runs.groupby("learner.kind")[["optimum_share", "on_sites_share"]].mean()
    assert means["optimum_share"]["random"] > 1 > means["on_sites_share"]["random"]
    assert "random gains from flying between the sites" in terminal_text(abm.read_study(tmp_path))


def test_the_optimum_is_drawn_only_where_it_is_known(tmp_path):
    vary = {"users.mobility.kind": ["static", "random_walk"]}
    changes = {"events": [FAILURE | {"for_s": 600}], "time.episodes": 2}
    study(tmp_path, seeds=1, vary=vary, set=changes, overrides=["time.steps=50"])
    series = Series(Findings(files := abm.read_study(tmp_path)))

    before, during, after = files.run(0, 1)["optimum"][:, 1]
    episode = [before] * 20 + [during] * 10 + [after] * 20
    assert during < before and series.bands(0).mean[:, OPTIMUM].tolist() == episode * 2
    assert np.isnan(series.bands(1).mean[:, OPTIMUM]).all()
    solved, dots = files.run(1, 1)["optimum"], series.dots(1).mean[:, OPTIMUM]
    assert solved[:, 1].min() <= np.nanmin(dots) < np.nanmax(dots) <= solved[:, 1].max()
    share = files.figures()["share"]
    assert [line.get_linestyle() for line in share.axes[0].lines[1:3]] == ["-", "None"]
    assert {"Event", "New episode"} <= {each.get_text() for each in share.legends[0].texts}


@pytest.mark.parametrize("columns", [1, 2])
def test_ticks_do_not_collide_beside_a_zero(tmp_path, columns):
    study(tmp_path, seeds=1, vary={"link.delay_s": [0, 1, 10, 3600]}, set=STILL)
    with styled(columns):
        figure, data = trend(Findings(abm.read_study(tmp_path)), "link.delay_s")
    FigureCanvasAgg(figure).draw()
    labels = figure.axes[0].get_xticklabels()
    assert [label.get_text() for label in labels] == ["0", "1", "10", "3,600"]
    boxes = [label.get_window_extent() for label in labels]
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))
    assert (figure.axes[0].get_xlabel(), figure.get_figwidth()) == (
        "Link delay (s)",
        [3.4, 7][columns - 1],
    )
    assert pd.DataFrame(data)["link.delay_s"].tolist() == [0, 1, 10, 3600]


def test_sixteen_curves_differ_without_their_colours():
    assert (
        len({(style["marker"], style["fillstyle"]) for style in map(line_style, range(16))}) == 16
    )
