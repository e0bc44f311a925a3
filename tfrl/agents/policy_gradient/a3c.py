"""A3C: Mnih et al. (2016), "Asynchronous methods for deep reinforcement learning".

A2C's train step, taken by threads that share the weights and the optimizer's statistics.
"""

import keras

from tfrl.agents.policy_gradient.a2c import A2C, A2CSettings
from tfrl.settings import Count, Positive, setting


class A3CSettings(A2CSettings):
    max_grad_norm: Positive | None = 40.0
    num_envs: Count = 1
    collect_steps: Count = 5
    async_workers: Count = setting(
        16, "Asynchronous actor-learner threads, each with `num_envs` environments."
    )

    @property
    def async_threads(self) -> int:
        return self.async_workers


@keras.saving.register_keras_serializable("tfrl")
class A3C(A2C):
    """Asynchronous advantage actor-critic."""

    Hyperparameters = A3CSettings
    hyperparameters: A3CSettings
