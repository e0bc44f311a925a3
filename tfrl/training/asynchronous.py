"""Workers that each play their own rounds, and update shared weights without waiting."""

import concurrent.futures
import functools
import queue
import threading

from tfrl.envs.threads import EnvThread
from tfrl.training.rounds import Report, Rounds

_SECONDS_TO_STOP = 5  # After an error: a worker that is stuck must not hide it.


class AsynchronousRounds:
    """Stands in for `Rounds`. The workers are threads, and meet only at the end of an epoch."""

    def __init__(self, workers: list[Rounds], threads: list[EnvThread]) -> None:
        """Each worker runs on the thread that made its environments."""
        self._workers, self._threads = workers, threads
        self._running: list[concurrent.futures.Future[None]] = []
        self._reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._errors: list[BaseException] = []

    @property
    def reports_success(self) -> bool:
        return any(worker.reports_success for worker in self._workers)

    def play(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """Waits until any worker has finished a round. The workers go on meanwhile."""
        if not self._running:
            self._stop.clear()
            self._running = [
                thread.submit(functools.partial(self._work, worker, until_step, helper))
                for worker, thread in zip(self._workers, self._threads, strict=True)
            ]
        first = self._reports.get()
        return self.settle() if self._errors else self._gather(first)

    def _work(self, worker: Rounds, until_step: int, helper: concurrent.futures.Executor) -> None:
        try:
            while not self._stop.is_set() and worker.learner.agent.env_steps < until_step:
                self._reports.put(worker.play(until_step, helper))
        except BaseException as error:
            self._errors.append(error)
            self._stop.set()
            self._reports.put(worker.settle())
        finally:
            self._reports.put(([], []))

    def _gather(self, report: Report) -> Report:
        while not self._reports.empty():
            logs, episodes = self._reports.get()
            report = report[0] + logs, report[1] + episodes
        return report

    def stop(self) -> bool:
        """Lets each worker finish its round. Raises the first error that any of them had."""
        if not self._stop.is_set() or self._errors:
            self._stop.set()
            while not self._errors and concurrent.futures.wait(self._running, 0.1).not_done:
                pass
            self._running = list(concurrent.futures.wait(self._running, _SECONDS_TO_STOP).not_done)
        if self._errors:
            errors, self._errors = self._errors, []
            raise errors[0]
        return not self._running

    def settle(self) -> Report:
        self.stop()
        return self._gather(([], []))
