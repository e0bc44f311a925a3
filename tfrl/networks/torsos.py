"""The default torsos, and copying and seeding any Keras network."""

import contextlib
import itertools
import random
from collections.abc import Iterator, Sequence

import keras
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.networks.fixed_state import inherit_fixed_state
from tfrl.networks.precision import HiddenDense
from tfrl.ops.internals import all_layers, without_shared_objects
from tfrl.settings import Convolutions

_NORMALIZATIONS = {
    "layer": keras.layers.LayerNormalization,
    "batch": keras.layers.BatchNormalization,
}


class Stack(keras.layers.Layer):
    """Layers applied in turn."""

    def __init__(self, steps: Sequence[keras.layers.Layer], name: str | None = None) -> None:
        super().__init__(name=name)
        self.steps = list(steps)

    def build(self, input_shape: object) -> None:
        """The steps build themselves on the first call."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        for step in self.steps:
            inputs = step(inputs, training=training)
        return inputs


def mlp(units: Sequence[int], activation: str, normalization: str | None = None) -> Stack:
    steps: list[keras.layers.Layer] = []
    for size in units:
        steps.append(HiddenDense(size))
        if normalization:
            steps.append(_NORMALIZATIONS[normalization](epsilon=1e-5))
        steps.append(keras.layers.Activation(activation))
    return Stack(steps)


class Patches(keras.layers.Layer):
    """[B, H, W, C] -> [B, H - 2, W - 2, 9C]: each 3 x 3 patch, so that a Dense layer convolves.

    On a CPU, XLA compiles that to fast code, which it does not for a convolution.
    """

    def call(self, grid: tf.Tensor) -> tf.Tensor:
        height, width = grid.shape[1] - 2, grid.shape[2] - 2
        corners = itertools.product(range(3), repeat=2)
        return tf.concat([grid[:, i : i + height, j : j + width] for i, j in corners], axis=3)


def grid_cnn(filters: int, bottleneck: bool) -> Stack:
    """One 3 x 3 convolution with stride 1."""
    return _flattened([Patches(), keras.layers.Dense(filters, "relu")], bottleneck)


def cnn(height: int, width: int, plan: Convolutions | None, bottleneck: bool) -> Stack:
    """With no `plan`: that of Mnih et al. (2015) where the image has room for it, else smaller."""
    side, padding = min(height, width), "valid"
    if plan is None and side >= 36:
        plan = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    elif plan is None:
        plan, padding = ((16, 3, 2), (32, 3, 2)), "same"
    elif side < (least := _least_side(plan)):
        raise TfrlError(
            f"convolutions={[list(layer) for layer in plan]} need images of at least {least} x "
            f"{least}; got {height} x {width}. Use smaller kernels or strides, or None for the "
            "default ones."
        )
    steps = [keras.layers.Conv2D(*shape, padding, activation="relu") for shape in plan]
    return _flattened(steps, bottleneck)


def _flattened(steps: list[keras.layers.Layer], bottleneck: bool) -> Stack:
    steps.append(keras.layers.Flatten())
    if bottleneck:  # As in DrQ: bounded features steady an actor whose critic trains them.
        steps += [keras.layers.Dense(64), keras.layers.LayerNormalization(epsilon=1e-5)]
        steps.append(keras.layers.Activation("tanh"))
    return Stack(steps)


def _least_side(plan: Convolutions) -> int:
    side = 1
    for _, kernel, stride in reversed(plan):
        side = (side - 1) * stride + kernel
    return side


def head(size: int) -> keras.layers.Dense:
    """A linear output that starts near zero."""
    return keras.layers.Dense(
        size, kernel_initializer=keras.initializers.RandomUniform(-0.01, 0.01)
    )


def fresh_copy(network: keras.layers.Layer) -> keras.layers.Layer:
    """A network of the same form and fixed state, whose trainable weights start anew."""
    known = {keras.saving.get_registered_name(type(x)): type(x) for x in all_layers(network)}
    try:
        with without_shared_objects():  # Else the second copy would be the first one again.
            config = keras.saving.serialize_keras_object(network)
            # Nothing here comes from a file, so the caller's own Lambda layers are safe to copy.
            copy = keras.saving.deserialize_keras_object(config, known, safe_mode=False)
    except Exception as error:
        raise TfrlError(
            f"The network {network.name!r} could not be copied from its config, which target "
            "networks need. Give its custom layers a `get_config` that returns their "
            f"constructor's arguments. Keras said: {str(error).splitlines()[0]}"
        ) from error
    inherit_fixed_state(copy, network)
    return copy


@contextlib.contextmanager
def seeded_initializers(seed: int) -> Iterator[None]:
    """Keras seeds its initializers from Python's `random`, whose state is put back afterwards."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
