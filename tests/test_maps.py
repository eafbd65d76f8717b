"""The Earth under a map, a user's own layer, and what the report shows of mixed fleets."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import ImageColor

import abm
from abm import earth
from abm.report.frame import draw_frame
from abm.report.map.backdrop import LAND, WATER, backdrop
from abm.report.map.sheet import Sheet
from abm.report.run.paths import altitudes
from abm.report.style import ALARM, COLUMN_IN, TOWER, styled
from abm.results.ground import Ground

MIXED = {
    "time": {"step_s": 10, "steps": 30},
    "area": {"size_m": [1000, 800], "latitude_deg": 48.86, "longitude_deg": 2.35},
    "users": {"count": 200},
    "link": {"range_m": 400},
    "fleets": {
        "towers": {
            "airframe": {"kind": "tower"},
            "start_m": [[100, 100], [500, 400], [900, 700]],
            "radio": {"semi_axes_m": 80},
        },
        "drones": {
            "count": 2,
            "sites": {"spacing_m": 200, "altitudes_m": [60, 120]},
            "radio": {"kind": "free_space", "beam_deg": 90},
            "learner": {"kind": "q_learning"},
        },
        "kites": {"count": 1, "altitude_m": 300, "radio": {"semi_axes_m": 150}},
    },
    "events": [{"kind": "failure", "at_s": 100, "centre_m": [520, 400], "radius_m": 50}],
    "output": {"optimum_samples": 1, "event_runs": 0},
}


def place_m(ground, latitude, longitude):
    flat_m = earth.to_metres(ground.centre_deg, *np.array([[latitude], [longitude]], float))
    return flat_m[0] + ground.size_m / 2


def area_m2(ring_m):
    x, y = ring_m.T
    return np.sum(x * np.roll(y, -1) - y * np.roll(x, -1)) / 2


@pytest.mark.parametrize(
    ("centre_deg", "size_m", "land", "water"),
    [
        ((37.78, -25.5), 70e3, (37.77, -25.4), (37.65, -25.5)),
        ((-17, 179.9), 300e3, (-16.85, -179.95), (-17.5, -179.5)),
        ((-90, 0), 5e6, (-89.9, 45), (-71, -41)),
        ((90, 0), 4e6, (75, -41), (89.9, 0)),
        ((45, -85), 1e6, (43, -84.5), (43.5, -87)),
        ((-35, -60), 12e6, (-11, -55), (-31, -21)),
    ],
    ids=["São Miguel", "Taveuni, on 180°", "South Pole", "North Pole", "a lake", "half the Earth"],
)
def test_land_is_land_and_water_is_water(centre_deg, size_m, land, water):
    ground = Ground(np.full(2, size_m), centre_deg=centre_deg)
    rings_m, sheet = backdrop(ground).land_m, Sheet(ground, 800)

    for place, turns, colour in (land, 1, LAND), (water, 0, WATER):
        at_m = place_m(ground, *place)
        about = [np.sign(area_m2(ring)) for ring in rings_m if Path(ring).contains_point(at_m)]
        assert sum(about) == turns
        x, y = sheet.at(at_m).astype(int)
        around = np.array(sheet.image)[y - 2 : y + 3, x - 2 : x + 3]
        assert (around == ImageColor.getrgb(colour)).all(axis=2).any()


def test_sao_miguel_has_its_area_and_its_capital(shared_data):
    shapely = pytest.importorskip("shapely")
    area = {"path": str(shared_data / "sao_miguel_municipalities.gpkg")}
    world = abm.CoverageModel({"area": area, "radio": {"semi_axes_m": 5e3}}).world
    under = backdrop(Ground.of(world))

    island = shapely.union_all([shapely.Polygon(ring) for ring in under.land_m])
    assert (island & world.area.shape).area > 0.85 * (island | world.area.shape).area
    assert under.towns[0].text == "Ponta Delgada" and "GeoNames" in under.credit


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(2, 6.5))
def test_each_degree_line_lies_where_its_label_says(latitude, longitude, log_size):
    ground = Ground(np.array([1, 0.6]) * 10**log_size, centre_deg=(latitude, longitude))
    under = backdrop(ground)

    json.dumps(under.plain(), allow_nan=False)
    assert under.parallels and under.meridians
    for axis, degrees in enumerate((under.parallels, under.meridians)):
        for text, lines_m in degrees:
            number, _, side = text.partition("°")
            found = earth.to_degrees(ground.centre_deg, *(lines_m[0] - ground.size_m / 2).T)
            off = (
                found[axis] - float(number) * (-1 if side in ("S", "W") else 1) + 180
            ) % 360 - 180
            assert np.abs(off * np.cos(np.radians(found[0])) ** axis).max() < 1e-5


def test_an_area_with_no_land_about_it_is_not_drowned():
    assert not backdrop(Ground(np.full(2, 300e3), centre_deg=(32, -40))).water
    isle, sea_m = Ground(np.full(2, 70e3), centre_deg=(37.78, -25.5)), (0, 0, 10e3, 10e3)
    assert backdrop(isle, sea_m).water


@pytest.mark.parametrize(("centre_deg", "says"), [((43.695, 7.265), True), ((40.42, -3.7), False)])
def test_a_small_map_says_where_it_lacks_a_shore(centre_deg, says):
    """Nice is on the sea, and Madrid is not."""
    under = backdrop(Ground(np.full(2, 2e3), centre_deg=centre_deg))
    assert ("Shore not drawn" in under.credit) == says and not under.coasts_m


def test_north_points_at_the_pole():
    under = backdrop(Ground(np.full(2, 1e6), centre_deg=(90, 0)))
    assert under.north == pytest.approx([-(0.5**0.5)] * 2, abs=1e-3)


def test_an_area_off_the_earth_has_no_backdrop():
    plain = backdrop(Ground(np.full(2, 1e6))).plain()
    assert [name for name, part in plain.items() if part] == ["box_m"]


def roads(save, name="<b>$\\frac$ Rue"):
    line = {"type": "LineString", "coordinates": [[2.347, 48.858], [2.353, 48.858]]}
    feature = {"type": "Feature", "properties": {"name": name}, "geometry": line}
    return str(save(json.dumps({"type": "FeatureCollection", "features": [feature]}), "a.geojson"))


def test_a_users_layer_is_stored_and_drawn_and_its_text_stays_text(save):
    pytest.importorskip("shapely")
    changes = {"output.backdrop.path": roads(save), "time.steps": 1, "output.optimum_samples": 0}
    result = abm.simulate(abm.load(MIXED, changes))

    # At this latitude a degree is 73.4 km east and 111.2 km north.
    ends_m = np.array([[500 - 220, 400 - 222], [500 + 220, 400 - 222]])
    assert result.map["layer_m"][:2] == pytest.approx(ends_m, abs=1)
    figure = result.figures()["map"]
    figure.draw_without_rendering()
    assert "<b>$\\frac$ Rue" in [text.get_text() for text in figure.axes[0].texts]


@pytest.mark.parametrize(
    ("area", "problem"),
    [({}, "the area is not"), ({"latitude_deg": 0, "longitude_deg": 0}, "nothing in or near")],
)
def test_a_layer_that_lies_elsewhere_is_refused(save, area, problem):
    output = {"backdrop": {"path": str(save("name,lat,lon\nParis,48.86,2.35\n"))}}
    with pytest.raises(abm.InputError, match=problem):
        abm.load({"area": {"size_m": 300e3, **area}, "output": output})


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    result = abm.simulate(MIXED, tmp_path_factory.mktemp("mixed") / "run")
    result.write_report()
    return result


def data(result, name):
    return pd.read_csv(result.folder / "figures" / f"{name}.csv")


def test_the_map_gives_each_station_its_own_footprint_and_state(mixed):
    rows = data(mixed, "map").groupby("what")

    assert rows.get_group("Tower down")["station"].tolist() == [1]
    assert rows.get_group("Tower")["reach_x_m"].tolist() == [80, 80]
    *drones, kite = rows.get_group("Station").itertuples()
    for drone in drones:  # a beam of 90° reaches as far as it is high
        assert drone.reach_x_m == pytest.approx(drone.altitude_m, rel=0.01)
    assert (kite.altitude_m, kite.reach_x_m) == (300, 150)
    assert rows.get_group("Radius of a failure")["reach_x_m"].tolist() == [50]
    assert rows.get_group("Range of the link")["reach_x_m"].tolist() == [400] * 3


def test_the_fleets_curves_and_figures_are_those_of_their_stations(mixed):
    table = mixed.stations.assign(fleet=np.tile(["towers"] * 3 + ["drones"] * 2 + ["kites"], 30))
    served = table.groupby(["fleet", "step"])["served"].sum()

    for name, curve in data(mixed, "fleets").groupby("fleet"):
        assert curve["served"].tolist() == served[name].tolist()
        assert mixed.summary[f"fleet_{name}_covered"] == pytest.approx(served[name][15:].mean())
    assert set(data(mixed, "local_coverage")["station"]) == {3, 4, 5}
    assert set(data(mixed, "learnt_kites")["station"]) == {5}
    drones = table[table["fleet"] == "drones"]
    assert data(mixed, "altitude")["altitude_m"].tolist() == drones["altitude_m"].tolist()


def test_altitudes_are_sampled_evenly_across_the_pieces_of_a_table():
    class Run:
        def __init__(self):
            self.summary = {"steps_done": 2_500, "stations": 2}

        def batches(self, *_):
            return map(pd.DataFrame, np.split(np.repeat(np.arange(2_500.0), 2), [14, 2_002]))

    steps, altitudes_m = altitudes(Run(), [1])
    assert steps.tolist() == altitudes_m[:, 0].tolist() == list(range(0, 2_500, 3))


def test_geojson_has_each_stations_fleet_and_altitude(mixed):
    tracks, best = (
        json.loads((mixed.folder / f"{name}.geojson").read_text())["features"]
        for name in ("tracks", "best")
    )

    assert [each["geometry"]["type"] for each in tracks] == ["Point"] * 3 + ["LineString"] * 3
    assert tracks[1]["geometry"]["coordinates"] == [2.35, 48.86]
    ends_m = mixed.stations["altitude_m"][-6:].tolist()
    assert [each["properties"]["altitude_m"] for each in tracks] == ends_m
    for about in (each["properties"] for each in best):
        assert about["altitude_m"] in {"drones": (60, 120), "kites": (300,)}[about["fleet"]]


def test_a_report_names_its_scenario_and_opens_with_its_answer(mixed):
    page = (mixed.folder / "report.html").read_text("utf-8")
    covered = mixed.steps["covered"][15:].mean()

    assert f"(2.5 to 5 min), 3 stations and 3 towers served {covered:.1f} of 200 users" in page
    assert abm.load(abm.load("drones_2"), {"seed": 2}).name == "drones_2"


def test_figures_fit_one_column(mixed):
    for name, figure in mixed.figures(columns=1).items():
        with styled(1):
            inked = figure.get_tightbbox()
        assert figure.get_figwidth() == COLUMN_IN
        assert inked.min.min() >= 0 and (inked.max <= figure.get_size_inches()).all(), name


def test_a_frame_marks_towers_and_only_then_their_failure():
    model = abm.CoverageModel(MIXED)

    def shows(colour):
        return (draw_frame(model) == ImageColor.getrgb(colour)).all(axis=2).any()

    model.advance(10)
    assert shows(TOWER) and not shows(ALARM)
    model.advance(1)
    assert shows(ALARM)
