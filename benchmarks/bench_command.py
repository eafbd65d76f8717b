"""The whole main command beside release 0.1.0's, in alternating pairs. It wants two idle cores."""

import os
import tempfile
from statistics import median

from benchmarks.bench_release import release
from benchmarks.measure import ROOT, Cost, header, python, row

PAIRS = 3


def compare(name: str, pairs: list[list[Cost]]) -> None:
    cells = []
    for clock in "wall_s", "cpu_s":
        times_s = [[getattr(cost, clock) for cost in pair] for pair in pairs]
        cells += [f"{median(each_s):.2f}" for each_s in zip(*times_s, strict=True)]
        cells.append(f"{median(then_s / now_s for now_s, then_s in times_s):.2f}")
    row(name, *cells)


def main() -> None:
    def pair(**variables: str) -> list[Cost]:
        command = "-m", "abm.run", "haps_mobile", "--quiet"
        # Python's cache of bytecode is on, as by default, whatever this shell says.
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "NUMBA_CACHE_DIR": kernels}
        return [python(*command, PYTHONPATH=tree, **variables) for tree in (str(ROOT), old)]

    header("", "Wall, s", "0.1.0", "Times as fast", "CPU, s", "0.1.0", "Times as fast")
    with release() as old, tempfile.TemporaryDirectory() as kernels:
        compare("The first run, which compiles", [pair()])
        compare("On all cores", [pair() for _ in range(PAIRS)])
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        compare("On one core", [pair() for _ in range(PAIRS)])
