"""Recording episodes as a Minari dataset."""

import contextlib
import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.data.minari_files import FORMAT_VERSION, VERSION_KEY, minari_home, require_minari
from tfrl.data.minari_keys import METADATA_KEY, StoredKeys, map_keys
from tfrl.envs.actions import ActionLayout
from tfrl.envs.credentials import without_secrets
from tfrl.envs.fetch import spec_with_threshold
from tfrl.envs.groups import Env, Info, episode_seed
from tfrl.envs.mask_reading import mask_method
from tfrl.envs.masks import MASK, MaskError, MaskFormat
from tfrl.envs.opening import EnvLike, open_alone
from tfrl.envs.spaces import Space, assemble, leaves
from tfrl.envs.stepping import PolicyLike, StepResult, step_episodes
from tfrl.envs.vector import VectorGroup
from tfrl.errors import TfrlError, warn
from tfrl.files import PathLike, reporting_full_disk, temporary_sibling
from tfrl.settings import check_integer

if TYPE_CHECKING:
    from minari.data_collector import EpisodeBuffer  # type: ignore[import-untyped]
    from minari.dataset.minari_storage import MinariStorage  # type: ignore[import-untyped]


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
    truncations, and the numeric entries of `info` that every step has. It can be `fit`'s
    data, or an agent's `demonstrations`. Needs the `datasets` extra.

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
    version, target, count = require_minari(), Path(path), check_integer("episodes", episodes, 1)
    if target.exists():
        raise TfrlError(f"{target} exists, and tfrl never overwrites a dataset. Name another.")
    returns, keys, name = [], StoredKeys({}), _dataset_id(target)
    with (
        contextlib.closing(open_alone(env)) as group,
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
        metadata = {"dataset_id": name, "minari_version": version, VERSION_KEY: FORMAT_VERSION}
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
    home, place = minari_home().resolve(), target.resolve()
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
    except TypeError, ValueError:  # Such as one whose entry point is a class.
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
