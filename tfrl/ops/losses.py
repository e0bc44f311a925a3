"""Losses, with one value for each row of the batch, and each critic where there are several."""

import tensorflow as tf

from tfrl.ops.shapes import check_shapes


def squared_error(values: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """[B, N], [B] -> [B, N]."""
    check_shapes(values=(values, "BN"), target=(target, "B"))
    return tf.square(values - tf.stop_gradient(target)[:, None])


def quantile_huber(quantiles: tf.Tensor, targets: tf.Tensor, threshold: float = 1.0) -> tf.Tensor:
    """Quantile regression with the Huber loss: [B, N, Q], [B, M] -> [B, N].

    Quantile i of Q stands for the level (i + 0.5) / Q. The mean is over all Q x M pairs.
    """
    check_shapes(quantiles=(quantiles, "BNQ"), targets=(targets, "BM"))
    count, draws = quantiles.shape[2], targets.shape[1]
    levels = (tf.range(count, dtype=quantiles.dtype)[:, None] + 0.5) / count
    # XLA takes five times as long over one tensor of all pairs as over a loop with B innermost.
    fixed = tf.transpose(tf.stop_gradient(quantiles), [1, 2, 0])  # [N, Q, B]
    columns = tf.transpose(tf.stop_gradient(targets))  # [M, B]

    def add(m: tf.Tensor, loss: tf.Tensor, pull: tf.Tensor) -> tuple[tf.Tensor, ...]:
        error = columns[m] - fixed
        slope = tf.clip_by_value(error, -threshold, threshold)
        weighted = tf.where(error < 0, 1 - levels, levels) * slope
        return m + 1, loss + weighted * (error - slope / 2), pull + weighted

    zeros = tf.zeros_like(fixed)
    sums = tf.while_loop(lambda m, *_: m < draws, add, (0, zeros, zeros))[1:]
    loss, pull = (tf.transpose(tf.stop_gradient(x), [2, 0, 1]) / draws for x in sums)
    # The second term is zero, and has the loss's gradient.
    return tf.reduce_mean(loss - pull * (quantiles - tf.stop_gradient(quantiles)), axis=2)


def huber(values: tf.Tensor, target: tf.Tensor, threshold: float = 1.0) -> tf.Tensor:
    """Half the squared error up to `threshold`, and linear beyond: [B], [B] -> [B]."""
    check_shapes(values=(values, "B"), target=(target, "B"))
    error = tf.stop_gradient(target) - values
    slope = tf.stop_gradient(tf.clip_by_value(error, -threshold, threshold))
    return slope * (error - slope / 2)  # The same value and gradient as the piecewise form.


def expectile(error: tf.Tensor, level: float) -> tf.Tensor:
    """The squared error, weighted by `level` where it is positive, and else by 1 - `level`."""
    check_shapes(error=(error, "B"))
    return tf.where(error > 0, level, 1 - level) * tf.square(error)


def categorical_kl(logits: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """KL(target || softmax(logits)): [B, M], [B, M] -> [B]. Its gradient is the cross-entropy's."""
    check_shapes(logits=(logits, "BM"), target=(target, "BM"))
    target = tf.stop_gradient(target)
    return tf.reduce_sum(tf.math.xlogy(target, target) - target * tf.nn.log_softmax(logits), axis=1)


def policy_gradient(log_prob: tf.Tensor, advantage: tf.Tensor) -> tf.Tensor:
    """[B], [B] -> [B]."""
    check_shapes(log_prob=(log_prob, "B"), advantage=(advantage, "B"))
    return -log_prob * tf.stop_gradient(advantage)


def clipped_surrogate(ratio: tf.Tensor, advantage: tf.Tensor, clip: tf.Tensor) -> tf.Tensor:
    """PPO's loss: [B], [B] -> [B]."""
    check_shapes(ratio=(ratio, "B"), advantage=(advantage, "B"))
    advantage = tf.stop_gradient(advantage)
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)


def weighted_mean(values: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
    """[B], [B] -> []."""
    check_shapes(values=(values, "B"), weight=(weight, "B"))
    return tf.reduce_mean(weight * values)
