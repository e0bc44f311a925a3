"""CrossQ: Bhatt et al. (2024), "CrossQ: batch normalization in deep reinforcement learning for
greater sample efficiency and simplicity".

SAC without target networks. Its batch-normalised critics take the current and the next
state-action pairs in one batch, so that both are normalised by the same statistics.
"""

from typing import ClassVar, Literal

import keras
import tensorflow as tf

from tfrl.agents.actor_critic.base import Features
from tfrl.agents.actor_critic.sac import SAC, SACSettings
from tfrl.memory.replay import Batch
from tfrl.networks.torsos import Stack, mlp
from tfrl.settings import Count, ScheduledPositive, Sizes, setting
from tfrl.training.optimizers import Optimizer


class CrossQSettings(SACSettings):
    learning_rate: ScheduledPositive = 1e-3
    policy_delay: Count = 3
    critic_units: Sizes | None = setting(
        (2048, 2048), "Widths of the critics' hidden layers. None: those of hidden_units."
    )
    # A class variable is no setting.
    tau: ClassVar[float] = 1.0  # type: ignore[misc]
    normalization: ClassVar[Literal["batch"]] = "batch"  # type: ignore[misc]
    average_critics: ClassVar[bool] = False  # type: ignore[misc]

    @property
    def critic_hidden_units(self) -> Sizes:
        return self.hidden_units if self.critic_units is None else self.critic_units


@keras.saving.register_keras_serializable("tfrl")
class CrossQ(SAC):
    """SAC with batch-normalised critics in place of target networks."""

    Hyperparameters = CrossQSettings
    hyperparameters: CrossQSettings
    has_target_networks = False

    def values_and_targets(
        self, batch: Batch[tf.Tensor], features: Features, next_features: Features
    ) -> tuple[tf.Tensor, tf.Tensor]:
        distribution = self.policy.distribution(next_features.actor)
        next_action, log_prob = distribution.sample(self.step_seed(0))
        both_features = tf.concat([features.critic, tf.stop_gradient(next_features.critic)], axis=0)
        both_actions = tf.concat([batch.action, tf.stop_gradient(next_action)], axis=0)
        values, next_values = tf.split(self.critics(both_features, both_actions, training=True), 2)
        bonus = -self.alpha() * log_prob
        return values, self.bootstrap(batch, self.reduce_target_q(next_values), bonus)

    def make_critic_torso(self, copy: bool) -> keras.layers.Layer:
        if self.factory.own["critic_network"] is not None:
            return super().make_critic_torso(copy)
        settings = self.hyperparameters
        hidden = mlp(settings.critic_hidden_units, settings.activation, "batch")
        return Stack([keras.layers.BatchNormalization(), hidden])

    def default_optimizer(self, learning_rate: float) -> Optimizer:
        if self.hyperparameters.optimizer != "adam":
            return super().default_optimizer(learning_rate)
        return keras.optimizers.Adam(learning_rate, beta_1=0.5)
