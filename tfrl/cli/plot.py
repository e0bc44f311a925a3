"""`tfrl plot`."""

import argparse
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.reports import plots
from tfrl.reports.curves import Run, find_runs
from tfrl.reports.summaries import summarize, table


def run(arguments: argparse.Namespace) -> None:
    if arguments.out and arguments.out.suffix.lower() not in plots.FORMATS:
        raise TfrlError(f"--out must end in {', '.join(plots.FORMATS)}; got {arguments.out}.")
    metric = arguments.metric and arguments.metric.lower()
    runs: dict[Path, Run] = {}
    for text in arguments.runs:
        is_named = "=" in text and not Path(text).exists()
        name, _, path = text.partition("=") if is_named else ("", "", text)
        for one in find_runs(Path(path), metric):
            one.agent = name or one.agent
            runs[one.path.resolve()] = one  # One that is named twice is still one seed.
    axis = "seconds" if arguments.x == "time" else "env_steps"
    summaries = summarize(list(runs.values()), axis, metric, arguments.statistic)
    if arguments.out:
        plots.draw(summaries, axis, arguments.out)
    print(table(summaries, axis, arguments.statistic))
