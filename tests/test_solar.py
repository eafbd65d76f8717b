"""The sun against a library's, and the solar wing against closed forms and the books."""

import datetime
import math

import astral.sun
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm
from abm.state import LANDED, ON_STATION, PAYLOAD_OFF
from abm.world.airframe.solar import air_kg_m3
from abm.world.energy.sun import day_number, sine_of_elevation

STILL = {"learner.kind": "stay", "users.count": 50}


def run(overrides):
    model = abm.CoverageModel(abm.load("haps_solar", STILL | overrides))
    return model, model.record(10**6)


@given(
    date=st.dates(datetime.date(1990, 1, 1), datetime.date(2060, 1, 1)),
    hour=st.floats(0, 24),
    latitude_deg=st.floats(-89, 89),
    longitude_deg=st.floats(-180, 180),
)
def test_the_sun_stands_where_astral_has_it(date, hour, latitude_deg, longitude_deg):
    midnight = datetime.datetime.combine(date, datetime.time(), datetime.UTC)
    universal = midnight + datetime.timedelta(hours=hour - longitude_deg / 15)
    observer = astral.Observer(latitude_deg, longitude_deg)
    expected_deg = astral.sun.elevation(observer, universal, with_refraction=False)
    day = day_number(date.isoformat(), hour, longitude_deg)
    sine = sine_of_elevation(day, latitude_deg, longitude_deg)
    assert math.degrees(math.asin(sine)) == pytest.approx(expected_deg, abs=0.03)


def test_the_wing_meets_the_reference_values():
    wing = abm.CoverageModel(abm.load("haps_solar", STILL)).world.lead.airframe
    # The U.S. Standard Atmosphere, 1976.
    densities = [air_kg_m3(each_m) for each_m in (0, 5e3, 20e3)]
    assert densities == pytest.approx([1.225, 0.7364, 0.0889], abs=5e-5)
    assert wing.circling_m_s == pytest.approx(24.3, abs=0.05)
    assert wing.power_w(0) == wing.power_w(20) == pytest.approx(767, abs=1)
    assert wing.power_w(2 * wing.circling_m_s) == pytest.approx(wing.power_w(0) * (2 + 3 / 8))


@pytest.mark.parametrize("step_s", [60, 86_400])
def test_a_day_gives_the_closed_form_of_insolation(step_s):
    battery = {"kind": "solar", "battery_wh": 1e6, "start_share": 0.5, "date": "2027-12-22"}
    time = {"step_s": step_s, "steps": 86_400 // step_s + 1}
    model, _ = run({"stations.airframe": battery, "time": time, "area.latitude_deg": 40})
    latitude, declination = math.radians(40), math.radians(-23.44)
    sunset = math.acos(-math.tan(latitude) * math.tan(declination))
    mean_sine = sunset * math.sin(latitude) * math.sin(declination)
    mean_sine += math.cos(latitude) * math.cos(declination) * math.sin(sunset)
    expected_wh = 24 / math.pi * mean_sine * 1361 * 22 * 0.22
    assert model.world.flights.crafts["charged_wh"] == pytest.approx([expected_wh] * 3, rel=0.002)


@given(
    step_s=st.sampled_from([45, 1000, 20_000, 200_000]),
    latitude_deg=st.floats(-70, 70),
    battery_wh=st.floats(100, 40e3),
    start_share=st.floats(0, 1),
)
def test_the_books_close_at_any_step_length(step_s, latitude_deg, battery_wh, start_share):
    overrides = {"time": {"step_s": step_s, "steps": 100}, "area.latitude_deg": latitude_deg}
    overrides["stations.airframe.battery_wh"] = battery_wh
    overrides["stations.airframe.start_share"] = start_share
    model, rows = run(overrides | {"learner.kind": "random"})
    left_wh, books = rows["battery_wh"], model.world.flights.crafts
    used_wh = books["propulsion_wh"] + books["payload_wh"]
    assert left_wh[0] + books["charged_wh"] - used_wh == pytest.approx(left_wh[-1], abs=1e-4)
    assert 0 <= left_wh.min() <= left_wh.max() <= battery_wh
    assert not rows["up"][left_wh < 0.25 * battery_wh].any()


def test_it_serves_through_a_tropical_night_and_not_a_northern_one():
    assert run({})[1]["up"].all()
    _, north = run({"area.latitude_deg": 50})
    duty = north["duty"][:, 0]
    assert list(dict.fromkeys(duty.tolist())) == [ON_STATION, PAYLOAD_OFF, LANDED]
    assert not north["served"][duty != ON_STATION].any()
    assert north["altitude_m"][-1].tolist() == [0] * 3


def test_the_payload_is_off_from_the_reserve_until_it_has_recovered():
    _, rows = run({"stations.airframe.reserve_share": 0.5})
    up, left_wh = rows["up"][:, 0], rows["battery_wh"][:, 0]
    off, on = np.flatnonzero(np.diff(up))[:2] + 1
    assert left_wh[off] < 10e3 <= left_wh[off - 1]
    assert left_wh[on - 1] < 11e3 <= left_wh[on]


def test_a_failed_platform_circles_on_with_its_payload_off():
    _, failed = run({"events": [{"kind": "failure", "fleet": "stations", "at_s": 0}]})
    _, unloaded = run({"stations.airframe.payload_w": 0})
    assert np.array_equal(failed["battery_wh"], unloaded["battery_wh"])
