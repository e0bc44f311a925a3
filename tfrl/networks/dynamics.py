"""An auxiliary task for critics: predicting what an action changes."""

import keras
import tensorflow as tf

from tfrl.networks.torsos import head

_LEAST_CHANGE = 0.1  # Added to a change's deviation, so that what barely moves is not magnified.


class Dynamics(keras.layers.Layer):
    """A linear prediction, from critics' last hidden layers, of how the features change.

    A value is one noisy number, and a change is many exact ones, from which the hidden layers
    learn sooner what matters.
    """

    def __init__(self, num_features: int) -> None:
        super().__init__(name="dynamics")
        self.prediction = head(num_features)

    def build(self, hidden_shape: object) -> None:
        """The prediction builds itself on the first call."""

    def call(self, hidden: tf.Tensor, change: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        """Adds `weight` times the squared error as a loss, from [B, N, H] and [B, F]."""
        change = tf.stop_gradient(change / (tf.math.reduce_std(change, 0) + _LEAST_CHANGE))
        error = tf.reduce_mean(tf.square(self.prediction(hidden) - change[:, None]))
        self.add_loss(tf.stop_gradient(weight) * error)
        return error
