"""A second core for a command's report, through a fork. Python's API never forks."""

import gc
import multiprocessing
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Job(Generic[Result]):
    """Work that a forked process does from `start` on. Until then, that runs `prepare`.

    With no second core, or if the process fails, `result` does the work in this one. So the work
    must bear repeating, and its errors reach the user as usual.
    """

    def __init__(
        self, work: Callable[[], Result], prepare: Callable[[], None] | None = None
    ) -> None:
        self._work, self._prepare = work, prepare
        self._process: multiprocessing.process.BaseProcess | None = None

    def __enter__(self) -> Self:
        self._pipe, far_end = multiprocessing.Pipe()
        # Only Linux has this call. Elsewhere a fork is unsafe, and a new process saves nothing.
        can_fork = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1
        with far_end, suppress(OSError):  # as at a limit on processes or memory
            if can_fork:
                process = multiprocessing.get_context("fork").Process(
                    target=self._serve, args=(far_end,)
                )
                process.start()
                self._process = process
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        if self._process:
            self._process.join()

    def _serve(self, pipe: Connection) -> None:
        with suppress(Exception, KeyboardInterrupt):
            self._pipe.close()  # so that `recv` ends with the parent, however that ends
            gc.disable()  # a search would copy every page that the two still share
            if self._prepare:
                self._prepare()
            pipe.recv()
            pipe.send(self._work())

    def start(self) -> Self:
        with suppress(OSError):
            self._pipe.send(None)
        return self

    def result(self) -> Result:
        with suppress(EOFError, OSError):
            return self._pipe.recv()
        return self._work()


def map_on_two(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `map`'s results, of which a `Job` makes every other one."""
    with Job(lambda: list(map(function, items[1::2]))) as job:
        job.start()
        halves = list(map(function, items[::2])), job.result()
    return [halves[place % 2][place // 2] for place in range(len(items))]
