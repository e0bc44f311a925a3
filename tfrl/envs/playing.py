"""One environment, played step by step in its own terms, to be watched or recorded."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from tfrl.envs.groups import Env, EpisodeSeeds, Info, layers_of, snapshot
from tfrl.envs.randomness import own_randomness
from tfrl.envs.watching import watched

STEP_LIMIT = 30_000  # For environments that declare none.


class Moment(NamedTuple):
    """What a step led to. After a reset, `action` is None."""

    seed: int
    action: Any
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Info


def declared_limit(layers: list[Any]) -> int | None:
    """The steps after which an environment is known to end its episodes."""
    for layer in layers:
        if isinstance(layer, gym.wrappers.TimeLimit):
            return int(layer._max_episode_steps)
        if type(layer).__module__.startswith("ale_py."):  # It counts frames itself.
            return STEP_LIMIT
    return getattr(layers[0].spec, "max_episode_steps", None)


def step_limit(layers: list[Any]) -> int:
    return max(STEP_LIMIT, declared_limit(layers) or 0)


def play(policy: Any, env: Env, episodes: int, root: tuple[int, ...]) -> Iterator[Moment]:
    """`policy` is an agent, an export, a client, or a function from observation to action."""
    with own_randomness(root):
        yield from _moments(policy, env, episodes, root)


def _moments(policy: Any, env: Env, episodes: int, root: tuple[int, ...]) -> Iterator[Moment]:
    is_function = not hasattr(policy, "_layouts")
    if not is_function:
        observations, actions = policy._layouts()
        observations.check(env.observation_space)
        actions.check(env.action_space)
    seeds, limit = EpisodeSeeds(root, [0], 1), step_limit(layers_of(env))
    for _ in range(episodes):
        seed, state = seeds(0), None
        observation, info = watched("`reset` of the environment", env.reset, seed=seed)
        yield Moment(seed, None, copy.deepcopy(observation), math.nan, False, False, snapshot(info))
        for step in itertools.count(1):
            if is_function:
                action = copy.deepcopy(policy(copy.deepcopy(observation)))
            else:
                arrays, state = policy._checked_step(observations.stack([observation]), state, True)
                action = actions.split(arrays)[0]
            result = watched("`step` of the environment", env.step, copy.deepcopy(action))
            observation, reward, terminated, truncated, info = result
            ending = bool(terminated), bool(truncated) or step == limit
            yield Moment(
                seed,
                action,
                copy.deepcopy(observation),
                float(np.asarray(reward).item()),
                *ending,
                snapshot(info),
            )
            if any(ending):
                break
