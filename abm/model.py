"""The Mesa model and its SimPy clock: who acts, and when."""

from typing import Any

import mesa
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from simpy.events import Process, ProcessGenerator

from abm.briefing import make_learners
from abm.chargers import charging_trips
from abm.clock import AGENTS, BROADCAST, DECIDE, EVENTS, Cadence, Clock
from abm.kernels import Floats
from abm.learning import Learner
from abm.link import Link
from abm.loading import load
from abm.registry import RegisterModel
from abm.scenario import KINDS, InputError, Kind, Scenario
from abm.scenario.events import Crowd, Failure
from abm.scenario.reading import Source
from abm.state import STATION, States
from abm.world import World
from abm.world.streams import stream


class CoverageModel(RegisterModel, Kind):
    """Stations and users, to step by hand.

    In each step, users move and stations fly; coverage is measured; agents of your own classes
    step; timed events begin or end; broadcasts are delivered and sent; and the stations that are
    due learn and choose. Step 0 of an episode is its starting state, in which nothing has moved.

    `scenario` is anything that `abm.load` takes. Keywords override its keys, and `rng` its seed,
    which is how `mesa.batch_run` passes them. `earlier` is a model of the same scenario with
    another seed, whose sites and radios need not be made again.
    """

    family = "model"
    settings: Scenario  # Mesa owns `scenario` and `time`
    steps: int

    def __init__(
        self,
        scenario: Source,
        rng: int | None = None,
        *,
        earlier: "CoverageModel | None" = None,
        **kwargs: Any,  # the one name that SolaraViz 3.3 accepts
    ) -> None:
        self.settings = settings = self._load(scenario, kwargs, kwargs.pop("seed", rng))
        self.step = self._step_and_collect  # type: ignore[method-assign]  # Mesa wraps this in turn
        world = World(settings, earlier.world if earlier else None)
        super().__init__(world, int(stream(settings.seed, "mesa").integers(1 << 62)))
        self.clock = Clock()
        self.link = Link(settings, world.stations, self.clock, stream(settings.seed, "link"))
        learners = make_learners(world)
        self.stations = [
            self.station_class(self, index, fleet, learners.get(index))
            for fleet in world.fleets
            for index in fleet.numbers
        ]
        self.datacollector = self._default_collector = mesa.DataCollector({"covered": "covered"})
        if self.user_class is not RegisterModel.user_class:
            _ = self.users  # their constructors may do more than ours

        # The steps that are finished, and the step that the world is in: the same, or one less.
        self.steps_done = self._run_step = 0
        self._episode_steps, self._step_s = settings.time.steps, settings.time.step_s
        # Appending bytes is several times as fast as assigning a row of an array.
        self._state = world.stations.view(np.uint8).data
        self._processes: list[Process] = []
        self._start_processes()
        self.setup()

    def _load(self, scenario: Source, overrides: dict[str, Any], seed: int | None) -> Scenario:
        settings = load(scenario, overrides if seed is None else overrides | {"seed": seed})
        if not settings.model:
            return load(settings, {"model.kind": self.kind}) if hasattr(self, "kind") else settings
        if not isinstance(self, wanted := KINDS["model"][settings.model.kind]):
            problem = f"asks for the class {wanted.__name__}; call that, or abm.simulate"
            raise InputError(problem, "model.kind")
        return settings

    @property
    def learners(self) -> list[Learner]:
        """Those of all stations but the towers, in order."""
        return [station.learner for station in self.stations if station.learner]

    @property
    def has_own_collector(self) -> bool:
        return self.datacollector is not self._default_collector

    @property
    def covered(self) -> int:
        """The users who are served now."""
        return int(self.measured_world.stations["served"].sum())

    @property
    def episode(self) -> int:
        return self._run_step // self._episode_steps

    @property
    def episode_step(self) -> int:
        return self._run_step % self._episode_steps

    @property
    def time_s(self) -> float:
        """The time since the episode began."""
        return self.episode_step * self._step_s

    # Stepping. `step`, `advance` and the environments all come down to `_run`.

    def step(self) -> None:
        """Run one step, and add a row to `datacollector`. Past the last, do nothing."""
        self._stepped = self._run(min(self.steps_done + 1, self.settings.time.total_steps))

    def advance(self, steps: int) -> Floats:
        """Run many steps, up to the end of the last episode, at full speed.

        Return each station's x_m, y_m and count after each step: shape (steps, stations, 3).
        """
        return structured_to_unstructured(self.record(steps)[["x_m", "y_m", "served"]], float)

    def record(self, steps: int) -> States:
        """Advance, and return every station's whole state after each step: (steps, stations)."""
        stop = min(self.steps_done + steps, self.settings.time.total_steps)
        if type(self).step is CoverageModel.step and not self.has_own_collector:
            return self._as_states(self._run(stop))
        rows = bytearray()
        while (before := self.steps_done) < stop:
            self.step()
            if self.steps_done != before + 1:
                raise self.misuse("step", "should call super().step() once")
            rows += self._stepped
        return self._as_states(rows)

    def run_to_decisions(self, step: int) -> States:
        """Run this episode on to just before the decisions of `step`, or to its end if it has none.

        Return the states after the steps that this finished, as `record` does.
        """
        stop = self.clock.episode_start + min(step, self._episode_steps)
        return self._as_states(self._run(stop, into_next=step < self._episode_steps))

    def next_episode(self) -> None:
        """Leave this episode, finished or not. Users go back, and what was learnt stays."""
        self.steps_done = self.clock.episode_start + self._episode_steps
        self._enter(self.steps_done)

    def _run(self, stop: int, into_next: bool = False) -> bytearray:
        """Finish each step before the run's step `stop`. Then maybe run that to its decisions."""
        clock, rows, state = self.clock, bytearray(), self._state
        for step in range(self.steps_done, stop):
            self._enter(step)
            while clock.peek() < step + 1:
                clock.step()
            rows += state
            self.steps_done = step + 1
        if into_next:
            self._enter(stop)
            while clock.peek() < stop + DECIDE:
                clock.step()
        else:  # so that a process which is added now starts from this step
            clock.run_to(self.steps_done)
        self.steps, self.running = self.steps_done, self.steps_done < self.settings.time.total_steps
        self.link.refresh()
        return rows

    def _enter(self, step: int) -> None:
        """Bring the world to the start of one of the run's steps, unless it is already in it."""
        if step == self._run_step:
            return
        if episode_step := step % self._episode_steps:
            self._run_step = step
            self.world.move(episode_step * self._step_s)
            return
        for process in self._processes:
            if process.is_alive:
                process.defused = True  # so that being cut off is no failure
                process.interrupt()
        self.clock.run_to(step)
        self.clock.episode_start = self._run_step = step
        self.world.begin_episode()
        self._start_processes()

    def _as_states(self, rows: bytearray) -> States:
        return np.frombuffer(rows, STATION).reshape(-1, len(self.stations))

    def _step_and_collect(self) -> None:
        """Collect after a subclass's whole `step`, unless that has done so itself."""
        before, collector = self.steps_done, self.datacollector
        collected = [len(values) for values in collector.model_vars.values()]
        type(self).step(self)
        self.measure_changes()
        has_collected = collected != [len(values) for values in collector.model_vars.values()]
        if self.steps_done > before and not has_collected:
            collector.collect(self)

    def users_changed(self) -> None:
        if self._is_measured:  # before the clock's next phase, whoever asks or not
            self.clock.timeout(0).callbacks.append(lambda _: self.measure_changes())
        super().users_changed()

    # The processes of an episode.

    def _start_processes(self) -> None:
        self.link.begin_episode()
        for learner in self.learners:
            learner.begin_episode(self.episode)
        lives = [
            self._step_own_agents(),
            *map(self._happen, self.settings.events),
            self._broadcast(),
            *charging_trips(self.world, self.clock),
        ]
        lives += [each.live(self.clock, each.learner) for each in self.stations if each.learner]
        previewing = (each for each in self.learners if each.previews)
        lives += [self.stations[each.station].preview(self.clock, each) for each in previewing]
        self._processes = [self.clock.process(life) for life in lives]

    def _step_own_agents(self) -> ProcessGenerator:
        """Only a class that has its own `step` pays for a Python loop."""
        classes = self.user_class, self.station_class
        stepping = [each for each in classes if each.step is not mesa.Agent.step]
        if not stepping:
            return
        for step in range(self._episode_steps):
            yield self.clock.at(step, AGENTS)
            self.step_agents(stepping)

    def _broadcast(self) -> ProcessGenerator:
        broadcasts = Cadence(self.settings.broadcast_every_s, self._step_s)
        listeners = [
            (self.stations[learner.station], learner)
            for learner in self.learners
            if learner.listens and not learner.briefing.frozen
        ]
        step, is_up = 0, self.world.stations["up"].item
        while True:
            yield self.clock.at(step, BROADCAST)

            self.link.broadcast(step, everyone=True)
            for station, learner in listeners:
                if is_up(station.index):
                    learner.listen(station.observe(step, learner if learner.sees_users else None))
            step = broadcasts.due_from(step + 1)

    def _happen(self, event: Crowd | Failure) -> ProcessGenerator:
        step_at, world = self.settings.time.step_at, self.world
        if step_at(event.at_s) >= self._episode_steps:
            return
        yield self.clock.at(step_at(event.at_s), EVENTS)
        if isinstance(event, Crowd):
            gathering = world.population.gather(event)
        else:
            world.set_failed(struck := world.struck_by(event), True)
        if event.for_s is None or step_at(event.at_s + event.for_s) >= self._episode_steps:
            return

        yield self.clock.at(step_at(event.at_s + event.for_s), EVENTS)
        if isinstance(event, Crowd):
            gathering.disperse()
        else:
            world.set_failed(struck, False)


def make_model(scenario: Scenario, **options: Any) -> CoverageModel:
    """Return the model of a loaded scenario, of the class that its `[model]` names."""
    return (KINDS["model"][scenario.model.kind] if scenario.model else CoverageModel)(
        scenario, **options
    )
