"""n-step Q-learning: Mnih et al. (2016), "Asynchronous methods for deep reinforcement learning".

Parallel environments take the replay's place. With `async_workers` it is the paper's asynchronous
n-step Q-learning, and with `n_step=1` as well, its one-step Q-learning.
"""

from typing import ClassVar, Literal

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.on_policy import OnPolicy, OnPolicySettings
from tfrl.agents.value_based import ValueBased, ValueSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout, n_step_returns
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, Natural, Positive, ScheduledPositive, Sizes, setting


class NStepSettings(OnPolicySettings, ValueSettings):
    learning_rate: ScheduledPositive = 7e-4
    optimizer: Literal["adam", "rmsprop"] = "rmsprop"
    max_grad_norm: Positive | None = 40.0
    hidden_units: Sizes = (256,)
    num_envs: Count = 16
    collect_steps: Count = 80
    target_period: Count = 125
    n_step: Count = setting(5, "Real rewards in each target; fewer at the end of a rollout.")
    async_workers: Natural = setting(
        0, "Threads, each with `num_envs` environments, that update without waiting. 0: none."
    )


@keras.saving.register_keras_serializable("tfrl")
class NStepDQN(ValueBased, OnPolicy):
    """Q-learning without a replay. `tfrl list nstepdqn` shows its hyperparameters."""

    preset_section = "nstepdqn"
    Hyperparameters: ClassVar[type[NStepSettings]] = NStepSettings

    def assess(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        return {"next_value": self.next_outputs(next_observation)}

    def targets(self, rows: Transitions, assessed: Arrays) -> tuple[np.ndarray, Arrays]:
        settings = self.hyperparameters
        return n_step_returns(rows, assessed["next_value"], settings.gamma, settings.n_step), {}

    def train_step(self, rollout: Rollout) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            features = self.policy.encoder(rollout.observation, training=True)
            outputs = self.chosen_outputs(features, rollout.action)  # [B, 1]
            errors = losses.squared_error(outputs, tf.squeeze(rollout.returns, 1))
            loss = losses.weighted_mean(errors[:, 0] / 2, rollout.weight)
        return self.finish_step(tape, loss, outputs)
