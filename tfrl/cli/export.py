"""`tfrl export`."""

import argparse

from tfrl.runs import directory
from tfrl.runs.loading import load_agent
from tfrl.serving.versions import check_folder


def run(arguments: argparse.Namespace) -> None:
    source = directory.find_agent(arguments.path)
    folder = arguments.to or source.parent / directory.SAVEDMODEL
    check_folder(folder)
    agent = load_agent(source)
    from tfrl.serving.publish import commands, publish

    target, runtime = publish(agent.policy, folder, agent.export_metadata())
    print(f"Published {source} as {target}.\nIt gave the agent's actions in {runtime}.")
    purposes = ("Serve it", "Ask it for an action", "Score it")
    for purpose, line in zip(purposes, commands(target), strict=True):
        print(f"\n{purpose}:\n  {line}")
