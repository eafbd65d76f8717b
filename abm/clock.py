"""The SimPy clock. It counts steps, and the phases of a step are fractions of one."""

import math
from typing import Final

import simpy

# What happens in a step, in order. Binary fractions add up exactly.
MOVE: Final = 0.0
EVENTS: Final = 0.125
DELIVER: Final = 0.25
BROADCAST: Final = 0.375
DECIDE: Final = 0.5


class Clock(simpy.Environment):
    def __init__(self) -> None:
        super().__init__()
        self._decisions: dict[int, simpy.Timeout] = {}

    def at(self, step: int, phase: float) -> simpy.Timeout:
        """Return an event at a phase of a step."""
        return simpy.Timeout(self, step + phase - self._now)

    def decision(self, step: int) -> simpy.Timeout:
        """Return the one event that all the stations that decide in a step wait for."""
        event = self._decisions.get(step)
        if event is None:
            event = self._decisions[step] = simpy.Timeout(self, step + DECIDE - self._now, step)
            event.callbacks.append(self._forget)
        return event

    def _forget(self, event: simpy.Event) -> None:
        del self._decisions[event._value]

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
