"""Several environments stepped as one. Groups are the only code that knows about resetting."""

import copy
import dataclasses
import secrets
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, Space
from tfrl.settings import whole_number

Env = gym.Env[Any, Any]
Info = dict[str, Any]
_NUMBERS = (float, int, np.number)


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

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        """Resets all. `seed(i)` gives the seed of environment i's next episode."""

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome: ...

    def example(self) -> Env | None:
        """One environment in this process, for its functions and its spec."""

    def close(self) -> None: ...


def layers(env: Any) -> list[Any]:
    """`env`, a VectorEnv too, and all that it wraps, from the outside in."""
    is_wrapper = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper)
    return [env, *layers(env.env)] if is_wrapper else [env]


def with_rows(arrays: Arrays, rows: np.ndarray, values: Arrays) -> Arrays:
    """A copy of `arrays` in which `rows` hold `values`."""
    changed = {name: array.copy() for name, array in arrays.items()}
    for name, array in changed.items():
        array[rows] = values[name]
    return changed


def snapshot(value: Any) -> Any:
    """A copy of the containers in an info, which an environment may change in place later."""
    if isinstance(value, _NUMBERS):
        return value
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    return copy.copy(value) if isinstance(value, np.ndarray | set) else value
