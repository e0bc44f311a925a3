"""When an agent with a replay memory acts at random, and when and how much it learns."""

from typing import Any

import numpy as np

from tfrl.distribute import replicas
from tfrl.envs.collector import Transitions
from tfrl.memory.replay import MemorySettings, Replay
from tfrl.settings import Count, Natural, Positive, setting, value_at
from tfrl.training.learner import BYTES_PER_CALL, Learner
from tfrl.training.updates import Logs


class ReplaySettings(MemorySettings):
    updates_per_step: Positive = setting(1.0, "Updates for each environment step.")
    batch_size: Count = setting(256, "Transitions in each update.")
    warmup_steps: Natural = setting(1000, "Steps with random actions, before the first update.")
    overlap: bool = setting(
        False, "Collect on one core while another updates. Acting then lags by one round."
    )


class ReplayLearner(Learner):
    stateful = ("memory", "_remembered", "_owed", "_importance_exponent")

    def __init__(self, agent: Any, memory: Replay, rng: np.random.Generator) -> None:
        super().__init__(agent, rng)
        self.memory = memory
        self.overlap = self._settings.overlap
        self._remembered = 0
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

    def remember(self, transitions: Transitions) -> None:
        settings = self._settings
        self.memory.add(transitions)
        self.agent.observe(self.memory.inputs_seen(transitions))
        self._behaviour.refresh()
        self._importance_exponent = value_at(settings.importance_exponent, self.agent.env_steps)
        added, held = np.transpose(replicas.current().gather([len(transitions), len(self.memory)]))
        self._remembered += int(added.sum())
        if self._remembered > settings.warmup_steps and held.all():
            self._owed += float(added.mean()) * settings.updates_per_step

    def update(self) -> list[Logs]:
        logs, memory = [], self.memory
        while self._owed + 1e-6 >= self._per_call:
            self._owed -= self._per_call
            shape = self._per_call, self._settings.batch_size
            batches = memory.draw(*shape, self._importance_exponent)
            self.agent.observe_rewards(memory.drawn_rewards)
            mean_logs, errors = self.agent.train_on_batches(batches)
            memory.reprioritize(errors)
            logs.append(mean_logs)
        return logs
