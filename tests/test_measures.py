"""The measures of a changing crowd, and the rates, on cases with known answers."""

import math

import numpy as np
import pytest

import abm
from abm.analysis import events, measures
from abm.analysis.usage import spread
from abm.report.headline import headline

# Three sites in a row hold 10, 6 and 4 users. The stations stay over the first and the last.
USERS_M = [(0, 50)] * 10 + [(100, 50)] * 6 + [(200, 50)] * 4


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "users.csv"
    path.write_text("x_m,y_m\n" + "".join(f"{x},{y}\n" for x, y in USERS_M))
    scenario = {
        "time": {"step_s": 2, "steps": 500},
        "area": {"shape": "rectangle", "size_m": [200, 100]},
        "users": {"placement": {"kind": "file", "path": str(path)}},
        "stations": {"count": 2, "altitude_m": 30, "start_m": [[0, 50], [200, 50]]},
        "radio": {"semi_axes_m": 30},
        "learner": {"kind": "stay"},
    }
    scenario["stations"]["sites"] = {"spacing_m": 100}
    return lambda overrides=None, full=False: abm.simulate(abm.load(scenario, overrides), full=full)


def failure(**settings):
    return {"events": [{"kind": "failure", "station": 0, **settings}]}


def test_still_users_under_still_stations(run):
    summary = run().summary

    assert summary["shortfall_users"] == 16 - 14
    assert summary["shortfall_share"] == 2 / 16
    assert summary["rarely_served_share"] == 6 / 20
    assert summary["demand_change_per_h"] == 0
    assert not [key for key in summary if key.startswith(("event", "rate"))]


def test_the_shortfall_follows_the_optimum_as_it_moves(run):
    summary = run(failure(at_s=500)).summary

    assert summary["shortfall_users"] == pytest.approx(((16 - 14) + (10 - 4)) / 2, abs=0.01)


def test_there_is_no_shortfall_without_the_optimum(run):
    assert run({"output.optimum_samples": 0}).summary["shortfall_users"] is None


@pytest.mark.parametrize(("episodes", "full"), [(1, True), (9, False)])
def test_stations_that_stay_recover_when_the_failure_ends(run, episodes, full):
    summary = run({**failure(at_s=300, for_s=246), "time.episodes": episodes}, full).summary

    assert summary["event_0_recovery_s"] == 246
    assert summary["event_0_end_recovery_s"] == 0


def test_a_long_episode_is_measured_in_spans(run, monkeypatch):
    monkeypatch.setattr(events, "MOST_SPANS", 72)  # of 7 steps, and a last one of 3

    summary = run(failure(at_s=300, for_s=246)).summary

    assert summary["event_0_recovery_s"] == pytest.approx(246, abs=2 * 7 * 2)


@pytest.mark.parametrize(
    ("at_s", "outcome", "words"),
    [
        (0, "never_recovered", "never came back"),
        (300, "never_recovered", "never came back"),
        (1_000, "after_end", "begins after the run's end"),
        (1e12, "after_end", "begins after the run's end"),
    ],
)
def test_no_return_is_told_from_no_event(run, at_s, outcome, words):
    summary = run(failure(at_s=at_s)).summary

    assert (summary["event_0_outcome"], summary["event_0_recovery_s"]) == (outcome, None)
    assert summary["event_0_cost_user_s"] == 10 * max(0, 1_000 - at_s)
    assert words in " ".join(headline(summary).values())


def test_a_failure_costs_its_users_for_as_long_as_it_lasts(run):
    summary = run(failure(at_s=300, for_s=246)).summary

    levels = [summary[f"event_0_{n}_covered"] for n in ("before", "during", "after", "without")]
    assert levels == [14, 4, 14, 14]
    assert summary["event_0_cost_user_s"] == 10 * 246
    assert summary["event_0_unavoidable_user_s"] == (16 - 10) * 246
    assert summary["event_0_learner_user_s"] == 4 * 246
    assert (summary["event_0_outcome"], summary["event_0_end_outcome"]) == ("recovered", "no_fall")


@pytest.mark.parametrize(("event_runs", "runs"), [(0, 0), (2, 1), (3, 3)])
def test_many_events_share_one_run_without_them_all(run, event_runs, runs):
    spans = [(0, 100, 200), (1, 200, 200), (0, 600, 50), (0, 5_000, 10)]
    failures = [{"kind": "failure", "station": n, "at_s": a, "for_s": b} for n, a, b in spans]

    result = run({"events": failures, "output.event_runs": event_runs})

    without, summary = result.table("without"), result.summary
    assert (0 if without is None else without["event"].nunique()) == runs
    assert summary["event_costs_shared"] == (runs == 1)
    # Sharing a run, the first two split the 14 users whom they lose together for 100 s.
    expected = {0: [None] * 3, 1: [1_000 + 700, 700 + 400, 500], 3: [2_000, 800, 500]}[runs]
    assert [summary[f"event_{n}_cost_user_s"] for n in range(4)] == [*expected, 0]
    assert len([name for name in result.figures() if name.startswith("event")]) == runs


def test_the_figures_of_each_span_add_up(run):
    lines = headline(run(failure(at_s=500)).summary, brief=False)

    assert lines["Best on the sites, final"] == "10.0 users (proved)"
    assert lines["Covered, final"].startswith("4.0 users")
    assert lines["Shortfall, final"] == "6.0 users"
    assert lines["Shortfall, whole last episode"] == "4.0 users (best 13.0, covered 9.0)"


def test_a_crowd_is_lost_for_as_long_as_it_travels(run):
    """All go to the first site at 1 m/s. Four leave the last footprint, and six are too far."""
    crowd = {"kind": "crowd", "at_s": 200, "for_s": 400, "share": 1, "speed_m_s": 1}
    crowd |= {"centre_m": [1, 50], "sigma_m": 0.001}

    summary = run({"events": [crowd]}).summary

    # Those six come within 30 m after 70 s. On the way home, the four come within 30 m of theirs.
    assert summary["event_0_recovery_s"] == pytest.approx(70, abs=2)
    assert summary["event_0_end_recovery_s"] == pytest.approx(169, abs=2)


def test_noise_is_neither_a_fall_nor_a_recovery():
    noise = np.tile([-25, 25], 50)
    fallen = noise + np.repeat([10, -20, 10], [10, 50, 40])

    assert events.recovery(10 + noise, falls_within=20, window=10) == 0
    assert events.recovery(fallen, falls_within=20, window=10) == pytest.approx(60, abs=3)
    assert events.recovery(fallen, falls_within=2, window=10) == 0
    assert events.recovery(fallen[:59], falls_within=20, window=10) is None


def test_a_lucky_spell_is_no_recovery():
    margin = np.repeat([-20, 5, -20, 10], [20, 15, 25, 40])

    assert events.recovery(margin, falls_within=80, window=10) == 60


def test_demand_changes_only_by_the_net_flow():
    def demand(*x_m):
        users_m = np.column_stack([x_m, x_m])
        return measures.demand_map(users_m, np.array([30, 30]), (10, 10))

    assert measures.demand_change(demand(1, 11, 21, 22), demand(12, 2, 30, 21)) == 0
    assert measures.demand_change(demand(1, 11, 21, 22), demand(1, 11, 21, 2)) == 1 / 4
    assert measures.demand_change(demand(1, 11, np.nan, np.nan), demand(1, 11, 21, 2)) == 2 / 4


def test_a_drifting_crowd_changes_at_the_rate_of_a_shifted_normal():
    """Shifted by d, a normal law differs from itself by erf(d / √8 σ) in total variation."""
    placement = {"kind": "clusters", "clusters": 1, "sigma_m": 20e3, "inner_share": 0}
    overrides = {
        "users": {"count": 20_000, "placement": placement},
        "users.mobility": {"kind": "drift", "speed_m_s": 0, "group_speed_m_s": 4},
        "stations.sites.spacing_m": 10e3,
        "time.steps": 200,
        "output.optimum_samples": 0,
    }

    summary = abm.simulate(abm.load("haps_mobile", overrides), full=False).summary

    expected = math.erf(4 * 3_600 / (math.sqrt(8) * 20e3))
    assert summary["demand_change_per_h"] == pytest.approx(expected, rel=0.04)


def test_rates_share_each_stations_band(run):
    result = run({"radio": {"kind": "free_space"}})

    # 30 dBm, 69.59 dB lost over 30 m at 2.4 GHz, and noise of −120.99 dBm in 200 kHz.
    snr_db = 30 - 69.594 + 120.990
    whole_bit_s = 200e3 * math.log2(1 + 10 ** (snr_db / 10))
    rates, summary = result.table("rates"), result.summary
    expected_bit_s = [whole_bit_s / 10] * 10 + [0] * 6 + [whole_bit_s / 4] * 4
    assert rates["rate_bit_s"].tolist() == pytest.approx(expected_bit_s, rel=1e-4)
    assert rates["sinr_db"].dropna().tolist() == pytest.approx([snr_db] * 14, abs=0.002)
    assert summary["rate_mean_bit_s"] == pytest.approx(2 * whole_bit_s / 20, rel=1e-4)
    assert summary["rate_p5_bit_s"] == 0
    assert summary["rate_jain"] == pytest.approx(4 / (20 * (1 / 10 + 1 / 4)))
    assert summary["served_rate_p5_bit_s"] == pytest.approx(whole_bit_s / 10, rel=1e-4)
    assert summary["served_rate_jain"] == pytest.approx(4 / (14 * (1 / 10 + 1 / 4)))


def test_a_failed_station_neither_serves_nor_interferes(run):
    radio = {"kind": "free_space", "beam_deg": 170, "min_sinr_db": 0}

    both, alone = (run({"radio": radio, **more}).table("rates") for more in ({}, failure(at_s=0)))

    assert both["sinr_db"].iloc[-1] == pytest.approx(
        10 * math.log10((200**2 + 30**2) / 30**2), 1e-4
    )
    assert alone["sinr_db"].iloc[-1] == pytest.approx(81.4, abs=0.01)
    assert (alone["station"] == 1).all()


def test_rates_with_nobody_served_are_zero_or_unknown(run):
    overrides = {"radio": {"kind": "free_space"}, "stations.start_m": [[50, 0], [150, 0]]}

    summary = run(overrides).summary

    assert summary["rate_mean_bit_s"] == 0
    assert summary["rate_jain"] is summary["served_rate_mean_bit_s"] is None


def test_jains_index_runs_from_one_over_n_to_one():
    assert spread(np.array([3.0, 0, 0, 0]), np.ones(4, int)).jain == 1 / 4
    assert spread(3.0 * np.arange(4), np.arange(4)) == (3, 3, 1)


def test_demand_is_compared_though_the_sites_are_a_metre_apart_in_a_wide_area(save):
    """A cell for each spacing would take 300 GB."""
    path = save("x_m,y_m\n0,0\n1,0\n200000,200000\n200001,200000\n")
    users = {"placement": {"kind": "file", "path": path}, "mobility": {"kind": "static"}}
    stations = {"count": 1, "sites": {"path": path}}
    tables = {"users": users, "stations": stations, "time": {"steps": 4}}
    assert abm.simulate(tables).summary["demand_change_per_h"] == 0
