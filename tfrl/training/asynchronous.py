"""Actor-learners in threads, which update shared weights without locks, as in A3C."""

import concurrent.futures
import functools
import queue
import threading
from typing import Final

from tfrl.envs.threads import EnvThread
from tfrl.training.actor_learner import ActorLearner
from tfrl.training.rounds import Report

_SECONDS_TO_STOP = 5  # After an error: a thread that is stuck must not hide it.


class AsynchronousRounds:
    """`Rounds` of several actor-learners, which synchronise only at the end of an epoch."""

    clock: Final = "env_steps"

    def __init__(self, actor_learners: list[ActorLearner], threads: list[EnvThread]) -> None:
        """Each runs on the thread that made its environments."""
        self._actor_learners, self._threads = actor_learners, threads
        self._running: list[concurrent.futures.Future[None]] = []
        self._reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._errors: list[BaseException] = []

    @property
    def reports_success(self) -> bool:
        return any(one.reports_success for one in self._actor_learners)

    def run_round(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """Waits until any thread has finished a round. The threads go on meanwhile."""
        if not self._running:
            self._stop.clear()
            self._running = [
                thread.submit(functools.partial(self._work, one, until_step, helper))
                for one, thread in zip(self._actor_learners, self._threads, strict=True)
            ]
        first = self._reports.get()
        return self.flush() if self._errors else self._drain(first)

    def _work(self, own: ActorLearner, until: int, helper: concurrent.futures.Executor) -> None:
        try:
            while not self._stop.is_set() and own.counters.env_steps < until:
                self._reports.put(own.run_round(until, helper))
        except BaseException as error:
            self._errors.append(error)
            self._stop.set()
            self._reports.put(own.flush())
        finally:
            self._reports.put(Report([], []))

    def _drain(self, report: Report) -> Report:
        while not self._reports.empty():
            updates, episodes = self._reports.get()
            report = Report(report.updates + updates, report.episodes + episodes)
        return report

    def stop(self) -> bool:
        """Lets each thread finish its round. Raises the first error that any of them had."""
        if not self._stop.is_set() or self._errors:
            self._stop.set()
            while not self._errors and concurrent.futures.wait(self._running, 0.1).not_done:
                pass
            self._running = list(concurrent.futures.wait(self._running, _SECONDS_TO_STOP).not_done)
        if self._errors:
            errors, self._errors = self._errors, []
            raise errors[0]
        return not self._running

    def flush(self) -> Report:
        self.stop()
        return self._drain(Report([], []))
