"""Episodes on disk, in Minari's format."""

import contextlib
import dataclasses
import importlib
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Transitions
from tfrl.envs.credentials import without_secrets
from tfrl.envs.fetch import spec_with_threshold
from tfrl.envs.groups import Env, episode_seed
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import EnvLike, open_envs
from tfrl.envs.playing import Moment, play
from tfrl.envs.spaces import Space, assemble, leaves
from tfrl.envs.vector import VectorGroup
from tfrl.errors import TfrlError, warn
from tfrl.files import PathLike, check_format, naming_a_full_disk, scratch_beside
from tfrl.memory.dataset_keys import METADATA_KEY, StoredKeys, as_groups, from_groups, renamed
from tfrl.settings import whole_number

FORMAT_VERSION = 1
_VERSION_KEY = "tfrl_format_version"


def _minari() -> Any:
    try:
        return importlib.import_module("minari")
    except ImportError as error:
        raise TfrlError('Datasets need Minari. Install tfrl with its "datasets" extra.') from error


def _minari_home() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def record(
    policy: Any, env: EnvLike, path: PathLike, *, episodes: int = 100, seed: int | None = None
) -> list[float]:
    """Saves episodes as a new Minari dataset at `path`, and returns their returns.

    `policy` is an agent, a client, or a function from one observation to one action.
    """
    minari, target, count = _minari(), Path(path), whole_number("episodes", episodes, 1)
    if target.exists():
        raise TfrlError(f"{target} exists, and tfrl never overwrites a dataset. Name another.")
    returns, keys, name = [], StoredKeys({}), _dataset_id(target)
    with (
        contextlib.closing(open_envs(env, 1)) as group,
        naming_a_full_disk(target),
        scratch_beside(target) as scratch,
    ):
        single = group.example()
        if single is None or isinstance(group, VectorGroup):
            raise TfrlError("Recording takes one environment, not a VectorEnv.")
        storage = _new_storage(minari, single, keys, scratch)
        moments: list[Moment] = []
        for moment in play(policy, single, count, episode_seed(seed)):
            moments.append(moment)
            if moment.terminated or moment.truncated:
                storage.update_episodes([_buffer(minari, single, keys, moments)])
                returns.append(sum(one.reward for one in moments[1:]))
                moments = []
        notes = {
            "dataset_id": name,
            "minari_version": minari.__version__,
            _VERSION_KEY: FORMAT_VERSION,
        }
        storage.update_metadata(notes | ({METADATA_KEY: keys.originals} if keys.originals else {}))
        scratch.rename(target)
    return returns


def _dataset_id(target: Path) -> str:
    """In Minari's own folder, the id has to be the path from there, namespace and all."""
    home, place = _minari_home().resolve(), target.resolve()
    parts = place.relative_to(home).parts if place.is_relative_to(home) else (target.name,)
    name = "/".join(re.sub(r"[^\w-]", "-", part) for part in parts)
    name += "" if re.search(r"-v\d+$", name) else "-v0"
    if place.is_relative_to(home) and place != home / name:
        warn(f"Minari will not list {target}, which is no id. It would list {home / name}.")
    return name


def _new_storage(minari: Any, env: Env, keys: StoredKeys, folder: Path) -> Any:
    folder.mkdir()
    spaces = (renamed(space, keys.store) for space in (env.observation_space, env.action_space))
    try:
        return minari.dataset.minari_storage.MinariStorage.new(
            folder.resolve() / "data", *spaces, _shared_spec(env), jpeg_encoding=False
        )
    except NotImplementedError as error:
        raise TfrlError(f"Minari cannot store these spaces: {error}") from error


def _shared_spec(env: Env) -> EnvSpec | None:
    """What Minari rebuilds the environment from, without secrets; None if JSON cannot hold it."""
    if (spec := env.spec) is None:
        return None
    wrappers = tuple(
        dataclasses.replace(one, kwargs=one.kwargs and without_secrets(one.kwargs))
        for one in spec.additional_wrappers
    )
    spec = dataclasses.replace(
        spec, kwargs=without_secrets(spec.kwargs), additional_wrappers=wrappers
    )
    try:
        spec.to_json()
    except (TypeError, ValueError):  # Such as one whose entry point is a class.
        return None
    return spec_with_threshold(spec, env)


def _stacked(space: Space, values: list[Any]) -> Any:
    parts = leaves(space, "value")
    return assemble(space, {x.path: np.array([*map(x.pick, values)], x.space.dtype) for x in parts})


def _buffer(minari: Any, env: Env, keys: StoredKeys, moments: list[Moment]) -> Any:
    steps = moments[1:]
    observations = _stacked(env.observation_space, [one.observation for one in moments])
    actions = _stacked(env.action_space, [one.action for one in steps])
    return minari.data_collector.EpisodeBuffer(
        seed=moments[0].seed,
        observations=renamed(observations, keys.store),
        actions=renamed(actions, keys.store),
        rewards=np.array([one.reward for one in steps]),
        terminations=np.array([one.terminated for one in steps]),
        truncations=np.array([one.truncated for one in steps]),
        infos=renamed(_stacked_infos([one.info for one in moments]), keys.store),
    )


def _stacked_infos(infos: list[dict[str, Any]]) -> dict[str, Any]:
    """The numbers that every step has. Minari wants them of the reset too: zeros, if need be."""
    stacked: dict[str, Any] = {}
    for key, last in infos[-1].items():
        values = [info.get(key) for info in infos[1:]]
        if all(isinstance(value, dict) for value in values):
            first = infos[0][key] if isinstance(infos[0].get(key), dict) else {}
            stacked[key] = _stacked_infos([first, *values])  # type: ignore[list-item]
            continue
        with contextlib.suppress(ValueError):  # Their shapes differ.
            array = np.array([infos[0].get(key, np.zeros_like(last)), *values])
            if array.dtype.kind in "biuf" and array.size:
                stacked[key] = array
    return {key: value for key, value in stacked.items() if isinstance(key, str)}


def read_episodes(
    source: str, observations: ObservationLayout, actions: ActionLayout
) -> list[Transitions]:
    """`source` is a dataset's directory, or the id of one that Minari has on this machine."""
    minari = _minari()
    places = [Path(source, "data"), Path(source), Path(_minari_home(), source, "data")]
    folder = next((place for place in places if (place / "metadata.json").is_file()), None)
    if folder is None:
        raise TfrlError(
            f"There is no Minari dataset at {source}: {places[0] / 'metadata.json'} is missing. "
            "Make one with `tfrl record`, or fetch one with `minari download`, which needs: "
            'pip install "minari[hf]"'
        )
    with _naming(folder / "metadata.json"):
        metadata = json.loads((folder / "metadata.json").read_bytes())
        check_format(str(folder), metadata.get(_VERSION_KEY, 1), FORMAT_VERSION)
        if not {"observation_space", "action_space"} <= set(metadata):
            raise ValueError("it states no spaces")  # Minari would run the code that it names.
        storage = minari.dataset.minari_storage.MinariStorage.read(folder)
        keys = StoredKeys(metadata.get(METADATA_KEY, {}))
    try:
        observations.check(renamed(storage.observation_space, keys.restore))
        actions.check(renamed(storage.action_space, keys.restore))
    except TfrlError as error:
        raise TfrlError(f"{source} is from another environment. {error}") from None
    with _naming(folder / "main_data.hdf5" if storage.FORMAT == "hdf5" else folder):
        stored = (renamed(one, keys.restore) for one in _episodes(storage))
        episodes = [
            _transitions(one, observations, actions) for one in stored if len(one["rewards"])
        ]
    if not episodes:
        raise TfrlError(f"The dataset {source} is empty. Record some episodes first.")
    return episodes


def _episodes(storage: Any) -> Iterator[dict[str, Any]]:
    """Also from HDF5 that was written with slashes in its keys, which Minari cannot read back."""
    numbers = range(storage.total_episodes)
    if storage.FORMAT != "hdf5":
        yield from storage.get_episodes(numbers)
        return
    spaces = {"observations": storage.observation_space, "actions": storage.action_space}
    grouped = type(storage)(
        storage.data_path, *map(as_groups, spaces.values()), storage.jpeg_encoding
    )
    for episode in grouped.get_episodes(numbers):
        yield episode | {name: from_groups(space, episode[name]) for name, space in spaces.items()}


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError as error:  # Minari's message has the command that installs it.
        raise TfrlError(f"{path.parent} needs a package that is missing: {error}") from error
    except Exception as error:  # Minari, h5py and JSON each fail in ways of their own.
        raise TfrlError(f"{path} cannot be read, and may be damaged: {error}") from error


def _transitions(
    episode: dict[str, Any], observations: ObservationLayout, actions: ActionLayout
) -> Transitions:
    seen, count = observations.batch(episode["observations"]), len(episode["rewards"])
    action = actions.unscale({x.name: x.pick(episode["actions"]) for x in actions.leaves})
    if not all(np.isfinite(x).all() for x in [*seen.values(), action, episode["rewards"]]):
        raise ValueError(f"episode {episode['id']} holds NaN or infinity")
    if {len(action) + 1, *map(len, seen.values())} != {count + 1}:
        raise ValueError(f"the parts of episode {episode['id']} differ in length")

    def info(values: Any, step: int) -> Any:
        is_group = isinstance(values, dict)
        return {key: info(x, step) for key, x in values.items()} if is_group else values[step]

    terminated = np.asarray(episode["terminations"], bool)
    return Transitions(
        env=np.zeros(count, int),
        observation={name: array[:-1] for name, array in seen.items()},
        action=action,
        reward=np.asarray(episode["rewards"], np.float64),
        next_observation={name: array[1:] for name, array in seen.items()},
        terminated=terminated,
        truncated=(np.arange(count) == count - 1) & ~terminated,
        info=np.array([info(episode["infos"] or {}, step) for step in range(-count, 0)]),
    )
