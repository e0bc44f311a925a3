"""Learning from a replay buffer, at a fixed update-to-data ratio."""

import os
from collections.abc import Callable

import numpy as np
import pydantic
import tensorflow as tf

from tfrl.data.sources import DemonstrationSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.goals import GoalRules
from tfrl.envs.groups import EnvGroup
from tfrl.envs.spaces import any_of
from tfrl.memory.hindsight import HindsightReplay
from tfrl.memory.replay import Batch, MemorySettings, Replay
from tfrl.memory.ring import Ring
from tfrl.networks.statistics import RewardScale
from tfrl.settings import Count, Fraction, Natural, Positive, setting, value_at
from tfrl.training.horizon import Horizon, HorizonRule
from tfrl.training.learners.base import BYTES_PER_CALL, Learner
from tfrl.training.logs import Logs
from tfrl.training.return_length import ReturnLength
from tfrl.training.settings import TrainingSettings
from tfrl.training.updater import Updater

_MOST_ROWS_TO_PREPARE = 1024  # Sampling more takes long enough to be worth another thread.


class ReplaySettings(DemonstrationSettings, MemorySettings, TrainingSettings):
    updates_per_step: Positive = setting(
        1.0, "Update-to-data ratio: gradient updates for each environment step."
    )
    batch_size: Count = setting(256, "Transitions in each update.")
    warmup_steps: Natural = setting(1000, "Steps with random actions, before the first update.")
    overlap: bool = setting(
        False, "Collect on one core while another updates. The actor then lags by one round."
    )
    extend_horizon: bool = setting(
        False, "Raise gamma, up to 0.998, as episodes turn out to be long."
    )
    horizon_fraction: Positive = setting(
        0.2, "With extend_horizon, 1 / (1 - gamma) grows to this share of the longest episode."
    )
    horizon_needs_evidence: bool = setting(
        False, "With extend_horizon, raise gamma only as episodes show that it is too low."
    )
    adapt_n_step: bool = setting(
        False, "Shorten n-step returns if rewards jump between steps, or episodes are short."
    )
    demonstration_fraction: Fraction = setting(
        0.25, "Share of each batch that is sampled from the demonstrations."
    )

    @pydantic.field_validator("buffer_directory", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @property
    def demonstrated_rows(self) -> int:
        """How many rows at the end of each batch are demonstrations. One is always the agent's."""
        rows = min(round(self.demonstration_fraction * self.batch_size), self.batch_size - 1)
        return rows if self.demonstrations else 0


class ReplayLearner(Learner):
    """Before training on batches, it calls `observe_rewards` with their one-step rewards, and with
    whether any of those steps terminated an episode."""

    stateful = (
        *("memory", "demonstrations", "_transitions", "_updates_due", "_importance_exponent"),
        *("_horizon", "_return_length"),
    )

    def __init__(
        self,
        settings: ReplaySettings,
        updater: Updater,
        memory: Replay,
        demonstrations: Replay | None,
        rewards: RewardScale,
        observe_rewards: Callable[[np.ndarray, bool], None],
    ) -> None:
        super().__init__(settings.collect_steps)
        self._settings, self._updater = settings, updater
        self.memory, self.demonstrations = memory, demonstrations
        self._rewards, self._observe_rewards = rewards, observe_rewards
        self._transitions = 0
        first = 1 / (1 - settings.gamma) if rewards.extends_horizon else 1
        self._horizon = Horizon(
            HorizonRule(first, settings.horizon_fraction, settings.horizon_needs_evidence)
        )
        self._return_length = ReturnLength()
        self._updates_due = 0.0
        self._importance_exponent = 1.0
        self._prepared: Batch[np.ndarray] | None = None

    def start(self, num_envs: int) -> None:
        super().start(num_envs)
        self.memory.end_episodes()
        self._horizon.forget_open_episodes()
        self._return_length.forget_open_episodes()
        # Every call runs the same number of updates, so there is one graph to compile.
        settings = self._settings
        per_round = max(1, int(self.round_steps * settings.updates_per_step + 1e-6))
        fit = max(1, BYTES_PER_CALL // (settings.batch_size * self.memory.sampled_row_bytes))
        self._per_call = next(k for k in range(min(per_round, fit), 0, -1) if per_round % k == 0)

    def move_to(self, envs: EnvGroup) -> None:
        if isinstance(self.memory, HindsightReplay):
            self.memory.rules = GoalRules.of(envs.example())
            if isinstance(self.demonstrations, HindsightReplay):
                self.demonstrations.rules = self.memory.rules

    @property
    def ring(self) -> Ring:
        return self.memory.ring

    @property
    def return_steps(self) -> int:
        """How many rewards a sampled return now sums."""
        return self.memory.return_steps(self._rewards.read_gamma(), self._return_length.steps)

    def add(self, transitions: Transitions) -> None:
        settings, updater = self._settings, self._updater
        self.memory.add(transitions)
        updater.observe(self.memory.observations_for_statistics(transitions))
        if self._rewards.extends_horizon:
            self._horizon.add(transitions)
            self._rewards.extend_horizon(max(updater.replicas.gather(self._horizon.steps())))
        if settings.adapt_n_step:
            self._return_length.add(transitions)
        steps = updater.counters.env_steps
        self._importance_exponent = value_at(settings.importance_exponent, steps)
        everyone = updater.replicas.gather([len(transitions), len(self.memory)])
        added = sum(count for count, _ in everyone)
        self._transitions += added
        if self._transitions > settings.warmup_steps and all(held for _, held in everyone):
            self._updates_due += added / len(everyone) * settings.updates_per_step

    @property
    def _is_due(self) -> bool:
        return self._updates_due + 1e-6 >= self._per_call

    def prepare(self) -> None:
        if self._is_due and self._per_call * self._settings.batch_size <= _MOST_ROWS_TO_PREPARE:
            self._prepared = self._sample()

    def update(self) -> list[Logs]:
        shown_rows, logs = self._settings.demonstrated_rows, []
        while self._is_due:
            self._updates_due -= self._per_call
            batches, self._prepared = self._prepared or self._sample(), None
            mean_logs, errors = self._updater.train_on_batches(batches)
            self.memory.update_priorities(errors[:, : errors.shape[1] - shown_rows])
            logs.append(mean_logs)
        return logs

    def _sample(self) -> Batch[np.ndarray]:
        own_rows = self._settings.batch_size - self._settings.demonstrated_rows
        for memory in (self.memory, self.demonstrations):
            if memory is not None:
                memory.gamma = self._rewards.read_gamma()
                memory.longest_return = self._return_length.steps
        batches = self.memory.sample(self._per_call, own_rows, self._importance_exponent)
        rewards = self.memory.sampled_rewards
        if self.demonstrations is not None:
            shown = self.demonstrations.sample(self._per_call, self._settings.demonstrated_rows)
            batches = tf.nest.map_structure(lambda *parts: np.concatenate(parts, 1), batches, shown)
            rewards = np.concatenate([rewards, self.demonstrations.sampled_rewards])
        if self._rewards.centers:
            self._rewards.center(batches.reward, batches.discount, self._updater.replicas)
        self._observe_rewards(rewards, any_of(batches.discount == 0))
        return batches
