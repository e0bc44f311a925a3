"""Keeping each environment on the thread that made it, as sqlite, OpenGL and Qt require."""

import concurrent.futures
import functools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access
from tfrl.envs.groups import Env, EnvGroup, EpisodeSeeds, Outcome, SingleOrVectorEnv
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.local import LocalGroup
from tfrl.envs.spaces import Arrays

_Job = tuple[Callable[[], object], concurrent.futures.Future[Any]]


class EnvThread:
    """One thread that runs jobs in order.

    A ThreadPoolExecutor would not do: at exit, Python waits for its thread, hung or not, and ends
    it before the environments on it have been closed.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._latest: concurrent.futures.Future[Any] | None = None
        self._thread = threading.Thread(target=self._serve, name="tfrl-envs", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                job[1].set_result(job[0]())
            except BaseException as error:
                job[1].set_exception(error)
            del job  # It may hold an agent.

    def submit[T](self, function: Callable[[], T]) -> concurrent.futures.Future[T]:
        future = self._latest = concurrent.futures.Future[T]()
        self._jobs.put((function, future))
        return future

    def call[T](self, function: Callable[[], T]) -> T:
        if threading.current_thread() is self._thread:
            return function()
        return self.submit(function).result()

    def end(self, last: Callable[[], object] = lambda: None) -> None:
        """Runs `last` and stops the thread. Does not wait for a thread that is still in a job."""
        is_idle = self._latest is None or self._latest.done()
        self.submit(last)
        self._jobs.put(None)
        if is_idle:
            self._thread.join()


class ThreadGroup(LocalGroup):
    """Thread i of n steps environments i, i + n, and so on. Thread 0 is the calling thread."""

    def __init__(self, first: Env, make: Callable[[], Env], count: int, threads: int) -> None:
        super().__init__([first], owned=True)
        self._threads = [EnvThread() for _ in range(threads - 1)]
        try:
            for row in range(1, count):  # One at a time, as a factory may count its calls.
                thread_index = row % threads
                self.add(self._threads[thread_index - 1].call(make) if thread_index else make())
        except BaseException:
            self.close()
            raise

    def _each[T](self, function: Callable[[int], T], rows: Sequence[int]) -> list[T]:
        results: dict[int, T] = {}

        def work(own: list[int]) -> None:
            for row in own:
                results[row] = function(row)

        first, *others = self._rows_by_thread(rows)
        running = [
            thread.submit(functools.partial(work, own))
            for thread, own in zip(self._threads, others, strict=True)
            if own
        ]
        try:
            work(first)
        except Exception:
            concurrent.futures.wait(running)
            raise
        errors = [future.exception() for future in running]
        for error in filter(None, errors):
            raise error
        return [results[row] for row in rows]

    def _rows_by_thread(self, rows: Sequence[int]) -> list[list[int]]:
        count = len(self._threads) + 1
        return [
            [row for row in rows if row % count == thread_index] for thread_index in range(count)
        ]

    def close(self) -> None:
        first, *others = self._rows_by_thread(range(self.size))
        self._close(first)
        for thread, own in zip(self._threads, others, strict=True):
            thread.end(functools.partial(self._close, own))


class PinnedGroup:
    """A group that is pinned to a thread of its own. Calls from that thread run directly."""

    def __init__(self, open_group: Callable[[], EnvGroup]) -> None:
        self.thread = EnvThread()
        try:
            inner = self._inner = self.thread.call(open_group)
        except BaseException:
            self.thread.end()
            raise
        self.size, self.spec = inner.size, inner.spec
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.seeds_each_episode = inner.seeds_each_episode
        self.seeds_each_start = inner.seeds_each_start

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        return self.thread.call(lambda: self._inner.start(observations, actions, seed))

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        return self.thread.call(lambda: self._inner.step(actions, active))

    def access(self, access: Access, rows: Sequence[int]) -> list[object]:
        return self.thread.call(lambda: self._inner.access(access, rows))

    def example(self) -> Env | None:
        return self._inner.example()

    def wrapper_stack(self) -> list[SingleOrVectorEnv]:
        return self._inner.wrapper_stack()

    def close(self) -> None:
        self.thread.end(self._inner.close)
