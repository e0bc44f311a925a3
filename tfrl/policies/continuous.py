"""Policies that squash their output into the bounds of a Box."""

import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.networks.distributions import TanhGaussian
from tfrl.networks.torsos import Stack
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder

LOG_STD_RANGE = (-10.0, 2.0)


class TanhPolicy(Policy):
    """A deterministic policy. `actor` maps features to the values before tanh."""

    outputs_per_action = 1

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        *,
        actor: Stack,
    ) -> None:
        super().__init__(observations, actions, encoder)
        self.actor = actor

    def best_action(self, features: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return tf.tanh(self.actor(features, training=False)[:, : self.actions.size])


class GaussianPolicy(TanhPolicy):
    """A tanh-Gaussian policy. `actor` gives the means, then the logs of the deviations."""

    is_stochastic = True
    outputs_per_action = 2

    def distribution(self, features: tf.Tensor, training: bool = False) -> TanhGaussian:
        mean, log_std = tf.split(self.actor(features, training=training), 2, axis=1)
        return TanhGaussian(mean, tf.clip_by_value(log_std, *LOG_STD_RANGE))

    def drawn_action(
        self, features: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor
    ) -> tf.Tensor:
        return self.distribution(features).draw(seed)
