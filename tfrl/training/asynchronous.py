"""Workers that each play their own rounds, and update shared weights without waiting."""

import concurrent.futures
import queue
import threading
import time

from tfrl.training.rounds import Report, Rounds

_SECONDS_TO_STOP = 5  # After an error: a worker that is stuck must not hide it.


class AsynchronousRounds:
    """Stands in for `Rounds`. The workers are threads, and meet only at the end of an epoch."""

    def __init__(self, workers: list[Rounds]) -> None:
        self._workers = workers
        self._threads: list[threading.Thread] = []
        self._reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._errors: list[BaseException] = []

    @property
    def reports_success(self) -> bool:
        return any(worker.reports_success for worker in self._workers)

    def play(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """Waits until any worker has finished a round. The workers go on meanwhile."""
        if not self._threads:
            self._stop.clear()
            for worker in self._workers:
                arguments = (worker, until_step, helper)
                self._threads.append(
                    threading.Thread(None, self._work, args=arguments, daemon=True)
                )
                self._threads[-1].start()
        first = self._reports.get()
        return self.settle() if self._errors else self._gather(first)

    def _work(self, worker: Rounds, until_step: int, helper: concurrent.futures.Executor) -> None:
        try:
            while not self._stop.is_set() and worker.learner.agent.env_steps < until_step:
                self._reports.put(worker.play(until_step, helper))
        except BaseException as error:
            self._errors.append(error)
            self._stop.set()
        finally:
            self._reports.put(([], []))

    def _gather(self, report: Report) -> Report:
        while not self._reports.empty():
            logs, episodes = self._reports.get()
            report = report[0] + logs, report[1] + episodes
        return report

    def settle(self) -> Report:
        """Lets each worker finish its round. Raises the first error that any of them had."""
        self._stop.set()
        threads, self._threads = self._threads, []
        for thread in threads:
            while thread.is_alive() and not self._errors:
                thread.join(0.1)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        if self._errors:
            errors, self._errors = self._errors, []
            raise errors[0]
        return self._gather(([], []))
