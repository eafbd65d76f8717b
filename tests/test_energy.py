"""Airframes, batteries and chargers, against published values, closed forms and the books."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import abm
import abm.env
from abm.report.study.answer import terminal_text
from abm.scenario import KINDS
from abm.state import CHARGING, INBOUND, LANDED, ON_STATION, OUTBOUND, WAITING

HOVER_W = 168.49  # Zeng, Xu and Zhang (2019): P₀ + Pᵢ


class Orders(abm.Learner):
    """Gives each order once, or, with none, any order at all."""

    class Settings(abm.Settings):
        orders: tuple[tuple[float, ...] | str, ...] = ()

    def setup(self):
        self.left, self.seen = list(self.settings.orders), []

    def choose(self, seen):
        self.seen.append(seen)
        if self.settings.orders:
            return self.left.pop(0) if self.left else None
        point_m = tuple(self.rng.uniform((0, 0, 0), (*self.briefing.size_m, 600)))
        return self.random.choice([point_m, point_m, point_m, None, None, "charge"])


@pytest.fixture(autouse=True, scope="module")
def own_kinds():
    with pytest.MonkeyPatch.context() as patch:
        for family in ("learner", "airframe"):
            patch.setitem(KINDS, family, dict(KINDS[family]))
        type("Orders", (Orders,), {}, kind="orders")
        yield


def scenario(airframe, overrides=None):
    tables = {
        "time": {"step_s": 10, "steps": 400},
        "area": {"size_m": [20e3, 5e3]},
        "users": {"count": 60},
        "stations": {
            "start_m": [[1000, 1000]],
            "altitude_m": 100,
            "altitude_range_m": [20, 500],
            "free": True,
            "speed_m_s": 18.3,
            "climb_m_s": 5,
            "airframe": {"kind": "rotary"} | airframe,
        },
        "radio": {"semi_axes_m": 1500},
        "learner": {"kind": "stay"},
        "output": {"optimum_samples": 0},
    }
    return abm.load(tables, overrides)


def run(airframe, overrides=None):
    model = abm.CoverageModel(scenario(airframe, overrides))
    return model, model.record(10**6)


def ordered(*orders):
    return {"learner": {"kind": "orders", "orders": list(orders)}}


def power_w(airspeed_m_s):
    """The paper's formula as it is printed, with its values."""
    v = airspeed_m_s
    induced = math.sqrt(math.sqrt(1 + v**4 / (4 * 4.03**4)) - v**2 / (2 * 4.03**2))
    drag = 0.6 * 1.225 * 0.05 * 0.503 * v**3 / 2
    return 79.86 * (1 + 3 * v**2 / 120**2) + 88.63 * induced + drag


def test_the_rotary_wing_meets_the_reference_values():
    curve = abm.CoverageModel(scenario({})).world.lead.airframe.power_w
    least = minimize_scalar(curve, bounds=(1, 40))
    longest = minimize_scalar(lambda v: curve(v) / v, bounds=(1, 40))
    found = curve(0), least.x, least.fun, longest.x, longest.fun
    # Half the last printed digit.
    assert found == pytest.approx((HOVER_W, 10.21, 126.01, 18.30, 8.83), abs=0.005)
    given_none = abm.load("drones_4", {"stations.airframe.kind": "rotary"})
    assert given_none.stations.speed_m_s == 18.3


def test_a_heavier_drone_follows_momentum_theory():
    curve = abm.CoverageModel(scenario({"weight_n": 80})).world.lead.airframe.power_w
    assert curve(0) == pytest.approx(79.86 + 88.63 * 4**1.5)


@pytest.mark.parametrize(
    ("to_m", "wind_m_s", "time_s", "airspeed_m_s"),
    [
        ((4000, 1000, 100), (0, 0), 3000 / 18.3, 18.3),
        ((4000, 1000, 100), (-8, 0), 3000 / 10.3, 18.3),
        ((4000, 1000, 100), (8, 0), 3000 / 26.3, 18.3),
        ((1000, 4000, 100), (8, 0), 3000 / math.sqrt(18.3**2 - 8**2), 18.3),
        ((1300, 1000, 475), (0, 3), 75, 5),  # the climb sets the time
    ],
)
def test_a_flight_costs_its_power_and_its_climb(to_m, wind_m_s, time_s, airspeed_m_s):
    airframe = {"wind_m_s": wind_m_s, "payload_w": 30}
    result = abm.simulate(scenario(airframe, ordered(to_m) | {"time.steps": 61}))
    flown = result.stations[["x_m", "y_m", "altitude_m"]].to_numpy()
    assert np.argmax((flown == to_m).all(axis=1)) == math.ceil(time_s / 10)
    joules = power_w(airspeed_m_s) * time_s + 20 * (to_m[2] - 100)
    joules += power_w(math.hypot(*wind_m_s)) * (600 - time_s)
    assert result.summary["propulsion_wh"] == pytest.approx(joules / 3600, rel=1e-6)
    assert result.summary["payload_wh"] == pytest.approx(5)
    user_hours = result.steps["covered"].sum() * 10 / 3600
    per_kwh = 1000 * user_hours / (joules / 3600 + 5)
    assert result.summary["user_hours_per_kwh"] == pytest.approx(per_kwh, rel=1e-6)
    assert "battery_wh" not in result.stations


points = st.tuples(st.floats(0, 20e3), st.floats(0, 5e3))


@settings(max_examples=80)
@given(
    step_s=st.sampled_from([0.7, 7, 60, 333, 1500, 86_400]),
    battery_wh=st.floats(8, 150),
    reserve=st.sampled_from([0, 0.1, 0.4]),
    chargers_m=st.lists(points, max_size=3),
    wind_m_s=st.tuples(st.floats(-12, 12), st.floats(-12, 12)),
    staggered=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_orders_keep_the_books_closed_and_the_reserve_whole(
    step_s, battery_wh, reserve, chargers_m, wind_m_s, staggered, seed
):
    airframe = {"battery_wh": battery_wh, "reserve_share": reserve, "wind_m_s": wind_m_s}
    airframe |= {"chargers_m": chargers_m, "charger_places": 1, "payload_w": 40, "charge_w": 900}
    airframe["staggered"] = staggered and bool(chargers_m)
    # They start over a charger, from where the way down leaves any of these reserves whole.
    start_m = [chargers_m[0] if chargers_m else (1000, 1000)] * 3
    failure = {"kind": "failure", "station": 1, "at_s": 30 * step_s, "for_s": 100 * step_s}
    overrides = {"time.step_s": step_s, "stations.start_m": start_m, "events": [failure]}
    model, rows = run(airframe, overrides | ordered() | {"seed": seed})

    left_wh, duty, books = rows["battery_wh"], rows["duty"], model.world.flights.crafts
    used_wh = books["propulsion_wh"] + books["payload_wh"]
    assert left_wh[0] + books["charged_wh"] - used_wh == pytest.approx(left_wh[-1], abs=1e-6)
    assert rows["power_w"].sum(axis=0) * step_s / 3600 == pytest.approx(used_wh)
    assert left_wh.min() >= max(0, reserve * battery_wh - 1e-6)
    assert left_wh.max() <= battery_wh
    gains_wh = np.diff(left_wh, axis=0)
    assert np.array_equal(gains_wh > 0, duty[:-1] == CHARGING)
    assert not (duty[30:130, 1] == CHARGING).any()
    assert gains_wh.max() <= 900 * step_s / 3600 + 1e-9

    assert (rows["altitude_m"][np.isin(duty, (WAITING, CHARGING, LANDED))] == 0).all()
    assert not rows["served"][duty != ON_STATION].any()
    assert not rows["up"][30:130, 1].any()
    assert np.array_equal(rows["up"][130:], duty[130:] == ON_STATION)
    places = rows["x_m"] + 1j * rows["y_m"]
    pads = [complex(*each) for each in chargers_m]
    assert np.isin(places[duty == CHARGING], pads).all()
    for pad in pads:
        assert ((duty == CHARGING) & (places == pad)).sum(axis=1).max() <= pads.count(pad)
    assert (np.abs(np.diff(places, axis=0) / step_s) <= 18.3 + math.hypot(*wind_m_s) + 1e-6).all()


ROTA = {"battery_wh": 100, "chargers_m": [[1000, 2830], [19e3, 1000]], "payload_w": 10}


def cycle_s():
    """Return the closed form's times for a post 1,830 m from its charger: there, and in all."""
    transit_j = 2 * power_w(18.3) * 100 + 20 * 100
    serving_s = (90 * 3600 - transit_j) / (HOVER_W + 10)
    return serving_s, serving_s + 2 * 100 + 90 * 3600 / 300


def test_a_station_turns_with_just_enough_and_returns_to_its_post():
    _, rows = run(ROTA, {"time.step_s": 1, "time.steps": 8000})
    duty, left_wh = rows["duty"][:, 0], rows["battery_wh"][:, 0]
    changes = np.flatnonzero(np.diff(duty)) + 1
    assert duty[changes[:4]].tolist() == [INBOUND, CHARGING, OUTBOUND, ON_STATION]
    assert 10 <= left_wh.min() < 10 + (HOVER_W + 10) / 3600
    assert rows[["x_m", "y_m", "altitude_m"]][changes[3], 0].item() == (1000, 1000, 100)
    times_s = changes[4] - changes[3], changes[7] - changes[3]
    assert times_s == pytest.approx(cycle_s(), abs=2)


@pytest.mark.parametrize(("count", "places"), [(6, 9), (7, 9), (8, 9), (9, 2)])
def test_a_rota_agrees_with_the_closed_form(count, places):
    airframe = ROTA | {"staggered": True, "charger_places": places}
    overrides = {"stations.start_m": [[1000, 1000]] * count, "time.steps": 8000}
    summary = abm.simulate(scenario(airframe, overrides), full=False).summary
    serving_s, whole_s = cycle_s()
    expected = min(count * serving_s / whole_s, places * serving_s / 1080)
    assert summary["final_on_station"] == pytest.approx(expected, rel=0.015)
    if places == 9:
        assert summary["fewest_on_station"] == int(expected)


def test_a_learner_hears_the_charges_and_may_charge_sooner():
    overrides = ordered((1000, 1000), "charge") | {"stations.start_m": [[1000, 1000]] * 2}
    model, rows = run(ROTA, overrides)
    expected_wh = 100 - (HOVER_W + 10) * 10 / 3600
    assert model.learners[0].seen[1].batteries_wh == pytest.approx([expected_wh] * 2)
    assert rows["duty"][:3, 0].tolist() == [ON_STATION, ON_STATION, INBOUND]
    assert rows["battery_wh"][:25].min() > 90


@pytest.mark.parametrize("chargers_m", [[], [[19e3, 1000]]])
def test_with_no_charger_in_reach_it_lands_for_good(chargers_m, tmp_path):
    result = abm.simulate(scenario({"battery_wh": 20, "chargers_m": chargers_m}, ordered("charge")))
    assert result.summary["landed_for_good"] == 1
    assert result.summary["first_landing_s"] == pytest.approx(18 * 3600 / HOVER_W, abs=10)
    last = result.stations.iloc[-1]
    assert last[["x_m", "y_m", "altitude_m", "served"]].tolist() == [1000, 1000, 0, 0]
    assert 2 <= last["battery_wh"] < 2.5
    if chargers_m:
        page = result.write_report(tmp_path).read_text("utf-8")
        assert "Landed for good" in page
        assert "6.33 min" in page
        assert "able to serve" in page


def test_each_episode_begins_with_full_batteries_and_free_chargers():
    overrides = {"stations.start_m": [[1000, 1000]] * 3, "time.steps": 220, "time.episodes": 2}
    _, rows = run(ROTA | {"charger_places": 1}, overrides)
    assert rows["duty"][219].tolist() == [CHARGING, WAITING, WAITING]
    assert rows[:220].tolist() == rows[220:].tolist()


def failing(at_s, for_s=None):
    return {"events": [{"kind": "failure", "station": 0, "at_s": at_s, "for_s": for_s}]}


def test_a_failure_only_puts_off_a_drone_that_is_holding_its_post():
    _, plain = run(ROTA)
    _, rows = run(ROTA, failing(500, 1000))
    fields = ["x_m", "y_m", "altitude_m", "battery_wh", "duty"]
    assert CHARGING in plain["duty"][:300]
    assert np.delete(rows, slice(51, 151), axis=0)[fields].tolist() == plain[:300][fields].tolist()
    assert not rows["power_w"][51:151].any()


def test_a_failed_drone_finishes_its_flight_with_its_payload_off():
    model, rows = run({"payload_w": 36}, failing(50) | ordered((2830, 1000)))
    totals = model.world.flights.crafts[0]
    assert rows["x_m"][-1] == 2830
    assert totals["propulsion_wh"] == pytest.approx(power_w(18.3) * 100 / 3600)
    assert totals["payload_wh"] == pytest.approx(36 * 50 / 3600)


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_station_that_is_out_gives_up_its_charger(is_removed):
    overrides = {"stations.start_m": [[1000, 1000]] * 2} | (
        {} if is_removed else failing(2000, 500)
    )
    model = abm.CoverageModel(scenario(ROTA | {"charger_places": 1}, overrides))
    assert model.record(200)["duty"][-1].tolist() == [CHARGING, WAITING]
    if is_removed:
        model.stations[0].remove()
    rows = model.record(200)
    # The other takes the 90 Wh at 300 W; the first has then lost its turn.
    assert (rows["duty"][:108] == (WAITING, CHARGING)).all()
    assert np.ptp(rows["battery_wh"][:108, 0]) == 0
    assert rows["duty"][110, 0] == (WAITING if is_removed else CHARGING)


def test_a_removed_station_stops_at_once_and_for_all_episodes():
    model = abm.CoverageModel(scenario(ROTA, ordered((9000, 1000)) | {"time.episodes": 2}))
    before = model.record(3)[-1]
    model.stations[0].remove()
    rows = model.record(10**6)
    assert (rows["x_m"][:397] == before["x_m"]).all() and not rows["power_w"].any()
    assert model.world.flights.crafts["propulsion_wh"] == pytest.approx(power_w(18.3) * 20 / 3600)


def test_a_failed_station_is_not_on_station():
    summary = abm.simulate(scenario({"battery_wh": 1000}, failing(1000))).summary
    assert summary["on_station_share"] == 100 / 400 and summary["final_on_station"] == 0


@pytest.mark.parametrize("is_metered", [False, True])
def test_bits_per_joule_is_the_shannon_rate_over_the_power(is_metered, save):
    """One drone over one spot gives its whole band, however many people share it."""
    placement = {"kind": "file", "path": str(save("x_m,y_m\n1000,1000\n"))}
    users = {"count": 5, "people": 400, "active_share": 0.5, "placement": placement}
    overrides = {"users": users, "radio": {"kind": "free_space"}, "output.service": is_metered}
    summary = abm.simulate(scenario({"payload_w": 30}, overrides)).summary
    snr = (299_792_458 / 2.4e9 / (4 * math.pi * 100)) ** 2 / (10**-20.4 * 200e3)
    expected = 200e3 * math.log2(1 + snr) / (HOVER_W + 30)
    assert summary["bits_per_joule"] == pytest.approx(expected)
    # Step 0 is served, and comes before anything is drawn.
    whole = pytest.approx(expected * 400 / 399) if is_metered else None
    assert summary.get("run_bits_per_joule") == whole


def test_a_drone_has_its_usual_altitude_before_the_area_is_fitted(save):
    placement = {"kind": "file", "path": str(save("x_m,y_m\n0,0\n2000,2000\n"))}
    tables = {"users": {"placement": placement}, "radio": {"kind": "free_space"}}
    drones = abm.load(tables, {"stations.airframe.kind": "rotary"}).stations
    assert drones.sites.spacing_m == (57, 57)  # 100 m × tan 30°, rounded down


def test_other_fleets_fly_as_they_would_alone():
    ideal = {"count": 2, "speed_m_s": 9, "altitude_m": 50, "learner": {"kind": "random"}}
    _, beside = run(ROTA, {"fleets.free": ideal})
    _, alone = run({"kind": "ideal"}, {"fleets.free": ideal})
    assert np.array_equal(beside["x_m"][:, 1:], alone["x_m"][:, 1:])
    assert np.isnan(beside["battery_wh"][:, 1:]).all()


def test_the_objective_charges_for_power():
    _, rows = run(ROTA, {"objective.cost_per_w": 0.01})
    assert rows["objective"] == pytest.approx(rows["served"] - 0.01 * rows["power_w"])
    assert rows["power_w"][1, 0] == pytest.approx(HOVER_W + 10)


@pytest.mark.parametrize(
    ("airframe", "words"),
    [
        ({"wind_m_s": [15, 20]}, "wind_m_s.*25 m/s.*18.3 m/s cannot beat"),
        ({"chargers_m": [[0, 0]]}, "battery_wh.*missing"),
        ({"battery_wh": 9, "staggered": True}, "staggered.*add chargers_m"),
        ({"kind": "solar", "battery_wh": 9}, "area.latitude_deg.*missing"),
        ({"kind": "solar", "date": "21.12.2027"}, "date.*2027-12-21"),
    ],
)
def test_what_cannot_fly_is_refused(airframe, words):
    with pytest.raises(abm.InputError, match=words):
        scenario(airframe)


def test_an_own_airframe_is_its_power_curve():
    class Flat(abm.PoweredAirframe, kind="flat"):
        def power_w(self, airspeed_m_s):
            return 360 - 10 * airspeed_m_s

    _, rows = run({"kind": "flat", "battery_wh": 100})
    assert rows["battery_wh"][50, 0] == pytest.approx(50)
    with pytest.raises(abm.InputError, match=r"Flat\.power_w.*positive"):
        scenario({"kind": "flat"}, {"stations.speed_m_s": 40})


def test_a_study_with_batteries_is_not_ranked_by_its_share(tmp_path):
    study = {"scenario": "drones_battery", "seeds": 1, "measure": "optimum_share"}
    study |= {"set": {"time.steps": 20}, "vary": {"learner.kind": ["stay", "random"]}}
    abm.run_study(study, out=tmp_path / "study", workers=1, report=False)
    answer = terminal_text(abm.read_study(tmp_path / "study"))
    assert "ranks them, in place of optimum_share" in answer


def test_the_bundled_study_finds_that_seven_drones_keep_four_on_station():
    runs = abm.run_study("rota", seeds=1, workers=1).set_index("stations.count")
    # Each leg takes the 25 s of the climb, or a little more, at about 150 W.
    serving_s = (90 * 3600 - 2 * 27 * 150 - 20 * 100) / (HOVER_W + 10)
    counts, found = runs.index.to_numpy(float), runs["final_on_station"].to_numpy()
    expected = np.minimum(counts * serving_s / (serving_s + 54 + 1080), 3 * serving_s / 1080)
    assert found == pytest.approx(expected, rel=0.02)
    assert counts[found >= 4].min() == 7


def test_no_action_in_an_environment_strands_a_station():
    env = abm.env.parallel_env("drones_battery", {"time.steps": 1200}, actions="velocity")
    env.reset(seed=1)
    for agent in env.agents:
        env.action_space(agent).seed(1)
    duties = set()
    while env.agents:
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        assert min(each.battery_wh for each in env.model.stations) >= 10 - 1e-9
        duties |= {each.duty for each in env.model.stations}
    assert "charging" in duties and "landed for good" not in duties
