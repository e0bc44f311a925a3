"""TD3+BC: Fujimoto and Gu (2021), "A minimalist approach to offline reinforcement learning".

Its preset adds those of ReBRAC (Tarasov et al., 2023): deeper networks, layer normalisation in
the critics, and a penalty in their targets.
"""

import keras
import tensorflow as tf

from tfrl.agents.actor_critic.base import Features, saturation
from tfrl.agents.actor_critic.td3 import TD3, TD3Settings
from tfrl.agents.offline.base import Offline, OfflineSettings
from tfrl.memory.replay import Batch
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, NonNegative, ScheduledPositive, Sizes, setting


class TD3BCSettings(TD3Settings, OfflineSettings):
    learning_rate: ScheduledPositive = 3e-4
    hidden_units: Sizes = (256, 256)
    batch_size: Count = 256
    normalize_observations: bool | None = True
    q_weight: NonNegative = setting(
        2.5,
        "TD3+BC's alpha: the weight of Q / mean|Q| against the distance from the data's action.",
    )
    critic_penalty: NonNegative = setting(
        0.0, "ReBRAC's: targets lose this times the squared distance from the data's next action."
    )


@keras.saving.register_keras_serializable("tfrl")
class TD3BC(Offline, TD3):
    """TD3 whose actor stays near the data's actions."""

    Hyperparameters = TD3BCSettings
    hyperparameters: TD3BCSettings
    supports = ("critic_only",)

    def targets(self, batch: Batch[tf.Tensor], next_features: Features) -> tf.Tensor:
        action = self.target_action(next_features.actor)
        values = tf.reduce_min(self.target_critics(next_features.critic, action), axis=1)
        if not isinstance(batch.next_action, tf.Tensor):  # A replay buffer has none.
            return self.bootstrap(batch, values)
        distance = tf.reduce_sum(tf.square(action - batch.next_action), axis=1)
        return self.bootstrap(batch, values, -self.hyperparameters.critic_penalty * distance)

    def actor_loss(
        self, features: Features, taken: tf.Tensor, training: bool = True
    ) -> tuple[tf.Tensor, Tensors]:
        action = tf.tanh(self.policy.actor(features.actor, training=training))
        value = self.critics(features.critic, action, count=1)
        size = tf.stop_gradient(tf.reduce_mean(tf.abs(value))) + 1e-8
        loss = tf.reduce_mean(tf.square(action - taken)) + self.action_cost(action, taken)
        loss += self.cloning_cost(features, action, taken)
        loss -= self.hyperparameters.q_weight * tf.reduce_mean(value) / size
        return loss, {"action_saturation": saturation(action)}

    def held_out_losses(self, batch: Batch[tf.Tensor]) -> Tensors:
        batch, features = self.in_critic_units(batch), self.encode(batch.observation, {})
        targets = self.targets(batch, self.encode(batch.next_observation, {}))
        critic_loss = self.critic_loss(self.critics(features.critic, batch.action), targets)
        actor_loss, _ = self.actor_loss(features, batch.action, training=False)
        return {"loss": tf.reduce_mean(critic_loss) + actor_loss}
