"""Writes a run's rows to disk as they come, and its summary at the end."""

from pathlib import Path
from typing import Any, Final

import numpy as np

from abm import __version__
from abm.kernels import Floats, kernel
from abm.learning.policy import save_policy
from abm.learning.told import told_more
from abm.model import CoverageModel
from abm.results.folder import whole_file, write_json
from abm.results.map import write_map
from abm.results.objective import ObjectiveSums
from abm.results.presence import Presence
from abm.results.table import Table, write_table
from abm.scenario import files
from abm.state import RECORDED, STATION, States

FORMAT: Final = 2
CURVE_POINTS: Final = 1_000
WAITING_BYTES: Final = 1 << 19


@kernel
def _add_up(
    rows: States,
    first: int,
    steps: int,
    width: int,
    before: States,
    curves: Floats,
    flown_m: float,
) -> tuple[Floats, float]:
    """Add rows to the curves' bins. Return each step's coverage, and the distance flown.

    That is one running sum, so that its rounding does not depend on where the blocks end.
    """
    covered = np.zeros(len(rows))
    for i in range(len(rows)):
        starts, curve = (first + i) % steps == 0, curves[(first + i) // width]
        for station in range(rows.shape[1]):
            now, last = rows[i, station], before[station]
            if not starts:
                east_m, north_m = now.x_m - last.x_m, now.y_m - last.y_m
                flown_m += np.sqrt(east_m**2 + north_m**2 + (now.altitude_m - last.altitude_m) ** 2)
            before[station] = now
            curve[station] += now.served
            covered[i] += now.served
    return covered, flown_m


class Recorder:
    """With `full` off, the per-step tables are left out and only their thinned curves are kept."""

    def __init__(self, model: CoverageModel, folder: Path, full: bool) -> None:
        self._model, self._folder, self._full = model, folder, full
        self._time = time = model.settings.time
        self._presence = Presence.of(model)
        self._steps = Table(folder / "steps.parquet")
        self._stations = Table(folder / "stations.parquet")
        has_battery = any(fleet.airframe.battery_wh for fleet in model.world.fleets)
        self._columns = RECORDED | ({"battery_wh": float} if has_battery else {})
        self._width = -(-time.total_steps // CURVE_POINTS)
        self._curves = np.zeros((-(-time.total_steps // self._width), len(model.stations)))
        self._objective = ObjectiveSums(model, self._width)
        self._columns |= {"objective": float} if self._objective.differs else {}
        self._by_episode = np.zeros(time.episodes)
        self._before = np.zeros(len(model.stations), STATION)
        self._done, self._final, self._squares, self._flown_m = 0, 0.0, 0.0, 0.0
        self._by_station = np.zeros(len(model.stations))  # over the final span
        self._waiting = bytearray()
        files.save(model.settings, folder)
        write_json(folder / "summary.json", self.summary())

    def add(self, rows: States) -> None:
        """Take what `CoverageModel.record` returned. Short blocks wait to be taken together."""
        self._waiting += rows.view(np.uint8).data
        if len(self._waiting) >= WAITING_BYTES:
            self._take_waiting()

    def _take_waiting(self) -> None:
        rows = np.frombuffer(self._waiting, STATION).reshape(-1, len(self._before))
        self._waiting = bytearray()
        if len(rows):
            self._take(rows)

    def _take(self, rows: States) -> None:
        time, first = self._time, self._done
        totals = self._before, self._curves, self._flown_m
        covered, self._flown_m = _add_up(rows, first, time.steps, self._width, *totals)
        episode, step = np.divmod(np.arange(first, first + len(rows)), time.steps)
        self._by_episode[episode[0] : episode[-1] + 1] += np.bincount(episode - episode[0], covered)
        final = slice(max(0, self._presence.final_from - first), None)
        self._final += covered[final].sum()
        if len(self._model.world.fleets) > 1:
            self._by_station += rows["served"][final].sum(axis=0)
        self._squares += float(np.square(covered).sum())
        self._objective.add(rows, first)
        self._done += len(rows)
        if not self._full:
            return
        episode = episode.astype(np.int32)
        self._steps.append(
            episode=episode,
            step=step,
            time_s=step * time.step_s,
            covered=covered.astype(np.int32),
            **self._objective.of_steps(rows),
        )
        self._stations.append(
            episode=episode[:, None],
            step=step[:, None],
            station=np.arange(rows.shape[1], dtype=np.int32),
            **{name: rows[name].astype(kind, copy=False) for name, kind in self._columns.items()},
            **self._model.world.area.degrees(rows["x_m"], rows["y_m"]),
        )

    def summary(self) -> dict[str, Any]:
        settings, time, done = self._model.settings, self._time, self._done
        presence, finished = self._presence, done == time.total_steps
        total, present = float(self._by_episode.sum()), presence.user_steps.before(done)
        mean, square = presence.mean(total, 0, done), presence.mean(self._squares, 0, done)
        final = presence.final_from, presence.stop if finished else presence.final_from
        episode = presence.first, presence.stop if finished else presence.first
        final_present = presence.user_steps.over(*final)
        fleets = self._model.world.fleets
        towers = sum(len(each.numbers) for each in fleets if not each.airframe.moves)
        by_fleet = {
            f"fleet_{each.name}_covered": presence.mean(self._by_station[each.rows].sum(), *final)
            for each in (fleets if len(fleets) > 1 else ())
        }
        summary = {
            "format": FORMAT,
            "version": __version__,
            "finished": finished,
            "seed": settings.seed,
            "users": settings.user_count,
            "stations": settings.station_count,
            "sites": sum(len(each.sites) for each in fleets if each.airframe.moves) or towers,
            **({"towers": towers} if towers else {}),
            "steps_done": done,
            "occupied_steps": int(presence.occupied.before(done)),
            "mean_present": presence.mean(present, 0, done),
            "mean_covered": mean,
            "mean_covered_share": float(total / present) if present else None,
            "covered_sd": None if mean is None else max(0, (square or 0) - mean**2) ** 0.5,
            "final_present": presence.mean(final_present, *final),
            "final_covered": presence.mean(self._final, *final),
            "final_covered_share": float(self._final / final_present) if final_present else None,
            "episode_covered": presence.mean(self._by_episode[-1], *episode),
            **by_fleet,
            "optimum_covered": None,
            "optimum_bound": None,
            "distance_flown_m": self._flown_m,
            "told_more": told_more(self._model.learners),
            "optimum_follows_learner": self._model.world.optimum_follows_learner,
        }
        return summary | self._objective.figures(summary)

    def close(self) -> None:
        """Write everything but the summary, which says that the rest is whole and so comes last."""
        self._take_waiting()
        self._steps.close()
        self._stations.close()
        if self._done:
            self._write_episodes()
            self._write_curves()
            self._write_presence()
        write_map(self._model, self._folder, self._full)
        with whole_file(self._folder / "policy.npz") as file:
            save_policy(self._model.learners, file)

    def _write_episodes(self) -> None:
        steps, sums = self._time.steps, {"mean_covered": self._by_episode}
        sums |= {"mean_objective": self._objective.by_episode} if self._objective.differs else {}
        with whole_file(self._folder / "episodes.csv") as file:
            file.write(",".join(["episode", *sums]).encode() + b"\n")
            for episode, start in enumerate(range(0, self._done, steps)):
                stop = min(start + steps, self._done)
                means = (self._presence.mean(each[episode], start, stop) for each in sums.values())
                file.write(f"{episode},{','.join(str(each or 0.0) for each in means)}\n".encode())

    def _write_curves(self) -> None:
        first = np.arange(0, self._done, self._width)[:, None]
        steps = np.minimum(self._width, self._done - first)
        write_table(
            self._folder / "curves.parquet",
            run_step=first,
            steps=steps,
            station=np.arange(self._curves.shape[1], dtype=np.int32),
            served=self._curves[: len(first)] / steps,
            **self._objective.of_curves(steps),
        )

    def _write_presence(self) -> None:
        steps, users = self._presence.steps, self._presence.users
        if (users != self._model.settings.user_count).any():
            reached, path = steps < self._done, self._folder / "present.parquet"
            write_table(path, run_step=steps[reached], users=users[reached].astype(np.int32))
