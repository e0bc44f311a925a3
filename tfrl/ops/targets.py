"""What critics are trained towards. No gradient flows through a target."""

import tensorflow as tf

from tfrl.ops.shapes import check_shapes, pick


def td_target(reward: tf.Tensor, discount: tf.Tensor, next_values: tf.Tensor) -> tf.Tensor:
    """One target for each of M estimates of the next value: [B], [B], [B, M] -> [B, M]."""
    check_shapes(reward=(reward, "B"), discount=(discount, "B"), next_values=(next_values, "BM"))
    return tf.stop_gradient(reward[:, None] + discount[:, None] * next_values)


def return_bounds(
    low: tf.Tensor, high: tf.Tensor, gamma: tf.Tensor | float
) -> tuple[tf.Tensor, tf.Tensor]:
    """The least and most that rewards in [low, high] add up to, over one step or any number."""
    horizon = 1 / (1 - gamma)
    # Not maximum(x, x * c): with oneDNN, TensorFlow turns that into a leaky ReLU, wrong for c > 1.
    return tf.where(low < 0, low * horizon, low), tf.where(high > 0, high * horizon, high)


def drop_top_quantiles(quantiles: tf.Tensor, per_critic: int) -> tf.Tensor:
    """Pools N critics' quantiles and drops the highest: [B, N, Q] -> [B, N * (Q - per_critic)]."""
    check_shapes(quantiles=(quantiles, "BNQ"))
    _, critics, count = quantiles.shape
    pooled = tf.transpose(tf.reshape(quantiles, [-1, critics * count]))  # [N * Q, B]
    for _ in range(critics * per_critic):  # For so few, this is far quicker than sorting.
        before_top = tf.range(pooled.shape[0] - 1)[:, None] < tf.argmax(pooled, 0, tf.int32)
        pooled = tf.where(before_top, pooled[:-1], pooled[1:])
    return tf.transpose(pooled)


def value_on_arrival(
    option_values: tf.Tensor, option: tf.Tensor, termination: tf.Tensor
) -> tf.Tensor:
    """The option's value if it goes on, and the best one's if it ends: [B, O], [B], [B] -> [B]."""
    check_shapes(
        option_values=(option_values, "BO"), option=(option, "B"), termination=(termination, "B")
    )
    kept, best = pick(option_values, option), tf.reduce_max(option_values, axis=1)
    return tf.stop_gradient((1 - termination) * kept + termination * best)


def project(probabilities: tf.Tensor, atoms: tf.Tensor, support: tf.Tensor) -> tf.Tensor:
    """Shares each atom's probability between its neighbours on an evenly spaced support.

    [B, M], [B, M], [S] -> [B, S]. Atoms beyond the support count for its ends.
    """
    check_shapes(probabilities=(probabilities, "BM"), atoms=(atoms, "BM"), support=(support, "S"))
    count = support.shape[0]
    places = (atoms - support[0]) / (support[-1] - support[0]) * (count - 1)
    places = tf.clip_by_value(places, 0.0, count - 1.0)[:, None, :]
    shares = tf.nn.relu(1 - tf.abs(places - tf.range(count, dtype=places.dtype)[:, None]))
    return tf.stop_gradient(tf.reduce_sum(shares * probabilities[:, None, :], axis=2))
