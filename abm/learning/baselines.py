"""Stations that do not learn: what a learner has to beat."""

from abm.learning.base import Learner
from abm.learning.observation import Observation


class Stay(Learner, kind="stay"):
    """Holds its start."""

    def choose(self, seen: Observation) -> None:
        return None


class Random(Learner, kind="random"):
    """Goes to a uniformly drawn site at each decision."""

    def choose(self, seen: Observation) -> int:
        return self.random.randrange(len(self.sites_m))
