"""The largest step along the natural gradient that a bound on the KL divergence allows."""

from collections.abc import Callable

import tensorflow as tf

Function = Callable[[tf.Tensor], tf.Tensor]


def conjugate_gradient(product: Function, vector: tf.Tensor, steps: int) -> tf.Tensor:
    """Solves A x = `vector` for a symmetric, positive definite A, given only `product(v)` = A v."""

    def step(x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor) -> tuple[tf.Tensor, ...]:
        curved, before = product(direction), tf.reduce_sum(tf.square(residual))
        length = tf.math.divide_no_nan(before, tf.reduce_sum(direction * curved))
        residual -= length * curved
        kept = tf.math.divide_no_nan(tf.reduce_sum(tf.square(residual)), before)
        return x + length * direction, residual, residual + kept * direction

    def is_unsolved(x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
        return tf.norm(residual) > 1e-6 * tf.norm(vector)

    start = (tf.zeros_like(vector), vector, vector)
    return tf.while_loop(is_unsolved, step, start, parallel_iterations=1, maximum_iterations=steps)[
        0
    ]


def line_search(is_acceptable: Function, shrink: float, steps: int) -> tf.Tensor:
    """The first of 1, shrink, shrink², ... that is acceptable, or 0 if none of `steps` is."""

    def attempt(fraction: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        found = is_acceptable(fraction)
        return tf.where(found, fraction, fraction * shrink), found

    start = (tf.constant(1.0), tf.constant(False))
    fraction, found = tf.while_loop(
        lambda _, found: ~found, attempt, start, parallel_iterations=1, maximum_iterations=steps
    )
    return tf.where(found, fraction, 0.0)
