"""The interface of a group of environments that step together. Only groups reset them."""

import collections
import copy
import dataclasses
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import TfrlError
from tfrl.settings import check_integer

Env = gym.Env[Any, Any]
SingleOrVectorEnv = Env | gym.vector.VectorEnv[Any, Any, Any]
Info = dict[str, Any]
_NUMBERS = (float, int, np.number)
_CONTAINERS = (list, set, bytearray, collections.deque)
SUCCESS_KEYS = ("is_success", "success")


@dataclasses.dataclass
class EpisodeSeeds:
    """Gives episode j the same seed, whatever the number of environments, processes or workers."""

    root: tuple[int, ...]
    next_numbers: list[int]
    stride: int
    chosen: Sequence[int] | None = None  # The seeds of episodes 0, 1, ..., if the user gave them.
    options: Mapping[str, object] | None = None  # For every `reset`.

    def of(self, number: int) -> int:
        if self.chosen is not None:
            return int(self.chosen[number % len(self.chosen)])
        sequence = np.random.SeedSequence(self.root, spawn_key=(number,))
        return int(sequence.generate_state(1)[0] >> 1)

    def __call__(self, row: int) -> int:
        self.next_numbers[row] += self.stride
        return self.of(self.next_numbers[row] - self.stride)

    def reset_keywords(self) -> dict[str, Any]:
        """What `reset` gets beside the seed. Some environments pop their options, or take none."""
        return {} if self.options is None else {"options": copy.deepcopy(dict(self.options))}


def episode_seed(seed: int | None) -> tuple[int, int]:
    """The root of an evaluation's episode seeds. Training and validation use other streams."""
    return secrets.randbits(31) if seed is None else check_integer("seed", seed, 0), 0


@dataclasses.dataclass(slots=True)
class Outcome:
    """The result of one step in the environments `rows`. The others were inactive or resetting."""

    rows: np.ndarray
    reached: Arrays  # The true next observations, also where an episode ended.
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    infos: list[Info]
    observation: Arrays  # For all environments: what to act on next.


class EnvGroup(Protocol):
    size: int
    observation_space: Space
    action_space: Space
    seeds_each_episode: bool  # If so, an episode can be reproduced from its seed.
    seeds_each_start: bool  # Whether `start`, at least, gives each environment its own seed.
    spec: EnvSpec | None

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        """Resets every environment. `seed(i)` gives the seed of environment i's next episode."""

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome: ...

    def access(self, access: Access, rows: Sequence[int]) -> list[object]:
        """Applies `access` to the environments `rows`, each on its own thread or process."""

    def example(self) -> Env | None:
        """One environment in this process, for access to its methods and its spec."""

    def wrapper_stack(self) -> list[SingleOrVectorEnv]:
        """The wrapper stack of one environment, outermost first, including any VectorEnv."""

    def close(self) -> None: ...


def wrapper_stack(env: SingleOrVectorEnv) -> list[SingleOrVectorEnv]:
    """`env` and every environment that it wraps, outermost first."""
    if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        return [env, *wrapper_stack(env.env)]
    return [env]


def with_rows(arrays: Arrays, rows: np.ndarray, values: Arrays) -> Arrays:
    """A copy of `arrays` in which `rows` hold `values`."""
    changed = {name: array.copy() for name, array in arrays.items()}
    for name, array in changed.items():
        array[rows] = values[name]
    return changed


def snapshot(value: object) -> Any:
    """Copies the arrays and containers in `value`, which an environment may later change in place.

    `copy.deepcopy` is too slow for every step, and fails on handles that an info may hold.
    """
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, _NUMBERS):
        return value
    if isinstance(value, dict):
        return {k: x if isinstance(x, _NUMBERS) else snapshot(x) for k, x in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)([snapshot(item) for item in value])
    return copy.copy(value) if isinstance(value, _CONTAINERS) else value


def succeeded(info: Info) -> bool:
    """Whether the last step's info reports success. All flags must be true; NaN and None fail."""
    return next((_is_set(info[key], key) for key in SUCCESS_KEYS if key in info), False)


def _is_set(value: object, key: str) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, dict):
        return bool(value) and all(_is_set(part, key) for part in value.values())
    flags = np.asarray(False if value is None else value)
    if flags.dtype.kind not in "biuf" or not ((flags == 0) | (flags == 1) | np.isnan(flags)).all():
        raise TfrlError(
            f"info[{key!r}] is read as the episode's success, so it must be True or False; got "
            f"{value!r}. Make it a flag, or give it another name."
        )
    return bool(flags.size and (flags == 1).all())
