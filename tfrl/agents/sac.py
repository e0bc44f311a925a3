"""SAC: Haarnoja et al. (2018), "Soft actor-critic algorithms and applications"."""

import math
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.actor_critic import ActorCritic, ActorCriticSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import Batch
from tfrl.policies.continuous import GaussianPolicy
from tfrl.policies.encoding import Tensors
from tfrl.settings import NonNegative, Positive, Real, setting

_VALUE_SAMPLES = 32


class SACSettings(ActorCriticSettings):
    temperature: NonNegative | None = setting(
        None, "Fixed weight of the entropy bonus, in the reward's units. None: it is learned."
    )
    initial_temperature: Positive = setting(1.0, "Where a learned temperature starts.")
    target_entropy: Real | None = setting(
        None, "Entropy that a learned temperature aims at. None: minus the number of actions."
    )


@keras.saving.register_keras_serializable("tfrl")
class SAC(ActorCritic):
    """A stochastic actor, rewarded for entropy too. `tfrl list sac` shows its hyperparameters."""

    preset_section = "sac"
    Hyperparameters: ClassVar[type[SACSettings]] = SACSettings
    log_keys = (*ActorCritic.log_keys, "entropy", "temperature")
    policy_class = GaussianPolicy
    policy: GaussianPolicy

    def targets(self, batch: Batch, next_features: tf.Tensor) -> tf.Tensor:
        action, log_prob = self.policy.distribution(next_features).sample(self.step_seed(0))
        next_values = self.cautious(self.target_critics(next_features, action))
        return self.bootstrap(batch, next_values, bonus=-self.alpha() * log_prob)

    def update_actor(self, features: tf.Tensor, taken: tf.Tensor) -> dict[str, tf.Tensor]:
        alpha = self.alpha()
        with tf.GradientTape() as tape:
            distribution = self.policy.distribution(features, training=True)
            action, log_prob = distribution.sample(self.step_seed(1))
            value = self.expected(self.critics(features, action))
            loss = tf.reduce_mean(alpha * log_prob - value) + self.action_cost(action, taken)
            loss += self.cloning_cost(features, action, taken)
        self.descend(tape, loss, "actor")

        entropy = -tf.reduce_mean(log_prob)
        if self.hyperparameters.temperature is None:
            target = self.hyperparameters.target_entropy
            target = -self.policy.actions.size if target is None else target
            with tf.GradientTape() as tape:
                temperature_loss = self.log_temperature * (entropy - target)
            self.descend(tape, temperature_loss, "temperature")
        logs = {"entropy": entropy, "temperature": alpha * self.rewards.scale}
        return self.actor_logs(loss, action) | logs

    def cautious(self, values: tf.Tensor) -> tf.Tensor:
        """The estimates to bootstrap from: [B, N, Q] -> [B, M]."""
        return tf.reduce_min(values, axis=1)

    def expected(self, values: tf.Tensor) -> tf.Tensor:
        """The estimate that the actor climbs: [B, N, Q] -> [B]."""
        return tf.reduce_min(values, axis=(1, 2))

    def alpha(self) -> tf.Tensor:
        """The temperature, in the critic's units."""
        fixed = self.hyperparameters.temperature
        return tf.exp(self.log_temperature) if fixed is None else fixed / self.rewards.scale

    def value(self, observation: Tensors) -> tf.Tensor:
        """Averages over fixed draws, so that an observation always gets the same value."""
        draws = np.random.default_rng(0).normal(
            size=(_VALUE_SAMPLES // 2, self.policy.actions.size)
        )
        draws = np.concatenate([draws, -draws]) / np.sqrt(np.mean(draws**2, axis=0))
        features = self.policy.encoder(observation)
        distribution = self.policy.distribution(features)
        gaussian = distribution.gaussian
        before_tanh = gaussian.mean() + gaussian.stddev() * draws[:, None].astype(np.float32)
        action = tf.reshape(tf.tanh(before_tanh), [-1, self.policy.actions.size])  # [S * B, A]
        values = self.expected(self.critics(tf.tile(features, [_VALUE_SAMPLES, 1]), action))
        bonus = -self.alpha() * distribution.log_prob(before_tanh)  # [S, B]
        return self.rewards.to_return(
            tf.reduce_mean(tf.reshape(values, tf.shape(bonus)) + bonus, 0)
        )

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        if self.hyperparameters.temperature is None:
            start = keras.initializers.Constant(math.log(self.hyperparameters.initial_temperature))
            self.log_temperature = self.add_weight((), start, name="log_temperature")

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        variables = super().trained_variables()
        if self.hyperparameters.temperature is None:
            variables["temperature"] = [self.log_temperature]
        return variables
