"""Action distributions, built on tensorflow-probability.

Acting needs only a mode or a draw. Those do without it, as it takes seconds to import, and use no
random operation but a normal and a uniform one, which the fast actor replaces by inputs.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.envs.actions import ActionLayout, ActionPart
from tfrl.ops.internals import with_own_cache
from tfrl.ops.seeds import substream
from tfrl.runtime import load_probability

if TYPE_CHECKING:
    from tensorflow_probability.python.distributions import Distribution

_ILLEGAL_LOGIT = -1e30  # Finite, so that a probability of 0 times its logarithm is 0.
_TINY = np.finfo(np.float32).tiny


def _uniform(like: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Between 0 and 1, and never either, so that its logarithm is finite."""
    return tf.maximum(tf.random.stateless_uniform(tf.shape(like), seed), _TINY)


class _Normal(NamedTuple):
    """Like the two below, it is over [B, columns] of an action."""

    mean: tf.Tensor
    std: tf.Tensor

    def mode(self) -> tf.Tensor:
        return self.mean

    def draw(self, seed: tf.Tensor) -> tf.Tensor:
        return self.mean + self.std * tf.random.stateless_normal(tf.shape(self.mean), seed)

    def distribution(self) -> "Distribution":
        return load_probability().distributions.Normal(self.mean, self.std)


class _Bernoulli(NamedTuple):
    logits: tf.Tensor

    def mode(self) -> tf.Tensor:
        return self.logits > 0

    def draw(self, seed: tf.Tensor) -> tf.Tensor:
        uniform = _uniform(self.logits, seed)
        return self.logits > tf.math.log(uniform / (1 - uniform))

    def distribution(self) -> "Distribution":
        return load_probability().distributions.Bernoulli(self.logits, dtype=tf.float32)


class _Categorical(NamedTuple):
    logits: tf.Tensor  # [B, choices], for one column.

    def mode(self) -> tf.Tensor:
        return tf.argmax(self.logits, axis=1)[:, None]

    def draw(self, seed: tf.Tensor) -> tf.Tensor:
        """By the Gumbel-max trick."""
        gumbel = -tf.math.log(-tf.math.log(_uniform(self.logits, seed)))
        return _Categorical(self.logits + gumbel).mode()

    def distribution(self) -> "Distribution":
        return load_probability().distributions.Categorical(self.logits[:, None, :])


class TanhGaussian:
    """A diagonal Gaussian over [B, A], squashed into (-1, 1).

    Densities are taken at the value before tanh, which cannot be recovered once tanh rounds to 1.
    """

    def __init__(self, mean: tf.Tensor, log_std: tf.Tensor) -> None:
        self._normal = _Normal(mean, tf.exp(log_std))

    @property
    def gaussian(self) -> "Distribution":
        return load_probability().distributions.Independent(self._normal.distribution(), 1)

    def log_prob(self, before_tanh: tf.Tensor) -> tf.Tensor:
        tanh = with_own_cache(load_probability().bijectors.Tanh())
        squash = tanh.forward_log_det_jacobian(before_tanh, event_ndims=1)
        return self.gaussian.log_prob(before_tanh) - squash

    def draw(self, seed: tf.Tensor) -> tf.Tensor:
        """Actions [B, A]."""
        return tf.tanh(self._normal.draw(seed))

    def sample(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Actions [B, A], differentiable in the parameters, and their log-densities [B]."""
        before_tanh = self._normal.draw(seed)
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
        first_std = first_choice = 0
        pieces = [(part, width) for part in layout.parts for width in _widths(part)]
        self._parts: list[_Normal | _Bernoulli | _Categorical] = []
        self._saturated: list[tf.Tensor] = []
        self._logits: list[tf.Tensor] = []  # Of the discrete factors, [B, columns, choices].
        for (part, width), values in zip(
            pieces, tf.split(outputs, [width for _, width in pieces], axis=1), strict=True
        ):
            if part.counts is None:
                self._parts.append(_Normal(values, tf.exp(log_std[first_std:][:width])))
                self._saturated.append((tf.abs(values) > 0.99) & np.ravel(part.is_bounded))
                first_std += width
            elif isinstance(part.leaf.space, spaces.MultiBinary):
                if mask is not None:
                    pairs = mask[:, first_choice : first_choice + 2 * width]
                    values = tf.where(pairs[:, 0::2], values, -_ILLEGAL_LOGIT)
                    values = tf.where(pairs[:, 1::2], values, _ILLEGAL_LOGIT)
                self._parts.append(_Bernoulli(values))
                self._logits.append(tf.stack([tf.zeros_like(values), values], axis=2))
                first_choice += 2 * width
            else:
                if mask is not None:
                    legal = mask[:, first_choice : first_choice + width]
                    values = tf.where(legal, values, _ILLEGAL_LOGIT)
                self._logits.append(values[:, None, :])
                first_choice += width
                self._parts.append(_Categorical(values))

    @property
    def _factors(self) -> list["Distribution"]:
        """Each has the batch shape [B, columns]. Not kept: the first use may be inside a loop."""
        return [part.distribution() for part in self._parts]

    def mode(self) -> tf.Tensor:
        return tf.concat([tf.cast(part.mode(), tf.float32) for part in self._parts], axis=1)

    def sample(self, seed: tf.Tensor) -> tf.Tensor:
        drawn = [part.draw(substream(seed, i)) for i, part in enumerate(self._parts)]
        return tf.concat([tf.cast(one, tf.float32) for one in drawn], axis=1)

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        factors = self._factors
        columns = tf.split(action, [factor.batch_shape[1] for factor in factors], axis=1)
        pairs = zip(factors, columns, strict=True)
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
