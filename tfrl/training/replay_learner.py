"""When an agent with a replay memory acts at random, and when and how much it learns."""

import os
from typing import Any

import numpy as np
import pydantic
import tensorflow as tf

from tfrl.distribute import replicas
from tfrl.envs.collector import Collector, Transitions
from tfrl.memory.replay import IS_RANDOM, Batch, MemorySettings, Replay
from tfrl.settings import Count, Fraction, Natural, Positive, setting, value_at
from tfrl.training.learner import BYTES_PER_CALL, Learner
from tfrl.training.updates import Logs


class ReplaySettings(MemorySettings):
    updates_per_step: Positive = setting(1.0, "Updates for each environment step.")
    batch_size: Count = setting(256, "Transitions in each update.")
    warmup_steps: Natural = setting(1000, "Steps with random actions, before the first update.")
    overlap: bool = setting(
        False, "Collect on one core while another updates. Acting then lags by one round."
    )
    demonstrations: str | None = setting(None, "A Minari dataset to keep beside the replay.")
    demonstration_fraction: Fraction = setting(0.25, "Share of each batch that is drawn from it.")

    @pydantic.field_validator("demonstrations", "buffer_directory", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @property
    def demonstrated_rows(self) -> int:
        """How many rows at the end of each batch are demonstrations. One is always the agent's."""
        rows = min(round(self.demonstration_fraction * self.batch_size), self.batch_size - 1)
        return rows if self.demonstrations else 0


class ReplayLearner(Learner):
    stateful = (
        *("memory", "demonstrations", "_remembered", "_owed", "_importance_exponent"),
        "_longest_episode",
    )

    def __init__(
        self, agent: Any, memory: Replay, demonstrations: Replay | None, rng: np.random.Generator
    ) -> None:
        super().__init__(agent, rng)
        self.memory, self.demonstrations = memory, demonstrations
        self.overlap = self._settings.overlap
        self._remembered = self._longest_episode = 0
        self._owed = 0.0
        self._importance_exponent = 1.0

    def attach(self, num_envs: int) -> None:
        super().attach(num_envs)
        self.memory.end_episodes()
        # Every call runs the same number of updates, so there is one graph to compile.
        settings = self._settings
        per_round = max(1, int(self.round_steps * settings.updates_per_step + 1e-6))
        fit = max(1, BYTES_PER_CALL // (settings.batch_size * self.memory.drawn_row_bytes))
        self._per_call = next(k for k in range(min(per_round, fit), 0, -1) if per_round % k == 0)

    def is_warming_up(self) -> bool:
        return bool(self.agent.env_steps < self._settings.warmup_steps)

    def play(self, collector: Collector) -> Transitions:
        if self._settings.extend_horizon:
            self._longest_episode = max(self._longest_episode, int(collector.lengths.max()) + 1)
        rows = super().play(collector)
        if self._settings.cut_at_random_actions:
            rows.state[IS_RANDOM] = self._exploration.was_random[rows.env]
        return rows

    def remember(self, transitions: Transitions) -> None:
        settings = self._settings
        self.memory.add(transitions)
        self.agent.observe(self.memory.inputs_seen(transitions))
        self.agent.rewards.extend_horizon(self._longest_episode)
        self._behaviour.refresh()
        self._importance_exponent = value_at(settings.importance_exponent, self.agent.env_steps)
        everyone = replicas.current().gather([len(transitions), len(self.memory)])
        added = sum(count for count, _ in everyone)
        self._remembered += added
        if self._remembered > settings.warmup_steps and all(held for _, held in everyone):
            self._owed += added / len(everyone) * settings.updates_per_step

    def update(self) -> list[Logs]:
        logs, own_rows = [], self._settings.batch_size - self._settings.demonstrated_rows
        while self._owed + 1e-6 >= self._per_call:
            self._owed -= self._per_call
            mean_logs, errors = self.agent.train_on_batches(self._draw(own_rows))
            self.memory.reprioritize(errors[:, :own_rows])
            logs.append(mean_logs)
        return logs

    def _draw(self, own_rows: int) -> Batch:
        self.memory.gamma = self.agent.rewards.read_gamma()
        batches = self.memory.draw(self._per_call, own_rows, self._importance_exponent)
        rewards = self.memory.drawn_rewards
        if self.demonstrations is not None:
            self.demonstrations.gamma = self.memory.gamma
            shown = self.demonstrations.draw(self._per_call, self._settings.demonstrated_rows)
            batches = tf.nest.map_structure(lambda *parts: np.concatenate(parts, 1), batches, shown)
            rewards = np.concatenate([rewards, self.demonstrations.drawn_rewards])
        self.agent.observe_rewards(rewards, terminates=not batches.discount.all())
        return batches
