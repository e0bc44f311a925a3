"""What `evaluate` returns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfrl.errors import TfrlError, did_you_mean
from tfrl.evaluation import intervals
from tfrl.evaluation.intervals import Difference, Interval
from tfrl.evaluation.table import Row, write_table
from tfrl.files import PathLike

_SUCCESS = "success_rate"
_NOT_MEANS = ("episode_return_std", "episodes")


class Evaluation(dict[str, float]):
    """One policy's scores: a dictionary with the keys of `Agent.evaluate`, and these attributes.

    Attributes:
        name: The policy's name in tables.
        intervals: For each key that is a mean, its 95% confidence interval as `(low, high)`.
        rows: A dictionary for each episode, in order: `episode`, `seed`, `episode_return`,
            `episode_length`, `success` as 0 or 1 if the environment reports it, and `info_KEY`
            for each of `info_keys`. `seed` is None if the environment cannot seed its episodes.
    """

    def __init__(self, name: str, scores: Mapping[str, float], rows: Sequence[Row]) -> None:
        super().__init__(scores)
        self.name, self.rows = name, list(rows)
        self.intervals = {key: self._interval(key) for key in scores if key not in _NOT_MEANS}

    def _by_episode(self, key: str) -> dict[object, float]:
        """The values behind the mean `key`, for the episodes that have one."""
        column = "success" if key == _SUCCESS else key
        pairs = ((row["episode"], row.get(column)) for row in self.rows)
        return {episode: x for episode, x in pairs if x is not None and not math.isnan(x)}

    def _interval(self, key: str) -> Interval:
        method = intervals.rate_interval if key == _SUCCESS else intervals.mean_interval
        return method(list(self._by_episode(key).values()))

    def summary(self) -> str:
        """The scores and their intervals as text, a line for each."""
        lines = [
            [key, _number(value), f"95% interval {_range(*self.intervals[key])}"]
            if key in self.intervals
            else [key, _number(value), ""]
            for key, value in self.items()
            if key != "episodes"
        ]
        return _aligned(lines)

    def to_csv(self, path: PathLike) -> None:
        """Writes `rows` as CSV, after a first column `policy`.

        Args:
            path: The file. One that exists is replaced only if it is such a table.
        """
        write_table(Path(path), {self.name: self.rows})


class Comparison(dict[str, Evaluation]):
    """Several policies on the same episodes: a dictionary from each name to its `Evaluation`."""

    def difference(self, first: str, second: str, key: str = "episode_return") -> Difference:
        """One policy's score minus another's, episode by episode.

        Args:
            first: A policy's name.
            second: The name of the policy whose score is subtracted.
            key: Any key of their `intervals`, such as `"success_rate"` or `"info_cost"`.

        Returns:
            A named tuple: the `mean` difference, `low` and `high` of its 95% interval, and the
                episodes in which the first scored higher (`wins`), the same (`ties`) and lower
                (`losses`).
        """
        for name in (first, second):
            _require("policy", name, self)
            _require(f"mean of {name!r}", key, self[name].intervals)
        ours, theirs = self[first]._by_episode(key), self[second]._by_episode(key)
        shared = [episode for episode in ours if episode in theirs]
        method = intervals.rate_difference if key == _SUCCESS else intervals.difference
        return method([ours[one] for one in shared], [theirs[one] for one in shared])

    def _measures(self) -> list[str]:
        """The means that every policy has."""
        first, *others = self.values()
        return [key for key in first.intervals if all(key in one.intervals for one in others)]

    def summary(self) -> str:
        """As text: each policy's means, and the first policy's difference from each other."""
        (first, *others), lines = self, []
        for key in self._measures():
            values = {x for one in self.values() for x in one._by_episode(key).values()}
            if key == "episode_length" and len(values) == 1:
                continue
            lines.append([key, "mean", "95% interval", ""])
            for name, one in self.items():
                lines.append([f"  {name}", _number(one[key]), _range(*one.intervals[key]), ""])
            for other in others:
                gap = self.difference(first, other, key)
                counts = f"higher in {gap.wins}, equal in {gap.ties}, lower in {gap.losses}"
                label = f"  {first} - {other}"
                lines.append([label, _number(gap.mean), _range(gap.low, gap.high), counts])
        return _aligned(lines)

    def to_csv(self, path: PathLike) -> None:
        """Writes every policy's `rows` as one CSV table, with its name in the column `policy`.

        Args:
            path: The file. One that exists is replaced only if it is such a table.
        """
        write_table(Path(path), {name: one.rows for name, one in self.items()})


def _require(what: str, name: str, known: Iterable[str]) -> None:
    if name not in (names := list(known)):
        hint = did_you_mean(str(name), names)
        raise TfrlError(f"No {what} is named {name!r}. There are {names}.{hint}")


def _number(value: float) -> str:
    return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def _range(low: float, high: float) -> str:
    return f"{_number(low)} to {_number(high)}" if math.isfinite(high - low) else "unknown"


def _aligned(lines: Sequence[Sequence[str]]) -> str:
    """The second column holds numbers, and is aligned right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if place == 1 else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )
