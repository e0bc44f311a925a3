"""Opening the policy that a PATH stands for, and the environment to play it in."""

import argparse
import contextlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from tfrl.cli import configs, runs
from tfrl.cli.environments import accept_from_file, given_arguments
from tfrl.cli.output import note
from tfrl.cli.values import parse_number
from tfrl.envs.credentials import note_secrets, without_secrets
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
    return Opened(path, policy, _choose_env(arguments, path, stored), episodes, seed)


def _open(text: str, stack: contextlib.ExitStack) -> tuple[Path | str, Any]:
    """Where exactly the policy that `text` stands for was found, and the policy."""
    if "://" in text:
        return text, stack.enter_context(Client(text))
    saved_model = runs.find_saved_model(Path(text))
    if saved_model is None:
        path = runs.find_agent(Path(text))
        return path, runs.load_agent(path)
    load_tensorflow()
    from tfrl.distribute.gpus import take_own_gpu
    from tfrl.serving.saved_policy import SavedPolicy

    take_own_gpu()
    export, best = SavedPolicy(saved_model), Path(text, runs.BEST)
    if best.is_file() and (agent := _unlike(best, export)):
        note(f"{saved_model} is not the run's best policy, so {best} is used in its place.")
        return best, agent
    return saved_model, export


def _unlike(best: Path, export: ExportedPolicy) -> Any:
    """The best agent, if the export is of another: a run that is killed exports nothing."""
    try:
        agent = runs.load_agent(best)
    except TfrlError as error:
        note(f"The export is used, and may not be the run's best policy. {error}")
        return None
    is_same = agent._export_notes()["fingerprint"] == export.metadata.get("fingerprint")
    return None if is_same else agent


def _choose_env(
    arguments: argparse.Namespace, path: Path | str, stored: EnvRecipe | None
) -> EnvRecipe:
    id = arguments.env or (stored and stored.id)
    if not isinstance(id, str):
        raise TfrlError(
            f"{arguments.path} was not trained on an environment id, so it names none. "
            "Say which to use with --env ID."
        )
    if not arguments.env:
        accept_from_file(id, arguments.path, "--env", is_local=isinstance(path, Path))
    args = {}
    if stored and str(stored.id).rpartition(":")[2] == id.rpartition(":")[2]:
        args = _as_configured(stored, path) if isinstance(path, Path) else stored.args
    note_secrets(args)
    return EnvRecipe(id, merge(args, given_arguments(arguments)))


def _as_configured(stored: EnvRecipe, path: Path) -> dict[str, Any]:
    """The arguments with their secrets, if `path` lies in the run that was made with them."""
    for folder in path.absolute().parents[:2]:
        with contextlib.suppress(TfrlError, OSError):  # It may be another program's config.
            settings = configs.read(folder / runs.CONFIG).settings
            if settings.get("env") == stored.id and isinstance(
                args := settings.get("env_args"), dict
            ):
                shared = json.loads(json.dumps(without_secrets(args), default=str))
                return args if shared == stored.args else stored.args
    return stored.args
