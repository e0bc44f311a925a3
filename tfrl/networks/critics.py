"""Action-value networks, and updating a target network."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.networks.torsos import head


class Critics(keras.layers.Layer):
    """N critics with Q outputs each: features [B, F], action [B, A] -> [B, N, Q]."""

    def __init__(self, torsos: Sequence[keras.layers.Layer], outputs: int, name: str) -> None:
        super().__init__(name=name)
        self.torsos = list(torsos)
        self.heads = [head(outputs) for _ in torsos]

    def build(self, features_shape: object) -> None:
        """The parts build themselves on the first call."""

    def call(
        self,
        features: tf.Tensor,
        action: tf.Tensor,
        training: bool = False,
        count: int | None = None,
    ) -> tf.Tensor:
        """With `count`, only the first so many critics are asked."""
        parts = zip(self.torsos, self.heads, self.torso_inputs(features, action), strict=True)
        values = []
        for torso, output, joined in list(parts)[:count]:
            inputs = [features, action] if takes_two_inputs(torso) else joined
            values.append(output(torso(inputs, training=training)))
        return tf.stack(values, axis=1)

    def torso_inputs(self, features: tf.Tensor, action: tf.Tensor) -> list[tf.Tensor]:
        return [tf.concat([features, action], axis=1)] * len(self.torsos)


def takes_two_inputs(torso: keras.layers.Layer) -> bool:
    return isinstance(torso, keras.Function) and len(torso.inputs) == 2


def action_features(layout: ActionLayout, action: tf.Tensor) -> tf.Tensor:
    """Any action [B, A] as a network's input: choices one-hot, and numbers within their bounds."""
    features = []
    for part in layout.parts:
        values = action[:, part.columns]
        if part.counts is None:
            limit = np.where(np.ravel(part.is_bounded), 1, np.inf).astype(np.float32)
            features.append(tf.clip_by_value(values, -limit, limit))
        else:
            choices = tf.cast(values, tf.int32)
            features += [tf.one_hot(choices[:, i], int(n)) for i, n in enumerate(part.counts)]
    return tf.concat(features, axis=1)


def rescale_output(layer: keras.layers.Layer, factor: float, shift: float) -> None:
    """Makes a linear layer give `factor * output + shift`."""
    for weight in layer.weights:
        weight.assign(factor * weight)
    layer.bias.assign_add(tf.fill(layer.bias.shape, float(shift)))


def polyak_update(target: keras.layers.Layer, source: keras.layers.Layer, rate: float) -> None:
    """Polyak averaging of all weights, moving statistics included. A rate of 1 copies them."""
    for old, new in zip(target.weights, source.weights, strict=True):
        if old is new:
            continue
        if rate == 1 or not keras.backend.is_float_dtype(old.dtype):
            old.assign(new)
        else:
            old.assign(old + rate * (new - old))
