"""On-policy learning: training on each rollout, and then discarding it."""

import dataclasses
import math
from typing import Protocol

import numpy as np
import tensorflow as tf

from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.episodes import OpenEpisodes
from tfrl.memory.recurrence import RecurrenceSettings
from tfrl.memory.rollouts import Rollout, RunningReturns, take_rows
from tfrl.networks.statistics import ReturnScale
from tfrl.settings import setting
from tfrl.training.learners.base import BYTES_PER_CALL, Learner
from tfrl.training.logs import Logs
from tfrl.training.settings import TrainingSettings
from tfrl.training.updater import Updater

_LONGEST_EPISODE = 30_000  # For an algorithm that waits for whole episodes.


class RolloutSettings(RecurrenceSettings, TrainingSettings):
    normalize_rewards: bool = setting(
        False, "Divide rewards by the running root mean square of their discounted sums."
    )


class RolloutAlgorithm(Protocol):
    """What differs between on-policy algorithms, beside the train step."""

    @property
    def needs_whole_episodes(self) -> bool: ...

    def learning_rewards(self, rows: Transitions) -> np.ndarray:
        """The rewards to maximise."""

    def predict_rows(self, rows: Transitions) -> Arrays:
        """The networks' outputs before the updates, such as values and log-probabilities."""

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        """A rollout's `returns` and `old`."""

    def epochs_and_batch_size(self) -> tuple[int, int | None]:
        """How many passes to make over a rollout, in minibatches of what size; None for whole."""

    def exceeds_target_kl(self, logs: Logs) -> bool:
        """Whether to stop early, after a pass with these mean logs."""


class RolloutLearner(Learner):
    stateful = ("_rng", "_pending", "_padded_size", "_running_returns", "_open_episodes")

    def __init__(
        self,
        settings: RolloutSettings,
        updater: Updater,
        algorithm: RolloutAlgorithm,
        observations: ObservationLayout,
        rewards: ReturnScale,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(settings.collect_steps)
        self._settings, self._updater, self._algorithm = settings, updater, algorithm
        self._observations, self._rewards, self._rng = observations, rewards, rng
        self._pending: list[Transitions] = []
        self._padded_size = 0

    def start(self, num_envs: int) -> None:
        super().start(num_envs)
        self._num_envs, self._rollout_steps = num_envs, self.round_steps
        self._padded_size = max(self._padded_size, self._rollout_steps)
        self._running_returns = RunningReturns(self._settings.gamma)
        waits = self._algorithm.needs_whole_episodes
        self._open_episodes = OpenEpisodes(_LONGEST_EPISODE) if waits else None
        if self._pending and not waits:  # The part of a rollout that earlier episodes gave.
            rows = Transitions.join(self._pending)
            self._pending = [dataclasses.replace(rows, truncated=rows.following() < 0)]
            self.round_steps = max(1, self._rollout_steps - len(rows))

    def add(self, transitions: Transitions) -> None:
        episodes = self._open_episodes
        self._pending += episodes.add(transitions) if episodes else [transitions]

    def update(self) -> list[Logs]:
        updater, algorithm = self._updater, self._algorithm
        counts = np.array(updater.replicas.gather(sum(map(len, self._pending))))
        if counts.mean() < self._rollout_steps or not counts.all():
            return []
        rows = Transitions.join(self._pending)
        self._pending, self.round_steps = [], self._rollout_steps
        if self._settings.recurrent:  # Each environment's steps in a row.
            rows = rows[np.argsort(rows.env, kind="stable")]
        # An untrained policy all but ignores its inputs, so its first update can have them scaled.
        if is_first := not updater.counters.read_updates():
            updater.observe(rows.observation)
        rollout, logs = self._rollout(rows), []
        epochs, batch_size = algorithm.epochs_and_batch_size()
        for _ in range(epochs):
            logs.append(updater.train_on_batches(self._batches(rollout, batch_size, counts))[0])
            if algorithm.exceeds_target_kl(logs[-1]):
                break
        if not is_first:  # Only now, so that the updates saw them as the policy did when it acted.
            updater.observe(rows.observation)
        return logs

    def _rollout(self, rows: Transitions) -> Rollout[np.ndarray]:
        rows.reward = self._algorithm.learning_rewards(rows)
        if self._settings.clip_rewards:
            rows.reward = np.clip(rows.reward, -1, 1)
        if self._settings.normalize_rewards:
            sums = self._running_returns.add(rows)
            rows.reward = rows.reward / self._rewards.update(sums, self._updater.replicas)
        targets = self._algorithm.targets(rows, self._predict(rows))
        returns, old = tf.nest.map_structure(lambda x: x.astype(np.float32), targets)
        observation = self._observations.for_network(rows.observation)
        states, weight = (rows.state, rows.next_state), np.ones(len(rows))
        restarts = np.roll(rows.following() < 0, 1) if self._settings.recurrent else ()
        return Rollout(observation, rows.action, *states, returns, old, weight, restarts)

    def _predict(self, rows: Transitions) -> Arrays:
        row_bytes = 8 * sum(array[0].size for array in rows.observation.values())
        size, predict = max(1, BYTES_PER_CALL // row_bytes), self._algorithm.predict_rows
        parts = [predict(rows[i : i + size]) for i in range(0, len(rows), size)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _batches(
        self, rollout: Rollout[np.ndarray], batch_size: int | None, counts: np.ndarray
    ) -> Rollout[np.ndarray]:
        """Shuffled, by rows or by sequences, and stacked. Padding keeps the shapes few.

        `counts` are all workers' rows: each takes as many steps, and every row weighs the same.
        """
        count = len(rollout.action)
        while self._padded_size < counts.max():
            self._padded_size += self._padded_size if self._open_episodes else self._num_envs
        batch_size = min(batch_size or self._padded_size, self._padded_size)
        length = min(self._settings.sequence_length, batch_size) if self._settings.recurrent else 1
        batch_size = math.ceil(batch_size / length) * length
        size = math.ceil(self._padded_size / batch_size) * batch_size
        firsts = self._rng.permutation(size // length) * length
        order = (firsts[:, None] + np.arange(length)).reshape(-1, batch_size)
        weight = np.where(order < count, np.float32(size / counts.mean()), np.float32(0))
        stacked = take_rows(rollout, order % count)
        if isinstance(stacked.restarts, np.ndarray):
            stacked = stacked._replace(restarts=stacked.restarts.reshape(len(order), -1, length))
        return stacked._replace(weight=weight)
