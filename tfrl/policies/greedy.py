"""The policy of the value-based agents: the action with the highest value."""

import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.networks.action_values import ActionValues
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder


class GreedyPolicy(Policy):
    """`values` gives [B, A, M]. An action's value is their mean."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        *,
        values: ActionValues,
        name: str,
    ) -> None:
        super().__init__(observations, actions, encoder, name=name)
        self.values = values

    def ranking(self, outputs: tf.Tensor) -> tf.Tensor:
        """[B, A, M] -> [B, A], in the order of the actions' values."""
        return tf.reduce_mean(outputs, axis=2)

    def best_action(self, features: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return self.drawn_action(features, mask, None)

    def drawn_action(
        self, features: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor | None
    ) -> tf.Tensor:
        """The best action under the noise that `seed` gives a noisy network."""
        return as_action(self.ranking(self.values(features, seed=seed)), mask)


class CategoricalPolicy(GreedyPolicy):
    """`values` gives logits over evenly spaced returns, whose range does not affect the order."""

    def ranking(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softmax(outputs) * tf.linspace(0.0, 1.0, outputs.shape[2]), 2)


def legal_only(values: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """`values` [B, A], with those of illegal actions below all others."""
    return values if mask is None else tf.where(mask, values, tf.float32.min)


def as_action(ranking: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    return tf.cast(tf.argmax(legal_only(ranking, mask), axis=1), tf.float32)[:, None]
