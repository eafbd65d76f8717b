"""Mixed fleets, free flight and towers."""

import networkx as nx
import numpy as np
import pytest
from fleets import SIDE_M, links, mixed_fleets
from hypothesis import given, settings

import abm
from abm.state import hovering, positions_m
from abm.world.radio.budget import SinrRadio
from abm.world.service import Service

TOWN = {
    "time": {"step_s": 1, "steps": 60},
    "area": {"size_m": SIDE_M},
    "users": {"count": 200},
    "radio": {"semi_axes_m": 200},
    "learner": {"kind": "stay"},
}
TOWERS = {"airframe": {"kind": "tower"}, "start_m": [[100, 100], [200, 100], [900, 900]]}
DRONE = {"start_m": [[500, 500]], "altitude_m": 100, "speed_m_s": 10}
# The tables are within 0.001 dB of the formula, and an SINR is a ratio of several.
ROUNDING = 1.001


def commanded(choice, **stations):
    model = abm.CoverageModel(TOWN | {"stations": DRONE | stations})
    model.stations[0].learner.choose = lambda seen: choice
    return model.record(60)[:, 0]


@settings(max_examples=60)
@given(tables=mixed_fleets())
def test_any_fleets_serve_as_their_links_say_and_keep_their_limits(tables):
    model, rows = abm.CoverageModel(tables), []
    while model.running:
        rows.append(model.record(1)[0])
        (sinr, least), server = links(model), model.world.server
        served = np.flatnonzero(server >= 0)
        assert (server[(sinr > least * ROUNDING).any(axis=0)] >= 0).all()
        assert (sinr[server[served], served] * ROUNDING > least[server[served], 0]).all()
        best = np.where(sinr > least * ROUNDING, sinr, 0).max(axis=0)
        assert (sinr[server[served], served] * ROUNDING >= best[served]).all()
        assert (
            rows[-1]["served"].tolist()
            == np.bincount(server + 1, minlength=len(sinr) + 1)[1:].tolist()
        )

    for fleet in model.world.fleets:
        table, track = tables["fleets"][fleet.name], np.array(rows)[:, fleet.rows].copy()
        assert model.world.area.contains(positions_m(track).reshape(-1, 2)).all()
        allowed_m = table.get("altitude_range_m") or table.get("sites", {}).get("altitudes_m")
        low_m, high_m = allowed_m or (table["altitude_m"],) * 2
        assert (
            low_m - 1e-9 <= track["altitude_m"].min() <= track["altitude_m"].max() <= high_m + 1e-9
        )
        if speed_m_s := 1e-12 if "airframe" in table else table.get("speed_m_s"):
            steps_m = np.linalg.norm(np.diff(positions_m(track), axis=0), axis=2)
            assert steps_m.max() <= speed_m_s + 1e-9
            climbs_m = abs(np.diff(track["altitude_m"], axis=0))
            assert climbs_m.max() <= (table.get("climb_m_s") or speed_m_s) + 1e-9


@pytest.mark.parametrize(
    "radio",
    [
        {"semi_axes_m": [90, 60]},
        {"kind": "free_space"},
        {"kind": "free_space", "min_sinr_db": -2},
        {"kind": "free_space", "interference": False},
        {"kind": "air_to_ground", "power_w": 1e-4},
    ],
)
@pytest.mark.parametrize("users", [300, 20_000])
def test_shortcuts_give_what_the_general_rule_does(radio, users):
    stations = {"count": 30, "altitude_m": 100, "sites": {"spacing_m": 50}}
    events = [{"kind": "failure", "station": 3, "at_s": 1}]
    tables = {"radio": radio, "stations": stations, "learner": {"kind": "random"}, "events": events}
    model = abm.CoverageModel(TOWN | tables | {"users": {"count": users}})
    world = model.world
    general = Service(world.service.radios, world.area.size_m, users, shortcuts=False)
    for _ in range(4):
        model.advance(1)
        assert np.array_equal(world.server, general.servers(world.users_m, world.stations))
    assert 0 < model.covered < users


def test_a_free_station_flies_to_its_point_as_fast_as_its_climb_allows():
    track = commanded((800, 100, 200), free=True, altitude_range_m=[50, 300], climb_m_s=4)
    assert track[["x_m", "y_m", "altitude_m"]][25].item() == pytest.approx((650, 300, 150))
    assert track[["x_m", "y_m", "altitude_m"]][50].item() == (800, 100, 200)

    track = commanded((500, 500, 200), free=True, altitude_range_m=[50, 300], climb_m_s=4)
    assert track["altitude_m"][[10, 25, 26]].tolist() == pytest.approx([140, 200, 200])


def test_a_point_out_of_bounds_means_the_nearest_within_them():
    fast = {"free": True, "altitude_range_m": [50, 300], "speed_m_s": 100}
    end = commanded((1e9, 300, 1), **fast)[["x_m", "y_m", "altitude_m"]][-1]
    assert end.item() == (1_000, 300, 50)
    assert commanded([700, 300], **fast)["altitude_m"][-1] == 100


@pytest.mark.parametrize(
    ("choice", "free", "cure"),
    [((1, 2), False, "needs stations.free"), ((1, np.nan), True, "finite"), ("ab", True, "finite")],
)
def test_a_wrong_point_is_refused(choice, free, cure):
    with pytest.raises(abm.InputError, match=cure):
        commanded(choice, free=free)


def test_sites_come_from_a_file_and_repeat_at_each_altitude(tmp_path):
    (tmp_path / "sites.csv").write_text("x_m,y_m\n100,100\n400,120\n100,100\n90,600\n")
    sites = {"path": str(tmp_path / "sites.csv"), "altitudes_m": [200, 100]}
    model = abm.CoverageModel(TOWN | {"stations": {"count": 2, "sites": sites}})
    flat = [(100, 100), (400, 120), (90, 600)]
    assert model.world.sites.points_m == [(*point, h) for h in (100, 200) for point in flat]
    # East, west, north, south, up and down.
    assert model.world.sites.neighbours[[0, 5]].tolist() == [
        [1, -1, 2, -1, 3, -1],
        [-1, -1, -1, 3, -1, 2],
    ]


def test_the_action_set_move_learns_the_altitude_that_covers_most():
    stations = {"count": 1, "sites": {"spacing_m": 2_000, "altitudes_m": [50, 100, 400]}}
    learner = {"kind": "q_learning", "actions": "move", "epsilon": 0.1, "initial_value": 99}
    tables = {"stations": stations, "radio": {"kind": "free_space"}, "learner": learner}
    rows = abm.CoverageModel(TOWN | tables, **{"time.steps": 400}).record(400)
    assert np.median(rows["altitude_m"][200:]) == 400


def test_fleets_are_numbered_after_the_stations_and_towers_have_no_learner():
    fleets = {"towers": TOWERS, "high": {"count": 2, "learner": {"kind": "random"}}}
    model = abm.CoverageModel(TOWN | {"stations": DRONE, "fleets": fleets})
    described = [(s.fleet.name, s.altitude_m, s.learner and s.learner.kind) for s in model.stations]
    assert described == [
        ("stations", 100, "stay"),
        *[("towers", 25, None)] * 3,
        *[("high", 20e3, "random")] * 2,
    ]
    model.advance(1)
    seen = model.stations[0].observe(0)
    assert seen.covered == model.covered
    assert seen.positions_m[1:4].tolist() == TOWERS["start_m"]
    assert len(abm.CoverageModel(TOWN | {"fleets": fleets}).stations) == 5


def test_towers_fail_within_a_radius_and_drones_do_not():
    event = {"kind": "failure", "centre_m": [200, 200], "radius_m": 500, "at_s": 2, "for_s": 3}
    tables = TOWN | {"stations": DRONE, "fleets": {"towers": TOWERS}}
    rows = abm.CoverageModel(tables | {"events": [event]}).record(6)
    assert rows["up"][[1, 2, 4, 5]].tolist() == [[1, 1, 1, 1], [1, 0, 0, 1], [1, 0, 0, 1], [1] * 4]
    assert rows["served"][1, 1] > 0 == rows["served"][2, 1]
    rows = abm.CoverageModel(tables | {"events": [event | {"fleet": "stations"}]}).record(6)
    assert rows["up"][2].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"fleets": {"t": {"airframe": {"kind": "tower"}}}}, r"fleets.t.start_m: is missing"),
        ({"fleets": {"t": TOWERS | {"speed_m_s": 1}}}, r"fleets.t.speed_m_s: is for stations that"),
        ({"fleets": {"t": TOWERS | {"learner": {"kind": "stay"}}}}, r"fleets.t.learner: is for"),
        ({"fleets": {"t": TOWERS | {"count": 2}}}, r"fleets.t.start_m: has 3 points for 2"),
        ({"fleets": {"d": {"count": 99}}}, r"fleets.d.count: .* smaller fleets.d.sites.spacing_m"),
        ({"fleets": {"d": {"start_m": [[-1, 0]]}}}, r"fleets.d.start_m\[0\]: .* is outside"),
        ({"fleets": {"a.b": {}}}, "cannot name a fleet"),
        ({"fleets": {"d": {"radio": {"kind": "ntn", "power_w": 1e-9}}}}, "fleets.d.radio.min_sinr"),
        ({"stations": {"count": 0}}, "stations.count: is 0"),
        ({"stations": {"altitude_range_m": [50, 90]}}, "add free = true"),
        ({"stations": {"free": True, "altitude_range_m": [50, 90], "altitude_m": 9}}, "50 to 90"),
        ({"stations": {"climb_m_s": 3}}, "add speed_m_s"),
        ({"events": [{"kind": "failure", "at_s": 0, "fleet": "x"}]}, "there is no fleet 'x'"),
    ],
)
def test_a_wrong_fleet_is_refused_by_its_key(tables, message):
    with pytest.raises(abm.InputError, match=message):
        abm.load(TOWN | tables)


def test_an_override_that_no_fleet_reads_is_refused():
    tables = TOWN | {"fleets": {"d": {"learner": {"kind": "stay"}}}}
    with pytest.raises(abm.InputError, match=r"set fleets\.d\.learner\.kind"):
        abm.load(tables, ["learner.kind=random"])


class LogDistance(SinrRadio, kind="test_log_distance"):
    def loss_db(self, ground_m):
        return 40 + 35 * np.log10(np.hypot(ground_m, self.altitude_m))


class Cone(abm.Radio, kind="test_cone"):
    def setup(self):
        self.reach_m, self.overlap = (self.altitude_m,) * 2, "served"

    def serve(self, users_m, stations_m, server):
        under = np.linalg.norm(users_m[:, None] - stations_m, axis=2) <= self.reach_m[0]
        server[:] = np.where(under.any(axis=1), under.argmax(axis=1), -1)


@pytest.mark.parametrize("kind", ["test_log_distance", "ntn"])
def test_any_loss_is_right_at_every_altitude(kind):
    stations = DRONE | {"free": True, "altitude_range_m": [50, 300]}
    radio = {"kind": kind} | ({"shadowing": False} if kind == "ntn" else {})
    world = abm.CoverageModel(TOWN | {"stations": stations, "radio": radio}).world
    ground_m = np.hypot(*(world.users_m - 500).T)
    for altitude_m in (50, 77.7, 100, 213, 300):
        fixed = {"stations": DRONE | {"altitude_m": altitude_m}, "radio": radio}
        exact = abm.CoverageModel(TOWN | fixed).world.radio.snr(ground_m)
        found = world.service.sinr(world.users_m, hovering(np.array([[500, 500]]), altitude_m))
        # ntn's loss has steps, over each of which the table spreads 0.1% of the distance.
        assert np.quantile(abs(10 * np.log10(found / exact)), 0.98) < 0.005


def test_an_own_radio_that_knows_one_altitude_serves_from_each():
    stations = DRONE | {"free": True, "altitude_range_m": [50, 300]}
    tables = {"stations": stations, "radio": {"kind": "test_cone"}}
    world = abm.CoverageModel(TOWN | tables).world
    points_m, altitudes_m = np.array([[200, 200], [700, 700]]), np.array([250.0, 60])
    under = np.linalg.norm(world.users_m[:, None] - points_m, axis=2) <= altitudes_m
    server = world.service.servers(world.users_m, hovering(points_m, altitudes_m))
    assert server.tolist() == np.where(under.any(axis=1), under.argmax(axis=1), -1).tolist()


def parting(**link):
    """Station 0 flies from 300 m off station 1, away for 20 s, and back."""
    stations = DRONE | {"start_m": [[500, 500], [200, 500]], "free": True}
    model = abm.CoverageModel(TOWN | {"stations": stations, "link": link})
    model.stations[0].learner.choose = lambda seen: (700 if seen.time_s < 20 else 500, 500)
    return model


def test_a_link_with_a_range_breaks_and_mends_as_stations_fly():
    model = parting(range_m=400)
    graph, ages_s, joined = model.link.graph, [], []
    for step in range(40):
        model.advance(1)
        ages_s.append(model.stations[1].observe(step).ages_s[0])
        joined.append(graph.has_edge(0, 1))
    assert ages_s == [0] * 11 + [1, 2, 3] + [np.inf] * 16 + [0] * 10
    assert joined == [age_s == 0 for age_s in ages_s]


@pytest.mark.parametrize("link", [{}, {"range_m": 900}])
def test_an_edit_to_the_graph_takes_effect_by_itself(link):
    model = parting(**link)
    graph = model.link.graph
    model.advance(2)
    graph.remove_edge(0, 1)
    model.advance(10)
    assert model.stations[1].observe(11).ages_s[0] == np.inf
    model.link.graph = graph = nx.DiGraph([(0, 1)])
    model.advance(1)
    graph.edges[0, 1]["delay_s"] = 2
    model.advance(10)
    assert [model.stations[me].observe(22).ages_s[1 - me] for me in (0, 1)] == [np.inf, 2]
    graph.add_edge(0, 7)
    with pytest.raises(abm.InputError, match="has the node 7"):
        model.advance(1)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_only_a_count_adds_stations_to_a_scenario_of_fleets(is_loaded):
    tables = TOWN | {"fleets": {"drones": {"count": 2}}}
    tables.pop("stations", None)
    source = abm.load(tables) if is_loaded else tables
    with pytest.raises(abm.InputError, match=r"changes nothing.*set fleets\.drones\.speed_m_s"):
        abm.load(source, ["stations.speed_m_s=5"])
    assert abm.load(source, ["stations.speed_m_s=5", "stations.count=1"]).station_count == 3


def test_start_altitudes_are_checked_against_the_fleets_own():
    one = {"start_m": [[500, 500]], "start_altitudes_m": [100]}
    assert abm.load(TOWN | {"stations": one | {"airframe": {"kind": "rotary"}}})
    with pytest.raises(abm.InputError, match=r"start_altitudes_m: is outside .* use 20 to 50"):
        abm.load(TOWN | {"stations": one | {"sites": {"altitudes_m": [20, 50]}}})


def test_a_site_that_is_heard_is_the_nearest_of_the_hearers_own():
    fleets = {
        name: {"count": 2, "sites": {"spacing_m": spacing_m}, "learner": {"kind": "random"}}
        for name, spacing_m in (("coarse", 231), ("fine", 59))
    }
    model = abm.CoverageModel(TOWN | {"stations": {"count": 0}, "fleets": fleets})
    for step in range(5):
        model.step()
        for me in model.stations:
            apart_m = me.fleet.sites.positions_m - [[other.pos] for other in model.stations]
            nearest = np.linalg.norm(apart_m, axis=2).argmin(axis=1)
            assert me.observe(step).heard["site"].tolist() == nearest.tolist()


def test_a_removed_station_leaves_its_site_free():
    stations = {"start_m": [[500, 500], [0, 500]], "sites": {"spacing_m": 500}}
    model = abm.CoverageModel(TOWN | {"stations": stations})
    held = model.world.flights.point_of(0), model.stations[0].site
    assert not model.world.jump(1, *held)
    model.stations[0].remove()
    assert model.world.jump(1, *held)


def test_a_station_far_below_its_fleets_start_has_the_signal_of_its_own_altitude():
    stations = {"start_m": [[500, 500]], "free": True, "sites": {"spacing_m": 500}}
    tables = TOWN | {"radio": {"kind": "air_to_ground", "power_w": 1}}
    wide = {"altitude_range_m": [100, 1e8], "start_altitudes_m": [100]}
    sinrs = []
    for altitudes in (wide, {"altitude_m": 100}):
        world = abm.CoverageModel(tables | {"stations": stations | altitudes}).world
        sinrs.append(world.service.sinr(world.users_m, world.stations))
    assert sinrs[0] == pytest.approx(sinrs[1], rel=1e-3)
