"""Aggregating learning curves across seeds, with bootstrap confidence intervals."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
from scipy import stats

from tfrl.errors import TfrlError, warn
from tfrl.reports.curves import METRICS, Run
from tfrl.settings import differences

_RESAMPLES, _MAX_POINTS = 2000, 200
# What Markdown or HTML would take as markup. An underscore within a word is none.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")


def aggregate(scores: np.ndarray, statistic: str, axis: int = -1) -> np.ndarray:
    """The median, or the interquartile mean as in rliable."""
    if statistic == "median":
        return np.asarray(np.median(scores, axis=axis))
    return np.asarray(stats.trim_mean(scores, 0.25, axis=axis))


def estimate(scores: np.ndarray, statistic: str) -> list[float]:
    """The aggregate of the runs' scores, and the ends of its 95% percentile-bootstrap interval."""
    value = float(aggregate(scores, statistic))
    if len(scores) == 1:
        return [value] * 3
    interval = stats.bootstrap(
        (np.sort(scores),),
        lambda resamples, axis: aggregate(resamples, statistic, axis),
        n_resamples=_RESAMPLES,
        method="percentile",
        rng=0,
    ).confidence_interval
    return [value, float(interval.low), float(interval.high)]


@dataclasses.dataclass
class Summary:
    """The runs of one agent on one task. No run is extrapolated past its last point."""

    task: str
    agent: str
    metric: str
    x: np.ndarray
    estimates: np.ndarray  # [X, 3]
    counts: np.ndarray  # How many runs reach each x.
    runs: int

    @property
    def last_shared(self) -> int:
        """The last point that the most runs have."""
        return int(np.flatnonzero(self.counts == self.counts.max())[-1])


def summarize(runs: Sequence[Run], axis: str, metric: str | None, statistic: str) -> list[Summary]:
    tasks = list(dict.fromkeys(run.task for run in runs if run.task))
    unnamed = tasks[0] if len(tasks) == 1 else "Unnamed task"
    grouped: dict[str, dict[str, list[Run]]] = {}
    for run in runs:
        grouped.setdefault(run.task or unnamed, {}).setdefault(run.agent, []).append(run)
    summaries = []
    for task, agents in grouped.items():
        chosen = metric or _best_metric([run for own in agents.values() for run in own], axis)
        for agent, own in agents.items():
            if curves := _curves(own, axis, chosen):
                summaries.append(
                    Summary(task, agent, chosen, *_band(curves, statistic), len(curves))
                )
    if not summaries:
        raise TfrlError(f"No run has values of {metric or 'any score'} to plot against {axis}.")
    return summaries


def _best_metric(runs: list[Run], axis: str) -> str:
    return max(METRICS, key=lambda name: sum(len(run.curve(axis, name)[0]) > 0 for run in runs))


def _curves(runs: list[Run], axis: str, metric: str) -> list[tuple[np.ndarray, np.ndarray]]:
    for run in runs:
        if not len(run.curve(axis, metric)[0]):
            warn(f"{run.path} has no values of {metric} against {axis}, and is left out.")
        elif unlike := differences(runs[0].settings, run.settings):
            warn(
                f"{runs[0].path} and {run.path} are plotted as seeds of one setting, but differ in "
                f"{unlike[0]}. To separate them, give each a name of its own."
            )
    return [curve for run in runs if len((curve := run.curve(axis, metric))[0])]


def _band(
    curves: list[tuple[np.ndarray, np.ndarray]], statistic: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[grid >= min(max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves))]
    ends = [x[-1] for x, _ in curves]
    grid = np.union1d(grid[:: -(-len(grid) // _MAX_POINTS)], ends)
    scores = np.stack([np.interp(grid, x, y, np.nan, np.nan) for x, y in curves], axis=1)
    rows = [row[np.isfinite(row)] for row in scores]
    return grid, np.array([estimate(row, statistic) for row in rows]), np.array([*map(len, rows)])


def one_line(text: str) -> str:
    """Without line breaks, or the control characters that a terminal obeys and SVG forbids."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def table(summaries: Sequence[Summary], axis: str, statistic: str) -> str:
    """In Markdown."""
    lines = [["task", "agent", "runs", axis, "metric", statistic, "95% interval"], ["---"] * 7]
    for one in summaries:
        at = one.last_shared
        value, low, high = (
            f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in one.estimates[at]
        )
        interval = f"{low} to {high}" if one.counts[at] > 1 else "none"
        task, agent, metric = (
            _MARKUP.sub(r"\\\g<0>", one_line(text)) for text in (one.task, one.agent, one.metric)
        )
        lines.append(
            [task, agent, str(one.counts[at]), f"{one.x[at]:,.0f}", metric, value, interval]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )
