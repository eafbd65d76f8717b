"""A world drawn at random for each feature, with any number of users, stations and so on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

Keys = dict[str, Any]
FIXES: Final = 20  # for each user of a trace
METRES_PER_DEGREE: Final = 111e3


@dataclass(frozen=True)
class Size:
    users: int = 2_000
    stations: int = 6
    sites: int = 150
    steps: int = 1_000


class Town:
    """Drones over clustered walkers. Each public method returns the keys that add one feature."""

    def __init__(self, size: Size, folder: Path, seed: int) -> None:
        self._size, self._folder, self._rng = size, folder, np.random.default_rng(seed)
        self._reach_m = self._rng.uniform(200, 600)
        self._size_m = self._reach_m * self._rng.uniform((10, 7), (14, 10))
        self._sigma_m = self._reach_m * self._rng.uniform(0.7, 1.5)

    def tables(self) -> Keys:
        size, clusters = self._size, {"kind": "clusters", "clusters": 9, "sigma_m": self._sigma_m}
        return {
            "time": {"step_s": 5, "steps": size.steps},
            "area": {"size_m": self._size_m.tolist()},
            "users": {
                "count": size.users,
                "placement": clusters,
                "mobility": {"kind": "random_walk"},
            },
            "stations": {
                "count": size.stations,
                "altitude_m": 120,
                "speed_m_s": 15,
                "decide_every_s": 20,
                "sites": {"spacing_m": float(np.sqrt(self._size_m.prod() / size.sites))},
            },
            "radio": {"semi_axes_m": self._reach_m},
            "learner": {"kind": "q_learning", "rule": "decomposed"},
        }

    def _points_m(self, count: int) -> Any:
        return self._rng.uniform(0, self._size_m, (count, 2))

    def _saved(self, name: str, **columns: Any) -> str:
        pd.DataFrame(columns).to_csv(path := self._folder / name, index=False)
        return str(path)

    def _radio(self, **more: Any) -> Keys:
        """Return a radio with rates, whose power gives about the same reach as the footprint."""
        return {"kind": "air_to_ground", "power_w": 0.02 * (self._reach_m / 400) ** 2, **more}

    def plain(self) -> Keys:
        return {}

    def fleets(self) -> Keys:
        stations, half = self.tables()["stations"], self._size.stations // 2
        high = {"count": half, "altitude_m": 300, "radio": {"semi_axes_m": 1.5 * self._reach_m}}
        return {"stations.count": half, "fleets.high": stations | high}

    def free_flight(self) -> Keys:
        free = {"stations.free": True, "stations.altitude_range_m": [60, 400]}
        return free | {"radio": self._radio(), "learner": {"kind": "cooperative"}}

    def towers(self) -> Keys:
        towers = {"airframe": {"kind": "tower"}, "radio": {"semi_axes_m": self._reach_m / 2}}
        start_m = self._points_m(5 * self._size.stations).tolist()
        return {"fleets.towers": towers | {"start_m": start_m}}

    def events(self) -> Keys:
        span = {"for_s": self._size.steps}  # a fifth of the run
        crowd = {"kind": "crowd", "centre_m": self._points_m(1)[0].tolist(), "sigma_m": 200}
        failure = {"kind": "failure", "station": 0, "at_s": 3 * self._size.steps}
        return {"events": [crowd | span | {"at_s": self._size.steps}, failure | span]}

    def capacity(self) -> Keys:
        return {"stations.capacity": self._size.users // self._size.stations // 2}

    def throughput(self) -> Keys:
        return {"radio": self._radio(interference=True), "objective.kind": "throughput"}

    def demand(self) -> Keys:
        demand_bit_s = 5e7 * self._size.stations / self._size.users
        return {"radio": self._radio(), "users.demand_bit_s": demand_bit_s}

    def fair_coverage(self) -> Keys:
        return {"objective.kind": "fair_coverage"}

    def shadowing(self) -> Keys:
        return {"radio": self._radio(shadowing=True)}

    def ntn(self) -> Keys:
        spacing_m = 50 * self.tables()["stations"]["sites"]["spacing_m"]
        return {
            "area.size_m": (50 * self._size_m).tolist(),
            "users.placement.sigma_m": 50 * self._sigma_m,
            "stations.altitude_m": 20e3,
            "stations.sites.spacing_m": spacing_m,
            "stations.decide_every_s": 240,
            "time.step_s": 60,
            "radio": {"kind": "ntn"},
        }

    def batteries(self) -> Keys:
        chargers = {"chargers_m": self._points_m(3).tolist(), "charger_places": 2}
        return {"stations.airframe": {"kind": "rotary", "battery_wh": 90, **chargers}}

    def solar(self) -> Keys:
        place = {"area.latitude_deg": 35, "area.longitude_deg": 20, "stations.speed_m_s": None}
        airframe = {"kind": "solar", "battery_wh": 12_000, "payload_w": 200}
        footprint = {"radio": {"semi_axes_m": 50 * self._reach_m}}
        return self.ntn() | footprint | place | {"stations.airframe": airframe}

    def places(self) -> Keys:
        rows = 5 * self._size.users
        east, north = self._points_m(rows).T / METRES_PER_DEGREE
        people = self._rng.pareto(2, rows).round(2)
        path = self._saved("places.csv", longitude=32 + east, latitude=1 + north, population=people)
        return {"area": None, "users.placement": {"kind": "file", "path": path}}

    def traces(self) -> Keys:
        users = self._size.users
        strides_m = self._rng.normal(0, self._reach_m / 3, (users, FIXES, 2)).cumsum(axis=1)
        x_m, y_m = (self._points_m(users)[:, None] + strides_m).clip(0, self._size_m).T
        time_s = np.sort(self._rng.uniform(0, 5 * self._size.steps, (FIXES, users)), axis=0)
        columns = {"time_s": time_s.ravel(), "x_m": x_m.ravel(), "y_m": y_m.ravel()}
        path = self._saved("trace.csv", id=np.tile(np.arange(users), FIXES), **columns)
        return {"users": {"mobility": {"kind": "trace", "path": path}}}

    def hindsight(self) -> Keys:
        return {"output.hindsight": True}


FEATURES: Final[dict[str, Callable[[Town], Keys]]] = {
    name: keys for name, keys in vars(Town).items() if name[0] != "_" and name != "tables"
}
