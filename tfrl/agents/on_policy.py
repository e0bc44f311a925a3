"""What the agents without a replay share: they learn from each rollout, then drop it."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.agents.base import Agent
from tfrl.agents.parts import AgentSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.groups import EnvGroup
from tfrl.envs.spaces import Arrays
from tfrl.networks.statistics import ReturnScale
from tfrl.ops.calling import traced
from tfrl.policies.encoding import Tensors, input_specs
from tfrl.settings import setting
from tfrl.training.rollout_learner import RolloutLearner
from tfrl.training.streams import LEARNING, own_seed
from tfrl.training.updates import Logs


class OnPolicySettings(AgentSettings):
    normalize_rewards: bool = setting(
        False, "Divide rewards by the running root mean square of their discounted sums."
    )


class OnPolicy(Agent):
    """Subclasses give `assess`, `targets`, and a `train_step` that takes a `Rollout`.

    Values are in the units of `rewards`.
    """

    preset_section = "rollouts"
    needs_whole_episodes = False

    def assess(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        """What the networks say of fresh rows. `state` is the policy's, after it chose `action`."""
        raise NotImplementedError

    def targets(self, rows: Transitions, assessed: Arrays) -> tuple[np.ndarray, Arrays]:
        """A rollout's `returns` and `old`."""
        raise NotImplementedError

    def update_plan(self) -> tuple[int, int | None]:
        """How many passes to make over a rollout, and in batches of what size; None for whole."""
        return 1, None

    def has_moved_enough(self, logs: Logs) -> bool:
        """Whether to skip the remaining passes."""
        return False

    def build_networks(self) -> None:
        self.rewards = ReturnScale(name="rewards")
        super().build_networks()

    def assess_rows(self, rows: Transitions) -> Any:
        return self._assess(rows.observation, rows.action, rows.next_observation, rows.next_state)

    def learner_for(self, envs: EnvGroup, worker: int) -> RolloutLearner:
        learners: dict[int, RolloutLearner] = self.counters.learners
        if not learners:
            inputs = input_specs(self.policy.observations, None)
            action = tf.TensorSpec((None, self.policy.actions.size))
            self._assess = traced(self.assess, inputs, action, inputs, self.policy.state_specs())
        if worker not in learners:
            rng = np.random.default_rng(own_seed(self.seed, LEARNING, self.env_steps, worker))
            learners[worker] = RolloutLearner(self, rng)
        learners[worker].attach(envs.size)
        return learners[worker]

    def _suits_xla(self) -> bool:
        """A compiled update locks every weight while it runs, which would make workers wait."""
        return not getattr(self.hyperparameters, "async_workers", 0) and super()._suits_xla()
