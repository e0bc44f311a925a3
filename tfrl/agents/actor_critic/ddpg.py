"""DDPG: Lillicrap et al. (2016), "Continuous control with deep reinforcement learning"."""

from typing import ClassVar, Literal

import keras
import tensorflow as tf

from tfrl.agents.actor_critic.base import Features, saturation
from tfrl.agents.actor_critic.embedded import EmbeddedActorCritic, EmbeddingSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import Batch
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, NonNegative, Rate, ScheduledPositive, Sizes, setting

_FLAT = 3.0  # From here on, tanh has a hundredth of its slope or less.


class DeterministicSettings(EmbeddingSettings):
    saturation_penalty: NonNegative = setting(
        0.0, "Weight of a penalty on pre-tanh outputs beyond ±3, where gradients vanish."
    )


class DDPGSettings(DeterministicSettings):
    learning_rate: ScheduledPositive = 1e-3
    hidden_units: Sizes = (400, 300)
    batch_size: Count = 64
    tau: Rate = 0.001
    noise: Literal["gaussian", "ornstein_uhlenbeck"] = "ornstein_uhlenbeck"
    noise_std: NonNegative = 0.2


@keras.saving.register_keras_serializable("tfrl")
class DDPG(EmbeddedActorCritic):
    """Deep deterministic policy gradient: a deterministic actor that maximises one critic."""

    Hyperparameters: ClassVar[type[DeterministicSettings]] = DDPGSettings
    hyperparameters: DeterministicSettings

    def targets(self, batch: Batch[tf.Tensor], next_features: Features) -> tf.Tensor:
        next_action = self.target_action(next_features.actor)
        next_values = self.target_critics(next_features.critic, next_action)
        return self.bootstrap(batch, tf.reduce_min(next_values, axis=1))

    def target_action(self, features: tf.Tensor) -> tf.Tensor:
        return tf.tanh(self.target_actor(features))

    def actor_loss(self, features: Features, taken: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        before_tanh = self.policy.actor(features.actor, training=True)
        action = tf.tanh(before_tanh)
        value = self.critics(features.critic, action, count=1)
        loss = -tf.reduce_mean(value) + self.action_cost(action, taken)
        loss += self.cloning_cost(features, action, taken)
        if weight := self.hyperparameters.saturation_penalty:
            loss += weight * tf.reduce_mean(tf.square(tf.nn.relu(tf.abs(before_tanh) - _FLAT)))
        return loss, {"action_saturation": saturation(action)}

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        return self.q_value(observation, state, self.policy.exploit(observation, state)[0])

    def critic_shape(self) -> tuple[int, int]:
        return 1, 1

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        self.target_actor = self.make_actor(actions, "target_actor", copy=True)

    def target_pairs(self) -> list[tuple[keras.layers.Layer, keras.layers.Layer]]:
        return [*super().target_pairs(), (self.target_actor, self.policy.actor)]
