"""Loading a policy from a run, a .keras file, a SavedModel or a server, and its environment."""

import contextlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfrl.envs.credentials import register_secrets, without_secrets
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.export.exported import ExportedPolicy
from tfrl.runs import config, directory
from tfrl.runs.notes import note
from tfrl.runs.trust import check_env_id
from tfrl.runtime import load_tensorflow
from tfrl.serving.client import Client
from tfrl.settings import merge

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent


class Loaded(NamedTuple):
    source: str  # The path or address that was asked for.
    path: Path | str  # The file or SavedModel that it led to, or the address.
    policy: "Agent | ExportedPolicy"


@contextlib.contextmanager
def open_policy(source: str) -> Iterator[Loaded]:
    """For a run, this is its best policy. A server's connections are closed on leaving."""
    if "://" in source:
        with Client(source) as client:
            yield Loaded(source, source, client)
    else:
        yield Loaded(source, *_load_policy(Path(source)))


def _load_policy(path: Path) -> "tuple[Path, Agent | ExportedPolicy]":
    saved_model = directory.find_saved_model(path)
    if saved_model is None:
        file = directory.find_agent(path)
        return file, load_agent(file)
    load_tensorflow()
    from tfrl.distribute.gpus import configure_gpus
    from tfrl.export.saved_policy import SavedPolicy

    configure_gpus()
    export, best = SavedPolicy(saved_model), path / directory.BEST
    if best.is_file() and (agent := _load_if_different(best, export)):
        note(f"{saved_model} is not the run's best policy, so {best} is used in its place.")
        return best, agent
    return saved_model, export


def _load_if_different(best: Path, export: ExportedPolicy) -> "Agent | None":
    """The best agent, unless `export` has its weights. A run that is killed exports nothing."""
    try:
        agent = load_agent(best)
    except TfrlError as error:
        note(f"The export is used, and may not be the run's best policy. {error}")
        return None
    is_same = agent.export_metadata()["fingerprint"] == export.metadata.get("fingerprint")
    return None if is_same else agent


def load_agent(path: Path) -> "Agent":
    if not _is_valid_zip(path):
        raise TfrlError(f"{path} is damaged: it is not a complete .keras file. Use another copy.")
    from tfrl.agents.core.agent import Agent  # Before Keras, so that TensorFlow loads quietly.

    # isort: split
    import keras

    try:
        agent = keras.saving.load_model(path)
    except TfrlError:
        raise
    except Exception as error:  # Keras, h5py and zipfile each raise their own types.
        raise TfrlError(
            f"{path} could not be loaded. It is damaged, or has custom layers, which must be "
            f"loaded from Python. Keras said: {str(error).splitlines()[0][:300]}"
        ) from error
    if not isinstance(agent, Agent):
        raise TfrlError(f"{path} holds a {type(agent).__name__}, which is not a tfrl agent.")
    return agent


def _is_valid_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except PermissionError:
        raise
    except Exception:  # What zipfile raises depends on where the damage is.
        return False


def choose_env(loaded: Loaded, id: str | None, env_args: Mapping[str, object]) -> EnvRecipe:
    """The environment to run a policy in: by default, the one that it was trained on.

    The stored arguments apply to that environment alone, and `env_args` overrides them.
    """
    source, path, policy = loaded
    stored = policy._env if isinstance(policy, ExportedPolicy) else policy.provenance.env
    if not id:
        if not stored or not isinstance(stored.id, str):
            raise TfrlError(
                f"{source} was not trained on an environment id, so it names none. "
                "Say which to use with --env ID."
            )
        id = stored.id
        check_env_id(id, source, "--env", is_local=isinstance(path, Path))
    args: Mapping[str, object] = {}
    if stored and str(stored.id).rpartition(":")[2] == id.rpartition(":")[2]:
        args = _args_with_secrets(stored, path) if isinstance(path, Path) else stored.args
    register_secrets(args)
    return EnvRecipe(id, merge(args, env_args))


def _args_with_secrets(stored: EnvRecipe, path: Path) -> Mapping[str, object]:
    """The arguments from config.yaml, if `path` is inside the run that was made with them."""
    for folder in path.absolute().parents[:2]:
        with contextlib.suppress(TfrlError, OSError):  # It may be another program's config.
            settings = config.read(folder / directory.CONFIG).settings
            args = settings.get("env_args")
            if settings.get("env") == stored.id and isinstance(args, dict):
                shared = json.loads(json.dumps(without_secrets(args), default=str))
                return args if shared == stored.args else stored.args
    return stored.args
