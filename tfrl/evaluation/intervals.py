"""95% confidence intervals for means, for success rates, and for their paired differences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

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
    """Of paired flags, with Bonett and Price's interval, which adds one win and one loss.

    The t interval would have no width when the two agree on every episode, however few.
    """
    plain, count = difference(first, second), len(first) + 2
    wins, losses = (plain.wins + 1) / count, (plain.losses + 1) / count
    centre = wins - losses
    margin = float(stats.norm.ppf(_QUANTILE)) * math.sqrt((wins + losses - centre**2) / count)
    return plain._replace(low=max(centre - margin, -1.0), high=min(centre + margin, 1.0))
