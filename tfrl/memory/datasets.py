"""Recording and reading episodes as Minari datasets."""

import contextlib
import dataclasses
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Transitions
from tfrl.envs.credentials import without_secrets
from tfrl.envs.fetch import spec_with_threshold
from tfrl.envs.groups import Env, Info, episode_seed
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.mask_reading import mask_method
from tfrl.envs.masks import MASK, MaskError, MaskFormat
from tfrl.envs.opening import EnvLike, open_envs
from tfrl.envs.spaces import Space, assemble, leaves
from tfrl.envs.stepping import PolicyLike, StepResult, step_episodes
from tfrl.envs.vector import VectorGroup
from tfrl.errors import TfrlError, warn
from tfrl.files import PathLike, check_format, reporting_full_disk, temporary_sibling
from tfrl.memory.dataset_keys import METADATA_KEY, StoredKeys, as_groups, from_groups, map_keys
from tfrl.settings import check_integer

if TYPE_CHECKING:
    from minari.data_collector import EpisodeBuffer  # type: ignore[import-untyped]
    from minari.dataset.minari_storage import MinariStorage  # type: ignore[import-untyped]

FORMAT_VERSION = 1
_VERSION_KEY = "tfrl_format_version"


def _require_minari() -> str:
    """Returns the version of Minari, which is an optional dependency."""
    try:
        import minari  # type: ignore[import-untyped]
    except ImportError as error:
        raise TfrlError('Datasets need Minari. Install tfrl with its "datasets" extra.') from error
    return str(minari.__version__)


def _minari_home() -> Path:
    """Minari's `get_dataset_path` would create this directory as a side effect."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def record(
    policy: PolicyLike,
    env: EnvLike,
    path: PathLike,
    *,
    episodes: int = 100,
    seed: int | None = None,
) -> list[float]:
    """Runs a policy and saves its episodes as a new Minari dataset.

    The dataset holds each episode's seed, observations, actions, rewards, terminations and
    truncations, and the numeric entries of `info` that every step has. An agent with a replay
    buffer learns from it through the setting `demonstrations`. Needs the `datasets` extra.

    Args:
        policy: An agent or a result of `load`, which acts deterministically, or a function from
            one observation to one action, as in `evaluate`.
        env: A Gymnasium id, a function that makes an environment, or a `gymnasium.Env`, which is
            left open. Not a `VectorEnv`.
        path: The dataset's directory, which must not exist yet. It appears only once every episode
            has been written.
        episodes: The number of episodes to record. One that has not ended after 30,000 steps, or
            after the environment's own time limit if that is longer, is truncated.
        seed: The seed from which each episode's `reset` seed is derived. None picks a random one.

    Returns:
        The undiscounted return of each episode, in order.

    Raises:
        TfrlError: If `path` exists, Minari is not installed or cannot store the spaces, `env` is
            a `VectorEnv`, or the policy was built for other spaces.
    """
    version, target, count = _require_minari(), Path(path), check_integer("episodes", episodes, 1)
    if target.exists():
        raise TfrlError(f"{target} exists, and tfrl never overwrites a dataset. Name another.")
    returns, keys, name = [], StoredKeys({}), _dataset_id(target)
    with (
        contextlib.closing(open_envs(env, 1)) as group,
        reporting_full_disk(target),
        temporary_sibling(target) as scratch,
    ):
        single = group.example()
        if single is None or isinstance(group, VectorGroup):
            raise TfrlError("Recording takes one environment, not a VectorEnv.")
        storage = _new_storage(single, keys, scratch)
        moments: list[StepResult] = []
        for moment in step_episodes(policy, single, count, episode_seed(seed)):
            had_mask = bool(moments) and MASK in moments[-1].info
            moments.append(_with_mask(moment, single, had_mask))
            if moment.terminated or moment.truncated:
                storage.update_episodes([_buffer(single, keys, moments)])
                returns.append(sum(one.reward for one in moments[1:]))
                moments = []
        metadata = {"dataset_id": name, "minari_version": version, _VERSION_KEY: FORMAT_VERSION}
        if keys.originals:
            metadata[METADATA_KEY] = keys.originals
        storage.update_metadata(metadata)
        scratch.rename(target)
    return returns


def _with_mask(moment: StepResult, env: Env, had_mask: bool) -> StepResult:
    """Puts a mask from `action_masks()`, or one in several parts, into the info as one array.

    An episode's last step needs none, so there all actions count as legal unless it has one.
    """
    found, is_last = moment.info.get(MASK), moment.terminated or moment.truncated
    if isinstance(found, np.ndarray) and found.size:
        return moment
    if found is None and not moment.terminated:
        found = mask_method(env)()
    if found is None and not (is_last and had_mask):
        return moment
    with contextlib.suppress(TfrlError):  # A policy without masks is recorded all the same.
        if counts := ActionLayout(env.action_space).counts:
            masks = MaskFormat(counts)
            mask = np.ones(masks.size, bool)
            with contextlib.suppress(MaskError) if is_last else contextlib.nullcontext():
                mask = masks.one(found)
            return moment._replace(info=moment.info | {MASK: mask})
    return moment


def _dataset_id(target: Path) -> str:
    """Under Minari's root directory, the id must be the relative path, including any namespace."""
    home, place = _minari_home().resolve(), target.resolve()
    parts = place.relative_to(home).parts if place.is_relative_to(home) else (target.name,)
    name = "/".join(re.sub(r"[^\w-]", "-", part) for part in parts)
    name += "" if re.search(r"-v\d+$", name) else "-v0"
    if place.is_relative_to(home) and place != home / name:
        warn(f"Minari will not list {target}, which is not a valid id. Use {home / name}.")
    return name


def _new_storage(env: Env, keys: StoredKeys, folder: Path) -> "MinariStorage":
    from minari.dataset.minari_storage import MinariStorage

    folder.mkdir()
    try:
        return MinariStorage.new(
            folder.resolve() / "data",
            map_keys(env.observation_space, keys.store),
            map_keys(env.action_space, keys.store),
            _shared_spec(env),
            jpeg_encoding=False,
        )
    except NotImplementedError as error:
        raise TfrlError(f"Minari cannot store these spaces: {error}") from error


def _shared_spec(env: Env) -> EnvSpec | None:
    """The spec for Minari's `recover_environment`, without secrets; None if it is not JSON."""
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


def _stacked(space: Space, values: list[object]) -> object:
    parts = leaves(space, "value")
    return assemble(space, {x.path: np.array([*map(x.pick, values)], x.space.dtype) for x in parts})


def _buffer(env: Env, keys: StoredKeys, moments: list[StepResult]) -> "EpisodeBuffer":
    from minari.data_collector import EpisodeBuffer

    steps = moments[1:]
    observations = _stacked(env.observation_space, [one.observation for one in moments])
    actions = _stacked(env.action_space, [one.action for one in steps])
    return EpisodeBuffer(
        seed=moments[0].seed,
        observations=map_keys(observations, keys.store),
        actions=map_keys(actions, keys.store),
        rewards=np.array([one.reward for one in steps]),
        terminations=np.array([one.terminated for one in steps]),
        truncations=np.array([one.truncated for one in steps]),
        infos=map_keys(_stacked_infos([one.info for one in moments]), keys.store),
    )


def _stacked_infos(infos: list[Info]) -> dict[str, object]:
    """Stacks the numeric entries that every step has. One that `reset` lacks starts with zeros."""
    stacked: dict[str, object] = {}
    for key, last in infos[-1].items():
        values = [info.get(key) for info in infos[1:]]
        nested = [value for value in values if isinstance(value, dict)]
        if len(nested) == len(values):
            first = infos[0][key] if isinstance(infos[0].get(key), dict) else {}
            stacked[key] = _stacked_infos([first, *nested])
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
    _require_minari()
    from minari.dataset.minari_storage import MinariStorage

    places = [Path(source, "data"), Path(source), Path(_minari_home(), source, "data")]
    folder = next((place for place in places if (place / "metadata.json").is_file()), None)
    if folder is None:
        raise TfrlError(
            f"There is no Minari dataset at {source}: {places[0] / 'metadata.json'} is missing. "
            "Make one with `tfrl record`, or fetch one with `minari download`, which needs: "
            'pip install "minari[hf]"'
        )
    with _reading(folder / "metadata.json"):
        metadata = json.loads((folder / "metadata.json").read_bytes())
        check_format(str(folder), metadata.get(_VERSION_KEY, 1), FORMAT_VERSION)
        if not {"observation_space", "action_space"} <= set(metadata):
            raise ValueError("it states no spaces")  # Minari would run the code that it names.
        storage = MinariStorage.read(folder)
        keys = StoredKeys(metadata.get(METADATA_KEY, {}))
    try:
        observations.check(map_keys(storage.observation_space, keys.restore))
        actions.check(map_keys(storage.action_space, keys.restore))
    except TfrlError as error:
        raise TfrlError(f"{source} is from another environment. {error}") from None
    with _reading(folder / "main_data.hdf5" if storage.FORMAT == "hdf5" else folder):
        stored = (map_keys(one, keys.restore) for one in _episodes(storage))
        episodes = [
            _transitions(one, observations, actions) for one in stored if len(one["rewards"])
        ]
    if not episodes:
        raise TfrlError(f"The dataset {source} is empty. Record some episodes first.")
    return episodes


def _episodes(storage: "MinariStorage") -> Iterator[dict[str, object]]:
    """Also reads HDF5 that has unescaped slashes in its keys, which Minari cannot read back."""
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
def _reading(path: Path) -> Iterator[None]:
    """Turns any failure to read `path` into a TfrlError that names it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError as error:  # Minari's message has the command that installs it.
        raise TfrlError(f"{path.parent} needs a package that is missing: {error}") from error
    except MaskError as error:
        raise TfrlError(
            f"{path} lacks the masks that action_masks=True needs. {error} Record it again, in an "
            "environment that gives a mask after `reset` and each `step`."
        ) from None
    except Exception as error:  # Minari, h5py and JSON each raise their own types.
        raise TfrlError(f"{path} cannot be read, and may be damaged: {error}") from error


def _masks(masks: MaskFormat, stored: object) -> np.ndarray:
    """One for each observation of an episode. The last may allow nothing."""
    if stored is None:
        raise MaskError(f'It has no info["{MASK}"].')
    array = masks.many(stored)
    masks.check(array[:-1])
    return masks.filled(array)


def _transitions(
    episode: dict[str, Any], observations: ObservationLayout, actions: ActionLayout
) -> Transitions:
    seen, count = observations.batch_without_mask(episode["observations"]), len(episode["rewards"])
    if observations.mask_format:
        holder = episode["observations"] if observations.observes_mask else episode["infos"]
        seen[MASK] = _masks(observations.mask_format, (holder or {}).get(MASK))
    action = actions.unscale(
        {x.name: np.asarray(x.pick(episode["actions"])) for x in actions.leaves}
    )
    if not all(np.isfinite(x).all() for x in [*seen.values(), action, episode["rewards"]]):
        raise ValueError(f"episode {episode['id']} holds NaN or infinity")
    if {len(action) + 1, *map(len, seen.values())} != {count + 1}:
        raise ValueError(f"the parts of episode {episode['id']} differ in length")

    def info(values: dict[str, Any] | np.ndarray, step: int) -> object:
        if isinstance(values, dict):
            return {key: info(x, step) for key, x in values.items()}
        return values[step]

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
