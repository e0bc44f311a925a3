"""One round of training: collect, remember, update. It never asks which agent it has."""

import concurrent.futures

from tfrl.distribute import replicas
from tfrl.envs.collector import Collector, Episode, Transitions
from tfrl.errors import is_from_environment
from tfrl.training import health, interrupts
from tfrl.training.learner import Learner
from tfrl.training.updates import Logs

Report = tuple[list[Logs], list[Episode]]  # The updates that ran, and the episodes that ended.


class Rounds:
    """Plays rounds in one group of environments, and keeps a partial round for the next call.

    With overlap, the updates that a round earns run while the next one is collected. That next
    round acts with the weights from before them, also when they were run ahead of it to complete
    an epoch, so neither timing nor the length of epochs changes the outcome.
    """

    stateful = ("learner", "collector", "_partial", "_partial_steps")

    def __init__(self, learner: Learner, collector: Collector) -> None:
        self.learner, self.collector = learner, collector
        self._partial: list[Transitions] = []
        self._partial_steps = 0
        self._unreported: list[Logs] = []

    @property
    def reports_success(self) -> bool:
        return self.collector.reports_success

    def play(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """Plays to the end of the round or to `until_step`. No update is running on return."""
        learner, agent, group = self.learner, self.learner.agent, replicas.current()
        running = helper.submit(learner.update) if learner.overlap else None
        steps, failure = 0, None
        while self._partial_steps < learner.round_steps and agent.env_steps < until_step:
            try:
                transitions = learner.play(self.collector)
            except Exception as error:
                if not is_from_environment(error):
                    raise
                failure = error  # The round is wound up first, so that it can be saved.
                break
            self._partial.append(transitions)
            self._partial_steps += len(transitions)
            steps += len(transitions)
            agent.count_steps(len(transitions) * group.size)  # Until the others have told theirs.
            if steps and interrupts.pending():
                break
        logs = running.result() if running else []
        is_full = self._partial_steps >= learner.round_steps
        counts, full, failed = zip(*group.gather([steps, is_full, bool(failure)]), strict=True)
        agent.count_steps(sum(theirs - steps for theirs in counts))
        if all(full):
            self.hand_over()
        if not learner.overlap or agent.env_steps >= until_step:
            logs += learner.update()
        self._unreported = logs
        health.raise_together(failure, failed)
        return self.settle()

    def stop(self) -> bool:
        """Ends whatever `play` left running, and says whether that worked."""
        return True

    def settle(self) -> Report:
        """Stops, and gives what `play` has not reported."""
        logs, self._unreported = self._unreported, []
        return logs, self.collector.take_episodes()

    def hand_over(self) -> None:
        """Gives the learner what has been collected."""
        pieces, steps = self._partial, self._partial_steps
        self._partial, self._partial_steps = [], 0
        if steps:
            self.learner.agent.advance_schedules()
            rows = Transitions.join(pieces)
            self.learner.agent.symptoms.note_rewards(rows.reward)
            self.learner.remember(rows)
