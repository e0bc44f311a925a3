"""One round of training: collect, remember, update. It never asks which agent it has."""

import concurrent.futures
from typing import Protocol

import numpy as np

from tfrl.envs.collector import Collector, Transitions
from tfrl.training.updates import Logs


class Learner(Protocol):
    """The side of an agent that the loop sees."""

    env_steps: int
    round_steps: int
    overlap: bool  # Whether `explore` may be called while an update runs.

    def explore(self, collector: Collector) -> np.ndarray: ...

    def remember(self, transitions: Transitions) -> None:
        """Takes one round of experience. Never called while an update runs."""

    def update(self) -> list[Logs]:
        """Runs the updates that are owed, on any thread."""


class Rounds:
    """Plays rounds in one group of environments, and keeps a partial round for the next call.

    With overlap, the updates that a round earns run while the next one is collected. That next
    round acts with the weights from before them, also when they were run ahead of it to complete
    an epoch, so neither timing nor the length of epochs changes the outcome.
    """

    def __init__(self, learner: Learner, collector: Collector) -> None:
        self.learner, self.collector = learner, collector
        self._partial: list[Transitions] = []
        self._partial_steps = 0

    def play(self, until_step: int, worker: concurrent.futures.Executor) -> list[Logs]:
        """Plays to the end of the round or to `until_step`. No update is running on return."""
        learner = self.learner
        running = worker.submit(learner.update) if learner.overlap else None
        while self._partial_steps < learner.round_steps and learner.env_steps < until_step:
            transitions = self.collector.step(learner.explore(self.collector))
            self._partial.append(transitions)
            self._partial_steps += len(transitions)
            learner.env_steps += len(transitions)
        logs = running.result() if running else []
        if self._partial_steps >= learner.round_steps:
            self.hand_over()
        if not learner.overlap or learner.env_steps >= until_step:
            logs += learner.update()
        return logs

    def hand_over(self) -> None:
        """Gives the learner what has been collected."""
        pieces, steps = self._partial, self._partial_steps
        self._partial, self._partial_steps = [], 0
        if steps:
            self.learner.remember(Transitions.join(pieces))
