"""Learning from what was just collected, and then dropping it."""

import dataclasses
import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.distribute import replicas
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.episodes import OpenEpisodes
from tfrl.memory.rollouts import Rollout, RunningReturns
from tfrl.training.learner import BYTES_PER_CALL, Learner
from tfrl.training.updates import Logs

_LONGEST_EPISODE = 30_000  # For an agent that waits for whole episodes.


class RolloutLearner(Learner):
    stateful = ("_held", "_padded_size", "_running", "_open")

    def __init__(self, agent: Any, rng: np.random.Generator) -> None:
        super().__init__(agent, rng)
        self._held: list[Transitions] = []
        self._padded_size = 0

    def attach(self, num_envs: int) -> None:
        super().attach(num_envs)
        self._num_envs, self._rollout_steps = num_envs, self.round_steps
        self._padded_size = max(self._padded_size, self._rollout_steps)
        self._running = RunningReturns(self._settings.gamma)
        self._open = OpenEpisodes(_LONGEST_EPISODE) if self.agent.needs_whole_episodes else None
        if self._held and not self._open:  # The part of a rollout that other environments gave.
            rows = Transitions.join(self._held)
            self._held = [dataclasses.replace(rows, truncated=rows.following() < 0)]
            self.round_steps = max(1, self._rollout_steps - len(rows))

    def remember(self, transitions: Transitions) -> None:
        self._held += self._open.add(transitions) if self._open else [transitions]

    def update(self) -> list[Logs]:
        counts = np.array(replicas.current().gather(sum(map(len, self._held))))
        if counts.mean() < self._rollout_steps or not counts.all():
            return []
        agent, rows = self.agent, Transitions.join(self._held)
        self._held, self.round_steps = [], self._rollout_steps
        if self._settings.clip_rewards:
            rows.reward = np.clip(rows.reward, -1, 1)
        if self._settings.normalize_rewards:
            rows.reward = rows.reward / agent.rewards.update(self._running.add(rows))
        returns, old = agent.targets(rows, self._assess(rows))
        observation = agent.policy.observations.for_network(rows.observation)
        returns, old = tf.nest.map_structure(lambda x: x.astype(np.float32), (returns, old))
        states, weight = (rows.state, rows.next_state), np.ones(len(rows))
        rollout = Rollout(observation, rows.action, *states, returns, old, weight)
        logs = []
        epochs, batch_size = agent.update_plan()
        for _ in range(epochs):
            logs.append(agent.train_on_batches(self._batches(rollout, batch_size, counts))[0])
            if agent.has_moved_enough(logs[-1]):
                break
        # Only now, so that the updates saw the observations as the policy did when it acted.
        agent.observe(rows.observation)
        return logs

    def _assess(self, rows: Transitions) -> Arrays:
        row_bytes = 8 * sum(array[0].size for array in rows.observation.values())
        size = max(1, BYTES_PER_CALL // row_bytes)
        parts = [self.agent.assess_rows(rows[i : i + size]) for i in range(0, len(rows), size)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _batches(self, rollout: Rollout, batch_size: int | None, counts: np.ndarray) -> Rollout:
        """Shuffled and stacked. Padding keeps the shapes few, however many rows a round gave.

        `counts` are all workers' rows: each takes as many steps, and every row weighs the same.
        """
        count = len(rollout.action)
        while self._padded_size < counts.max():
            self._padded_size += self._padded_size if self._open else self._num_envs
        batch_size = min(batch_size or self._padded_size, self._padded_size)
        size = math.ceil(self._padded_size / batch_size) * batch_size
        order = self._rng.permutation(size).reshape(-1, batch_size)
        weight = np.where(order < count, np.float32(size / counts.mean()), np.float32(0))
        stacked: Rollout = tf.nest.map_structure(lambda x: x[order % count], rollout)
        return stacked._replace(weight=weight)
