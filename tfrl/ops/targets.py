"""What critics are trained towards. No gradient flows through a target."""

import tensorflow as tf

from tfrl.ops.shapes import check_shapes


def td_target(reward: tf.Tensor, discount: tf.Tensor, next_values: tf.Tensor) -> tf.Tensor:
    """One target for each of M estimates of the next value: [B], [B], [B, M] -> [B, M]."""
    check_shapes(reward=(reward, "B"), discount=(discount, "B"), next_values=(next_values, "BM"))
    return tf.stop_gradient(reward[:, None] + discount[:, None] * next_values)


def return_bounds(low: tf.Tensor, high: tf.Tensor, gamma: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The least and most that rewards in [low, high] add up to, over one step or any number."""
    horizon = 1 / (1 - gamma)
    return tf.minimum(low, low * horizon), tf.maximum(high, high * horizon)


def drop_top_quantiles(quantiles: tf.Tensor, per_critic: int) -> tf.Tensor:
    """Pools N critics' quantiles and drops the highest: [B, N, Q] -> [B, N * (Q - per_critic)]."""
    check_shapes(quantiles=(quantiles, "BNQ"))
    _, critics, count = quantiles.shape
    pooled = tf.sort(tf.reshape(quantiles, [-1, critics * count]), axis=1)
    return pooled[:, : critics * (count - per_critic)]
