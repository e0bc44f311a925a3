"""Policies that follow one of several options for a while. Their state is the active option."""

import numpy as np
import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.networks.action_values import ActionValues
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.torsos import Stack
from tfrl.ops.seeds import substream
from tfrl.ops.shapes import pick
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder, Tensors
from tfrl.policies.greedy import GreedyPolicy, as_action
from tfrl.policies.stochastic import StochasticPolicy

NO_OPTION = -1


class OptionPolicy(Policy):
    """When an option ends, the one that `option_values` [B, O] puts highest takes over.

    To exploit, an option ends where that is more likely than not. To explore, it ends by chance,
    and with probability `option_epsilon` a random one follows.
    """

    is_stochastic = True

    def _add_options(self, option_values: Stack) -> None:
        self.option_values = option_values
        self.option_epsilon = self.add_weight((), "zeros", trainable=False, name="option_epsilon")

    def termination(self, features: tf.Tensor, option: tf.Tensor) -> tf.Tensor:
        """The probability [B] that `option` terminates here."""
        raise NotImplementedError

    def action_of(
        self, features: tf.Tensor, option: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor | None
    ) -> tf.Tensor:
        """The option's best action or, with a seed, one drawn from it."""
        raise NotImplementedError

    def initial_state(self, n: int) -> Arrays:
        return {"option": np.full(n, NO_OPTION, np.int64)}

    def exploit(self, observation: Tensors, state: Tensors) -> tuple[tf.Tensor, Tensors]:
        return self.explore(observation, state, None)

    def explore(
        self, observation: Tensors, state: Tensors, seed: tf.Tensor | None
    ) -> tuple[tf.Tensor, Tensors]:
        features, option = self.encoder(observation), state["option"]
        values = self.option_values(features)
        successor, threshold, count = tf.argmax(values, axis=1), 0.5, values.shape[1]
        if seed is not None:
            draws = tf.random.stateless_uniform([3, tf.shape(option)[0]], substream(seed, -1))
            threshold, chance, choice = tf.unstack(draws, 3)
            at_random = tf.cast(choice * count, tf.int64) % count
            successor = tf.where(chance < self.option_epsilon, at_random, successor)
        ends = (option < 0) | (option >= count) | (self.termination(features, option) > threshold)
        option = tf.where(ends, successor, option)
        return self.action_of(features, option, self.mask(observation), seed), {"option": option}


class LearnedOptions(OptionPolicy, StochasticPolicy):
    """`actor` gives, for each option, its distribution's outputs and then its termination logit."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        *,
        actor: Stack,
        initial_std: float,
        option_values: Stack,
    ) -> None:
        super().__init__(observations, actions, encoder, actor=actor, initial_std=initial_std)
        self._add_options(option_values)

    def first_outputs(self) -> np.ndarray:
        return np.resize(np.append(super().first_outputs(), 0), self.actor.steps[-1].units)

    def _outputs(self, features: tf.Tensor, option: tf.Tensor) -> tf.Tensor:
        outputs, width = self.actor(features), ActionDistribution.sizes(self.actions)[0] + 1
        return pick(tf.reshape(outputs, [-1, outputs.shape[1] // width, width]), option)

    def option_distribution(
        self, features: tf.Tensor, option: tf.Tensor, mask: tf.Tensor | None = None
    ) -> ActionDistribution:
        outputs = self._outputs(features, option)[:, :-1]
        return ActionDistribution(self.actions, outputs, self.log_std, mask)

    def distribution_at(self, observation: Tensors, state: Tensors) -> ActionDistribution:
        """That of the option which `exploit` follows."""
        option = self.exploit(observation, state)[1]["option"]
        return self.option_distribution(self.encoder(observation), option, self.mask(observation))

    def termination(self, features: tf.Tensor, option: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._outputs(features, option)[:, -1])

    def action_of(
        self, features: tf.Tensor, option: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor | None
    ) -> tf.Tensor:
        distribution = self.option_distribution(features, option, mask)
        return distribution.mode() if seed is None else distribution.sample(seed)


class QuantileOptions(OptionPolicy, GreedyPolicy):
    """Option j is greedy for the mean of the j-th window of quantiles, from the lowest up."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        encoder: Encoder,
        *,
        values: ActionValues,
        name: str,
        option_values: Stack,
        windows: int,
        termination: float,
    ) -> None:
        super().__init__(observations, actions, encoder, values=values, name=name)
        self._add_options(option_values)
        self._windows, self._termination = windows, termination

    def termination(self, features: tf.Tensor, option: tf.Tensor) -> tf.Tensor:
        return tf.fill(tf.shape(option), self._termination)

    def action_of(
        self, features: tf.Tensor, option: tf.Tensor, mask: tf.Tensor | None, seed: tf.Tensor | None
    ) -> tf.Tensor:
        quantiles = self.values(features, seed=seed)
        _, actions, count = quantiles.shape
        windows = tf.reshape(quantiles, [-1, actions, self._windows, count // self._windows])
        return as_action(
            pick(tf.transpose(tf.reduce_mean(windows, axis=3), [0, 2, 1]), option), mask
        )
