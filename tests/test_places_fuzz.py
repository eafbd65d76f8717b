"""Any damage to a file of places or a trace ends in a world, or in one line."""

import gzip
import io
import random
import re

import numpy as np
import pandas as pd
import pytest
from test_places import CLEAN, COMMAS, geojson
from test_traces import GPX, NS2, SUMO, with_times

import abm
from abm.scenario import InputError
from abm.world import World

DATED = with_times(["2024-01-31 23:59:00", "2024-02-01 00:01:00", "2024-02-01 00:02:00"])
POINTS = geojson([([1.5, 2], {"pop": 3}), ([1.6, 2.1], {"pop": 4})], crs=None)
SEEDS = [
    ("file", "a.csv", CLEAN),
    ("file", "a.csv", COMMAS),
    ("file", "a.txt", "x y\n1 20\n530.5 4\n"),
    ("file", "a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ("file", "a.geojson", POINTS),
    ("trace", "a.parquet", pd.read_csv(io.StringIO(DATED), parse_dates=["time"]).to_parquet()),
    ("trace", "a.csv", DATED),
    ("trace", "a.csv", with_times(["01/31/24 11:59 PM", "02/01/24 12:01 AM"])),
    ("trace", "a.csv", with_times(["9:00:01", "9:00:30"])),
    ("trace", "a.csv", with_times([0, 1.5, 3])),
    ("trace", "a.xml", SUMO),
    ("trace", "a.gpx", GPX),
    ("trace", "a.tcl", NS2),
    ("trace", "a.movements", "0 0 0 2 10 20\n1 4 4\n"),
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t ,;\"'.:-+#<>&{}[]%09eZ/"),
    *b"nan inf 1e308 -1e308 1e-320 9999 99999999999999999999999 null true [] {} \\ud800".split(),
    *(text.encode() for text in ("\ufeff", "٣", "²", "\u2028", "\x85")),
]


def damaged(content, rng):
    """Change a few bytes, words or lines."""
    data = content if isinstance(content, bytes) else content.encode()
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = re.findall(rng.choice([rb"(?s).", rb"(?s)[\w.]+|.", rb"[^\n]*\n?"]), data) or [b""]
        at = rng.randrange(len(parts))
        new = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), rng.choice(parts)])
        parts[at : at + rng.choice([0, 1, 1, 1, len(parts)])] = [new]
        data = b"".join(parts)
    return data


def ends_well(kind, path):
    family = "placement" if kind == "file" else "mobility"
    try:
        world = World(abm.load({"users": {family: {"kind": kind, "path": str(path)}}}))
    except InputError as error:
        assert "\n" not in str(error) and len(str(error)) < 1000
        return False
    world.move(world.scenario.time.step_s)
    assert world.area.contains(world.users_m[~np.isnan(world.users_m[:, 0])]).all()
    return True


# pyproj's own, for one point, under NumPy before 2.4.
@pytest.mark.filterwarnings("error", "ignore:Conversion of an array:DeprecationWarning")
@pytest.mark.parametrize(("kind", "name", "content"), SEEDS, ids=[seed[1] for seed in SEEDS])
def test_a_damaged_file_gives_a_world_or_one_line(tmp_path, kind, name, content):
    path, rng = tmp_path / name, random.Random(1)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert ends_well(kind, path)
    for _ in range(40):
        path.write_bytes(damaged(content, rng))
        ends_well(kind, path)
