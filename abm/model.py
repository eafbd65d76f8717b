"""The Mesa model and its SimPy clock: who acts, and when."""

import gc
from typing import Any

import mesa
import numpy as np
from simpy.events import ProcessGenerator

from abm.agents import Station, User
from abm.clock import BROADCAST, DECIDE, EVENTS, MOVE, Cadence, Clock, Moment
from abm.kernels import Floats
from abm.learning import Briefing
from abm.learning.policy import restore_policy
from abm.loading import load
from abm.network import Link
from abm.scenario import KINDS
from abm.scenario.events import Crowd, Failure
from abm.scenario.reading import Source
from abm.world import World
from abm.world.streams import stream


class CoverageModel(mesa.Model):
    """Stations and users, to step by hand.

    In each step, users move and stations fly; coverage is measured; timed events begin or end;
    broadcasts are delivered and sent; and the stations that are due learn and choose. Step 0 of
    an episode is its starting state, so nothing moves before the stations' first decision.

    `scenario` is anything that `abm.load` takes. Keywords override its keys, and `rng` its seed,
    which is how `mesa.batch_run` passes them.
    """

    steps: int

    def __init__(self, scenario: Source, rng: int | None = None, **overrides: Any) -> None:
        overrides["seed"] = overrides.get("seed", rng)
        if overrides["seed"] is None:
            del overrides["seed"]
        self.settings = settings = load(scenario, overrides)  # Mesa owns `scenario` and `time`
        super().__init__(rng=int(stream(settings.seed, "mesa").integers(1 << 62)))
        self.world = World(settings)
        self.link = Link(settings, self.world.fleet.status, stream(settings.seed, "link"))
        self._make_agents()
        self.datacollector = self._collector = mesa.DataCollector({"covered": "covered"})
        # Appending bytes is several times as fast as assigning a row of an array.
        self._row = self.world.fleet.status.T[:3].data
        self.steps_done = 0
        self.episode = 0
        self._begin_episode()

    def _make_agents(self) -> None:
        settings, world = self.settings, self.world
        briefing, kind = self._brief(), KINDS["learner"][settings.learner.kind]
        learners = [
            kind(settings.learner, index, briefing, stream(settings.seed, "learner", index))
            for index in range(settings.stations.count)
        ]
        if settings.policy:
            restore_policy(learners, settings.policy.path)
        self.stations = [Station(self, each.station, each, world, self.link) for each in learners]
        collecting = gc.isenabled()
        gc.disable()  # a million new objects would set off one full collection after another
        try:
            self.users = [User(self, index) for index in range(settings.user_count)]
        finally:
            if collecting:
                gc.enable()
        # Mesa 3.3 keeps every model alive through this counter (Mesa issue 3179).
        getattr(mesa.Agent, "_ids", {}).pop(self, None)

    def _brief(self) -> Briefing:
        settings, world = self.settings, self.world
        return Briefing(
            stations=settings.stations.count,
            users=settings.user_count,
            size_m=world.area.settings.size_m,
            sites_m=world.sites.positions_m.copy("F"),
            spacing_m=world.sites.spacing_m,
            neighbours=world.sites.neighbours.copy(),
            reach_m=world.radio.reach_m,
            overlap=world.radio.overlap,
            speed_m_s=settings.stations.speed_m_s,
            decide_every_s=max(settings.decide_every_s, settings.time.step_s),
            broadcast_every_s=max(settings.broadcast_every_s, settings.time.step_s),
            time=settings.time,
            frozen=bool(settings.policy and settings.policy.frozen),
        )

    @property
    def covered(self) -> int:
        """The users who are served now."""
        return int(self.world.fleet.served.sum())

    @property
    def time_s(self) -> float:
        """The time since the episode began."""
        return self.episode_step * self.settings.time.step_s

    def step(self) -> None:
        """Run one step, and add a row to `datacollector`. Past the last, do nothing."""
        self.steps -= 1  # Mesa has counted this step, and so will `advance`
        if len(self.advance(1)):
            self._collector.collect(self)

    def advance(self, steps: int) -> Floats:
        """Run many steps, up to the end of the last episode, at full speed.

        Return each station's x_m, y_m and count after each step: shape (steps, stations, 3).
        """
        time = self.settings.time
        steps = max(0, min(steps, time.total_steps - self.steps_done))
        self._rows, left = bytearray(), steps
        while left:
            if self.steps_done // time.steps > self.episode:
                self.next_episode()
            first = self.steps_done % time.steps
            count = min(left, time.steps - first)
            self._run(first, first + count)
            self._rows += self._row
            left -= count
            self.steps_done += count
        self.steps += steps
        self.running = self.steps_done < time.total_steps
        return self._kept_rows()

    def run_to_decisions(self, step: int) -> Floats:
        """Run this episode on to just before the decisions of `step`, or to its end if it has none.

        Return the rows of the steps that this finished, as `advance` does.
        """
        steps, self._rows = self.settings.time.steps, bytearray()
        self._run(self.episode_step, min(step + DECIDE, steps))
        if step >= steps:
            self._rows += self._row
        self.steps_done = self.episode * steps + min(step, steps)
        return self._kept_rows()

    def _run(self, first: int, until: float) -> None:
        self._first, self._last_move = first, until - 0.25
        self.clock.run_before(until)

    def _kept_rows(self) -> Floats:
        return np.frombuffer(self._rows).reshape(-1, 3, len(self.stations)).transpose(0, 2, 1)

    def next_episode(self) -> None:
        """Put the users back and the stations at fresh starts. What was learnt stays."""
        self.episode += 1
        self.world.begin_episode()
        self._begin_episode()

    def _begin_episode(self) -> None:
        self.episode_step = 0
        self.clock = clock = Clock()
        self.link.begin_episode(clock)
        clock.process(self._move(clock))
        for event in self.settings.events:
            clock.process(self._happen(clock, event))
        clock.process(self._broadcast(clock))
        for station in self.stations:
            station.learner.begin_episode(self.episode)
            clock.process(station.live(clock))

    def _move(self, clock: Clock) -> ProcessGenerator:
        """Move the world on, step after step, pausing wherever anything else is scheduled."""
        move, row, step_s = self.world.move, self._row, self.settings.time.step_s
        step = 1
        while True:
            yield Moment(clock, step + MOVE)

            rows, first, pause = self._rows, self._first, clock.peek()
            if pause > self._last_move:
                pause = self._last_move
            while step <= pause:
                if step > first:
                    rows += row  # only now is the step before this one over
                move(step * step_s)
                step += 1
            self.episode_step = step - 1

    def _broadcast(self, clock: Clock) -> ProcessGenerator:
        broadcasts = Cadence(self.settings.broadcast_every_s, self.settings.time.step_s)
        listeners = [
            station
            for station in self.stations
            if station.learner.listens and not station.learner.briefing.frozen
        ]
        step = 0
        while True:
            yield Moment(clock, step + BROADCAST)

            self.link.broadcast(step, everyone=True)
            for station in listeners:
                if not station.failed:
                    station.learner.listen(station.observe(step))
            step = broadcasts.due_from(step + 1)

    def _happen(self, clock: Clock, event: Crowd | Failure) -> ProcessGenerator:
        step_at, world = self.settings.time.step_at, self.world
        yield Moment(clock, step_at(event.at_s) + EVENTS)
        if isinstance(event, Crowd):
            gathering = world.gather(event)
        else:
            world.set_failed(event.station, True)
        if event.for_s is None:
            return

        yield Moment(clock, step_at(event.at_s + event.for_s) + EVENTS)
        if isinstance(event, Crowd):
            gathering.disperse()
        else:
            world.set_failed(event.station, False)
