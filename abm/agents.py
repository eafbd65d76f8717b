"""The Mesa agents. Each is a view of its row of the world's arrays."""

from typing import Any

import mesa
import numpy as np
from simpy.events import ProcessGenerator

from abm.clock import Cadence, Clock
from abm.learning import Learner, Observation
from abm.network import Link
from abm.scenario.errors import shown
from abm.world import World
from abm.world.fleet import SERVED, X_M, Y_M


class User(mesa.Agent):
    """A ground user. One kernel call moves them all, so a user has no step of its own."""

    def __init__(self, model: Any, index: int) -> None:
        super().__init__(model)
        self.index = index

    @property
    def pos(self) -> Any:
        return self.x_m, self.y_m

    @pos.setter
    def pos(self, position_m: Any) -> None:
        if position_m is not None:  # Mesa's constructor sets None
            self.model.world.users_m[self.index] = position_m
            self.model.world.measure()

    @property
    def x_m(self) -> float:
        return self.model.world.users_m.item(self.index, 0)

    @property
    def y_m(self) -> float:
        return self.model.world.users_m.item(self.index, 1)

    @property
    def station(self) -> int:
        """The index of the station that serves it, or -1."""
        return self.model.world.server.item(self.index)


class Station(mesa.Agent):
    """An aerial base station with its own learner. Its life is one SimPy process."""

    def __init__(self, model: Any, index: int, learner: Learner, world: World, link: Link) -> None:
        super().__init__(model)
        self.index, self.learner, self._world, self._link = index, learner, world, link
        self._fleet, scenario = world.fleet, world.scenario
        self._sites = len(world.sites)
        self._decisions = Cadence(scenario.decide_every_s, scenario.time.step_s)

    @property
    def pos(self) -> Any:
        return self.x_m, self.y_m

    @pos.setter
    def pos(self, position_m: Any) -> None:
        if position_m is not None:  # Mesa's constructor sets None
            raise AttributeError("a station goes where its learner chooses; set stations.start_m")

    @property
    def x_m(self) -> float:
        return self._fleet.status.item(self.index, X_M)

    @property
    def y_m(self) -> float:
        return self._fleet.status.item(self.index, Y_M)

    @property
    def served(self) -> int:
        return int(self._fleet.status.item(self.index, SERVED))

    @property
    def site(self) -> int:
        """The site that it is on or flying to; off the lattice, the nearest one."""
        return self._fleet.sites[self.index]

    @property
    def flying(self) -> bool:
        return self._fleet.steps_left.item(self.index) > 0

    @property
    def failed(self) -> bool:
        return self._world.failures[self.index] > 0

    def observe(self, step: int, with_alone: bool = False) -> Observation:
        seen = self._link.recall(self.index, step, self._fleet.sites[self.index])
        if with_alone:
            seen.alone = self._world.served_alone(self.index)
        return seen

    def live(self, clock: Clock) -> ProcessGenerator:
        """At each decision time at which it is neither flying nor failed: learn, choose, go."""
        me, learner, failures = self.index, self.learner, self._world.failures
        moves_at_once, learns = learner.briefing.speed_m_s is None, not learner.briefing.frozen
        step, has_chosen = 0, False
        while True:
            step = self._decisions.due_from(step)
            yield clock.decision(step)

            flight_steps = 0
            if failures[me]:
                pass
            elif moves_at_once:
                seen = self._take_turn(step)
                if learns:
                    learner.learn(seen)
            else:
                seen = self.observe(step, learner.measures_alone)
                if has_chosen and learns:
                    learner.learn(seen)
                site, has_chosen = self._choose(seen), True
                if site is not None:
                    flight_steps = self._fleet.depart(me, site)
            step += flight_steps or 1

    def _choose(self, seen: Observation) -> int | None:
        site = self.learner.choose(seen)
        if site is None or (type(site) is int and 0 <= site < self._sites):
            return site
        if isinstance(site, np.integer) and 0 <= site < self._sites:
            return int(site)
        cure = f"return a site from 0 to {self._sites - 1}, or None to stay"
        raise self.learner.misuse("choose", f"returned {shown(site)}; {cure}")

    def _take_turn(self, step: int) -> Observation:
        """Choose, move at once, and return what it observes when the others have answered."""
        seen = self.observe(step, self.learner.measures_alone)
        site = self._choose(seen)
        if site is None or not self._fleet.jump(self.index, site):
            return seen
        self._world.measure()
        self._link.broadcast(step, everyone=False)
        return self.observe(step, self.learner.measures_alone)
