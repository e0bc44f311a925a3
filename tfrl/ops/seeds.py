"""Seeds for stateless random operations."""

import tensorflow as tf


def substream(seed: tf.Tensor, number: int) -> tf.Tensor:
    """A seed [2] whose draws are independent of those under any other `number`."""
    return seed + tf.constant([number, 0])
