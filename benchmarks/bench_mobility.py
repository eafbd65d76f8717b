"""Each kind of mobility's step, against the random walk's."""

import time

import abm
from abm.world import World
from benchmarks.measure import header, row

KINDS = "random_walk", "drift", "random_waypoint", "gauss_markov", "commute"
# Users, and the steps that are timed. The commute is timed in its rush hour, its dearest.
SIZES = (500, 200), (10_000, 200), (1_000_000, 30)
FROM_STEP = 8 * 60
REPEATS = 5


def move_us(kind: str, users: int, steps: int) -> float:
    """Return the least CPU microseconds per step, on one thread."""
    world = World(abm.load("haps_mobile", {"users.count": users, "users.mobility.kind": kind}))
    mobility, spent_s = world.mobility, []
    mobility.threads.count = 1
    for _ in range(REPEATS):
        world.begin_episode()
        mobility.move(world.users_m, (FROM_STEP - 1) * mobility.step_s)
        started_s = time.process_time()
        for step in range(FROM_STEP, FROM_STEP + steps):
            mobility.move(world.users_m, step * mobility.step_s)
        spent_s.append(time.process_time() - started_s)
    return min(spent_s) / steps * 1e6


def main() -> None:
    header("Users", "Kind", "µs per move", "Times the random walk", "Target")
    for users, steps in SIZES:
        costs_us = {kind: move_us(kind, users, steps) for kind in KINDS}
        for kind, cost_us in costs_us.items():
            ratio = cost_us / costs_us["random_walk"]
            row(f"{users:,}", kind, f"{cost_us:,.1f}", f"{ratio:.1f}", "3 at most")
