"""The ε study beside plain Mesa, two workers beside one, and memory over ten times the runs."""

import tempfile
from pathlib import Path

from benchmarks.measure import Cost, header, python, row, yardstick_us

STEPS = 21_600


def sweep(workers: int, *options: object) -> tuple[Cost, float]:
    """Return the cost of the whole command, and the seconds from its first run to its last."""
    with tempfile.TemporaryDirectory() as out:
        command = "-m", "abm.sweep", "epsilon", "--quiet", "--workers", workers, "--out", out
        cost = python(*command, *options)
        ends_s = [path.stat().st_mtime for path in Path(out, "runs").iterdir()]
    return cost, max(ends_s) - min(ends_s)


def main() -> None:
    sweep(1, "--seeds", 1, "--no-report")  # compiles the kernels
    header("Measure", "Figure", "Target")
    mesa_s = 4 * STEPS * yardstick_us("plain_mesa", 500, 4, STEPS) / 1e6
    (one, one_runs_s), (two, two_runs_s) = sweep(1), sweep(2)
    target = f"under {mesa_s:.1f} s, plain Mesa's four runs"
    row("120 runs and the report, two workers", f"{two.wall_s:.1f} s", target)
    row("The same, one worker", f"{one.wall_s:.1f} s", "")

    bare = sweep(1, "--no-report")[0].wall_s / sweep(2, "--no-report")[0].wall_s
    for name, ratio in (
        ("the runs alone", one_runs_s / two_runs_s),
        ("with start-up", bare),
        ("with start-up and the report", one.wall_s / two.wall_s),
    ):
        row(f"Two workers against one, {name}", f"{ratio:.2f} times", "1.8")

    # A thousand steps give curves of full length.
    short = "--set", "time.steps=1000", "--set", "output.optimum_samples=2"
    few, many = (sweep(2, "--seeds", seeds, *short)[0] for seeds in (30, 300))
    memory = f"{few.peak_mb:.0f} MB, {many.peak_mb:.0f} MB"
    row("Peak memory of any one process: 120 runs, 1,200 runs", memory, "flat")
