"""The vanilla policy gradient, with the advantages of Schulman et al. (2016), "High-dimensional
continuous control using generalized advantage estimation".

Each rollout gives the policy one step, and the critic many.
"""

import math
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.policy_gradient.base import CriticSettings, PolicyGradient
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, Fraction, ScheduledPositive, setting


class VPGSettings(CriticSettings):
    learning_rate: ScheduledPositive = 1e-3
    collect_steps: Count = 4000
    gae_lambda: Fraction = 0.97
    normalize_advantages: bool = True
    critic_epochs: Count = setting(10, "Passes that the critic makes over each rollout.")
    batch_size: Count = setting(128, "Minibatch size of the critic's passes.")


@keras.saving.register_keras_serializable("tfrl")
class VPG(PolicyGradient):
    """The vanilla policy gradient, with a learned baseline and GAE."""

    Hyperparameters: ClassVar[type[VPGSettings]] = VPGSettings
    hyperparameters: VPGSettings

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        return self.gae(rows, predicted, self.hyperparameters.gae_lambda)

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        """One update, on a whole rollout in random order."""
        logs = self.update_actor(rollout)
        critic_loss = self.update_critic(self.encode(rollout), rollout)
        return logs | {"critic_loss": critic_loss, "loss": logs["actor_loss"] + critic_loss}

    def update_actor(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            logs = self.actor_terms(self.encode(rollout), rollout)
        self.descend(tape, logs["actor_loss"], "actor")
        return logs

    def update_critic(self, features: tf.Tensor, rollout: Rollout[tf.Tensor]) -> tf.Tensor:
        """Returns the mean loss. The encoder is left alone, as the policy depends on it."""
        count, settings = features.shape[0], self.hyperparameters
        size, leaves = min(count, settings.batch_size), self.policy.observations.critic_leaves
        steps = settings.critic_epochs * math.ceil(count / size)

        def step(k: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = (k * size + tf.range(size)) % count
            inputs, returns, weight = (
                tf.gather(x, rows) for x in (features, rollout.returns, rollout.weight)
            )
            privileged = {x.name: tf.gather(rollout.observation[x.name], rows) for x in leaves}
            with tf.GradientTape() as tape:
                values = self.state_values(inputs, privileged)
                loss = losses.weighted_mean(self.critic_loss(values, returns), weight)
            self.descend(tape, loss, "critic")
            return k + 1, total + loss / steps

        start = (tf.constant(0), tf.zeros(()))
        return tf.while_loop(lambda k, _: k < steps, step, start, parallel_iterations=1)[1]
