"""`tfrl export`."""

import argparse

from tfrl.cli import runs
from tfrl.errors import TfrlError


def run(arguments: argparse.Namespace) -> None:
    source = runs.find_agent(arguments.path)
    folder = arguments.to or source.parent / runs.SAVEDMODEL
    if folder.is_file() or (folder / "saved_model.pb").exists():
        raise TfrlError(f"{folder} is no folder of versions. Give --to the folder above 1/, 2/...")
    agent = runs.load_agent(source)
    target = runs.next_version(folder)
    agent.export(target)
    print(f"Exported {source} to {target}")
