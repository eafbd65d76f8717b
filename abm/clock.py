"""The SimPy clock. It counts steps, and the phases of a step are fractions of one."""

import math
from heapq import heappush
from typing import Final

import simpy
from simpy.events import NORMAL

# What happens in a step, in order. Binary fractions add up exactly.
MOVE: Final = 0.0
EVENTS: Final = 0.125
DELIVER: Final = 0.25
BROADCAST: Final = 0.375
DECIDE: Final = 0.5


class Moment(simpy.Event):
    """A `Timeout` at a given time, made in one call in place of three: a step needs several."""

    def __init__(self, clock: "Clock", time: float) -> None:
        self.env, self.callbacks, self._value, self._ok = clock, [], None, True
        heappush(clock._queue, (time, NORMAL, next(clock._eid), self))


class Clock(simpy.Environment):
    _decision_step = -1

    def decision(self, step: int) -> Moment:
        """Return an event at a step's decisions. Stations that ask in a row share it."""
        if step != self._decision_step:
            self._decision_step, self._decision = step, Moment(self, step + DECIDE)
        return self._decision

    def run_before(self, time: float) -> None:
        """Process every event before `time`, leaving the clock at the last of them."""
        queue, step = self._queue, self.step  # `peek` would cost a call for each event
        while queue[0][0] < time:
            step()


class Cadence:
    """Something that is due every `period_s` from time 0: on the first step at or after that."""

    def __init__(self, period_s: float, step_s: float) -> None:
        self._steps = max(1.0, period_s / step_s)
        whole = round(self._steps)
        self._whole = whole if math.isclose(whole, self._steps) else 0

    def due_from(self, step: int) -> int:
        """Return the first step, from this one on, at which it is due."""
        if self._whole:
            return step + -step % self._whole
        periods = math.floor((step - 1) / self._steps + 1e-9) + 1
        return max(step, math.ceil(periods * self._steps - 1e-9))
