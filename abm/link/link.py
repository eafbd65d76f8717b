"""Broadcasts, and what each station knows from them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from abm.clock import DELIVER, Clock
from abm.kernels import Floats, Ints, bind, new_key
from abm.learning import Observation
from abm.link import messages
from abm.link.wiring import Wiring
from abm.scenario import Scenario
from abm.state import STATION, UNHEARD, States, copied


class Link:
    """A broadcast reaches the sender's neighbours in `graph`; nobody relays it."""

    def __init__(
        self, scenario: Scenario, stations: States, clock: Clock, rng: np.random.Generator
    ) -> None:
        self._stations, self._clock, self._time = stations, clock, scenario.time
        self._step_s, self._key, count = scenario.time.step_s, new_key(rng), len(stations)
        # Memory is taken only for the rows that are written: those of stations that miss messages.
        stored, self._stamps = (
            np.zeros((count + 1, count), kind) for kind in (STATION, messages.STAMP)
        )
        self._rows = np.empty((count, count), np.int16)
        self._outgoing = np.empty(count, np.int16), np.zeros(count, STATION)  # who speaks, and what
        self._store = stored, self._stamps, self._rows, stations
        self._memory = *self._store, UNHEARD, scenario.forget_after_s / self._step_s + 1e-9
        known = np.zeros(count, STATION)
        self._known = known.view(np.uint8).data
        self._recall = bind(messages.recall, known, *self._memory, self._step_s, then=(int, int))
        self._wiring = Wiring(scenario, stations)
        self._is_held = False  # whether a user has the graph, and so may edit it
        self.rewire()

    @property
    def graph(self) -> nx.Graph:
        """Who hears whom now. An edit takes effect from the next broadcast on.

        An edge's `delay_s` and `loss` attributes replace the scenario's.
        """
        if not self._is_held:
            self._is_held = True
            self._wiring.note()
        self.refresh()
        return self._wiring.graph

    @graph.setter
    def graph(self, graph: nx.Graph) -> None:
        self._wiring.replace(graph)
        self._is_held = True
        self.rewire()

    def refresh(self) -> None:
        """Once a user holds the graph: take in their edits, and let it follow the stations."""
        if self._is_held:
            if self._wiring.was_edited():
                self.rewire()
            self._wiring.follow_stations()

    def rewire(self) -> None:
        """Read the graph into a matrix of losses for each delay, so that no broadcast walks it."""
        self._wiring.drop_replaced()
        by_delay = self._wiring.losses_by_delay()
        self._senders_by_delay = [self._sender(*each) for each in by_delay.items()]
        if self._is_held:
            self._wiring.note()

    def _sender(self, delay: int, losses: Floats) -> Callable[[bool, int, int], None]:
        route, before = (*self._store, losses, self._wiring.range_m2), UNHEARD.repeat(len(losses))
        if not delay:
            return bind(messages.send_now, *route, *self._outgoing, before, then=(bool, int, int))
        compose = bind(messages.compose, *self._outgoing, self._stations, before, then=(bool,))
        has_range = self._wiring.range_m2 < np.inf

        def send_later(everyone: bool, step: int, key: int) -> None:
            if (count := compose(everyone)) and step + delay < self._time.steps:
                senders, outbox = self._outgoing
                as_sent = copied(self._stations) if has_range else self._stations
                in_flight = as_sent, senders[:count].copy(), outbox[:count].tobytes()
                arrive = partial(_arrive, route, *in_flight, (step, step + delay, key))
                self._clock.at(step + delay, DELIVER).callbacks.append(arrive)

        return send_later

    def begin_episode(self) -> None:
        """Point every station at the shared row, and have that long expired."""
        self._rows[:] = len(self._stations)
        self._stamps["received"][-1] = -np.inf

    def broadcast(self, step: int, everyone: bool) -> None:
        """Send the state of every station, or of those whose position or count has changed."""
        if self._is_held and everyone:
            self.refresh()
        for send in self._senders_by_delay:
            self._key += 1  # each broadcast draws its losses from its own stream
            send(everyone, step, self._key)

    def recall(self, station: int, step: int) -> Observation:
        """Return what a station knows: its own state, and the last that it heard of each other."""
        site, served, covered, part, objective = self._recall(station, step)
        heard = np.frombuffer(bytearray(self._known), STATION)
        return Observation(step * self._step_s, site, served, covered, heard, part, objective)

    def ages_s(self, station: int, step: int) -> Floats:
        """Return the age of what a station knows of each. Any thread may ask, unlike `recall`."""
        known = np.zeros(len(self._stations), STATION)
        messages.recall(known, *self._memory, self._step_s, station, step)
        return known["age_s"]

    def recaller(self, known: States) -> Callable[[int], None]:
        """Return a function of the step that fills `known[station]` with what each one knows."""
        return bind(messages.recall_all, known, *self._memory, self._step_s, then=(int,))


def _arrive(route: Any, as_sent: States, senders: Ints, outbox: bytes, when: Any, _: Any) -> None:
    arguments: Any = *route, as_sent, senders, np.frombuffer(outbox, STATION), *when
    messages.deliver(*arguments)
