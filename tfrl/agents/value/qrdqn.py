"""QR-DQN: Dabney et al. (2018), "Distributional reinforcement learning with quantile regression".

DQN whose network gives, for each action, quantiles of the return.
"""

import keras
import tensorflow as tf

from tfrl.agents.value.dqn import DQN, DQNSettings
from tfrl.ops import losses
from tfrl.settings import Count, Linear, ScheduledFraction, ScheduledPositive, setting


class QRDQNSettings(DQNSettings):
    learning_rate: ScheduledPositive = 5e-5
    epsilon: ScheduledFraction = Linear(start=1.0, end=0.01, steps=1_000_000)
    num_quantiles: Count = setting(200, "Quantiles of each action's return.")


@keras.saving.register_keras_serializable("tfrl")
class QRDQN(DQN):
    """Quantile-regression DQN."""

    Hyperparameters = QRDQNSettings
    hyperparameters: QRDQNSettings

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        threshold = self.hyperparameters.huber_threshold
        return losses.quantile_huber(values[:, None], targets, threshold)[:, 0] * values.shape[1]

    def outputs_per_action(self) -> int:
        return self.hyperparameters.num_quantiles
