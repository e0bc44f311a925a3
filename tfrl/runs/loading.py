"""Loading a policy from a run, a .keras file, an export or a server, and its environment."""

import contextlib
import json
import os
import reprlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfrl.envs.credentials import register_secrets
from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.envs.making import EnvRecipe, is_same_task
from tfrl.envs.trust import check_env_id, trusted_wrappers
from tfrl.envs.wrappers import WrapperEntry
from tfrl.errors import TfrlError
from tfrl.export.exported import ExportedPolicy
from tfrl.export.formats import file_format
from tfrl.export.readers import open_file
from tfrl.files import PathLike
from tfrl.runs import config, directory
from tfrl.runs.notes import note
from tfrl.runtime import load_tensorflow
from tfrl.serving.client import Client
from tfrl.settings import merge

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent


class Loaded(NamedTuple):
    source: str  # The path or address that was asked for.
    path: Path | str  # The file or SavedModel that it led to, or the address.
    policy: "Agent | ExportedPolicy"


def load(path: PathLike) -> "Agent | ExportedPolicy":
    """Opens a stored or served policy.

    Whatever its source, the result has `act`, `predict`, `initial_state`, `step`,
    `observation_space` and `action_space`, and is a context manager. `evaluate` and `record` take
    it. ONNX, LiteRT and a REST server are used without importing TensorFlow.

    Args:
        path: A run directory, for its best policy; a `.keras` file; a SavedModel, or a folder of
            its versions, for the latest; an ONNX or LiteRT file; or an address as `Client` takes.

    Returns:
        The agent for a `.keras` file, and a `Client` for an address. For a run, its export, or
            the agent in `best.keras` if that has not been exported.

    Raises:
        TfrlError: If there is no policy at `path`, it is damaged, or its runtime is not installed.
    """
    if not isinstance(path, str | os.PathLike):
        raise TfrlError(f"`load` takes a path or a server's address; got {reprlib.repr(path)}.")
    return _load(os.fspath(path)).policy


@contextlib.contextmanager
def open_policy(source: str) -> Iterator[Loaded]:
    """For a run, this is its best policy. A server's connections are closed on leaving."""
    loaded = _load(source)
    with loaded.policy if isinstance(loaded.policy, Client) else contextlib.nullcontext():
        yield loaded


def _load(source: str) -> Loaded:
    if "://" in source:
        return Loaded(source, source, Client(source))
    return Loaded(source, *_load_policy(Path(os.path.expanduser(source))))


def _load_policy(path: Path) -> "tuple[Path, Agent | ExportedPolicy]":
    if file_format(path):
        return path, open_file(path)
    if path.is_file() and path.suffix != ".keras":
        raise TfrlError(
            f"{path} is neither a .keras file, nor an ONNX or LiteRT export. For a run or a "
            "SavedModel, name its directory."
        )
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


def stored_env(loaded: Loaded) -> EnvRecipe | None:
    """The environment that the policy was trained on, as its file states it."""
    policy = loaded.policy
    return policy._env if isinstance(policy, ExportedPolicy) else policy.provenance.env


def stored_info_keys(loaded: Loaded, env: EnvRecipe) -> InfoKeys:
    """Those of the run that the policy is part of, if that was trained on `env`."""
    for folder in loaded.path.absolute().parents[:2] if isinstance(loaded.path, Path) else ():
        with contextlib.suppress(TfrlError, OSError):  # It may be another program's config.
            settings = config.read(folder / directory.CONFIG).settings
            if is_same_task(str(settings.get("env")), env.id):
                return check_info_keys(settings.get("info_keys"))
    return {}


def choose_env(
    loaded: Loaded,
    id: str | None,
    env_args: Mapping[str, object],
    wrappers: Sequence[WrapperEntry] = (),
) -> EnvRecipe:
    """The environment to run a policy in: by default, the one that it was trained on.

    The stored arguments apply to that environment alone, and `env_args` overrides them. The stored
    wrappers apply to any, as the policy depends on them, and `wrappers` are merged into them.
    """
    source, path, _ = loaded
    stored = stored_env(loaded)
    if not id:
        if not stored or not isinstance(stored.id, str):
            raise TfrlError(
                f"{source} was not trained on an environment id, so it names none. "
                "Say which to use with --env ID. `tfrl evaluate` can also estimate from --data."
            )
        id = stored.id
        check_env_id(id, source, "--env", is_local=isinstance(path, Path))
    if stored and isinstance(path, Path):
        stored = _with_secrets(stored, path)
    args = stored.args if stored and is_same_task(str(stored.id), id) else {}
    register_secrets(args)
    wrappers = trusted_wrappers(
        stored and stored.wrappers, wrappers, id, source, is_local=isinstance(path, Path)
    )
    return EnvRecipe(id, merge(args, env_args), wrappers)


def _with_secrets(stored: EnvRecipe, path: Path) -> EnvRecipe:
    """The recipe from config.yaml, if `path` is inside the run that was made with it."""
    for folder in path.absolute().parents[:2]:
        with contextlib.suppress(TfrlError, OSError):  # It may be another program's config.
            settings = config.read(folder / directory.CONFIG).settings
            args = settings.get("env_args")
            if settings.get("env") == stored.id and isinstance(args, dict):
                own = EnvRecipe(stored.id, args, settings.get("wrappers", ()))
                shared = json.loads(json.dumps(own.to_config(), default=str))
                return own if shared == stored.to_config() else stored
    return stored
