"""Rounds of online training: an actor collects, and a learner stores and updates."""

import concurrent.futures
from typing import Final

from tfrl.envs.collector import Collector, Step, Transitions
from tfrl.errors import is_from_environment
from tfrl.training import health, interrupts
from tfrl.training.actor import Actor
from tfrl.training.learners.base import Learner
from tfrl.training.logs import Logs
from tfrl.training.rounds import Report
from tfrl.training.updater import Updater


class ActorLearner:
    """`Rounds` in one group of environments. A partial round is kept for the next call.

    With a lagged actor, the updates that a round earns run while the next one is collected. That
    next round acts with the weights from before them, also when they were run ahead of it to
    complete an epoch, so neither timing nor the length of epochs changes the outcome.
    """

    stateful = ("actor", "learner", "collector", "_pending", "_pending_steps")
    clock: Final = "env_steps"

    def __init__(
        self,
        actor: Actor,
        learner: Learner,
        collector: Collector,
        updater: Updater,
        diagnostics: health.Diagnostics,
    ) -> None:
        self.actor, self.learner, self.collector = actor, learner, collector
        self._updater, self._diagnostics, self.counters = updater, diagnostics, updater.counters
        self._pending: list[Transitions] = []
        self._pending_steps = 0
        self._unreported: list[Logs] = []
        self._start()

    def _start(self) -> None:
        self.actor.start(self.collector.group.size, self._updater.execution.xla)
        self.learner.start(self.collector.group.size)

    def reset_envs(self) -> None:
        """Gives up the episodes under way, and keeps their transitions."""
        self.send_pending()
        self.collector.abandon_episodes()
        self._start()

    @property
    def reports_success(self) -> bool:
        return self.collector.reports_success

    def run_round(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """No update is running on return."""
        learner, counters, replicas = self.learner, self.counters, self._updater.replicas
        running = None
        if self.actor.lagged:
            learner.prepare()
            running = helper.submit(learner.update)
        steps, failure = self._collect(until_step)
        logs = running.result() if running else []
        is_full = self._pending_steps >= learner.round_steps
        counts, full, failed = zip(*replicas.gather([steps, is_full, bool(failure)]), strict=True)
        counters.add_env_steps(sum(theirs - steps for theirs in counts))
        if all(full):
            self.send_pending()
        if not running or counters.env_steps >= until_step:
            logs += learner.update()
        self._unreported = logs
        health.raise_together(failure, failed)
        return self.flush()

    def _collect(self, until_step: int) -> tuple[int, Exception | None]:
        """The steps taken, and any environment's error, which waits until the round is saved."""
        counters, workers = self.counters, self._updater.replicas.size
        actor, collector = self.actor, self.collector
        wanted, count, steps = self.learner.round_steps - self._pending_steps, 0, list[Step]()
        actor.begin_round()
        try:
            while count < wanted and counters.env_steps < until_step:
                steps.append(actor.collect_step(collector, counters.env_steps))
                count += (rows := len(steps[-1].outcome.rows))
                counters.add_env_steps(rows * workers)  # Corrected after the round.
                if count and interrupts.pending():
                    break
        except Exception as error:
            if not is_from_environment(error):
                raise
            return count, error
        finally:
            self._pending += [Transitions.of(steps)] if steps else []
            self._pending_steps += count
        return count, None

    def stop(self) -> bool:
        return True

    def flush(self) -> Report:
        logs, self._unreported = self._unreported, []
        return Report(logs, self.collector.take_episodes())

    def send_pending(self) -> None:
        """Gives the learner what has been collected."""
        pieces, steps = self._pending, self._pending_steps
        self._pending, self._pending_steps = [], 0
        if steps:
            self._updater.advance_schedules()
            rows = Transitions.join(pieces)
            self._diagnostics.observe_rewards(rows.reward)
            self.learner.add(rows)
            self.actor.sync_weights()
