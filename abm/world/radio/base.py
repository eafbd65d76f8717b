"""What every kind of radio provides."""

from typing import Final, Literal

import numpy as np

from abm.kernels import Floats, Ints, Threads, points
from abm.scenario import Kind, Scenario

UNSERVED: Final = -1
# Users that a kernel works on at a time: their scratch rows stay in the first-level cache.
BATCH: Final = 512


class Radio(Kind):
    """Assigns users to stations. The answer must follow from the positions alone."""

    family = "radio"
    # The semi-axes of the ground that a lone station serves. `setup` sets them.
    reach_m: tuple[float, float]
    # Whether a user whom two stations reach is served always, never, or by where they are.
    overlap: Literal["served", "unserved", "depends"] = "depends"

    def __init__(self, scenario: Scenario) -> None:
        self.settings, self.scenario = scenario.radio, scenario
        self.altitude_m, self.threads = scenario.stations.altitude_m, Threads()
        self.setup()
        reach_m = np.array(getattr(self, "reach_m", ()), np.float64)
        if reach_m.shape != (2,) or not (np.isfinite(reach_m) & (reach_m > 0)).all():
            raise self.misuse("setup", "should set reach_m to the footprint's two semi-axes")

    def serve(self, users_m: Floats, stations_m: Floats, server: Ints) -> None:
        """Write each user's station, or -1, into `server`. A user at NaN is absent: -1."""
        raise self.misuse("serve", "is missing; define it")

    def check(self, users_m: Floats, stations_m: Floats) -> None:
        """Refuse the mistakes in `serve` that would pass for poor coverage."""
        server = np.full(len(users_m), np.iinfo(np.int16).min, np.int16)
        self.serve(users_m, stations_m, server)
        if server.min() < UNSERVED or server.max() >= len(stations_m):
            problem = "should write each user's station, or -1, as in server[:] = ..."
            raise self.misuse("serve", problem)

    def servers(self, users_m: Floats, stations_m: Floats) -> Ints:
        """Return what `serve` writes, for arrays of any layout."""
        server = np.full(len(users_m), UNSERVED, np.int16)
        if len(users_m) and len(stations_m):
            self.serve(np.asfortranarray(users_m, np.float64), points(stations_m), server)
        return server
