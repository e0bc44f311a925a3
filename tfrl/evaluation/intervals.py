"""95% confidence intervals for means, for success rates, and for their paired differences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

_QUANTILE = 0.975


class Interval(NamedTuple):
    low: float
    high: float


class Difference(NamedTuple):
    """One policy's score minus another's, on the same episodes.

    Attributes:
        mean: The mean difference.
        low: The lower end of its 95% confidence interval.
        high: The upper end.
        wins: The episodes in which the first policy's score is the higher.
        ties: Those in which the two are equal.
        losses: Those in which the first policy's score is the lower.
    """

    mean: float
    low: float
    high: float
    wins: int
    ties: int
    losses: int


def mean_interval(values: Sequence[float]) -> Interval:
    """Student's t interval. One value says nothing of the spread, so its interval is unbounded."""
    if len(values) < 2:
        return Interval(-math.inf, math.inf)
    mean, error = np.mean(values), np.std(values, ddof=1) / math.sqrt(len(values))
    margin = stats.t.ppf(_QUANTILE, len(values) - 1) * error
    return Interval(float(mean - margin), float(mean + margin))


def rate_interval(flags: Sequence[float]) -> Interval:
    """The Clopper-Pearson interval, which keeps its coverage at rates of 0 and 1."""
    test = stats.binomtest(round(sum(flags)), len(flags))
    return Interval(*map(float, test.proportion_ci(2 * _QUANTILE - 1)))


def difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """Of paired scores, with the paired t interval."""
    gaps = np.subtract(first, second, dtype=np.float64)
    counts = (int(np.count_nonzero(one)) for one in (gaps > 0, gaps == 0, gaps < 0))
    mean = float(gaps.mean()) if len(gaps) else math.nan
    return Difference(mean, *mean_interval(gaps.tolist()), *counts)


def rate_difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """Of paired flags, with Tango's score interval and a continuity correction of 1/2.

    The t interval would have no width when the two agree on every episode, however few.
    """
    plain, count = difference(first, second), len(first)
    low, high = (
        -_upper_end(plain.losses, plain.wins, count),
        _upper_end(plain.wins, plain.losses, count),
    )
    return plain._replace(low=low, high=high)


def _upper_end(wins: int, losses: int, count: int) -> float:
    quantile = stats.norm.ppf(_QUANTILE)

    def excess(gap: float) -> float:
        """Positive where the score test rejects `gap` as too large."""
        linear = (2 * count - wins + losses) * gap - wins - losses
        root = math.sqrt(max(linear**2 + 8 * count * losses * gap * (1 - gap), 0))
        loss_rate = (root - linear) / (4 * count)  # The most likely one, given `gap`.
        deviation = math.sqrt(max(count * (2 * loss_rate + gap * (1 - gap)), 0))
        return float(count * gap - (wins - losses) - 0.5 - quantile * deviation)

    return 1.0 if wins == count else float(optimize.brentq(excess, (wins - losses) / count, 1))
