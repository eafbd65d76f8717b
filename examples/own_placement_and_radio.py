"""A placement and a radio of your own. Run this file, or give it to any command with --plugin."""

import numpy as np
from pydantic import Field

import abm


class Ring(abm.Placement, kind="ring"):
    """Users along a ring road."""

    class Settings(abm.Settings):
        share: float = Field(0.6, ge=0, le=1)
        """The ring's width and height, as a share of the area's."""

    def place(self, count):
        angle = self.rng.uniform(0, 2 * np.pi, count)
        unit = np.column_stack([np.cos(angle), np.sin(angle)])
        return self.area.centre_m * (1 + self.settings.share * unit)


class Square(abm.Radio, kind="square"):
    """A square beam. A user under several goes to the first."""

    class Settings(abm.Settings):
        side_m: float = Field(80e3, gt=0)

    def setup(self):
        self.reach_m = (self.settings.side_m / 2, self.settings.side_m / 2)
        self.overlap = "served"

    def serve(self, users_m, stations_m, server):
        under = (np.abs(users_m[:, None] - stations_m) <= self.reach_m).all(axis=2)
        server[:] = np.where(under.any(axis=1), under.argmax(axis=1), -1)


if __name__ == "__main__":
    own = {"users.placement.kind": "ring", "radio.kind": "square", "time.steps": 2000}
    summary = abm.simulate(abm.load("haps_mobile", own)).summary
    print(f"covered: {summary['final_covered']:.0f} users")
    print(f"the best placement: {summary['optimum_covered']:.0f} users")
