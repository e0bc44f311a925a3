"""`tfrl list`."""

import argparse
import json

from tfrl import presets
from tfrl.memory.hindsight import Hindsight
from tfrl.registry import AGENTS
from tfrl.runs.agent_names import agent_class, agent_name
from tfrl.settings import Settings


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
    settings = agent_class(name).Hyperparameters
    print(f"Settings of {name}, with the constructor's defaults. Presets change some of them.")
    _print_group(settings)
    if "hindsight" in settings.model_fields:
        _print_group(Hindsight, "hindsight.")


def _print_group(group: type[Settings], prefix: str = "") -> None:
    for key, value in sorted(group().model_dump(mode="json").items()):
        print(f"  {prefix}{key} = {json.dumps(value)}\n      {group.describe(key)}")
