"""Several environments stepped as one. Groups are the only code that knows about resetting."""

import collections
import copy
import dataclasses
import secrets
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import TfrlError
from tfrl.settings import whole_number

Env = gym.Env[Any, Any]
Info = dict[str, Any]
_NUMBERS = (float, int, np.number)
_CONTAINERS = (list, set, bytearray, collections.deque)
SUCCESS_KEYS = ("is_success", "success")


@dataclasses.dataclass
class EpisodeSeeds:
    """Episode number j gets the same seed however many environments there are, and wherever."""

    root: tuple[int, ...]
    next_numbers: list[int]
    stride: int

    def __call__(self, row: int) -> int:
        sequence = np.random.SeedSequence(self.root, spawn_key=(self.next_numbers[row],))
        self.next_numbers[row] += self.stride
        return int(sequence.generate_state(1)[0] >> 1)


def episode_seed(seed: int | None) -> tuple[int, int]:
    """The root of an evaluation's episode seeds. Training and validation use other streams."""
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0), 0


@dataclasses.dataclass
class Outcome:
    """What one step did in the environments `rows`. Others were idle, or were being reset."""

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
    seeds_each_episode: bool  # If so, an episode can be played again from its seed.
    seeds_each_start: bool  # Whether `start`, at least, gives each environment its own seed.
    spec: EnvSpec | None

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        """Resets all. `seed(i)` gives the seed of environment i's next episode."""

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome: ...

    def example(self) -> Env | None:
        """One environment in this process, for its functions and its spec."""

    def layers(self) -> list[Any]:
        """One environment's wrappers and itself, from the outside in, a VectorEnv's included."""

    def close(self) -> None: ...


def layers_of(env: Any) -> list[Any]:
    """`env`, a VectorEnv too, and all that it wraps, from the outside in."""
    is_wrapper = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *layers_of(env.env)] if is_wrapper else [env]


def with_rows(arrays: Arrays, rows: np.ndarray, values: Arrays) -> Arrays:
    """A copy of `arrays` in which `rows` hold `values`."""
    changed = {name: array.copy() for name, array in arrays.items()}
    for name, array in changed.items():
        array[rows] = values[name]
    return changed


def snapshot(value: Any) -> Any:
    """A copy of the containers in what an environment gave, which it may change in place later."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, _NUMBERS):
        return value
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([snapshot(item) for item in value])
    return copy.copy(value) if isinstance(value, _CONTAINERS) else value


def succeeded(info: Info) -> bool:
    """What the last step's info says. Several flags must all be set, and NaN or None is not."""
    return next((_is_set(info[key], key) for key in SUCCESS_KEYS if key in info), False)


def _is_set(value: Any, key: str) -> bool:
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
