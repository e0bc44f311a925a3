"""n-step Q-learning: Mnih et al. (2016), "Asynchronous methods for deep reinforcement learning".

Parallel environments replace the replay buffer. With `async_workers` it is the paper's asynchronous
n-step Q-learning, and with `n_step=1` as well, its one-step Q-learning.
"""

from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.core.on_policy import OnPolicy, OnPolicySettings
from tfrl.agents.value.base import ValueBased, ValueSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout, n_step_returns
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, Natural, Positive, ScheduledPositive, Sizes, setting
from tfrl.training.settings import OptimizerName


class NStepSettings(ValueSettings, OnPolicySettings):
    learning_rate: ScheduledPositive = 7e-4
    optimizer: OptimizerName = "rmsprop"
    max_grad_norm: Positive | None = 40.0
    hidden_units: Sizes = (256,)
    num_envs: Count = 16
    collect_steps: Count = 80
    target_period: Count = 125
    n_step: Count = setting(5, "n-step returns: rewards summed before bootstrapping, at most.")
    async_workers: Natural = setting(
        0, "Asynchronous actor-learner threads, each with `num_envs` environments. 0: synchronous."
    )

    @property
    def async_threads(self) -> int:
        return self.async_workers


@keras.saving.register_keras_serializable("tfrl")
class NStepDQN(ValueBased, OnPolicy):
    """n-step Q-learning on parallel environments, without a replay buffer."""

    Hyperparameters: ClassVar[type[NStepSettings]] = NStepSettings
    hyperparameters: NStepSettings

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        features, _ = self.target.encoder.step(next_observation, state)
        return {"next_value": self.next_outputs(next_observation, state, features)}

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        settings = self.hyperparameters
        return n_step_returns(rows, predicted["next_value"], settings.gamma, settings.n_step), {}

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            features = self.encode(rollout, training=True)
            outputs = self.chosen_outputs(features, rollout.action)  # [B, 1]
            loss = losses.weighted_mean(self.critic_loss(outputs, rollout.returns), rollout.weight)
            loss += self.auxiliary_loss(rollout, features)
        return self.finish_step(tape, loss, outputs)

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Each row's loss, from the outputs for its action: `[B, M]`, `[B, M]` -> `[B]`."""
        return losses.squared_error(values, tf.squeeze(targets, 1))[:, 0] / 2
