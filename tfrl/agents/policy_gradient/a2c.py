"""A2C: the synchronous form of the actor-critic in Mnih et al. (2016), "Asynchronous methods for
deep reinforcement learning".
"""

from typing import ClassVar

import keras

from tfrl.agents.policy_gradient.joint import JointLoss, JointLossSettings
from tfrl.settings import (
    Count,
    Fraction,
    ScheduledNonNegative,
    ScheduledPositive,
)
from tfrl.training.settings import OptimizerName


class A2CSettings(JointLossSettings):
    learning_rate: ScheduledPositive = 7e-4
    optimizer: OptimizerName = "rmsprop"
    num_envs: Count = 16
    collect_steps: Count = 80
    gae_lambda: Fraction = 1.0
    entropy_bonus: ScheduledNonNegative = 0.01


@keras.saving.register_keras_serializable("tfrl")
class A2C(JointLoss):
    """Advantage actor-critic: one gradient step on each short rollout."""

    Hyperparameters: ClassVar[type[A2CSettings]] = A2CSettings
    hyperparameters: A2CSettings
