"""A2C: the synchronous form of the actor-critic in Mnih et al. (2016), "Asynchronous methods for
deep reinforcement learning".
"""

from typing import ClassVar, Literal

import keras
import tensorflow as tf

from tfrl.agents.policy_gradient import CriticSettings, PolicyGradient
from tfrl.memory.rollouts import Rollout
from tfrl.settings import (
    Count,
    Fraction,
    Positive,
    ScheduledNonNegative,
    ScheduledPositive,
    setting,
)


class A2CSettings(CriticSettings):
    learning_rate: ScheduledPositive = 7e-4
    optimizer: Literal["adam", "rmsprop"] = "rmsprop"
    max_grad_norm: Positive | None = 0.5
    num_envs: Count = 16
    collect_steps: Count = 80
    gae_lambda: Fraction = 1.0
    entropy_bonus: ScheduledNonNegative = 0.01
    critic_weight: Positive = setting(0.5, "Weight of the critic's loss beside the actor's.")


@keras.saving.register_keras_serializable("tfrl")
class A2C(PolicyGradient):
    """Advantage actor-critic. `tfrl list a2c` shows its hyperparameters."""

    preset_section = "a2c"
    Hyperparameters: ClassVar[type[A2CSettings]] = A2CSettings

    def train_step(self, rollout: Rollout) -> dict[str, tf.Tensor]:
        """One update of the actor and the critic, both of which train the encoder."""
        with tf.GradientTape() as tape:
            features = self.policy.encoder(rollout.observation)
            logs = self.actor_terms(self.policy.distribution(features), rollout)
            critic_loss = self.critic_loss(self.critic(features), rollout.returns, rollout.weight)
            loss = logs["actor_loss"] + self.hyperparameters.critic_weight * critic_loss
        self.descend(tape, loss, "actor", "critic")
        return logs | {"loss": loss, "critic_loss": critic_loss}
