"""Losses, with one value for each row of the batch and each critic."""

import tensorflow as tf

from tfrl.ops.shapes import check_shapes


def squared_error(values: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """[B, N], [B] -> [B, N]."""
    check_shapes(values=(values, "BN"), target=(target, "B"))
    return tf.square(values - tf.stop_gradient(target)[:, None])


def quantile_huber(quantiles: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Quantile regression with a Huber threshold of 1: [B, N, Q], [B, M] -> [B, N].

    Quantile i of Q stands for the level (i + 0.5) / Q. The mean is over all Q x M pairs.
    """
    check_shapes(quantiles=(quantiles, "BNQ"), targets=(targets, "BM"))
    count = quantiles.shape[2]
    levels = (tf.range(count, dtype=quantiles.dtype)[:, None] + 0.5) / count
    error = tf.stop_gradient(targets)[:, None, None, :] - quantiles[..., None]  # [B, N, Q, M]
    slope = tf.stop_gradient(tf.clip_by_value(error, -1.0, 1.0))
    huber = slope * (error - slope / 2)  # The same value and gradient as the piecewise form.
    return tf.reduce_mean(tf.where(error < 0, 1 - levels, levels) * huber, axis=(2, 3))
