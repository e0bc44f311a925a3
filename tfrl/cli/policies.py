"""Opening the policy that a PATH stands for, and the environment to play it in."""

import argparse
import contextlib
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from tfrl.cli import runs
from tfrl.cli.values import parse_number, parse_pairs
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.runtime import load_tensorflow
from tfrl.serving.client import Client
from tfrl.serving.exported import ExportedPolicy
from tfrl.settings import merge


class Opened(NamedTuple):
    path: Path | str  # Where exactly the policy was found.
    policy: Any
    env: EnvRecipe
    episodes: int
    seed: int


def open_policy(arguments: argparse.Namespace, stack: contextlib.ExitStack) -> Opened:
    episodes = parse_number("--episodes", arguments.episodes, 1)
    seed = parse_number("--seed", arguments.seed, 0)
    path, policy = _open(arguments.path, stack)
    stored = policy._env if isinstance(policy, ExportedPolicy) else policy.provenance.env
    return Opened(path, policy, _choose_env(arguments, stored), episodes, seed)


def _open(text: str, stack: contextlib.ExitStack) -> tuple[Path | str, Any]:
    """Where exactly the policy that `text` stands for was found, and the policy."""
    if "://" in text:
        return text, stack.enter_context(Client(text))
    saved_model = runs.find_saved_model(Path(text))
    if saved_model is None:
        path = runs.find_agent(Path(text))
        return path, runs.load_agent(path)
    load_tensorflow()
    from tfrl.serving.saved_policy import SavedPolicy

    return saved_model, SavedPolicy(saved_model)


def _choose_env(arguments: argparse.Namespace, stored: EnvRecipe | None) -> EnvRecipe:
    env = EnvRecipe(arguments.env) if arguments.env else stored
    if env is None:
        raise TfrlError(
            f"{arguments.path} was not trained on an environment id, so it names none. "
            "Say which to use with --env ID."
        )
    if env is stored and ":" in env.id and "://" in arguments.path:
        raise TfrlError(
            f"The server names the environment {env.id!r}, and making it would import that "
            f"module. If you trust it, pass --env {shlex.quote(env.id)}."
        )
    return EnvRecipe(env.id, merge(env.args, parse_pairs(arguments.env_arg, "--env-arg")))
