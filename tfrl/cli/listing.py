"""`tfrl list`."""

import argparse
import importlib
import json

from tfrl import presets
from tfrl.cli.values import agent_name
from tfrl.memory.hindsight import Hindsight
from tfrl.registry import AGENTS


def run(arguments: argparse.Namespace) -> None:
    if arguments.agent:
        _list_settings(agent_name(arguments.agent))
        return
    print("Agents (`tfrl list AGENT` shows an agent's settings):")
    for name, entry in AGENTS.items():
        print(f"  {name.lower():<14}{entry.actions + ' actions':<21}{entry.summary}")
    print("\nPresets (any other environment gets defaults that suit its spaces):")
    for name, preset in presets.table()["tasks"].items():
        print(f"  {name:<20}{preset['run']['steps']:>10,} steps")


def _list_settings(name: str) -> None:
    settings = getattr(importlib.import_module("tfrl.agents"), name).Hyperparameters
    print(f"Settings of {name}, with the constructor's defaults. Presets change some of them.")
    groups = {
        "": settings,
        "hindsight.": Hindsight if "hindsight" in settings.model_fields else None,
    }
    for prefix, group in groups.items():
        for key, value in sorted(group().model_dump(mode="json").items()) if group else ():
            print(f"  {prefix}{key} = {json.dumps(value)}\n      {group.describe(key)}")
