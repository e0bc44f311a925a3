"""QR-DQN: Dabney et al. (2018), "Distributional reinforcement learning with quantile regression".

DQN whose network gives, for each action, quantiles of the return.
"""

import keras
import tensorflow as tf

from tfrl.agents.dqn import DQN, DQNSettings
from tfrl.ops import losses
from tfrl.settings import Count, Linear, ScheduledFraction, ScheduledPositive, setting


class QRDQNSettings(DQNSettings):
    learning_rate: ScheduledPositive = 5e-5
    epsilon: ScheduledFraction = Linear(start=1.0, end=0.01, steps=1_000_000)
    num_quantiles: Count = setting(200, "Quantiles of each action's return.")


@keras.saving.register_keras_serializable("tfrl")
class QRDQN(DQN):
    """Quantile-regression DQN. `tfrl list qrdqn` shows its hyperparameters."""

    preset_section = "qrdqn"
    Hyperparameters = QRDQNSettings

    def losses_and_errors(self, outputs: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, ...]:
        threshold = self.hyperparameters.huber_threshold
        loss = losses.quantile_huber(outputs[:, None], targets, threshold)[:, 0] * outputs.shape[1]
        return loss, self.expectation(targets) - self.expectation(outputs)

    def outputs_per_action(self) -> int:
        return int(self.hyperparameters.num_quantiles)
