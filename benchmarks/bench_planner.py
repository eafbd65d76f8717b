"""The covering benchmarks beside PySAL's spopt with HiGHS, and the planner on large files."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

import abm
from abm.analysis.anywhere import AnywhereProbe
from abm.analysis.optimum.problem import Problem
from abm.analysis.optimum.solving import WORK, solve
from abm.kernels import points
from abm.world import Sites, World
from abm.world.placement.file import FromFile
from benchmarks.measure import ROOT, header, python, row

DATA = ROOT.parent / "shared" / "data"
SJC = {"sjc324": (1, 2, 3, 4, 5), "sjc818": (3, 5, 8, 10)}


def _town(path: Path, radius_m: float) -> abm.Scenario:
    users = {"placement": {"kind": "file", "path": str(path)}}
    return abm.load({"users": users, "radio": {"semi_axes_m": radius_m}})


def _spopt(places_m: np.ndarray, people: np.ndarray, stations: int) -> tuple[float, float]:
    """Return the people covered, and the CPU time of building the model and solving it."""
    import pulp
    from spopt.locate import MCLP

    started_s = time.process_time()
    model = MCLP.from_cost_matrix(cdist(places_m, places_m), people, 800, stations)
    model.solve(pulp.HiGHS(msg=False, gapRel=0, threads=1), results=False)
    return round(model.problem.objective.value()), time.process_time() - started_s


def _ours(scenario: abm.Scenario, stations: int, anywhere: bool) -> tuple[float, float]:
    rows, problem = FromFile.rows(scenario), Problem.of(World(scenario))
    started_s = time.process_time()
    sites = None if anywhere else Sites.listed(rows.positions_m, np.array([20e3]), (800, 800))
    subfleets = (replace(problem.subfleets[0], count=stations, sites=sites),)
    posed = {"users_m": points(rows.positions_m), "weights": rows.weights}
    best = solve(replace(problem, subfleets=subfleets, **posed), WORK)
    assert best.proved
    return best.objective, time.process_time() - started_s


def beside_spopt() -> None:
    warm = _town(DATA / "sjc324.csv", 800)
    _ours(warm, 4, False), _ours(warm, 3, True), _spopt(np.eye(2), np.ones(2), 1)
    header("Users", "Stations", "Where", "People", "Ours, s", "spopt, s", "Ratio", "Target")
    for name, counts in SJC.items():
        scenario = _town(DATA / f"{name}.csv", 800)
        places_m, people, _ = FromFile.rows(scenario)
        for count in counts:
            theirs, their_s = _spopt(places_m, people, count)
            for anywhere in (False, True)[: 1 + ((name, count) == ("sjc818", 5))]:
                ours, our_s = _ours(scenario, count, anywhere)
                assert anywhere or ours == theirs
                where, target = ("anywhere", 1) if anywhere else ("on the places", 10)
                times = f"{our_s:.3f}", f"{their_s:.2f}", f"{their_s / our_s:.0f}"
                row(name, count, where, f"{ours:,.0f}", *times, target)


def write_grid(path: Path) -> None:
    """A million cells of 100 m, with log-normal people in regions, towns and streets."""
    rng, field = np.random.default_rng(1), 0
    for spread, cells in ((1, 60), (0.7, 15), (0.4, 1)):
        smooth = gaussian_filter(rng.normal(size=(1_000, 1_000)), cells)
        field = field + spread * smooth / smooth.std()
    head = "ncols 1000\nnrows 1000\nxllcorner 0\nyllcorner 0\ncellsize 100"
    np.savetxt(path, np.ceil(10 * np.exp(field)), "%d", header=head, comments="")


def large_plans() -> None:
    header("Users, for 90%", "Stations", "Fewest possible", "Over it", "CPU, s", "Target")
    with tempfile.TemporaryDirectory() as folder:
        write_grid(grid := Path(folder, "a_million_cells.asc"))
        for path, radius_m, gap in ((DATA / "brooklyn_blocks.csv", 800, 5), (grid, 5_000, 10)):
            if path.exists():
                started_s = time.process_time()
                plan = abm.plan_fleet(_town(path, radius_m), 0.9)
                over = f"{plan.stations / plan.fewest_possible - 1:.1%}"
                took = f"{time.process_time() - started_s:.0f}"
                name = f"{path.stem}, {radius_m:,} m"
                row(name, plan.stations, plan.fewest_possible, over, took, f"{gap}%, 60 s")


def the_line() -> None:
    """Time the solve of "best anywhere" in place, beside the whole command."""
    spent_s = []

    class Timed(AnywhereProbe):
        def conclude(self, *given: object) -> None:
            started_s = time.process_time()
            super().conclude(*given)
            spent_s.append(time.process_time() - started_s)

    abm.simulate("haps_mobile", probes=[Timed])
    whole_s = min(python("-m", "abm.run", "haps_mobile", "--quiet").cpu_s for _ in range(2))
    header("The main command, s", "Its line on the best anywhere, s", "Slower by", "Target")
    slower = f"{spent_s[0] / (whole_s - spent_s[0]):.0%}"
    row(f"{whole_s:.2f}", f"{spent_s[0]:.2f}", slower, "20% at most")


def main() -> None:
    if DATA.is_dir():
        beside_spopt()
    else:
        print(f"The covering benchmarks are left out, as {DATA} is missing.")
    for part in (large_plans, the_line):
        print()
        part()
