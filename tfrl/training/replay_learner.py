"""When an off-policy agent acts at random, and when and how much it learns."""

import math
from typing import Any

import numpy as np

from tfrl.envs.collector import Collector, Transitions
from tfrl.memory.replay import Batch, Replay
from tfrl.policies.acting import Behaviour
from tfrl.policies.exploration import Exploration, ExplorationSettings
from tfrl.settings import Count, Natural, Positive, setting
from tfrl.training.updates import Logs

_BYTES_PER_CALL = 2**26


class ReplaySettings(ExplorationSettings):
    num_envs: Count = setting(1, "Environments that `fit` makes and steps together.")
    threaded_envs: bool = setting(
        False, "Step them in threads: for simulators that release the GIL and share no state."
    )
    collect_steps: Count = setting(1, "Environment steps between rounds of updates.")
    updates_per_step: Positive = setting(1.0, "Updates for each environment step.")
    batch_size: Count = setting(256, "Transitions in each update.")
    buffer_size: Count = setting(1_000_000, "Transitions that the memory holds.")
    warmup_steps: Natural = setting(1000, "Steps with random actions, before the first update.")
    overlap: bool = setting(
        False, "Collect on one core while another updates. Acting then lags by one round."
    )


class ReplayLearner:
    """The `Learner` of agents with a replay memory. It lasts as long as the agent."""

    def __init__(
        self, agent: Any, settings: ReplaySettings, memory: Replay, rng: np.random.Generator
    ) -> None:
        self._agent, self._settings, self._rng = agent, settings, rng
        self.memory = memory
        self.overlap = settings.overlap
        self._remembered = 0
        self._owed = 0.0
        self._behaviour: Behaviour | None = None

    @property
    def env_steps(self) -> int:
        return int(self._agent.counters.env_steps)

    @env_steps.setter
    def env_steps(self, value: int) -> None:
        self._agent.counters.env_steps = value

    def attach(self, num_envs: int, jit_compile: bool) -> None:
        """Prepares for new environments, whose episodes continue none of those under way."""
        settings, policy = self._settings, self._agent.policy
        self.memory.end_episodes()
        self.round_steps = math.ceil(settings.collect_steps / num_envs) * num_envs
        self._exploration = Exploration(settings, (num_envs, policy.actions.size), self._rng)
        if self._behaviour is None or self._behaviour.batch != num_envs:
            self._behaviour = Behaviour(
                policy, num_envs, lagged=self.overlap, jit_compile=jit_compile
            )
        self._behaviour.refresh()
        # Every call runs the same number of updates, so there is one graph to compile.
        per_round = max(1, int(self.round_steps * settings.updates_per_step + 1e-6))
        fit = max(1, _BYTES_PER_CALL // (settings.batch_size * self.memory.row_bytes))
        self._per_call = next(k for k in range(min(per_round, fit), 0, -1) if per_round % k == 0)

    def explore(self, collector: Collector) -> np.ndarray:
        assert self._behaviour is not None
        starts = collector.lengths == 0
        if self.env_steps < self._settings.warmup_steps:
            return self._exploration.random(starts)
        return self._exploration(self._behaviour(collector.observation, self._rng), starts)

    def remember(self, transitions: Transitions) -> None:
        assert self._behaviour is not None
        self.memory.add(transitions)
        self._agent.observe(self.memory.inputs_seen(transitions))
        self._behaviour.refresh()
        self._remembered += len(transitions)
        if self._remembered > self._settings.warmup_steps and len(self.memory):
            self._owed += len(transitions) * self._settings.updates_per_step

    def update(self) -> list[Logs]:
        logs = []
        while self._owed + 1e-6 >= self._per_call:
            self._owed -= self._per_call
            batches: Batch = self.memory.draw(self._per_call, self._settings.batch_size)
            logs.append(self._agent.prepare_updates(batches)())
        return logs
