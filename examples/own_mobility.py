"""A mobility of your own. Run this file, or give it to any command with --plugin."""

import numpy as np
from pydantic import Field

import abm


class Levy(abm.Mobility, kind="levy"):
    """Many short hops and a few long ones. A hop that would leave the area is not made."""

    class Settings(abm.Settings):
        least_speed_m_s: float = Field(1.0, ge=0)
        tail: float = Field(1.5, gt=0)
        """The exponent of the Pareto distribution of a hop's length."""

    def move(self, users_m, time_s):
        least_m = self.settings.least_speed_m_s * self.step_s
        length_m = least_m * (1 + self.rng.pareto(self.settings.tail, self.count))
        angle = self.rng.uniform(0, 2 * np.pi, self.count)
        to_m = users_m + np.column_stack([length_m * np.cos(angle), length_m * np.sin(angle)])
        inside = self.area.contains(to_m)
        users_m[inside] = to_m[inside]


if __name__ == "__main__":
    for kind in ("static", "levy"):
        scenario = abm.load("haps_mobile", {"users.mobility.kind": kind, "time.steps": 5000})
        best = abm.simulate(scenario).summary["optimum_covered"]
        print(f"{kind}: the best placement covers {best:.0f} users")
