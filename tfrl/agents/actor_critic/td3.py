"""TD3: Fujimoto et al. (2018), "Addressing function approximation error in actor-critic methods".

DDPG with the lesser of two critics, a delayed actor, and noise on the target action.
"""

import keras
import tensorflow as tf

from tfrl.agents.actor_critic.ddpg import DDPG, DeterministicSettings
from tfrl.settings import Count, NonNegative, ScheduledPositive, Sizes, setting


class TD3Settings(DeterministicSettings):
    learning_rate: ScheduledPositive = 1e-3
    hidden_units: Sizes = (400, 300)
    batch_size: Count = 100
    policy_delay: Count = 2
    noise_std: NonNegative = 0.1
    target_noise_std: NonNegative = setting(0.2, "Target policy smoothing: the noise's deviation.")
    target_noise_clip: NonNegative = setting(0.5, "That noise is clipped to plus or minus this.")


@keras.saving.register_keras_serializable("tfrl")
class TD3(DDPG):
    """Twin delayed DDPG: clipped double Q-learning, a delayed actor, and target smoothing."""

    Hyperparameters = TD3Settings
    hyperparameters: TD3Settings

    def target_action(self, features: tf.Tensor) -> tf.Tensor:
        action, settings = super().target_action(features), self.hyperparameters
        noise = tf.random.stateless_normal(
            tf.shape(action), self.step_seed(0), stddev=settings.target_noise_std
        )
        noise = tf.clip_by_value(noise, -settings.target_noise_clip, settings.target_noise_clip)
        return tf.clip_by_value(action + noise, -1.0, 1.0)

    def critic_shape(self) -> tuple[int, int]:
        return 2, 1
