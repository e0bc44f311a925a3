"""From raw observations to one feature vector."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Leaf
from tfrl.networks.statistics import RunningNormalizer
from tfrl.networks.torsos import cnn

Tensors = dict[str, tf.Tensor]


def input_specs(layout: ObservationLayout, *leading: int | None) -> dict[str, tf.TensorSpec]:
    return {
        leaf.name: tf.TensorSpec((*leading, *leaf.shape), leaf.dtype, leaf.name)
        for leaf in layout.leaves
    }


class Encoder(keras.layers.Layer):
    """Boxes are flattened and normalised, discrete values become one-hot, images pass a CNN.

    A `network` replaces the CNN; without images, it is applied to the feature vector.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        *,
        network: keras.layers.Layer | None,
        normalize: bool,
        min_std: float,
        clip: float,
        relative_goal: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._images = tuple(leaf for leaf in layout.leaves if leaf.is_image)
        rest = [leaf for leaf in layout.leaves if not leaf.is_image]
        self._boxes = tuple(leaf for leaf in rest if isinstance(leaf.space, spaces.Box))
        self._discrete = tuple(leaf for leaf in rest if not isinstance(leaf.space, spaces.Box))
        by_path = {leaf.path: leaf for leaf in self._boxes}
        goals = [by_path.get((key,)) for key in ("desired_goal", "achieved_goal")]
        can_subtract = goals[0] and goals[1] and goals[0].shape == goals[1].shape
        self._goals: Any = tuple(goals) if relative_goal and can_subtract else ()
        size = sum(leaf.size for leaf in (*self._boxes, *self._goals[:1]))
        self.normalizer = RunningNormalizer(size, min_std, clip) if normalize and size else None
        self.network = network
        self.cnns = [] if network else [cnn(*_image_shape(leaf)[:2]) for leaf in self._images]

    def build(self, input_shape: Any) -> None:
        """The parts build themselves on the first call."""

    def _numbers(self, observation: Tensors) -> tf.Tensor:
        parts = [_flat(leaf, observation) for leaf in self._boxes]
        if self._goals:
            parts.append(_flat(self._goals[0], observation) - _flat(self._goals[1], observation))
        return tf.concat(parts, axis=1)

    def update_statistics(self, observation: Tensors) -> None:
        if self.normalizer is not None:
            self.normalizer.update(self._numbers(observation))

    def call(self, observation: Tensors, training: bool = False) -> tf.Tensor:
        parts = []
        if self._boxes:
            numbers = self._numbers(observation)
            parts.append(numbers if self.normalizer is None else self.normalizer(numbers))
        parts += [_one_hot(leaf, observation) for leaf in self._discrete]
        for i, leaf in enumerate(self._images):
            network = self.network or self.cnns[i]
            parts.append(_rows(network(_pixels(leaf, observation), training=training)))
        features = tf.concat(parts, axis=1)
        if self.network is not None and not self._images:
            return _rows(self.network(features, training=training))
        return features


def _rows(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.cast(tensor, tf.float32), [-1, int(np.prod(tensor.shape[1:]))])


def _flat(leaf: Leaf, observation: Tensors) -> tf.Tensor:
    return _rows(observation[leaf.name])


def _one_hot(leaf: Leaf, observation: Tensors) -> tf.Tensor:
    if isinstance(leaf.space, spaces.MultiBinary):
        return _flat(leaf, observation)
    counts = np.ravel(leaf.space.n if isinstance(leaf.space, spaces.Discrete) else leaf.space.nvec)
    values = tf.reshape(observation[leaf.name], [-1, leaf.size]) - np.ravel(leaf.space.start)
    return tf.concat([tf.one_hot(values[:, i], int(n)) for i, n in enumerate(counts)], axis=1)


def _image_axes(leaf: Leaf) -> list[int]:
    """The image's axes, ordered as height, width, then those that count as channels."""
    if len(leaf.shape) == 4:  # A stack of colour frames.
        return [1, 2, 0, 3] if leaf.shape[3] <= leaf.shape[1] else [2, 3, 0, 1]
    if len(leaf.shape) == 3:
        return [1, 2, 0] if leaf.shape[0] < min(leaf.shape[1:]) else [0, 1, 2]
    return [0, 1]


def _image_shape(leaf: Leaf) -> tuple[int, int, int]:
    height, width, *channels = (leaf.shape[axis] for axis in _image_axes(leaf))
    return height, width, int(np.prod(channels))


def _pixels(leaf: Leaf, observation: Tensors) -> tf.Tensor:
    """[B, H, W, C] in [0, 1]."""
    image = tf.transpose(observation[leaf.name], [0, *(axis + 1 for axis in _image_axes(leaf))])
    return tf.cast(tf.reshape(image, [-1, *_image_shape(leaf)]), tf.float32) / float(
        max(leaf.space.high.max(), 1)
    )
