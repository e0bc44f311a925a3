"""From raw observations to one feature vector."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Leaf
from tfrl.networks.statistics import RunningNormalizer
from tfrl.networks.torsos import cnn
from tfrl.settings import Convolutions

Tensors = dict[str, tf.Tensor]
_PIXEL_MIN_STD = 0.1  # Of the range, so that a pixel that seldom changes is not blown up.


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
        normalizer: Callable[[int], RunningNormalizer | None],
        relative_goal: bool,
        convolutions: Convolutions | None,
        bottleneck: bool,
        normalize_images: bool,
        like: "Encoder | None" = None,
        **kwargs: Any,
    ) -> None:
        """`normalizer` makes one for a number of inputs. One `like` another shares that one's."""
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
        self.network = network
        own = () if network else self._images
        self.cnns = [cnn(*_image_shape(leaf)[:2], convolutions, bottleneck) for leaf in own]
        self.normalizer: RunningNormalizer | None
        self.pixel_normalizers: list[RunningNormalizer]
        if like is not None:
            self.normalizer, self.pixel_normalizers = like.normalizer, list(like.pixel_normalizers)
            return
        self.normalizer = normalizer(size) if size else None
        self.pixel_normalizers = [
            RunningNormalizer(leaf.size, _PIXEL_MIN_STD, 1 / _PIXEL_MIN_STD)
            for leaf in own
            if normalize_images
        ]

    def build(self, input_shape: Any) -> None:
        """The parts build themselves on the first call."""

    def _numbers(self, observation: Tensors) -> tf.Tensor:
        parts = [_flat(leaf, observation) for leaf in self._boxes]
        if self._goals:
            parts.append(_flat(self._goals[0], observation) - _flat(self._goals[1], observation))
        return tf.concat(parts, axis=1)

    @property
    def has_statistics(self) -> bool:
        return self.normalizer is not None or bool(self.pixel_normalizers)

    def update_statistics(self, observation: Tensors) -> None:
        if self.normalizer is not None:
            self.normalizer.update(self._numbers(observation))
        for leaf, normalizer in zip(self._images, self.pixel_normalizers, strict=False):
            normalizer.update(_rows(_pixels(leaf, observation)))

    def call(self, observation: Tensors, training: bool = False) -> tf.Tensor:
        parts = []
        if self._boxes:
            numbers = self._numbers(observation)
            parts.append(numbers if self.normalizer is None else self.normalizer(numbers))
        parts += [_one_hot(leaf, observation) for leaf in self._discrete]
        for i, leaf in enumerate(self._images):
            network, image = self.network or self.cnns[i], _pixels(leaf, observation)
            if self.pixel_normalizers:
                image = tf.reshape(self.pixel_normalizers[i](_rows(image)), [-1, *image.shape[1:]])
            parts.append(_rows(network(image, training=training)))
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


def _image_shape(leaf: Leaf) -> tuple[int, int, int]:
    height, width, *channels = (leaf.shape[axis] for axis in leaf.image_axes)
    return height, width, int(np.prod(channels))


def _pixels(leaf: Leaf, observation: Tensors) -> tf.Tensor:
    """[B, H, W, C], divided by the space's largest value where that is finite."""
    image, high = tf.cast(observation[leaf.name], tf.float32), float(leaf.space.high.max())
    image = image / high if 1 < high < 1e30 else image
    # Last, as TensorFlow transposes floats several times faster than bytes.
    image = tf.transpose(image, [0, *(axis + 1 for axis in leaf.image_axes)])
    return tf.reshape(image, [-1, *_image_shape(leaf)])
