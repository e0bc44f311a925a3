"""Policies for continuous actions. The same layer is trained, acts and is exported."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.layout import ActionLayout, ObservationLayout
from tfrl.networks.distributions import TanhGaussian
from tfrl.networks.torsos import Stack
from tfrl.policies.encoding import Encoder, Tensors

LOG_STD_RANGE = (-10.0, 2.0)


class Policy(keras.layers.Layer):
    """A deterministic policy. `actor` maps features to the values before tanh."""

    is_stochastic = False
    outputs_per_action = 1

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        actor: Stack,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.observations, self.actions = observations, actions
        self.encoder, self.actor = encoder, actor

    def build(self, input_shape: Any) -> None:
        """The parts build themselves on the first call."""

    def call(self, observation: Tensors) -> Tensors:
        """Raw observations in, the environment's actions out."""
        return self.scale(self.exploit(observation))

    def best_action(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.tanh(self.actor(features, training=training)[:, : self.actions.size])

    def exploit(self, observation: Tensors) -> tf.Tensor:
        """The best action, as [B, A] in [-1, 1]."""
        return self.best_action(self.encoder(observation))

    def explore(self, observation: Tensors, seed: tf.Tensor) -> tf.Tensor:
        """An action drawn from the policy, as [B, A] in [-1, 1]."""
        return self.exploit(observation)

    def scale(self, unit: tf.Tensor) -> Tensors:
        """`ActionLayout.scale` as a graph, in the signature's types."""
        layout, scaled = self.actions, {}
        for leaf, columns, (centre, radius) in zip(
            layout.leaves, layout.columns, layout.scales, strict=True
        ):
            values = tf.reshape(unit[:, columns], [-1, *leaf.shape]) * radius + centre
            values = values if leaf.dtype == "float32" else tf.round(values)
            low, high = leaf.space.low, leaf.space.high
            values = tf.clip_by_value(values, _inwards(low, high), _inwards(high, low))
            scaled[leaf.name] = tf.cast(values, leaf.dtype)
        return scaled


class GaussianPolicy(Policy):
    """A tanh-Gaussian policy. `actor` gives the means, then the logs of the deviations."""

    is_stochastic = True
    outputs_per_action = 2

    def distribution(self, features: tf.Tensor, training: bool = False) -> TanhGaussian:
        mean, log_std = tf.split(self.actor(features, training=training), 2, axis=1)
        return TanhGaussian(mean, tf.clip_by_value(log_std, *LOG_STD_RANGE))

    def explore(self, observation: Tensors, seed: tf.Tensor) -> tf.Tensor:
        return self.distribution(self.encoder(observation)).sample(seed)[0]


def _inwards(bound: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The float32 nearest to `bound` that is not outside it: float32(0.1) is above 0.1."""
    rounded = bound.astype(np.float32)
    is_outside = np.where(other > bound, rounded < bound, rounded > bound)
    return np.where(is_outside, np.nextafter(rounded, other.astype(np.float32)), rounded)
