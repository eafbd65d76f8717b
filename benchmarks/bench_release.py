"""This checkout beside release 0.1.0, which is taken from git."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.bench_engine import SIZES, TEXTBOOK, slope
from benchmarks.measure import ROOT, header, python, row

RELEASE = "5fa854c"
AT_ONCE = [
    *("users.count=2000", "stations.count=1000", "stations.sites.spacing_m=5e3"),
    *("stations.speed_m_s=none", "stations.decide_every_s=none", "learner.kind=random"),
]
RESET = """
import time
from abm.env import parallel_env
env, times_s = parallel_env("haps_mobile", {"users.count": 50_000}), []
for seed in range(10, 20):
    started_s = time.process_time()
    env.reset(seed=seed)
    times_s.append(time.process_time() - started_s)
print(sorted(times_s)[5])
"""


def figures(tree: str) -> Iterator[tuple[str, float]]:
    """Yield each measure of one tree of code. Less is better in all."""
    for users, stations, more, lengths, *_ in SIZES:
        overrides = [TEXTBOOK, f"users.count={users}", f"stations.count={stations}", *more]
        step_us, start_s, peak_mb = slope("haps_mobile", overrides, lengths, 2, PYTHONPATH=tree)
        yield f"A step at {users:,} × {stations}, µs", step_us
    yield "Start-up at a million users, s", start_s
    yield "Memory at a million users, MB", peak_mb
    step_us, *_ = slope("haps_mobile", AT_ONCE, (1, 11), 2, PYTHONPATH=tree)
    yield "A step of 1,000 stations that move at once, ms", step_us / 1e3
    reset_s = float(python("-c", RESET, PYTHONPATH=tree).output)
    yield "An environment's reset(seed=n) at 50,000 users, ms", reset_s * 1e3


@contextmanager
def release() -> Iterator[str]:
    """Yield a folder that holds the release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder


def main() -> None:
    with release() as old:
        header("Measure", "Now", "0.1.0", "Times better")
        for (name, now), (_, then) in zip(figures(str(ROOT)), figures(old), strict=True):
            row(name, f"{now:,.4g}", f"{then:,.4g}", f"{then / now:.2f}")
