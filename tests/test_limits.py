"""Input past a limit is refused as it is loaded, by its key."""

import pytest

import abm

ROTARY = {"kind": "rotary", "battery_wh": 100}
PAST = {
    "fleets: are 101,": {"fleets": {f"f{n}": {"count": 1} for n in range(101)}},
    "fleets: hold 1,200 stations": {
        "fleets": {f"f{n}": {"count": 600, "sites": {"spacing_m": 1}} for n in range(100)},
        "stations.count": 0,
    },
    "fleets: hold 1,0.* sites or more": {
        "fleets": {f"f{n}": {"count": 1, "sites": {"spacing_m": 0.32}} for n in range(100)}
    },
    "altitudes_m: has 101 items; give at most 100": {
        "stations.sites.altitudes_m": [*range(1, 102)]
    },
    "spacing_m: gives more than the limit of 100,000 sites": {
        "stations.sites": {"spacing_m": 1, "altitudes_m": [*range(30, 40)]}
    },
    "chargers_m: has 1,001 items; give at most 1,000": {
        "stations.airframe": ROTARY | {"chargers_m": [[0, 0]] * 1001}
    },
    "chargers_m: is too far off": {"stations.airframe": ROTARY | {"chargers_m": [[1e300, 0]]}},
}


@pytest.mark.parametrize("message", PAST)
def test_what_is_past_a_limit_is_refused(message):
    with pytest.raises(abm.InputError, match=message):
        abm.load("drones_2", PAST[message])


def test_an_area_in_a_table_is_told_which_formats_have_polygons(save):
    with pytest.raises(abm.InputError, match=r"has no polygons; .* GeoJSON"):
        abm.load({"area": {"path": save('wkt\n"POLYGON ((0 0, 1 0, 1 1, 0 0))"')}})
