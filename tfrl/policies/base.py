"""What every policy is: the one layer that is trained, that acts, and that is exported."""

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK
from tfrl.envs.spaces import Arrays
from tfrl.memory.recurrence import with_action
from tfrl.policies.encoding import Encoder, Tensors


class Policy(keras.layers.Layer):
    """Actions are [B, A], as `ActionLayout` lays them out, until `scale` converts them.

    A policy gives `best_action`, and perhaps `drawn_action`. One with state other than its
    encoder's memory gives `initial_state`, `exploit` and `explore`.
    """

    is_stochastic = False  # Whether its export gets a `sample` signature.

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        name: str = "policy",
    ) -> None:
        super().__init__(name=name)
        self.observations, self.actions, self.encoder = observations, actions, encoder

    def build(self, input_shape: object) -> None:
        """The parts build themselves on the first call."""

    def call(self, observation: Tensors) -> Tensors:
        """Raw observations in, the environment's actions out, from the initial state."""
        count = tf.shape(next(iter(observation.values())))[0]
        state = {name: tf.repeat(first, count, 0) for name, first in self.initial_state(1).items()}
        return self.scale(self.exploit(observation, state)[0])

    def initialize(self) -> None:
        """Sets those first weights that depend on the spaces, once the networks are built."""

    @property
    def is_recurrent(self) -> bool:
        return self.encoder.memory is not None

    def initial_state(self, n: int) -> Arrays:
        return {} if self.encoder.memory is None else self.encoder.memory.initial_state(n)

    def mask(self, observation: Tensors) -> tf.Tensor | None:
        """Which actions [B, n] are legal, or None without `action_masks`."""
        return observation[MASK] if self.observations.mask_leaf else None

    def state_specs(self, batch: int | None = None) -> dict[str, tf.TensorSpec]:
        firsts = self.initial_state(1).items()
        return {name: tf.TensorSpec((batch, *x.shape[1:]), x.dtype) for name, x in firsts}

    def exploit(self, observation: Tensors, state: Tensors) -> tuple[tf.Tensor, Tensors]:
        """The best action, and the next state."""
        features, after = self.encoder.step(observation, state)
        action = self.best_action(features, self.mask(observation))
        return action, with_action(after, action)

    def explore(
        self, observation: Tensors, state: Tensors, seed: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """An action drawn from the policy, and the next state."""
        features, after = self.encoder.step(observation, state)
        action = self.drawn_action(features, self.mask(observation), seed)
        return action, with_action(after, action)

    def best_action(self, features: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        raise NotImplementedError

    def drawn_action(
        self, features: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor
    ) -> tf.Tensor:
        return self.best_action(features, mask)

    def scale(self, action: tf.Tensor) -> Tensors:
        """`ActionLayout.scale` as a graph, in the signature's types."""
        scaled = {}
        for part in self.actions.parts:
            leaf, low, high = part.leaf, part.low, part.high
            values = tf.reshape(action[:, part.columns], [-1, *leaf.shape])
            if part.counts is None:
                values = values * part.radius + part.centre
                values = values if leaf.is_float else tf.round(values)
                values = tf.clip_by_value(values, _inwards(low, high), _inwards(high, low))
            else:
                values = tf.cast(values, tf.int64) + low
            scaled[leaf.name] = tf.cast(values, "float32" if leaf.is_float else "int64")
        return scaled


def _inwards(bound: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The float32 nearest to `bound` that is not outside it: float32(0.1) is above 0.1."""
    rounded = bound.astype(np.float32)
    is_outside = np.where(other > bound, rounded < bound, rounded > bound)
    return np.where(is_outside, np.nextafter(rounded, other.astype(np.float32)), rounded)
