"""Action distributions, built on tensorflow-probability."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.envs.actions import ActionLayout, ActionPart
from tfrl.ops.internals import with_own_cache
from tfrl.ops.seeds import substream

if TYPE_CHECKING:
    from tensorflow_probability.python.distributions import Distribution

_ILLEGAL_LOGIT = -1e30  # Finite, so that a probability of 0 times its logarithm is 0.


class TanhGaussian:
    """A diagonal Gaussian over [B, A], squashed into (-1, 1).

    Densities are taken at the value before tanh, which cannot be recovered once tanh rounds to 1.
    """

    def __init__(self, mean: tf.Tensor, log_std: tf.Tensor) -> None:
        import tensorflow_probability as tfp  # Takes seconds, which DDPG and TD3 need not pay.

        normal = tfp.distributions.Normal(mean, tf.exp(log_std))
        self.gaussian = tfp.distributions.Independent(normal, 1)
        self._tanh = with_own_cache(tfp.bijectors.Tanh())

    def log_prob(self, before_tanh: tf.Tensor) -> tf.Tensor:
        squash = self._tanh.forward_log_det_jacobian(before_tanh, event_ndims=1)
        return self.gaussian.log_prob(before_tanh) - squash

    def sample(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Actions [B, A], differentiable in the parameters, and their log-densities [B]."""
        before_tanh = self.gaussian.sample(seed=seed)
        return tf.tanh(before_tanh), self.log_prob(before_tanh)


def _widths(part: ActionPart) -> list[int]:
    """How many of a network's outputs each distribution of `part` takes."""
    if part.counts is None or isinstance(part.leaf.space, spaces.MultiBinary):
        return [part.leaf.size]
    return [int(count) for count in part.counts]


class ActionDistribution:
    """Independent distributions over any action [B, A]: Gaussian, categorical or Bernoulli."""

    @staticmethod
    def sizes(layout: ActionLayout) -> tuple[int, int]:
        """The number of means and logits, and the number of deviations."""
        outputs = sum(sum(_widths(part)) for part in layout.parts)
        return outputs, sum(part.leaf.size for part in layout.parts if part.counts is None)

    @staticmethod
    def first_outputs(layout: ActionLayout, std: float) -> np.ndarray:
        """Means and logits [P] to start from. A mean beyond a bound would never get a gradient."""
        pairs = zip(layout.parts, layout.initial_means(margin=2 * std), strict=True)
        return np.concatenate(
            [mean if part.counts is None else np.zeros(sum(_widths(part))) for part, mean in pairs]
        )

    def __init__(
        self,
        layout: ActionLayout,
        outputs: tf.Tensor,
        log_std: tf.Tensor,
        mask: tf.Tensor | None = None,
    ) -> None:
        """`outputs` [B, P] are means and logits; `log_std` [C] is for the continuous columns.

        The choices that `mask` [B, n] forbids get probability 0.
        """
        import tensorflow_probability as tfp

        tfd, first_std, first_choice = tfp.distributions, 0, 0
        pieces = [(part, width) for part in layout.parts for width in _widths(part)]
        self._factors: list[Distribution] = []  # Each has the batch shape [B, columns].
        self._modes: list[tf.Tensor] = []
        self._saturated: list[tf.Tensor] = []
        self._logits: list[tf.Tensor] = []  # Of the discrete factors, [B, columns, choices].
        for (part, width), values in zip(
            pieces, tf.split(outputs, [width for _, width in pieces], axis=1), strict=True
        ):
            if part.counts is None:
                factor, mode = tfd.Normal(values, tf.exp(log_std[first_std:][:width])), values
                self._saturated.append((tf.abs(values) > 0.99) & np.ravel(part.is_bounded))
                first_std += width
            elif isinstance(part.leaf.space, spaces.MultiBinary):
                if mask is not None:
                    pairs = mask[:, first_choice : first_choice + 2 * width]
                    values = tf.where(pairs[:, 0::2], values, -_ILLEGAL_LOGIT)
                    values = tf.where(pairs[:, 1::2], values, _ILLEGAL_LOGIT)
                factor, mode = tfd.Bernoulli(values, dtype=tf.float32), values > 0
                self._logits.append(tf.stack([tf.zeros_like(values), values], axis=2))
                first_choice += 2 * width
            else:
                if mask is not None:
                    legal = mask[:, first_choice : first_choice + width]
                    values = tf.where(legal, values, _ILLEGAL_LOGIT)
                self._logits.append(values[:, None, :])
                first_choice += width
                factor = tfd.Categorical(values[:, None, :])
                mode = tf.argmax(values, axis=1)[:, None]
            self._factors.append(factor)
            self._modes.append(tf.cast(mode, tf.float32))

    def mode(self) -> tf.Tensor:
        return tf.concat(self._modes, axis=1)

    def sample(self, seed: tf.Tensor) -> tf.Tensor:
        drawn = [f.sample(seed=substream(seed, i)) for i, f in enumerate(self._factors)]
        return tf.concat([tf.cast(one, tf.float32) for one in drawn], axis=1)

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        columns = tf.split(action, [mode.shape[1] for mode in self._modes], axis=1)
        pairs = zip(self._factors, columns, strict=True)
        return _total([factor.log_prob(tf.cast(x, factor.dtype)) for factor, x in pairs])

    def probabilities(self) -> tf.Tensor:
        """Of every discrete choice, [B, n]."""
        each = [tf.reshape(tf.nn.softmax(x), [-1, x.shape[1] * x.shape[2]]) for x in self._logits]
        return tf.concat(each, axis=1)

    def entropy(self) -> tf.Tensor:
        return _total([factor.entropy() for factor in self._factors])

    def kl_divergence(self, other: "ActionDistribution") -> tf.Tensor:
        pairs = zip(self._factors, other._factors, strict=True)
        return _total([ours.kl_divergence(theirs) for ours, theirs in pairs])

    def saturation(self) -> tf.Tensor:
        """The share of the continuous means that are at a bound, or beyond it."""
        if not self._saturated:
            return tf.zeros(())
        return tf.reduce_mean(tf.cast(tf.concat(self._saturated, axis=1), tf.float32))


def _total(columns: list[tf.Tensor]) -> tf.Tensor:
    return tf.reduce_sum(tf.concat(columns, axis=1), axis=1)
