"""Rainbow: Hessel et al. (2018), "Rainbow: combining improvements in deep reinforcement learning".

C51 with double Q-learning, dueling heads, noisy networks, priorities and three-step returns.
"""

import keras

from tfrl.agents.value.c51 import C51, C51Settings
from tfrl.settings import Count, Fraction, Natural, ScheduledFraction, ScheduledPositive


class RainbowSettings(C51Settings):
    learning_rate: ScheduledPositive = 6.25e-5
    warmup_steps: Natural = 20_000
    target_period: Count = 2000
    epsilon: ScheduledFraction = 0.0
    double: bool = True
    dueling: bool = True
    noisy: bool = True
    prioritized: bool = True
    priority_exponent: Fraction = 0.5
    n_step: Count = 3


@keras.saving.register_keras_serializable("tfrl")
class Rainbow(C51):
    """C51 with every extension of DQN on."""

    Hyperparameters = RainbowSettings
    hyperparameters: RainbowSettings
