"""Local searches on the service itself, for when a cover only says whom stations might serve."""

import math
from collections.abc import Callable
from typing import Final

import numpy as np

from abm.analysis.optimum.annealing import cooling_schedule
from abm.analysis.optimum.footprints import footprint_of
from abm.analysis.optimum.problem import Problem
from abm.kernels import Floats, Ints
from abm.world.radio.channel import FOOTPRINT

TRIALS_PER_STATION: Final = 200
USERS_PER_STATION: Final = 200
MOST_TRIALS: Final = 3_000  # for each free station
TIDY_TRIALS: Final = 100  # for each station
# A share of the cover's temperature: the placement is good already, and should not melt.
RELATIVE_TEMPERATURE: Final = 0.25
MOVE_WORK: Final = 20_000
# The shares of the moves that go to an unserved user, and toward the station's own users.
JUMPS, CENTRINGS = 0.1, 0.2
LLOYD_ROUNDS: Final = 6
MOST_RESTARTS: Final = 600


def _within_work(problem: Problem, work: float) -> Problem:
    """Sample a crowd that is too large for every station to be tried often."""
    stations = problem.count
    users = max(work / TRIALS_PER_STATION / stations**2, USERS_PER_STATION * stations)
    return problem.sampled(int(users)) if 2 * users < len(problem.users_m) else problem


def anneal_on_service(
    problem: Problem, start: Floats, work: float, relative_temperature: float = RELATIVE_TEMPERATURE
) -> Floats:
    """Anneal by moving one station at a time, mostly not far."""
    problem = _within_work(problem, work)
    most = sum(p.count * (20 * len(p.sites) if p.sites else MOST_TRIALS) for p in problem.subfleets)
    trials = int(min(work / (problem.evaluation_work + MOVE_WORK), most))
    # With few trials for each station, there is no time to cool.
    relative_temperature *= min(1, trials / problem.count / TRIALS_PER_STATION) * (
        0.1 if problem.anywhere else 1
    )

    def temperature(best: float, progress: float) -> float:
        return relative_temperature * cooling_schedule(abs(best) / problem.count, progress)

    return _anneal(problem, start, trials, problem.evaluate, temperature, CENTRINGS, climbs=True)


def tidy(problem: Problem, start: Floats, work: float) -> Floats:
    """Return a placement that is worth no less, with more even loads and shorter distances.

    It lowers the loads' squared coefficient of variation plus the mean squared distance in reaches.
    """
    each_work = 3 * problem.evaluation_work + 20 * len(problem.users_m) + MOVE_WORK
    trials = int(min(work / each_work, TIDY_TRIALS * problem.count))
    if not trials or not len(problem.users_m):
        return start
    least_value, stations = problem.evaluate(start)[0], len(problem.fixed) + problem.count
    weights = np.ones(len(problem.users_m)) if problem.weights is None else problem.weights
    x_m, y_m = problem.users_m.T
    # For every station, and last for the unserved: its centre, and the inverse of its reach.
    centres_m, scales = np.zeros((2, 2, stations + 1))
    axes_m = np.array([footprint_of(problem, subfleet).axes_m for subfleet in problem.subfleets])
    scales[:, problem.numbers] = 1 / axes_m[problem.subfleet_of].T

    def evenness(placement: Floats) -> tuple[float, Ints]:
        value, server = problem.evaluate(placement)
        if value < least_value:
            return -np.inf, server
        server = server.astype(np.intp)
        loads = np.bincount(server + 1, weights, stations + 1)[problem.numbers + 1]
        if not (total := loads.sum()):
            return 0.0, server
        centres_m[:, problem.numbers] = placement[:, :2].T
        u = (x_m - centres_m[0, server]) * scales[0, server]
        v = (y_m - centres_m[1, server]) * scales[1, server]
        return -(weights @ (u * u + v * v) + len(loads) * (loads @ loads) / total) / total, server

    hot = 0 if problem.anywhere else 0.1
    return _anneal(
        problem, start, trials, evenness, lambda _, at: hot * (1 - at) ** 3, 0.4, climbs=False
    )


def _anneal(
    problem: Problem,
    start: Floats,
    trials: int,
    evaluate: Callable[[Floats], tuple[float, Ints]],
    temperature: Callable[[float, float], float],
    centrings: float,
    climbs: bool,
) -> Floats:
    rng, users_m = np.random.default_rng(0), problem.users_m
    # For each subfleet, the shortest and the longest step along x, y and the altitude.
    steps_m = []
    for subfleet in problem.subfleets:
        lowest_m, highest_m = subfleet.fleet.radio.altitude_span_m
        short_m = (
            subfleet.sites.spacing_m
            if subfleet.sites
            else footprint_of(problem, subfleet).axes_m / 100
        )
        long_m = np.maximum(problem.area.size_m, short_m)
        law = subfleet.fleet.radio.law
        matters = climbs and not (law and law.shape == FOOTPRINT and not subfleet.sites)
        steps_m.append((np.array(short_m), long_m / short_m, matters * (highest_m - lowest_m) / 2))

    placement, best = start.copy(), start
    value, server = evaluate(start)
    most = value
    for trial in range(trials if len(users_m) else 0):
        station = trial % problem.count
        number, before_m = problem.subfleet_of[station], placement[station].copy()
        subfleet, (short_m, ratio, climb_m) = problem.subfleets[number], steps_m[number]
        kind, length, chance, other = rng.random(4).tolist()
        to_m, step = before_m.copy(), rng.normal(size=3)
        whom = -1 if kind < JUMPS else problem.numbers[station]
        users = np.flatnonzero(server == whom) if kind < JUMPS + centrings else ()
        if len(users) and kind < JUMPS:
            to_m[:2] = users_m[users[int(length * len(users))]]
        elif len(users):
            weights = None if problem.weights is None else problem.weights[users] + 1e-300
            middle_m = np.average(users_m[users], axis=0, weights=weights)
            to_m[:2] += min(1, 2 * length**3) * (middle_m - to_m[:2])
        else:
            to_m[:2] += short_m * ratio ** (length**2) * step[:2]
        if other < 0.4:
            to_m[2] += climb_m * step[2] * (1 if subfleet.sites else other * 2.5 * length)
        to_m[:] = subfleet.nearest(to_m)
        is_taken = (placement == to_m).all(axis=1)
        if is_taken[station] or (is_taken.any() and not subfleet.may_stack):
            continue
        placement[station] = to_m
        now, served = evaluate(placement)
        if now < value + temperature(most, trial / trials) * math.log(1 - chance):
            placement[station] = before_m
            continue
        value, server = now, served
        if value > most:
            most, best = value, placement.copy()
    return best


def lloyd_steps(problem: Problem, start: Floats, work: float) -> Floats:
    """Move all stations at once, as in Lloyd's k-means, to their users and the nearest unserved.

    Each restart begins from the best so far, with a little-used station sent to an unserved user.
    Where stations fill up, this spreads them by the demand far sooner than single moves do.
    """
    problem = _within_work(problem, 10 * work)
    rng, users_m, count = np.random.default_rng(0), problem.users_m, problem.count
    round_work = problem.evaluation_work + len(users_m) * (20 + count) + MOVE_WORK * (5 + count)
    own = np.full(len(problem.fixed) + count + 1, count)  # each station's row of the placement
    own[problem.numbers] = np.arange(count)
    best, (most, best_server) = start, problem.evaluate(start)
    for restart in range(min(int(work / round_work / LLOYD_ROUNDS), MOST_RESTARTS)):
        placement, server = best.copy(), best_server
        if not len(unserved := np.flatnonzero(server < 0)):
            break
        if restart % 3:
            loads = np.bincount(own[server], minlength=count + 1)[:count]
            idle = (loads * rng.lognormal(0, 0.3, count)).argmin()
            placement[idle, :2] = users_m[rng.choice(unserved)]
            server = problem.evaluate(placement := problem.allowed(placement))[1]
        pull = 10 ** rng.uniform(-0.5, 1.5)  # of an unserved user, against 1 for a served one
        for _ in range(LLOYD_ROUNDS):
            rows, is_left = own[server], server < 0
            x_m, y_m = users_m[is_left].T[:, :, None]
            rows[is_left] = ((x_m - placement[:, 0]) ** 2 + (y_m - placement[:, 1]) ** 2).argmin(1)
            weights = np.where(is_left, pull, 1.0)
            weights *= 1 if problem.weights is None else problem.weights
            totals = np.bincount(rows, weights, count + 1)[:count]
            for axis in range(2):
                sums_m = np.bincount(rows, weights * users_m[:, axis], count + 1)[:count]
                shift_m = sums_m / np.maximum(totals, 1e-300) - placement[:, axis]
                placement[:, axis] += np.where(totals > 0, shift_m / max(1, pull**0.3), 0)
            value, server = problem.evaluate(placement := problem.allowed(placement))
            if value > most:
                most, best, best_server = value, placement.copy(), server
    return best
