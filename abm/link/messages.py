"""The kernels that send, deliver and recall messages. A message is its sender's state.

Most stations hold the same last message from a sender, so that is kept once, in the last row of
`stored`. A station that misses a message gets a copy of the one before, in its own row.
`rows[sender, receiver]` is the row that holds what the receiver last heard from the sender.
"""

from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abm.kernels import Floats, Ints, brief_kernel, random_share
from abm.state import State, States

# A message's two times, in steps.
STAMP: Final = np.dtype([("sent", float), ("received", float)])
Stamps: TypeAlias = NDArray[np.void]


@brief_kernel
def compose(senders: Ints, outbox: States, stations: States, before: States, everyone: bool) -> int:
    """List the stations that are up: all, or those that changed since sending. Return how many."""
    count = 0
    for sender in range(len(stations)):
        now, last = stations[sender], before[sender]
        moved = now.x_m != last.x_m or now.y_m != last.y_m or now.altitude_m != last.altitude_m
        serves_others = now.served != last.served or now.objective != last.objective
        if everyone or moved or serves_others or now.site != last.site:
            before[sender], outbox[count], senders[count] = now, now, sender
            count += now.up
    return count


@brief_kernel
def apart_m2(one: State, other: State) -> float:
    east_m, north_m = one.x_m - other.x_m, one.y_m - other.y_m
    return east_m**2 + north_m**2 + (one.altitude_m - other.altitude_m) ** 2


@brief_kernel
def deliver(
    stored: States,
    stamps: Stamps,
    rows: Ints,
    stations: States,
    losses: Floats,
    range_m2: float,
    as_sent: States,
    senders: Ints,
    messages: States,
    sent: int,
    now: int,
    key: int,
) -> None:
    """Hand each sender's message to the stations that are up now, and were in range as it left."""
    shared = len(stations)
    for number, sender in enumerate(senders):
        for receiver in range(shared):
            loss = losses[sender, receiver]
            misses = loss >= 1 or not stations[receiver].up
            if not misses and range_m2 < np.inf:
                misses = apart_m2(as_sent[sender], as_sent[receiver]) > range_m2
            if not misses and loss > 0:
                misses = random_share(key, sender * shared + receiver) < loss
            if not misses:
                rows[sender, receiver] = shared
            elif rows[sender, receiver] == shared:
                rows[sender, receiver] = receiver
                stored[receiver, sender] = stored[shared, sender]
                stamps[receiver, sender] = stamps[shared, sender]
        stored[shared, sender] = messages[number]
        stamps[shared, sender].sent, stamps[shared, sender].received = sent, now


@brief_kernel
def send_now(
    stored: States,
    stamps: Stamps,
    rows: Ints,
    stations: States,
    losses: Floats,
    range_m2: float,
    senders: Ints,
    outbox: States,
    before: States,
    everyone: bool,
    now: int,
    key: int,
) -> None:
    speaking = senders[: compose(senders, outbox, stations, before, everyone)]
    route = stored, stamps, rows, stations, losses, range_m2
    deliver(*route, stations, speaking, outbox, now, now, key)


@brief_kernel
def recall(
    known: States,
    stored: States,
    stamps: Stamps,
    rows: Ints,
    stations: States,
    unheard: States,
    keep_steps: float,
    step_s: float,
    me: int,
    now: int,
) -> tuple[int, int, int, float, float]:
    """Fill `known` with a station's own state, and the others' that it has not forgotten.

    Return its site, its count, the total of the counts, its part of the objective, and their total.
    """
    total = objective = 0.0
    for sender in range(len(known)):
        row = rows[sender, me]
        if sender == me:
            known[sender] = stations[me]
        elif now - stamps[row, sender].received <= keep_steps:
            known[sender] = stored[row, sender]
            known[sender].age_s = (now - stamps[row, sender].sent) * step_s
        else:
            known[sender] = unheard[0]
        total += known[sender].served
        objective += known[sender].objective
    own = stations[me]
    return own.site, int(own.served), int(total), own.objective, objective


@brief_kernel
def recall_all(
    known: States,
    stored: States,
    stamps: Stamps,
    rows: Ints,
    stations: States,
    unheard: States,
    keep_steps: float,
    step_s: float,
    now: int,
) -> None:
    for me in range(len(known)):
        recall(known[me], stored, stamps, rows, stations, unheard, keep_steps, step_s, me, now)
