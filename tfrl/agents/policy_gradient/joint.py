"""The train step of A2C, A3C, PPO and Option-Critic: one loss for the actor and the critic."""

from typing import ClassVar

import numpy as np
import tensorflow as tf

from tfrl.agents.policy_gradient.base import CriticSettings, PolicyGradient
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import Positive, setting


class JointLossSettings(CriticSettings):
    max_grad_norm: Positive | None = 0.5
    critic_weight: Positive = setting(0.5, "Value-loss coefficient, beside the actor's loss.")


class JointLoss(PolicyGradient):
    """Both terms of the loss train the encoder."""

    hyperparameters: JointLossSettings
    supports: ClassVar[tuple[str, ...]] = (*PolicyGradient.supports, "recurrent")

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        return self.gae(rows, predicted, self.hyperparameters.gae_lambda)

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            logs = self.loss_terms(self.encode(rollout), rollout)
        self.descend(tape, logs["loss"], "actor", "critic")
        return logs

    def loss_terms(self, features: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        """The "loss", and the other logs."""
        logs = self.actor_terms(features, rollout)
        values = self.state_values(features, rollout.observation)
        row_losses = self.critic_loss(values, rollout.returns)
        critic_loss = losses.weighted_mean(row_losses, rollout.weight)
        loss = logs["actor_loss"] + self.hyperparameters.critic_weight * critic_loss
        return logs | {"loss": loss, "critic_loss": critic_loss}
