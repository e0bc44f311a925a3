"""SAC: Haarnoja et al. (2018), "Soft actor-critic algorithms and applications"."""

import math
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.actor_critic.base import ActorCritic, ActorCriticSettings, Features, saturation
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import Batch
from tfrl.policies.continuous import GaussianPolicy
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, NonNegative, Positive, Real, setting
from tfrl.training.updater import VariableGroups

_VALUE_SAMPLES = 32
_INSIDE = 1 - 1e-6  # At a bound itself, the density is undefined.


class SACSettings(ActorCriticSettings):
    temperature: NonNegative | None = setting(
        None, "Entropy coefficient alpha, in the reward's units. None: it is learned."
    )
    initial_temperature: Positive = setting(1.0, "Initial value of a learned temperature.")
    target_entropy: Real | None = setting(
        None, "Target of a learned temperature. None: see entropy_per_dimension."
    )
    entropy_per_dimension: Real = setting(
        -1.0, "Without target_entropy, the target is this times the action's dimension."
    )
    longest_noise_hold: Count = setting(
        1, "With multi-step returns, the most steps for which the policy's noise is kept."
    )
    average_critics: bool = setting(
        False, "Until an episode terminates, multi-step targets use the critics' mean, not minimum."
    )


@keras.saving.register_keras_serializable("tfrl")
class SAC(ActorCritic):
    """Soft actor-critic: a stochastic actor that maximises return plus entropy."""

    Hyperparameters: ClassVar[type[SACSettings]] = SACSettings
    hyperparameters: SACSettings
    log_keys = (*ActorCritic.log_keys, "entropy", "temperature")
    policy_class = GaussianPolicy
    policy: GaussianPolicy

    def targets(self, batch: Batch[tf.Tensor], next_features: Features) -> tf.Tensor:
        action, log_prob = self.policy.distribution(next_features.actor).sample(self.step_seed(0))
        values = self.target_critics(next_features.critic, action)
        next_values = self.reduce_target_q(values)
        if self.hyperparameters.average_critics:
            is_multi_step = batch.discount < self.rewards.gamma**1.5  # Between 1 and 2 steps.
            averages = is_multi_step & (self.has_terminated.value == 0)
            next_values = tf.where(averages[:, None], tf.reduce_mean(values, 1), next_values)
        return self.bootstrap(batch, next_values, bonus=-self.alpha() * log_prob)

    def observe_rewards(self, rewards: np.ndarray, terminates: bool) -> None:
        super().observe_rewards(rewards, terminates)
        if self.hyperparameters.average_critics and any(self.updater.replicas.gather(terminates)):
            self.has_terminated.assign(1.0)

    def actor_loss(self, features: Features, taken: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        alpha, distribution = self.alpha(), self.policy.distribution(features.actor, training=True)
        action, log_prob = distribution.sample(self.step_seed(1))
        value = self.reduce_actor_q(self.critics(features.critic, action))
        loss = tf.reduce_mean(alpha * log_prob - value) + self.action_cost(action, taken)
        return loss + self.cloning_cost(features, action, taken), {
            "entropy": -tf.reduce_mean(log_prob),
            "temperature": alpha * self.rewards.scale,
            "action_saturation": saturation(action),
        }

    def update_actor(self, batch: Batch[tf.Tensor], features: Features) -> Tensors:
        logs, settings = super().update_actor(batch, features), self.hyperparameters
        if settings.temperature is None:
            if (target := settings.target_entropy) is None:
                target = settings.entropy_per_dimension * self.policy.actions.size
            with tf.GradientTape() as tape:
                loss = self.log_temperature * (logs["entropy"] - target)
            self.descend(tape, loss, "temperature")
        return logs

    def reduce_target_q(self, values: tf.Tensor) -> tf.Tensor:
        """The estimates to bootstrap from: [B, N, Q] -> [B, M]."""
        return tf.reduce_min(values, axis=1)

    def alpha(self) -> tf.Tensor:
        """The temperature, in the critic's units."""
        fixed = self.hyperparameters.temperature
        return tf.exp(self.log_temperature) if fixed is None else fixed / self.rewards.scale

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        """Averages over fixed draws, so that an observation always gets the same value."""
        draws = np.random.default_rng(0).normal(
            size=(_VALUE_SAMPLES // 2, self.policy.actions.size)
        )
        draws = np.concatenate([draws, -draws]) / np.sqrt(np.mean(draws**2, axis=0))
        features = self.encode(observation, state)
        distribution = self.policy.distribution(features.actor)
        gaussian = distribution.gaussian
        before_tanh = gaussian.mean() + gaussian.stddev() * draws[:, None].astype(np.float32)
        action = tf.reshape(tf.tanh(before_tanh), [-1, self.policy.actions.size])  # [S * B, A]
        tiled = tf.tile(features.critic, [_VALUE_SAMPLES, 1])
        values = self.reduce_actor_q(self.critics(tiled, action))
        bonus = -self.alpha() * distribution.log_prob(before_tanh)  # [S, B]
        return self.rewards.to_return(
            tf.reduce_mean(tf.reshape(values, tf.shape(bonus)) + bonus, 0)
        )

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        distribution = self.policy.distribution(self.policy.encoder.step(observation, state)[0])
        before_tanh = tf.atanh(tf.clip_by_value(action, -_INSIDE, _INSIDE))
        return tf.exp(distribution.log_prob(before_tanh)) / self.policy.actions.volume

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        if self.hyperparameters.temperature is None:
            start = keras.initializers.Constant(math.log(self.hyperparameters.initial_temperature))
            self.log_temperature = self.add_weight((), start, name="log_temperature")
        if self.hyperparameters.average_critics:
            self.has_terminated = self.add_weight(
                (), "zeros", trainable=False, name="has_terminated"
            )

    def longest_noise_hold(self) -> int:
        return self.hyperparameters.longest_noise_hold

    def trained_variables(self) -> VariableGroups:
        variables = super().trained_variables()
        if self.hyperparameters.temperature is None:
            variables["temperature"] = [self.log_temperature]
        return variables
