"""Users at the places that a file lists."""

import pandas as pd

from abm.kernels import Floats
from abm.scenario import InputError, InputFile, Scenario
from abm.world.placement.base import Placement, PlacementSettings


def _read(settings: "FromFile.Settings") -> Floats:
    try:
        table = pd.read_csv(settings.path, float_precision="round_trip")
        return table[["x_m", "y_m"]].to_numpy(float)
    except (ValueError, KeyError):
        raise InputError("should be a CSV file of x_m,y_m", source=settings.path) from None


class FromFile(Placement, kind="file"):
    """Users at the places that a file lists."""

    class Settings(PlacementSettings):
        path: InputFile

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        rows = len(_read(scenario.users.placement))
        if scenario.users.count not in (None, rows):
            raise InputError(f"the file has {rows} rows; leave the count out", "users.count")
        return scenario.changed("users.count", rows)

    def place(self, count: int) -> Floats:
        users_m = _read(self.settings)
        if not (self.keeps_outsiders or (inside := self.area.contains(users_m)).all()):
            problem = 'is outside the area; widen the area, or set outside = "keep"'
            raise InputError(problem, f"line {inside.argmin() + 2}", self.settings.path)
        return users_m
