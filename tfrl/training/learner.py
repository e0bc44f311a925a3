"""The side of an agent that the loop sees: it plays, remembers and updates."""

import math
from typing import Any

import numpy as np

from tfrl.envs.collector import Collector, Transitions
from tfrl.envs.spaces import replace_rows
from tfrl.policies.acting import Behaviour
from tfrl.policies.exploration import Exploration
from tfrl.training.health import check_experience
from tfrl.training.updates import Logs

BYTES_PER_CALL = 2**26  # Limits the observations that go to TensorFlow at once.


class Learner:
    """It lasts as long as its agent. Subclasses give `remember` and `update`."""

    stateful: tuple[str, ...] = ("_rng", "_exploration", "_state", "_behaviour", "round_steps")
    overlap = False  # Whether `play` may be called while `update` runs.

    def __init__(self, agent: Any, rng: np.random.Generator) -> None:
        self.agent, self._settings, self._rng = agent, agent.hyperparameters, rng
        self._behaviour: Any = None

    def attach(self, num_envs: int) -> None:
        """Prepares for new environments, whose episodes continue none of those under way."""
        agent = self.agent
        self.round_steps: int = math.ceil(self._settings.collect_steps / num_envs) * num_envs
        self._exploration: Exploration = agent.exploration(num_envs, self._rng)
        self._state = self._first_state = agent.policy.initial_state(num_envs)
        if self._behaviour is None or self._behaviour.batch != num_envs:
            self._behaviour = Behaviour(
                agent.policy, num_envs, lagged=self.overlap, jit_compile=agent.jit_compile
            )
        self._behaviour.refresh()

    def refresh_acting(self) -> None:
        """Acts with the present weights from now on, even where acting lags behind updates."""
        self._behaviour.refresh()

    def is_warming_up(self) -> bool:
        return False

    def play(self, collector: Collector) -> Transitions:
        """One exploring step in each environment."""
        starts, step = collector.lengths == 0, self.agent.env_steps
        if np.count_nonzero(starts):  # The others were checked as they were reached.
            check_experience(collector.observation, None, step)
        rows = self._act(collector, starts)
        check_experience(rows.next_observation, rows.reward, step + len(rows))
        return rows

    def _act(self, collector: Collector, starts: np.ndarray) -> Transitions:
        if self.is_warming_up():
            return collector.step(self._exploration.random(starts))
        state = replace_rows(self._state, self._first_state, starts)
        actions, self._state = self._behaviour(collector.observation, state, self._rng)
        rows = collector.step(self._exploration(actions, starts))
        if state:
            rows.state = {name: array[rows.env] for name, array in state.items()}
            rows.next_state = {name: array[rows.env] for name, array in self._state.items()}
        return rows

    def remember(self, transitions: Transitions) -> None:
        """Takes one round of experience. Never called while `update` runs."""
        raise NotImplementedError

    def update(self) -> list[Logs]:
        """Runs the updates that are owed, on any thread."""
        raise NotImplementedError
