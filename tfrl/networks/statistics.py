"""Running statistics of observations and of rewards, kept as weights so that they are saved."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.distribute import replicas
from tfrl.ops.calling import read
from tfrl.ops.targets import return_bounds


class RunningNormalizer(keras.layers.Layer):
    """Standardises [B, F] by the mean and deviation of every row given to `update`."""

    def __init__(self, size: int, min_std: float, clip: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._min_std, self._clip = min_std, clip
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")
        self.std = self.add_weight((size,), "ones", trainable=False, name="std")
        # Count, mean and variance, in a precision that still moves after 10^9 rows.
        self.moments = self.add_weight(
            (3, size), "zeros", "float64", trainable=False, autocast=False, name="moments"
        )
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((inputs - self.mean) / self.std, -self._clip, self._clip)

    def update(self, inputs: tf.Tensor) -> None:
        """Adds every worker's rows, in the order of their ranks. Some may have none."""
        inputs = tf.cast(inputs, tf.float64)
        rows = tf.fill([inputs.shape[1]], tf.cast(tf.shape(inputs)[0], tf.float64))
        own = tf.where(rows > 0, tf.stack([rows, *tf.nn.moments(inputs, axes=[0])]), 0.0)
        count, mean, variance = tf.unstack(self.moments.value)
        for new_count, new_mean, new_variance in map(tf.unstack, replicas.current().stack(own)):
            count += new_count
            share, shift = tf.math.divide_no_nan(new_count, count), new_mean - mean
            mean += share * shift
            variance += share * (new_variance - variance) + share * (1 - share) * shift**2
        self.moments.assign(tf.stack([count, mean, variance]))
        # An input that never changes must not have its float32 rounding blown up.
        floor = self._min_std + 1e-5 * tf.abs(mean)
        self.mean.assign(tf.cast(mean, tf.float32))
        self.std.assign(tf.cast(tf.maximum(tf.sqrt(variance), floor), tf.float32))


class RewardScale(keras.layers.Layer):
    """The range of the rewards seen, and the units in which critics learn.

    A return is `offset / (1 - gamma) + scale * value`. Both are fixed by the first rewards that
    differ from each other, so that what the critic has learned keeps its meaning.
    """

    def __init__(self, gamma: float, enabled: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._gamma, self._enabled = gamma, enabled
        self.seen = self.add_weight((2,), "zeros", trainable=False, name="seen")
        self.seen.assign([1.0, -1.0])  # Lowest above highest: none so far.
        self.offset = self.add_weight((), "zeros", trainable=False, name="offset")
        self.scale = self.add_weight((), "ones", trainable=False, name="scale")
        self.built = True

    def update(self, rewards: np.ndarray) -> None:
        old_low, old_high = read(self.seen.value)
        extremes = np.array(replicas.current().gather([rewards.min(), rewards.max()]), np.float32)
        low, high = extremes.min(), extremes.max()
        if old_low <= old_high:
            low, high = min(low, old_low), max(high, old_high)
        if (low, high) == (old_low, old_high) or not np.isfinite([low, high]).all():
            return
        self.seen.assign([low, high])
        if self._enabled and old_low >= old_high:
            self.scale.assign(high - low or abs(low) or 1.0)
            self.offset.assign(np.clip(0, low, high) if self._gamma < 1 and low < high else 0.0)

    @property
    def _baseline(self) -> tf.Tensor:
        return self.offset / (1 - self._gamma) if self._gamma < 1 else tf.zeros(())

    def reward(self, reward: tf.Tensor, discount: tf.Tensor) -> tf.Tensor:
        """The reward that, with the same discount, gives the same returns in the critic's units."""
        return (reward - (1 - discount) * self._baseline) / self.scale

    def bounds(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The lowest and highest return that the rewards seen allow, in the critic's units."""
        low, high = return_bounds(self.seen[0], self.seen[1], self._gamma)
        return self.to_value(low), self.to_value(high)

    def to_value(self, discounted_return: Any) -> tf.Tensor:
        return (discounted_return - self._baseline) / self.scale

    def to_return(self, value: tf.Tensor) -> tf.Tensor:
        return self._baseline + self.scale * value


class ReturnScale(keras.layers.Layer):
    """The root mean square of the discounted sums of rewards seen, in which critics learn."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.totals = self.add_weight(  # Count, and sum of squares.
            (2,), "zeros", "float64", trainable=False, autocast=False, name="totals"
        )
        self.built = True

    def update(self, sums: np.ndarray) -> float:
        """Returns the new scale."""
        new = np.sum(replicas.current().gather([len(sums), sums @ sums]), axis=0)
        count, squares = self.totals.value.assign_add(new).numpy()
        return float(np.sqrt(squares / count)) or 1.0

    def to_return(self, value: tf.Tensor) -> tf.Tensor:
        count, squares = tf.unstack(self.totals.value)
        return value * tf.cast(tf.sqrt(tf.where(squares > 0, squares / count, 1.0)), tf.float32)
