"""`tfrl export`."""

import argparse
import shlex
from pathlib import Path

from tfrl.cli.publishing import publish_agent, refuse_publishing_flags
from tfrl.errors import TfrlError
from tfrl.export.formats import FILES, FileFormat, choose_format, file_format, require_packages
from tfrl.runs import directory
from tfrl.runs.loading import load_agent
from tfrl.runtime import load_tensorflow
from tfrl.serving.overwriting import check_file_replaceable


def run(arguments: argparse.Namespace) -> None:
    format = choose_format(arguments.to or Path(), arguments.format)
    if given := file_format(arguments.path):
        raise TfrlError(
            f"{arguments.path} is a finished {FILES[given].title} export. Name the run or the "
            ".keras file that it came from."
        )
    if format == "tf_saved_model":
        publish_agent(arguments)
    else:
        refuse_publishing_flags(arguments)
        _write_file(arguments.path, arguments.to, format)


def _write_file(path: Path, to: Path | None, format: FileFormat) -> None:
    kind = FILES[format]
    require_packages(format, writing=True)
    has_agent = any((path / name).is_file() for name in (directory.BEST, directory.LATEST))
    saved_model = None if has_agent else directory.find_saved_model(path)
    source = saved_model or directory.find_agent(path)
    if path.is_file():
        default = path.with_suffix(kind.suffix)
    else:  # A folder that a server polls is no place for it.
        default = (path if has_agent else Path()) / f"policy{kind.suffix}"
    target = to / default.name if to and to.is_dir() else to or default
    check_file_replaceable(target)

    load_tensorflow()
    from tfrl.export.graph import PolicyGraph
    from tfrl.export.saved_policy import SavedGraph, SavedPolicy
    from tfrl.serving.export import export_file

    if saved_model:
        saved = SavedPolicy(source)
        export_file(SavedGraph(saved), target.resolve(), saved.metadata, format)
    else:
        agent = load_agent(source)
        export_file(PolicyGraph(agent.policy), target.resolve(), agent.export_metadata(), format)
    print(f"Wrote {source} as {target} ({target.stat().st_size / 1e3:,.0f} kB).")
    print(f"It gave the {'SavedModel' if saved_model else 'agent'}'s actions in {kind.runtime}.")
    print(f"\nScore it:\n  {shlex.join(['tfrl', 'evaluate', str(target)])}")
