"""Keeps instants of the final span, and says afterwards where the users went."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, Final

import numpy as np

from abm.analysis.hindsight.moves import Moves
from abm.analysis.hindsight.search import Hindsight, search
from abm.analysis.hindsight.span import Instant, Span
from abm.analysis.optimum.problem import Problem, placement_of, rescaled
from abm.analysis.yardstick import is_still
from abm.kernels import Floats, points
from abm.model import CoverageModel
from abm.results.folder import whole_file
from abm.results.probes import Probe
from abm.world import World

USUAL_FITTED, MOST_FITTED, FITTED_PAIRS = 200, 1_000, 2e7  # pairs of a user and a station
# A station's path costs this many users' worth of work at each instant, however few there are.
OVERHEAD_USERS: Final = 2_000
# And so many times more, where a user in reach is not simply served.
JUDGING_COST: Final = 8
# A larger crowd that moves is fitted on a sample, and tested whole.
MOST_USERS: Final = 10_000
FEWEST_INSTANTS, MOST_TESTED, TESTED_USERS = 8, 500, 5_000_000
LOSSES: Final = (
    "lost_by_learner_share",
    "lost_to_speed_share",
    "lost_to_lattice_share",
    "out_of_reach_share",
)
FIGURES: Final = (
    *("fixed_covered", "fixed_objective", "fixed_proved", "fixed_share", "foresight_covered"),
    *("foresight_objective", *LOSSES, "out_of_reach_proved", "hindsight_note"),
)
# A study's learners meet the same users, so each worker searches once for them all.
MOST_KNOWN: Final = 500
_KNOWN: Final[dict[Hashable, Hindsight]] = {}


class HindsightProbe(Probe):
    """Writes hindsight.parquet."""

    def __init__(self, model: CoverageModel, folder: Path) -> None:
        super().__init__(model, folder)
        self._found: Hindsight | None = None
        self._fitted: list[Instant] = []
        self._tested: list[Instant] = []
        self._note = _why_not(model.world)
        if not self.presence.occupied.over(self.presence.final_from, self.presence.stop):
            self._note = "not given: nobody is present"

    def steps(self) -> Iterable[int]:
        if self._note:
            return
        world, seed, presence = self.model.world, self.model.settings.seed, self.presence
        flying = (fleet for fleet in world.fleets if fleet.airframe.moves)
        self._moves = {fleet.index: Moves(fleet, world.area) for fleet in flying}
        self._start = _starts(world)
        users, still = len(world.users_m), is_still(world)
        shuffled = np.random.default_rng(seed).permutation(users)
        self._sample = np.sort(shuffled[: None if still else MOST_USERS])

        span = presence.final_from, presence.stop
        steps = int(presence.occupied.over(*span))
        affordable = FITTED_PAIRS / ((len(self._sample) + OVERHEAD_USERS) * len(world.stations))
        affordable /= 1 if Problem.of(world).overlap == "served" else JUDGING_COST
        most = int(np.clip(affordable, FEWEST_INSTANTS, MOST_FITTED))
        tests = int(np.clip(TESTED_USERS / users, FEWEST_INSTANTS, MOST_TESTED))
        if still:  # the users are kept only once
            most, tests = (most, MOST_TESTED) if world.scenario.events else (1, FEWEST_INSTANTS)
        slots = self._cut_slots(steps, most)
        fits = slots * -(-min(most, USUAL_FITTED) // slots)
        self._to_fit = set(presence.scatter(*span, min(steps, fits), seed + 1))
        self._to_test = set(presence.scatter(*span, min(steps, tests), seed + 2))
        yield from sorted(self._to_fit | self._to_test)

    def _cut_slots(self, steps: int, most: int) -> int:
        """Share out the occupied steps among slots that each allow a hop. Return how many."""
        presence, step_s = self.presence, self.time.step_s
        hop_steps = np.ceil(max(each.hop_s for each in self._moves.values()) / step_s)
        slots = int(np.clip(steps // max(hop_steps, 1), 1, most))
        firsts = presence.occupied.before(presence.final_from) + np.arange(slots) * steps // slots
        edges = np.array([*map(presence.occupied.step_at, firsts), presence.stop])
        # Half a step early, so that a short flight falls between two steps.
        self._edges_s = np.maximum(edges - presence.first - 0.5, 0) * step_s
        return slots

    def look(self) -> None:
        world, step = self.model.world, self.model.steps_done - 1
        for steps, kept, rows in (
            (self._to_fit, self._fitted, self._sample),
            (self._to_test, self._tested, slice(None)),
        ):
            if step in steps:
                users_m = world.users_m[rows]
                users_m = points(users_m[~np.isnan(users_m[:, 0])])
                if kept and np.array_equal(users_m, kept[-1].users_m):
                    users_m = kept[-1].users_m
                kept.append(Instant(self.model.time_s, users_m, world.stations["up"].copy()))

    def afterwards(self) -> Iterator[int]:
        if self._note:
            return
        world, every = self.model.world, len(self.model.world.users_m) / len(self._sample)
        fitted = Span(
            world, rescaled(world.service, every) if every > 1 else world.service, self._fitted
        )
        if not len(fitted.movers):
            self._note = "not given: no station that moves is up in the final span"
            return
        if (key := self._key()) not in _KNOWN:
            tested = Span(world, world.service, self._tested)
            found = yield from search(fitted, tested, self._moves, self._edges_s, self._start)
            if len(_KNOWN) >= MOST_KNOWN:
                del _KNOWN[next(iter(_KNOWN))]
            _KNOWN[key] = found
        self._found = _KNOWN[key]

    def _key(self) -> Hashable:
        """Return what is equal for two runs that pose the same problem."""
        world, digest, last = self.model.world, hashlib.sha256(self._start.tobytes()), None
        for time_s, users_m, up in (*self._fitted, *self._tested):
            digest.update(np.append(up, time_s).tobytes())
            digest.update(b"" if users_m is last else users_m.tobytes("A"))
            last = users_m
        kinds: list[type] = [type(world.service.objective)]
        for fleet in world.fleets:
            settings = fleet.scenario.model_dump(exclude={"learner", "link", "fleets"})
            digest.update(repr(settings).encode() + fleet.sites.positions_m.tobytes())
            kinds += type(fleet.radio), type(fleet.airframe)
        return digest.digest(), *kinds

    def finish(self, summary: dict[str, Any]) -> None:
        summary.update(dict.fromkeys(FIGURES), hindsight_note=self._note)
        if not (summary["finished"] and (found := self._found)):
            return
        with whole_file(self.folder / "hindsight.parquet") as file:
            found.waypoints.to_parquet(file)
        # Stations that move at once can follow the optimum of each instant.
        foresight = found.foresight or (summary["optimum_covered"], summary["optimum_objective"])
        summary["fixed_covered"], summary["fixed_objective"] = found.fixed
        summary["foresight_covered"], summary["foresight_objective"] = foresight
        summary["fixed_proved"] = found.fixed_proved and len(self._sample) == summary["users"]
        if summary["optimum_objective"] is None:
            summary["hindsight_note"] = "the losses are not given: output.optimum_samples is 0"
        else:
            summary |= self._losses(summary, found)

    def _losses(self, summary: dict[str, Any], found: Hindsight) -> dict[str, Any]:
        """Each level can do whatever the one below it did, so none is taken to be lower."""
        world, best = self.model.world, summary["optimum_objective"]
        levels = [summary["final_objective"], summary["foresight_objective"], best]
        levels.append(best * found.anywhere_ratio)
        levels += [summary["final_present"]] if world.service.is_count else []
        levels = np.maximum.accumulate(levels).tolist()
        if levels[0] < 0 or not (whole := levels[-1]):
            return {"hindsight_note": "the losses are not given: the objective is not above 0"}
        proved = found.anywhere_proved and summary["optimum_proved"]
        return {
            **dict(zip(LOSSES, (np.diff(levels) / whole).tolist(), strict=False)),
            "fixed_share": summary["fixed_objective"] / whole,
            "out_of_reach_proved": proved and len(self._sample) == summary["users"],
        }


def _starts(world: World) -> Floats:
    """Return where the last episode begins. In the run, a learner's first move may hide that."""
    fresh = World(world.scenario, world)
    for _ in range(world.scenario.time.episodes - 1):
        fresh.begin_episode()
    return placement_of(fresh.stations)


def _why_not(world: World) -> str | None:
    if not any(fleet.airframe.moves for fleet in world.fleets):
        return "not given: no station moves"
    if np.isfinite(world.full_batteries_wh).any():
        return "not given: with batteries, who is able to serve depends on the way flown"
    if world.optimum_follows_learner:
        return "not given: under this objective, a user's worth depends on who was served before"
    return None
