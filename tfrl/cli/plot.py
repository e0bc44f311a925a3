"""`tfrl plot`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.reports import plots
from tfrl.reports.curves import Run, find_runs
from tfrl.reports.grouping import label_groups, without_copies
from tfrl.reports.summaries import summarize, table
from tfrl.reports.tables import column_name


def run(arguments: argparse.Namespace) -> None:
    if arguments.out and arguments.out.suffix.lower() not in plots.FORMATS:
        raise TfrlError(f"--out must end in {', '.join(plots.FORMATS)}; got {arguments.out}.")
    metric = arguments.metric and column_name(arguments.metric)
    axis = "seconds" if arguments.x == "time" else "env_steps"
    summaries = summarize(_runs(arguments.runs, metric), axis, metric, arguments.statistic)
    if arguments.out:
        plots.draw(summaries, axis, arguments.out)
    print(table(summaries, axis, arguments.statistic))


def _runs(texts: Sequence[str], metric: str | None) -> list[Run]:
    runs: dict[Path, Run] = {}
    is_chosen: dict[Path, bool] = {}  # Runs that the user put in a group one by one stay in it.
    for name, path in map(_name_and_path, texts):
        found = list(find_runs(path, metric))
        for one in found:
            one.agent = name or one.agent
            place = one.path.resolve()  # One that is named twice is still one seed.
            runs[place], is_chosen[place] = one, bool(name) and len(found) == 1
    labelled = label_groups([one for place, one in runs.items() if not is_chosen[place]])
    runs |= {one.path.resolve(): one for one in labelled}
    return without_copies(list(runs.values()))


def _name_and_path(text: str) -> tuple[str, Path]:
    """Both may hold "=", so the path is the longest ending that exists."""
    starts = [0, *(place + 1 for place, character in enumerate(text) if character == "=")]
    for start in starts:
        # A shell leaves the ~ in lr=0.1=~/runs as it is.
        if os.path.exists(path := os.path.expanduser(text[start:])):
            return text[:start].removesuffix("="), Path(path)
    raise TfrlError(f"{text} does not exist. Name a run directory or a log, or give NAME=PATH.")
