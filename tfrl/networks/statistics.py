"""Running statistics of rewards, kept as weights so that they are saved."""

import keras
import numpy as np
import tensorflow as tf

from tfrl.distribute.replicas import Replicas
from tfrl.ops.calling import read
from tfrl.ops.targets import return_bounds

_OUTGROWN = 4  # How many times as wide the rewards' range may grow before the units follow.
_CENTER_DECAY = 0.999  # For each batch.


class RewardScale(keras.layers.Layer):
    """The range of the rewards seen, the units in which critics learn, and the discount.

    A return is `offset / (1 - gamma) + scale * value`. Both are set by the first rewards that
    differ from each other, and again whenever the rewards have outgrown them.

    With `centers`, the first term is instead the constant value that fits recent batches best,
    as in reward centring (Naik et al., 2024). The critic then need not learn that offset, which
    is most of a return when gamma is near 1.
    """

    pools_own_state = True  # So it needs no averaging over workers.

    def __init__(
        self,
        gamma: float,
        enabled: bool,
        *,
        span: float = 1.0,
        extends_horizon: bool = False,
        centers: bool = False,
    ) -> None:
        """`span` is how many units wide the range of the rewards is made."""
        super().__init__(name="rewards")
        self._gamma, self._enabled, self._span = gamma, enabled, span
        self.seen = self.add_weight((2,), "zeros", trainable=False, name="seen")
        self.seen.assign([1.0, -1.0])  # Lowest above highest: none so far.
        self.offset = self.add_weight((), "zeros", trainable=False, name="offset")
        self.scale = self.add_weight((), "ones", trainable=False, name="scale")
        self.extends_horizon = extends_horizon and gamma < 1
        if self.extends_horizon:
            start = keras.initializers.Constant(gamma)
            self.raised_gamma = self.add_weight((), start, trainable=False, name="gamma")
        self.centers = centers
        if centers:  # Moving averages of a batch's reward, and of 1 - discount.
            self.averages = self.add_weight((2,), "zeros", trainable=False, name="averages")
        self.built = True

    @property
    def gamma(self) -> tf.Tensor | float:
        """The discount in force, for a graph."""
        return self.raised_gamma.value if self.extends_horizon else self._gamma

    def read_gamma(self) -> float:
        return float(read(self.raised_gamma.value)) if self.extends_horizon else self._gamma

    def extend_horizon(self, horizon: float) -> None:
        """Raises gamma until 1 / (1 - gamma) is `horizon`, if it is less."""
        gamma = np.float32(1 - 1 / max(horizon, 1))
        if gamma > self.read_gamma():
            self.raised_gamma.assign(gamma)

    def center(self, reward: np.ndarray, discount: np.ndarray, replicas: Replicas) -> None:
        """Takes K batches, [K, B]."""
        own = float(reward.mean()), float((1 - discount).mean())
        kept = _CENTER_DECAY ** len(reward)
        new = np.mean(replicas.gather(own), axis=0)
        self.averages.assign(kept * read(self.averages.value) + (1 - kept) * new)

    def update(
        self, rewards: np.ndarray, terminates: bool, replicas: Replicas
    ) -> tuple[float, float] | None:
        """Where that widens the units, returns (a, b): what was the value v is now a * v + b.

        `terminates` says that some of these steps ended an episode, after which rewards are 0.
        """
        old_low, old_high = read(self.seen.value)
        own = [rewards.min(), rewards.max(), terminates]
        lows, highs, endings = np.array(replicas.gather(own), np.float32).T
        low, high = lows.min(), highs.max()
        if old_low <= old_high:
            low, high = min(low, old_low), max(high, old_high)
        if not np.isfinite([low, high]).all():
            return None
        is_wider = (low, high) != (old_low, old_high)
        if is_wider:
            self.seen.assign([low, high])
        if endings.any():
            low, high = min(low, 0), max(high, 0)
        elif not is_wider:
            return None
        if not self._enabled:
            return None
        old_scale, had_range = float(read(self.scale.value)), old_low < old_high
        if not (is_wider and not had_range) and high - low <= _OUTGROWN * self._span * old_scale:
            return None
        scale = float(high - low or abs(low) or 1.0) / self._span
        old_baseline = float(self._baseline)
        self.scale.assign(scale)
        self.offset.assign(np.clip(0, low, high) if self._gamma < 1 and low < high else 0.0)
        # Rewards of 0 gave no unit to keep, and a smaller unit would magnify the critic's errors.
        if old_low > old_high or old_low == old_high == 0 or scale <= old_scale:
            return None
        return old_scale / scale, (old_baseline - float(self._baseline)) / scale

    @property
    def _baseline(self) -> tf.Tensor:
        if self.centers:
            return tf.math.divide_no_nan(self.averages[0], self.averages[1])
        return self.offset / (1 - self.gamma) if self._gamma < 1 else tf.zeros(())

    def reward(self, reward: tf.Tensor, discount: tf.Tensor) -> tf.Tensor:
        """The reward that, with the same discount, gives the same returns in the critic's units."""
        return (reward - (1 - discount) * self._baseline) / self.scale

    def bounds(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The lowest and highest return that the rewards seen allow, in the critic's units."""
        low, high = return_bounds(self.seen[0], self.seen[1], self.gamma)
        return self.to_value(low), self.to_value(high)

    def to_value(self, discounted_return: tf.Tensor | float) -> tf.Tensor:
        return (discounted_return - self._baseline) / self.scale

    def to_return(self, value: tf.Tensor) -> tf.Tensor:
        return self._baseline + self.scale * value


class ReturnScale(keras.layers.Layer):
    """The root mean square of the discounted sums of rewards seen, in which critics learn."""

    def __init__(self) -> None:
        super().__init__(name="rewards")
        self.totals = self.add_weight(  # Count, and sum of squares.
            (2,), "zeros", "float64", trainable=False, autocast=False, name="totals"
        )
        self.built = True

    def update(self, sums: np.ndarray, replicas: Replicas) -> float:
        """Returns the new scale."""
        new = np.sum(replicas.gather([len(sums), sums @ sums]), axis=0)
        count, squares = self.totals.value.assign_add(new).numpy()
        return float(np.sqrt(squares / count)) or 1.0

    def to_return(self, value: tf.Tensor) -> tf.Tensor:
        count, squares = tf.unstack(self.totals.value)
        return value * tf.cast(tf.sqrt(tf.where(squares > 0, squares / count, 1.0)), tf.float32)
