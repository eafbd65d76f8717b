"""The whole main command, and how time and memory grow with users, steps and threads."""

from benchmarks.measure import header, python, row, run, yardstick_us

MILLION = ("users.count=1000000", "stations.count=64", "stations.sites.spacing_m=[30e3, 19e3]")
TIME_STEPS = """
import sys, time, abm
model = abm.CoverageModel(abm.load("haps_mobile", sys.argv[2:]))
steps, times_s = int(sys.argv[1]), []
for _ in range(7):
    started_s = time.perf_counter()
    model.advance(steps)
    times_s.append(time.perf_counter() - started_s)
print(sorted(times_s)[3] / steps)
"""


def step_s(steps: int, *overrides: str, threads: int = 1) -> float:
    return float(python("-c", TIME_STEPS, steps, *overrides, threads=threads).output)


def main() -> None:
    header("Measure", "Figure", "Target")
    command = ("-m", "abm.run", "haps_mobile", "--quiet")
    whole_s = min(python(*command).wall_s for _ in range(4))
    mesa_s = yardstick_us("plain_mesa", 500, 4, 21_600) * 21_600 / 1e6
    share = f"{whole_s:.2f} s of {mesa_s:.2f} s: {whole_s / mesa_s:.2f}"
    row("The main command, as a share of plain Mesa's steps", share, "under 0.33")

    counts = (10_000, 100_000, 1_000_000)
    each_ns = [step_s(20_000_000 // n, f"users.count={n}") / n * 1e9 for n in counts]
    figure = ", ".join(f"{ns:.2f}" for ns in each_ns)
    row("ns per user and step, at 10⁴, 10⁵ and 10⁶ users", figure, "level")

    run("haps_mobile", "time.steps=1")
    start, *runs = (run("haps_mobile", f"time.steps={n}") for n in (1, 432_000, 4_320_000))
    times = (runs[1].cpu_s - start.cpu_s) / (runs[0].cpu_s - start.cpu_s)
    row("Time at ten times 432,000 steps", f"{times:.1f} times", "10")
    row("Memory at ten times those steps", " to ".join(f"{r.peak_mb:.0f} MB" for r in runs), "flat")

    most = run("haps_mobile", "users.count=10000000", "time.steps=20")
    row("Memory at ten million users", f"{most.peak_mb:,.0f} MB", "2,500")

    pairs = [[step_s(100, *MILLION, threads=threads) for threads in (1, 2)] for _ in range(5)]
    least, _, median, _, best = sorted(one_s / two_s for one_s, two_s in pairs)
    figure = f"{median:.2f} times (five pairs: {least:.2f} to {best:.2f})"
    row("Two threads against one, at 1,000,000 × 64", figure, "1.6")
