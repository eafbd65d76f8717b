"""The link between stations: a networkx graph that carries, delays and loses broadcasts."""

from collections import defaultdict
from functools import partial
from typing import Final

import networkx as nx
import numpy as np

from abm.clock import DELIVER, Clock, Moment
from abm.kernels import Floats, brief_kernel, direct, new_key, random_share
from abm.learning import Observation
from abm.learning import observation as heard
from abm.scenario import Scenario
from abm.world.fleet import SERVED, SITE, UP, X_M, Y_M

GRAPHS: Final = {
    "complete": nx.complete_graph,
    "ring": nx.cycle_graph,
    "line": nx.path_graph,
    "star": lambda count: nx.star_graph(count - 1),
    "empty": nx.empty_graph,
}
# A message holds the sender's position, count and site, and then its number.
SENDER: Final = 4
# In an inbox, these two times, in steps, follow the site.
SENT, RECEIVED = 4, 5


@brief_kernel
def _compose(outbox: Floats, status: Floats, before: Floats, everyone: bool) -> int:
    """Write a message for every station that is up, or for those that changed since they last sent.

    Return the number of messages.
    """
    count = 0
    for sender in range(len(status)):
        speaks = everyone
        for column in range(SENT):
            speaks |= before[sender, column] != status[sender, column]
            before[sender, column] = outbox[count, column] = status[sender, column]
        outbox[count, SENDER] = sender
        count += speaks and status[sender, UP] > 0
    return count


@brief_kernel
def _deliver(
    inboxes: Floats,
    messages: Floats,
    status: Floats,
    losses: Floats,
    sent_at: int,
    now: int,
    key: int,
) -> None:
    stations = len(status)
    for message in range(len(messages)):
        sender = int(messages[message, SENDER])
        for receiver in range(stations):
            loss = losses[sender, receiver]
            if loss >= 1 or not status[receiver, UP]:
                continue
            if loss > 0 and random_share(key, sender * stations + receiver) < loss:
                continue
            for column in range(SENT):
                inboxes[sender, receiver, column] = messages[message, column]
            inboxes[sender, receiver, SENT], inboxes[sender, receiver, RECEIVED] = sent_at, now


@brief_kernel
def _send_now(
    inboxes: Floats,
    outbox: Floats,
    status: Floats,
    before: Floats,
    losses: Floats,
    everyone: bool,
    now: int,
    key: int,
) -> None:
    count = _compose(outbox, status, before, everyone)
    _deliver(inboxes, outbox[:count], status, losses, now, now, key)


@brief_kernel
def _recall(
    known: Floats, inboxes: Floats, status: Floats, me: int, now: int, keep: float, step_s: float
) -> tuple[int, int]:
    """Fill `known` with a station's own row and those that it has not forgotten.

    Return its own count, and their total.
    """
    total = 0.0
    for sender in range(len(known)):
        x_m, y_m, served, site, age = np.nan, np.nan, 0.0, -1.0, np.inf
        if sender == me:
            x_m, y_m, served, site = (
                status[me, X_M],
                status[me, Y_M],
                status[me, SERVED],
                status[me, SITE],
            )
            age = 0.0
        elif now - inboxes[sender, me, RECEIVED] <= keep:
            x_m, y_m = inboxes[sender, me, X_M], inboxes[sender, me, Y_M]
            served, site = inboxes[sender, me, SERVED], inboxes[sender, me, SITE]
            age = now - inboxes[sender, me, SENT]
        known[sender, heard.X_M], known[sender, heard.Y_M] = x_m, y_m
        known[sender, heard.SERVED], known[sender, heard.SITE] = served, site
        known[sender, heard.AGE_S] = age * step_s
        total += served
    return int(status[me, SERVED]), int(total)


@brief_kernel
def _recall_all(
    known: Floats, inboxes: Floats, status: Floats, now: int, keep: float, step_s: float
) -> None:
    for me in range(len(known)):
        _recall(known[me], inboxes, status, me, now, keep, step_s)


class Link:
    """A broadcast reaches the sender's neighbours in `graph`; nobody relays it.

    An edge's `delay_s` and `loss` attributes replace the scenario's. After changing the graph,
    call `rewire`.
    """

    def __init__(self, scenario: Scenario, status: Floats, rng: np.random.Generator) -> None:
        self._settings, self._time, self._status = scenario.link, scenario.time, status
        self._step_s, self._shape = scenario.time.step_s, (len(status), heard.HEARD_COLUMNS)
        self._keep_steps = scenario.forget_after_s / self._step_s + 1e-9
        self._key = new_key(rng)
        self._inboxes = np.empty((len(status), len(status), RECEIVED + 1))
        inboxes, table, known = self._inboxes, np.empty((2, 2)), np.empty(self._shape, float, "F")
        self._outbox = np.empty((len(status), SENDER + 1))
        self._send_now = direct(_send_now, inboxes, table, status, table, table, True, 0, 0)
        self._recall = direct(_recall, known, inboxes, status, 0, 0, 0.0, 0.0)
        self.graph: nx.Graph = GRAPHS[self._settings.graph](len(status))
        self.rewire()

    def rewire(self) -> None:
        """Read the graph into a matrix of losses for each delay, so no broadcast walks it."""
        count, given = len(self._status), self._settings
        by_delay: dict[int, Floats] = defaultdict(lambda: np.ones((count, count)))
        for sender, edges in self.graph.adjacency():
            for receiver, edge in edges.items():
                delay = self._time.step_at(edge.get("delay_s", given.delay_s))
                by_delay[delay][sender, receiver] = edge.get("loss", given.loss)
        self._channels = [
            (delay, losses, np.full((count, SENT), np.nan))
            for delay, losses in by_delay.items()
            if delay < self._time.steps
        ]

    def begin_episode(self, clock: Clock) -> None:
        self._clock = clock
        self._inboxes[:] = -np.inf

    def broadcast(self, step: int, everyone: bool) -> None:
        """Send every station's position and count, or those of the stations where they changed."""
        inboxes, outbox, status = self._inboxes, self._outbox, self._status
        for delay, losses, before in self._channels:
            self._key = key = self._key + 1  # each broadcast draws its losses from its own stream
            if not delay:
                self._send_now(inboxes, outbox, status, before, losses, everyone, step, key)
            elif count := _compose(outbox, status, before, everyone):
                post = inboxes, outbox[:count].copy(), status, losses, step, step + delay, key
                Moment(self._clock, step + delay + DELIVER).callbacks.append(partial(_arrive, post))

    def recall(self, station: int, step: int, site: int) -> Observation:
        """Return what a station knows: its own row, and the last that it heard from each other."""
        known, keep, step_s = np.empty(self._shape, float, "F"), self._keep_steps, self._step_s
        own, total = self._recall(known, self._inboxes, self._status, station, step, keep, step_s)
        return Observation(step * step_s, site, own, total, known)

    def recall_all(self, known: Floats, step: int) -> None:
        """Fill `known[station]` with the rows that each station knows."""
        _recall_all(known, self._inboxes, self._status, step, self._keep_steps, self._step_s)


def _arrive(post: tuple, _: object) -> None:
    _deliver(*post)
