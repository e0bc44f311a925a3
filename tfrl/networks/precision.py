"""bfloat16 matrix products, for the code that is traced inside `bfloat16_products`.

Weights and every tensor between layers stay float32, so nothing in bfloat16 is stored or served.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import keras
import tensorflow as tf

from tfrl.ops.internals import all_layers

_enabled = contextvars.ContextVar("bfloat16_products", default=False)


@contextlib.contextmanager
def bfloat16_products(enabled: bool) -> Iterator[None]:
    token = _enabled.set(enabled)
    try:
        yield
    finally:
        _enabled.reset(token)


@contextlib.contextmanager
def float32_layers() -> Iterator[None]:
    """Layers made in here ignore a global mixed-precision policy."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


class HiddenDense(keras.layers.Dense):
    """A Dense layer, without activation, that follows `bfloat16_products`."""

    allows_bfloat16 = True

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        dtype = tf.bfloat16 if _enabled.get() and self.allows_bfloat16 else tf.float32
        product = tf.matmul(tf.cast(inputs, dtype), tf.cast(self.kernel, dtype))
        return tf.nn.bias_add(tf.cast(product, tf.float32), self.bias)


def bfloat16_layers(network: keras.layers.Layer) -> list[HiddenDense]:
    """The layers of `network` that follow `bfloat16_products`."""
    return [x for x in all_layers(network) if isinstance(x, HiddenDense) and x.allows_bfloat16]


def keep_float32(network: keras.layers.Layer) -> None:
    for layer in bfloat16_layers(network):
        layer.allows_bfloat16 = False
