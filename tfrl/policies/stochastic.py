"""The policy of the policy-gradient agents: a distribution over any kind of action."""

import math

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.torsos import Stack
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder, Tensors


class StochasticPolicy(Policy):
    """`actor` gives means and logits. Deviations are learned too, the same in every state."""

    is_stochastic = True

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        *,
        actor: Stack,
        initial_std: float,
    ) -> None:
        super().__init__(observations, actions, encoder)
        self.actor = actor
        size = ActionDistribution.sizes(self.actions)[1]
        start = keras.initializers.Constant(math.log(initial_std))
        self.log_std = self.add_weight((size,), start, name="log_std") if size else None
        self._initial_std = initial_std

    def first_outputs(self) -> np.ndarray:
        return ActionDistribution.first_outputs(self.actions, self._initial_std)

    def initialize(self) -> None:
        self.actor.steps[-1].bias.assign(self.first_outputs())

    def distribution(
        self, features: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> ActionDistribution:
        outputs = self.actor(features, training=training)
        return ActionDistribution(self.actions, outputs, self.log_std, mask)

    def distribution_at(self, observation: Tensors, state: Tensors) -> ActionDistribution:
        return self.distribution(self.encoder.step(observation, state)[0], self.mask(observation))

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        """[B] of `action`, as a density in the environment's units; or [B, n] of every choice."""
        distribution = self.distribution_at(observation, state)
        if action is None:
            return distribution.probabilities()
        return tf.exp(distribution.log_prob(action)) / self.actions.volume

    def floor_log_std(self, least: float) -> None:
        if self.log_std is not None:
            self.log_std.assign(tf.maximum(self.log_std, least))

    def best_action(self, features: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return self.distribution(features, mask).mode()

    def drawn_action(
        self, features: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor
    ) -> tf.Tensor:
        return self.distribution(features, mask).sample(seed)
