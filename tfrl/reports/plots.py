"""Drawing summaries: a panel for each task, a line and a band for each agent."""

import functools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tfrl.files import atomic_write
from tfrl.reports.summaries import Summary, one_line

FORMATS = (".png", ".svg", ".pdf")
_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
)  # Okabe-Ito
_MAX_LEGEND_LINES, _MAX_LEGEND_WIDTH = 4, 24  # A larger legend goes outside the axes.
_STYLE: Any = {
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.handlelength": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A $ in a name is a dollar.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}


def draw(summaries: Sequence[Summary], axis: str, path: Path) -> None:
    tasks = list(dict.fromkeys(one.task for one in summaries))
    agents = list(dict.fromkeys(one.agent for one in summaries))
    columns = min(len(tasks), 3)
    rows = math.ceil(len(tasks) / columns)
    most = max(sum(one.task == task for one in summaries) for task in tasks)
    width, height = 3.5, max(2.6, 0.7 + 0.18 * most)  # A panel's, in inches.
    if any(_is_large([one for one in summaries if one.task == task]) for task in tasks):
        width += 0.9 + 0.07 * max(map(len, agents))
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width * columns, height * rows), layout="constrained")
        for place, task in enumerate(tasks, 1):
            own = [one for one in summaries if one.task == task]
            _panel(figure.add_subplot(rows, columns, place), own, axis, agents)
        with atomic_write(path) as scratch:
            figure.savefig(scratch, dpi=200)


def _is_large(legend: Sequence[Summary]) -> bool:
    return len(legend) > _MAX_LEGEND_LINES or any(
        len(one.agent) > _MAX_LEGEND_WIDTH for one in legend
    )


def _panel(axes: Axes, summaries: Sequence[Summary], axis: str, agents: list[str]) -> None:
    lines, unit = [], 60 if axis == "seconds" else 1
    for one in summaries:
        cycle, colour = divmod(agents.index(one.agent), len(_COLOURS))
        x, (value, low, high), end = one.x / unit, one.estimates.T, one.last_shared
        plot = functools.partial(axes.plot, color=_COLOURS[colour], linewidth=1.4)
        marker = "o" if end == 0 else ("", "s", "^", "x")[cycle % 4]
        lines += plot(x[: end + 1], value[: end + 1], marker=marker, markersize=3)
        plot(x[end:], value[end:], linestyle=":")  # Only some runs got this far.
        axes.fill_between(x, low, high, color=_COLOURS[colour], alpha=0.2, linewidth=0)
    metric = summaries[0].metric
    label = re.sub("^val_", "validation_", metric).replace("_", " ").capitalize()
    axes.set(title=one_line(summaries[0].task), ylabel=one_line(label), xlim=(0, None))
    axes.set_xlabel("Minutes" if axis == "seconds" else "Steps")
    if axis != "seconds":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if metric in ("success_rate", "val_success_rate", "rollout/success_rate", "eval/success_rate"):
        axes.set_ylim(-0.03, 1.03)
    axes.grid(alpha=0.25, linewidth=0.5)
    labels = [f"{one_line(one.agent)} (n={one.runs})" for one in summaries]
    if _is_large(summaries):
        axes.legend(lines, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        axes.legend(lines, labels, frameon=False)
