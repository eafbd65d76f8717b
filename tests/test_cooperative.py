"""cooperative's filter against the textbook's, and what its planner can do."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_learners import town

import abm
from abm.learning.cooperative import flow, kalman, trials
from abm.learning.cooperative.cycle import period_of
from abm.learning.cooperative.footprints import ENTRY, FOOTPRINT, lay, weigh
from abm.learning.cooperative.layout import lay_out
from abm.learning.cooperative.peers import padded_profiles_m, remember, unheard_peers
from abm.state import UNHEARD, hovering

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


@pytest.fixture(scope="module")
def briefing():
    """24 by 16 cells of 10 m, in two tiles."""
    return abm.CoverageModel(town("stay"), **{"area.size_m": [240, 160]}).learners[0].briefing


def row_of(layout, *discs_m, marginal=False):
    h, prints = np.zeros(400, ENTRY), np.zeros(len(discs_m), FOOTPRINT)
    for shape, (x_m, y_m, radius_m) in zip(prints, discs_m, strict=True):
        lay(shape, layout.grid, float(x_m), float(y_m), float(radius_m), float(radius_m))
    return h[: weigh(h, layout.grid, prints[0], prints[1:], marginal)]


def test_a_correction_is_the_textbook_kalman_update(briefing):
    from scipy.linalg import block_diag

    layout = lay_out(briefing)
    mean = layout.even * np.random.default_rng(1).uniform(0.5, 2, len(layout.even))
    covariance, row = np.tile(layout.prior, (2, 1)), row_of(layout, (117, 83, 20))
    h = np.bincount(row["cell"], row["share"], len(mean))
    p, d = block_diag(layout.prior, layout.prior), mean + layout.floor
    noise = 1 + 0.2**2 + (h * (1 - h) * mean * (1 + kalman.CLUMPING * mean)).sum()
    gain = p @ (d * h) / ((d * h) @ p @ (d * h) + noise)
    expected_mean, expected = mean + d * gain * (20 - h @ mean), p - np.outer(gain, (d * h) @ p)

    kalman.correct(mean, layout.floor, covariance, row, 20.0, False)

    np.testing.assert_allclose(mean, expected_mean, rtol=1e-5)
    in_tiles = block_diag(*[np.ones_like(layout.prior)] * 2)
    np.testing.assert_allclose(block_diag(*np.split(covariance, 2)), expected * in_tiles, atol=1e-6)


@given(st.floats(0, 50), st.floats(15, 30))
def test_footprints_weigh_as_much_as_their_areas(briefing, apart_m, radius_m):
    layout, own, other = lay_out(briefing), (100, 80, 20), (100 + apart_m, 83, radius_m)
    x_m, y_m = np.mgrid[60:200:0.5, 40:120:0.5]
    mine, theirs = (np.hypot(x_m - x, y_m - y) / r for x, y, r in (own, other))
    served_m2 = ((mine <= 1) & (mine < theirs)).sum() / 4
    added_m2 = ((mine <= 1) & (theirs > 1)).sum() / 4
    # Edges are a cell wide, so where two run together a sixth of the footprint is in question.
    for marginal, area_m2 in (False, served_m2), (True, added_m2):
        shares = row_of(layout, own, other, marginal=marginal)["share"]
        assert 100 * shares.sum() == pytest.approx(area_m2, abs=np.pi * 20**2 / 5)
    assert 100 * row_of(layout, own)["share"].sum() == pytest.approx(np.pi * 20**2, rel=0.03)


def test_the_flow_finds_the_velocity_of_a_crowd(briefing):
    layout, truth = lay_out(briefing), np.array([0.06, -0.03])

    def crowd(hops):
        apart = np.indices(layout.cells.shape).T - (6, 11) - hops * truth
        mean = np.empty(layout.cells.size)
        mean[layout.cells] = 20 * np.exp(-(apart**2).sum(axis=2).T / 4)
        return mean

    velocity = np.zeros((2, *layout.cells.shape))
    for hop in range(1, 101):
        predicted = flow.advect(crowd(hop - 1), velocity, layout.cells, 1.0)
        flow.steer(velocity, crowd(hop), predicted, layout.floor, layout.cells, 0.01, 1.0)
    np.testing.assert_allclose(velocity[:, 12, 8], truth, atol=0.015)


@given(st.floats(15, 150), st.floats(0.3, 0.7))
def test_a_period_is_found_in_noise(period, duty):
    series = 100 + 40 * (np.arange(1000) / period % 1 < duty)
    series = series + np.random.default_rng(1).normal(0, 8, 1000)
    assert period_of(series, 0.6) == pytest.approx(period, rel=0.01)


def test_no_period_is_found_in_noise_a_trend_or_a_constant():
    noise = np.random.default_rng(1).normal(0, 20, 1000)
    for series in 100 + noise, np.arange(1000) + noise, np.full(1000, 7.0), np.zeros(1000):
        assert period_of(series, 0.6) is None


def test_it_finds_the_day_and_a_frozen_policy_keeps_to_it(tmp_path):
    changes = {"learner.kind": "cooperative", "time.steps": 12_000, "output.optimum_samples": 0}
    run = abm.simulate(abm.load("haps_commute", changes), tmp_path)
    assert run.policy["station_0/cycle"][0] == pytest.approx(86_400, rel=0.02)

    policy = {"path": tmp_path / "policy.npz", "frozen": True}
    frozen = abm.CoverageModel(run.settings, policy=policy).record(2 * 1440)
    noon, midnight = frozen[1440 + 720], frozen[-1]
    assert noon["served"].sum() > 0.85 * 500
    assert set(noon["site"]) != set(midnight["site"])


def test_it_shares_a_crowd_that_is_too_large_for_one_station():
    crowd = {"count": 90, "placement": {"kind": "clusters", "clusters": 1, "sigma_m": 5}}
    scenario = abm.load(town("cooperative", 10, 400, users=crowd), {"stations.capacity": 30})
    runs = [abm.CoverageModel(scenario, seed, **{"stations.free": True}) for seed in range(1, 11)]
    assert np.mean([run.record(400)["served"][200:].sum(axis=1) for run in runs]) > 80


def test_a_policy_of_release_0_1_0_keeps_its_users_where_they_were():
    path = FORMAT_1 / "policies" / "cooperative.npz"
    changes = {"learner": {"kind": "cooperative", "fade_s": 900}, "policy": {"path": str(path)}}
    model = abm.CoverageModel(abm.load(FORMAT_1 / "scenario.toml", changes))
    with np.load(path) as saved:
        users = saved["station_1/users"]
    # That release's cells were half a footprint wide, with the middle one on the middle site.
    cells = np.indices(users.shape).reshape(2, -1).T / 2 - 2
    sites = (model.world.sites.positions_m - (100e3, 60e3)) / (60e3, 38e3)
    shares = (1.5 - ((sites[:, None] - cells) ** 2).sum(axis=2)).clip(0, 1)
    within = (abs(cells) <= (100 / 60, 60 / 38)).all(axis=1)
    expected = shares @ (users.ravel() * within)
    np.testing.assert_allclose(
        model.learners[1].site_values(), expected, atol=0.15 * expected.max()
    )
    assert model.record(120)["served"].any()


def test_a_rare_speaker_is_remembered_for_longer_than_a_frequent_one(briefing):
    peers, profiles_m = unheard_peers(briefing), padded_profiles_m(briefing)

    def hear(time_s, speakers):
        heard = UNHEARD.repeat(3)
        heard[speakers] = hovering(np.zeros((1, 2)), 30)
        remember(peers, profiles_m, heard, float(time_s), 0.0)
        return peers["known"].tolist()

    for time_s in range(501):
        hear(time_s, [0, 1, 2] if time_s % 5 == 0 else [0, 1])
    assert hear(501, [0]) == [True, True, True]
    assert hear(502, [0]) == [True, False, True]
    assert hear(515, [0]) == [True, False, True]
    assert hear(540, [0]) == [True, False, False]


def test_it_fills_in_for_a_station_that_has_gone_to_charge(tmp_path):
    """Of two crowds, the larger should keep a drone, whichever of the two is away."""
    users_m = np.repeat([[150, 150], [650, 150]], [80, 20], axis=0)
    users_m = users_m + np.random.default_rng(1).uniform(-30, 30, users_m.shape)
    np.savetxt(tmp_path / "users.csv", users_m, "%.1f", ",", header="x_m,y_m", comments="")
    changes = {"area.size_m": [800, 300], "stations.count": 2}
    changes["users"] = {"placement": {"kind": "file", "path": str(tmp_path / "users.csv")}}
    changes["stations.airframe.chargers_m"] = [[400, 150]]
    run = abm.CoverageModel("drones_battery", **changes).record(2160)[720:]

    for station in range(2):
        is_alone = run["up"][:, station] & ~run["up"][:, 1 - station]
        assert is_alone.sum() > 200
        # It takes two missed broadcasts and a flight, out of an absence of about 20 minutes.
        assert (run["served"][is_alone, station] >= 75).mean() > 0.7


def test_a_trial_gains_nothing_from_a_neighbours_users(briefing):
    peers, states = unheard_peers(briefing), hovering(np.array([[50, 50], [80, 50], [200, 50]]), 30)
    points, parts = np.full((8, 4), -1e9), np.zeros((3, 8), np.float32)
    for time_s, counts in enumerate([(10, 30, 7), (25, 15, 90)]):
        states["served"] = counts
        remember(peers, padded_profiles_m(briefing), states, float(time_s), 0.0)
        here = np.array([2.5 + time_s / 10, 2.5, 0, time_s])
        near, totals = trials.note(points, parts, here, peers, 0, time_s - 1.0)
    assert near[:, 0].tolist() == [2.6, 2.5]
    assert totals.tolist() == [40, 40]

    peers["sent_s"][1] = 0
    assert not len(trials.note(points, parts, here, peers, 0, 0.0)[0])


@given(st.integers(0, 1000))
def test_a_trial_goes_to_the_textbook_gaussian_process_s_best_point(seed):
    rng = np.random.default_rng(seed)
    known, counts = rng.random((12, 4)) * (0.3, 0.3, 0.3, 20), rng.uniform(0, 10, 12)
    best = trials.most_promising(known, counts, 3, 0.001, 1.0, seed)

    points = np.vstack([known, [(*at[:3], known[0, 3]) for at in (*known, best)]])
    gaps = points[:, None] - known
    k = np.exp(-np.sqrt((gaps[..., :3] ** 2).sum(axis=2) + 0.001 * abs(gaps[..., 3])) / 0.3)
    weights = np.linalg.solve(k[:12] + 0.01 * np.eye(12), k[12:].T).T
    sds = counts.std() * np.sqrt(1.01 - (weights * k[12:]).sum(axis=1))
    bounds = weights @ (counts - counts.mean() + counts.std()) + sds
    assert bounds[-1] >= bounds.max() - 1e-5
