"""State-action learned embeddings (SALE): Fujimoto et al. (2023), "For SALE".

A state's embedding and an action predict the next state's embedding. The actor and the critics
read these beside the features, and so get inputs that already reflect the dynamics.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfrl.networks.critics import Critics
from tfrl.networks.torsos import Stack

_LEAST_MEAN = 1e-8


def average_l1_norm(rows: tf.Tensor) -> tf.Tensor:
    """Scales each row to a mean absolute value of 1, so that it can neither vanish nor grow."""
    return rows / tf.maximum(tf.reduce_mean(tf.abs(rows), axis=1, keepdims=True), _LEAST_MEAN)


class Embeddings(keras.layers.Layer):
    """Features [B, F], action [B, A] -> the state's embedding, and the next one's prediction."""

    def __init__(self, state: Stack, transition: Stack, name: str | None = None) -> None:
        super().__init__(name=name)
        self.state, self.transition = state, transition

    def build(self, features_shape: object) -> None:
        """The parts build themselves on the first call."""

    def call(self, features: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        state = average_l1_norm(self.state(features))
        return state, self.transition(tf.concat([state, action], axis=1))

    def prediction_error(
        self, features: tf.Tensor, action: tf.Tensor, next_features: tf.Tensor
    ) -> tf.Tensor:
        target = tf.stop_gradient(average_l1_norm(self.state(next_features)))
        return tf.reduce_mean(tf.square(self(features, action)[1] - target))


class ActorInputs(keras.layers.Layer):
    """Joins a linear map of the features, of `units`, with the state's embedding."""

    def __init__(self, state: Stack, units: int) -> None:
        super().__init__()
        self.state, self.linear = state, keras.layers.Dense(units)

    def build(self, features_shape: object) -> None:
        """The parts build themselves on the first call."""

    def call(self, features: tf.Tensor) -> tf.Tensor:
        parts = self.linear(features), self.state(features)
        return tf.concat([average_l1_norm(part) for part in parts], axis=1)


class EmbeddingCritics(Critics):
    """Each critic joins its own linear map of the features and the action with both embeddings."""

    def __init__(
        self,
        torsos: Sequence[keras.layers.Layer],
        outputs: int,
        name: str,
        *,
        embeddings: Embeddings,
        units: int,
    ) -> None:
        super().__init__(torsos, outputs, name)
        self.embeddings = embeddings
        self.linears = [keras.layers.Dense(units) for _ in torsos]

    def torso_inputs(self, features: tf.Tensor, action: tf.Tensor) -> list[tf.Tensor]:
        joined, embedded = tf.concat([features, action], axis=1), self.embeddings(features, action)
        return [
            tf.concat([average_l1_norm(linear(joined)), *embedded], axis=1)
            for linear in self.linears
        ]
