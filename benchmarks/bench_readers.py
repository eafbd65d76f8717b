"""Loading files of places and traces against a bare pandas.read_csv, and the cost of a replay."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import abm
from abm.world import World
from benchmarks.measure import header, python, row

ROWS = 1_000_000
LOAD_XML = (
    "import abm, sys; abm.load({'users': {'mobility': dict(kind='trace', path=sys.argv[1])}})"
)


def cpu_s(function, *args):
    started_s = time.process_time()
    function(*args)
    return time.process_time() - started_s


def scenario(path, kind):
    family = "placement" if kind == "file" else "mobility"
    return {"users": {family: {"kind": kind, "path": str(path)}}}


def tables(rng):
    """Yield a name, a kind, a table and how it is saved."""
    x_m, y_m = rng.uniform(0, 2e5, (2, ROWS)).round(2)
    degrees = {"lat": (52 + y_m / 1e5).round(6), "lon": (x_m / 1e5 - 1).round(6)}
    census = {"tract": np.arange(ROWS), **degrees, "population": rng.integers(0, 9000, ROWS)}
    seconds, users = np.divmod(np.arange(ROWS), 1000)
    dates = np.datetime64("2024-03-01T00:00:00") + seconds
    yield "places in metres", "file", {"x_m": x_m, "y_m": y_m}, {}
    yield "census in degrees", "file", census, {}
    yield "census with decimal commas", "file", census, {"sep": ";", "decimal": ","}
    trace = pd.DataFrame({"id": users, "t": seconds, "x_m": x_m, "y_m": y_m})
    yield "trace in seconds", "trace", trace, {}
    yield "trace in dates and degrees", "trace", {"id": users, "time": dates, **degrees}, {}
    yield "trace in no order", "trace", trace.sample(frac=1, random_state=1), {}


def loading(folder, rng):
    header("A million rows", "abm.load, s", "read_csv, s", "ratio", "target")
    for name, kind, columns, options in tables(rng):
        path, ours, bare = folder / "table.csv", [], []
        pd.DataFrame(columns).to_csv(path, index=False, **options)
        for _ in range(5):
            with path.open("a") as file:
                file.write("\n")  # so that it is parsed afresh
            ours.append(cpu_s(abm.load, scenario(path, kind)))
            bare.append(cpu_s(lambda path=path, options=options: pd.read_csv(path, **options)))
        row(name, f"{min(ours):.2f}", f"{min(bare):.2f}", f"{min(ours) / min(bare):.1f}", "< 3")


def step_us(world, steps):
    def run():
        for step in range(1, steps + 1):
            world.move(float(step))

    costs_s = []
    for _ in range(5):
        world.begin_episode()
        costs_s.append(cpu_s(run))
    return min(costs_s) / steps * 1e6


def replaying(folder, rng):
    header("Users", "A fix every", "Trace step, µs", "Random-walk step, µs", "ratio", "target")
    for users, steps, every in (500, 2000, 1), (100_000, 200, 20), (100_000, 20, 1):
        path = folder / "trace.parquet"
        fix, user = np.divmod(np.arange(users * (steps // every + 1)), users)
        x_m, y_m = rng.uniform(0, 2e5, (2, len(fix)))
        times_s = fix * every + user % every
        pd.DataFrame({"id": user, "t": times_s, "x_m": x_m, "y_m": y_m}).to_parquet(path)
        trace = abm.load(scenario(path, "trace"))
        walk = {"users.mobility.kind": "random_walk", "users.count": users, "time.step_s": 1}
        ours_us, walk_us = (step_us(World(each), steps) for each in (trace, abm.load({}, walk)))
        cells = f"{ours_us:.1f}", f"{walk_us:.1f}", f"{ours_us / walk_us:.1f}"
        row(f"{users:,}", f"{every} steps" if every > 1 else "step", *cells, "< 3")


def streaming(folder):
    header("SUMO records", "File, MB", "CPU, s", "Peak memory, MB")
    rest = 'angle="90.00" type="car" speed="13.89" pos="105.10" lane="edge12_0" slope="0.00"'
    for steps in 1, 1000:
        path = folder / "fcd.xml"
        with path.open("w") as file:
            file.write("<fcd-export>\n")
            for step in range(steps):
                file.write(f'<timestep time="{step}.00">\n')
                for car in range(1000):
                    file.write(f'<vehicle id="car{car}" x="{step}.25" y="{car}.50" {rest}/>\n')
                file.write("</timestep>\n")
            file.write("</fcd-export>\n")
        cost, size_mb = python("-c", LOAD_XML, path), path.stat().st_size / 1e6
        row(f"{steps * 1000:,}", f"{size_mb:.0f}", f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}")


def main():
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        streaming(Path(folder))  # first: a child's peak memory starts from its parent's
        print()
        loading(Path(folder), rng)
        print()
        replaying(Path(folder), rng)


if __name__ == "__main__":
    main()
