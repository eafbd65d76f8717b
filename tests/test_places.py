"""Users from a file of places: the readers, the projection, the fitted area and the GeoJSON."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod, Transformer

import abm
from abm.analysis.geojson import line
from abm.readers import delimited, read_places, table
from abm.scenario import InputError
from abm.scenario.places import PlaceOptions
from abm.world import World
from abm.world.placement.file import FromFile, draw_rows

CLEAN = (
    "name,latitude,longitude,population\n"
    "Añil,18.173,-66.74,18020\n"
    "Bruma,18.3625,-67.176,950\n"
    "Coral,18.459,-67.12633,1255101\n"
)
TRUE = [[-66.74, -67.176, -67.12633], [18.173, 18.3625, 18.459], [18020, 950, 1255101]]
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


def values(path, **options):
    places = read_places(PlaceOptions(path=path, **options))
    columns = places.positions.east, places.positions.north, places.weights
    return [column.tolist() for column in columns if column is not None]


def scenario(path, placement=None, **overrides):
    tables = {"users": {"placement": {"kind": "file", "path": str(path), **(placement or {})}}}
    return abm.load(tables, {"time.steps": 20, **overrides})


def grouped(text, mark):
    return text.replace("18020", f"18{mark}020").replace("1255101", f"1{mark}255{mark}101")


def geojson(points, **members):
    features = [
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": xy}, "properties": own}
        for xy, own in points
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "from numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "decimal commas": COMMAS,
    "points between thousands": grouped(COMMAS, "."),
    "no-break spaces between thousands": grouped(COMMAS, "\N{NO-BREAK SPACE}"),
    "apostrophes between thousands": grouped(SEMICOLONS, "'"),
    "commas between thousands": CLEAN.replace("18020", '"18,020"').replace(
        "1255101", '"12,55,101"'
    ),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows code page": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Towns by latitude and longitude, 2020,,\n\n# Columns: name, lat, lon\n" + CLEAN,
    "separator line": "sep=;\n" + COMMAS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n , , , \n"),
    "spaces and quotes": CLEAN.replace(",", " , ").replace("Bruma", '"Bruma, East"'),
    "all quoted": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n\n"') + '"',
    "a name on two lines": CLEAN.replace("Bruma", '"Bruma\nEast"'),
    "a stray quote": CLEAN.replace("Añil", '"Añil'),
    "ditto marks": CLEAN.replace("Bruma", '"').replace("Coral", '"'),
    "a last separator": CLEAN.replace("\n", ",\n"),
    "a last separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "other names": CLEAN.replace("latitude,longitude,population", "Lat (°N),LNG,Pop. 2020"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "hemispheres": CLEAN.replace("-66.74", "66.74° W").replace("18.173", "18.173N"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_values(save, content):
    assert values(save(content)) == TRUE


def test_every_format_gives_the_same_values(save, tmp_path):
    pd.read_csv(save(CLEAN)).to_parquet(tmp_path / "places.parquet")
    points = [([x, y], {"population": weight}) for x, y, weight in zip(*TRUE, strict=True)]
    assert values(tmp_path / "places.parquet") == TRUE
    assert values(save(geojson(points), "places.GeoJSON")) == TRUE
    assert values(save(gzip.compress(CLEAN.encode()), "places.csv.gz")) == TRUE


def test_settings_name_columns_by_name_or_by_number(save):
    bare = save("Towns\n" + CLEAN.partition("\n")[2])
    assert values(bare, latitude_column=1, longitude_column=2, weight_column=3) == TRUE
    odd = save(CLEAN.replace("latitude,longitude,population", "Phi,Lambda,2020"))
    assert values(odd, latitude_column="phi", longitude_column=2, weight_column=2020) == TRUE
    assert values(save(CLEAN), weight_column=False) == TRUE[:2]


def test_other_numbers_or_a_setting_tell_what_a_mark_means(save):
    assert values(save("x_m;y_m\n1.200;7,5\n2.500;8\n")) == [[1200, 2500], [7.5, 8]]
    assert values(save("x_m;y_m\n1.200;7.5\n2.500;8\n")) == [[1.2, 2.5], [7.5, 8]]
    assert values(save('x_m,y_m\n"1,200",7\n950,8\n')) == [[1200, 950], [7, 8]]
    assert values(save("x_m,y_m\n1.200,7\n950,8\n")) == [[1.2, 950], [7, 8]]
    assert values(save("x_m;y_m\n1.200;7\n"), decimal=",") == [[1200], [7]]
    assert values(save("x_km,y_km\n1.5,7\n")) == [[1500], [7000]]


ROWS = "".join(f"{i},{i * i}\n" for i in range(1, 7))
FAULTS = [
    ("Title\n\n" + CLEAN.replace("\nB", "\n\nB").replace("18.459", "n/a"), "line 7: 'latitude' is"),
    (CLEAN.replace("Añil", '"A\nB"').replace("950", ""), "line 4: 'population' is empty"),
    (CLEAN.replace("950", "-950"), "line 3: .* weight of 0 or more"),
    (CLEAN.replace("950", "inf"), "line 3: 'population' is 'inf'"),
    (CLEAN.replace("18020", "18,020"), "line 2: should have 4 cells, not 5; put quotes"),
    (CLEAN.replace(",950", ""), "line 3: should have 4 cells, not 3"),
    (CLEAN.replace("Bruma", '"B, b"').replace("Coral", '"Coral'), "line 4: has a quote"),
    (CLEAN + "Total,18.3,-67,1274071\n", "line 5: is a row of totals"),
    ("x_m,y_m\n" + ROWS + "21,91\n", "line 8: is the sum of the rows above"),
    (CLEAN + "Unknown,0,0,5\n", "line 5: latitude 0, longitude 0 marks a missing place"),
    (CLEAN + "Far,18.2,67,5\n", "line 5: latitude 18.2, longitude 67 .* 5,000 km"),
    ("lat,lon\n48.1,11.5\n48.2,11.6\n11.4,48.3\n", "line 4: .* swapped"),
    ("1,2\nlat,lon\n3,4\n", "line 1: is data above the header"),
    ("lat,lon\n144.9,-37.8\n", "line 2: .* swapped"),
    ("lat,lon\n51°30'N,0.1\n", "line 2: .* not decimal degrees"),
    ("x_m;y_m\n1.200;7\n", "line 2: .* may mean 1.2 or 1200; set users.placement.decimal"),
    ("lat;lon;pop\n1.5;2.5;18.020\n1.6;2.6;950\n", "line 2: .* may mean 18.02 or 18020"),
    ("x_m;y_m\n1,5;7\n2,5;7\n2.5;8\n", "line 4: 'x_m' is '2.5'"),
    (grouped(COMMAS, "\xa0").encode("cp1252"), "line 2: .* not a number"),
    ("lat,Latitude,lon\n1,2,3\n", "'lat', 'Latitude'; set users.placement.latitude_column"),
    ("lat,lon,pop,users\n1,2,3,4\n", "'pop', 'users'; set users.placement.weight_column"),
    ("lat,lon,pop_density\n1,2,3\n", "'pop_density' may be a weight"),
    ("lat,lon,x,y\n1,2,3,4\n", "both in degrees and in metres"),
    ("X,Y\n-3.2362,51.642\n-3.7666,51.766\n", "could be degrees"),
    ("1,2\n3,4\n", "2 without names; for degrees set users.placement.latitude_column"),
    ("lat,lon,pop\n1,2,0\n", "0 in every row"),
    ("lat,lon\n", "no rows"),
    ("", "is empty"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_gets_its_line_and_cause(save, content, message):
    with pytest.raises(InputError, match=f"places.csv: .*{message}"):
        scenario(save(content))


def test_geojson_other_than_points_and_polygons_is_refused(save):
    text = geojson([([1, 2], {}), ([3, 4], {})])
    with pytest.raises(InputError, match=r"features\[0\]: is a line"):
        line = geojson([([[1, 2], [3, 4]], {})]).replace("Point", "LineString")
        values(save(line, "a.geojson"))
    with pytest.raises(InputError, match=r"features\[1\]: 'geometry.y' is empty"):
        values(save(text.replace("4", "null"), "a.geojson"))


def test_a_map_grid_puts_metres_on_the_earth(save):
    x_m, y_m = Transformer.from_crs(4326, 32630, always_xy=True).transform(-3.2, 51.5)
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32630"}}
    true = [pytest.approx([-3.2]), pytest.approx([51.5])]
    assert values(save(geojson([([x_m, y_m], None)], crs=crs), "a.geojson")) == true
    assert values(save(f"easting,northing\n{x_m},{y_m}\n"), epsg=32630) == true
    bare = save(geojson([([x_m, y_m], None)]), "a.geojson")
    assert values(bare, x_column=0, y_column=1) == [[x_m], [y_m]]


def test_millimetres_are_not_taken_for_metres(save):
    path = save("x (mm),y (mm)\n1500,2000\n")
    assert values(path, x_column=0, y_column=1) == [[1.5], [2]]


def test_limits_refuse(save, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        values(save(CLEAN))
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        packed = save(gzip.compress(b"1,2\n" * 10**6), "a.csv.gz")
        table.read_utf8(packed, None, 100_000)


def test_a_file_past_its_size_is_refused_unread(save, monkeypatch):
    os.truncate(path := save(CLEAN), 10**9 + 1)
    monkeypatch.setattr("zlib.crc32", None)
    with pytest.raises(InputError, match="limit of 1,000,000,000 bytes"):
        values(path)


@pytest.mark.parametrize(
    ("text", "limit"),
    [("title\n" * 99 + "x_m,y_m\n1,2\n", "98 rows above"), ("x,y" + ",a" * 10**5, "5,000 columns")],
    ids=["titles", "columns"],
)
def test_a_header_past_a_limit_is_told_so(save, text, limit):
    with pytest.raises(InputError, match=f"limit of {limit}"):
        values(save(text))


@pytest.mark.parametrize(("north", "east"), [(51, 0), (-17, 180), (0, 0), (70, 25), (89, 0)])
def test_distances_and_degrees_survive_the_projection(save, north, east):
    rng, earth = np.random.default_rng(1), Geod(ellps="WGS84")
    bearings, reaches_m = rng.uniform(0, 360, 40), rng.uniform(0, 250e3, 40)
    lon, lat, _ = earth.fwd([east] * 40, [north] * 40, bearings, reaches_m)
    world = World(scenario(save(pd.DataFrame({"lon": lon, "lat": lat}).to_csv())))

    true_m = earth.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
    assert np.hypot(*np.diff(world.users_m, axis=0).T) == pytest.approx(true_m, rel=5e-4)
    assert world.area.contains(world.users_m).all() and world.area.size_m.max() < 800e3
    back = world.area.degrees(*world.users_m.T)
    assert max(earth.inv(lon, lat, back["longitude"], back["latitude"])[2]) < 0.01


def test_an_unweighted_file_gives_exactly_its_rows(save):
    rows_m = np.random.default_rng(1).uniform(0, 1000, (30, 2))
    path = save(pd.DataFrame(rows_m, columns=["x_m", "y_m"]).to_csv(index=False))
    for overrides in {}, {"users.count": 30}, {"area.size_m": 5e5}:
        assert (World(scenario(path, **overrides)).users_m == rows_m).all()
    fewer_m = World(scenario(path, **{"users.count": 12})).users_m
    assert len(set(map(tuple, fewer_m)) & set(map(tuple, rows_m))) == 12


def test_a_fitted_area_moves_far_coordinates_to_its_origin(save):
    rows_m = [[-500_300, 5_700_000], [-499_000, 5_700_450]]
    world = World(scenario(save("x_m,y_m\n-500300,5700000\n-499000,5700450\n")))
    assert (world.users_m + world.area.settings.origin_m).tolist() == rows_m
    assert world.area.contains(world.users_m).all() and world.area.size_m.max() < 1600


def test_a_row_outside_a_given_area_is_an_error_unless_kept(save):
    path = save("x_m,y_m\n5,5\n\n150,5\n")
    small = {"area.size_m": 100, "stations.sites.spacing_m": 10}
    with pytest.raises(InputError, match="line 4: x 150, y 5 is outside"):
        scenario(path, **small)
    assert World(scenario(path, {"outside": "keep"}, **small)).users_m[1].tolist() == [150, 5]


def test_rows_are_drawn_in_proportion_and_without_bias():
    weights, rng = np.array([0, 1, 2.5, 0, 16.5, 0]), np.random.default_rng(1)
    counts = np.array([np.bincount(draw_rows(weights, 7, rng), minlength=6) for _ in range(2000)])
    assert (np.abs(counts - 7 * weights / 20) < 1).all()
    assert counts.mean(axis=0) == pytest.approx(7 * weights / 20, abs=0.04)  # 3.5 standard errors


def test_scatter_has_its_standard_deviation(save):
    path = save("x_m,y_m,users\n0,0,3\n90000,0,1\n")
    world = World(scenario(path, {"scatter_m": 1000}, **{"users.count": 8000}))
    first_m = world.users_m[world.users_m[:, 0] < 45_000]
    assert len(first_m) == 6000 and world.area.contains(world.users_m).all()
    assert first_m.std(axis=0) == pytest.approx([1000, 1000], rel=0.05)


def test_a_file_is_parsed_once_and_never_stale(save, monkeypatch):
    parsed, parse = [], delimited.read_delimited
    monkeypatch.setattr(delimited, "read_delimited", lambda own: parsed.append(1) or parse(own))
    path = save("x_m,y_m\n10,20\n30,40\n")
    assert World(scenario(path)).users_m[1, 1] == 40 and len(parsed) == 1
    before = path.stat()
    os.utime(save("x_m,y_m\n10,20\n30,41\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert World(scenario(path)).users_m[1, 1] == 41


def test_a_scenario_with_no_file_imports_no_reader():
    code = "import abm, sys; abm.load('haps_mobile'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "abm.world.area" in modules and "abm.readers." not in modules


def test_results_give_degrees_and_repeat_from_any_folder(save, tmp_path):
    path = save("lat,lon,pop\n-16.5,179.4,5\n-17.1,-179.3,9\n-16.9,179.9,2\n")
    overrides = {"learner.kind": "random", "output.users_every_steps": 10}
    first = abm.simulate(scenario(path, {"scatter_m": 900}, **overrides), tmp_path / "first")
    assert first.users["latitude"].between(-17.2, -16.4).all()
    assert (first.users["longitude"].abs() > 179.2).all()

    tracks = json.loads((first.folder / "tracks.geojson").read_text())["features"]
    assert [track["properties"]["station"] for track in tracks] == [0, 1, 2, 3]
    for track, (_, row) in zip(tracks, first.stations.tail(4).iterrows(), strict=True):
        end = track["geometry"]["coordinates"][-1][-1]
        assert end == pytest.approx([row["longitude"], row["latitude"]], abs=1e-7)
    best = json.loads((first.folder / "best.geojson").read_text())["features"]
    degrees = World(abm.load(first.folder / "scenario.toml")).area.degrees(
        *first.arrays("best")["positions_m"].T
    )
    assert [point["geometry"]["coordinates"][1] for point in best] == pytest.approx(
        degrees["latitude"]
    )

    shutil.copytree(first.folder, tmp_path / "moved")
    path.unlink()
    again = abm.simulate(tmp_path / "moved" / "scenario.toml")
    assert again.users.equals(first.users) and again.stations.equals(first.stations)


def test_a_track_is_cut_where_it_crosses_longitude_180():
    assert line(np.array([[179.0, 0], [179, 0], [-177, 8]])) == {
        "type": "MultiLineString",
        "coordinates": [[[179, 0], [180, 2]], [[-180, 2], [-177, 8]]],
    }


GEONAMES = {"latitude_column": 4, "longitude_column": 5, "weight_column": 14}


@pytest.mark.parametrize(
    ("name", "options", "rows", "weight", "box"),
    [
        ("pr_county2020_cenpop.csv", {}, 78, 3_285_874, (17.981, 18.474, -67.234, -65.302)),
        ("pr_tract2020_cenpop.csv", {}, 981, 3_285_874, None),
        ("geonames_wales.txt", GEONAMES, 326, 2_408_077, (51.388, 53.410, -5.266, -2.677)),
        ("eua_users_melbcbd.csv", {}, 816, None, None),
        ("naturalearth_europe.geojson", {"weight_column": "pop_max"}, 44, 73_793_770, None),
        ("sjc324.csv", {}, 324, 12_152, None),
        ("sjc818.csv", {}, 818, 29_168, None),
        ("brooklyn_blocks.csv", {}, 7730, 2_504_700, None),
        ("fig1_users.csv", {}, 20, None, None),
    ],
)
def test_real_files_give_their_true_values(shared_data, name, options, rows, weight, box):
    east, north, *weights = values(shared_data / name, **options)
    found = read_places(PlaceOptions(path=shared_data / name, **options)).rows
    assert (found, sum(weights[0]) if weights else None) == (rows, weight)
    if box:
        assert (min(north), max(north), min(east), max(east)) == pytest.approx(box, abs=5e-4)
    world = World(scenario(shared_data / name, options))
    assert len(world.users_m) == (500 if weight else rows)


def test_puerto_rico_has_the_total_of_its_census():
    assert FromFile.rows(abm.load("puerto_rico")).people == 3_285_874


def test_the_bundled_census_gives_each_district_its_share():
    settings = abm.load("island")
    people = pd.read_csv(settings.users.placement.path)["population"].to_numpy()
    counts = np.bincount(World(settings).mobility.groups)
    assert len(counts) == 120 and np.abs(counts - 2000 * people / people.sum()).max() < 1
