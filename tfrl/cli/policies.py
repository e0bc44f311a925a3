"""The flags that `tfrl evaluate`, `play` and `record` share."""

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfrl.cli.environments import given_arguments
from tfrl.envs.making import EnvRecipe
from tfrl.export.exported import ExportedPolicy
from tfrl.runs import loading
from tfrl.runs.values import parse_number

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent


class Opened(NamedTuple):
    path: Path | str  # The file, SavedModel or address that PATH led to.
    policy: "Agent | ExportedPolicy"
    env: EnvRecipe
    episodes: int
    seed: int


def open_policy(arguments: argparse.Namespace, stack: contextlib.ExitStack) -> Opened:
    episodes = parse_number("--episodes", arguments.episodes, 1)
    seed = parse_number("--seed", arguments.seed, 0)
    loaded = stack.enter_context(loading.open_policy(arguments.path))
    env = loading.choose_env(loaded, arguments.env, given_arguments(arguments))
    return Opened(loaded.path, loaded.policy, env, episodes, seed)
