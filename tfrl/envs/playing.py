"""One environment, played step by step in its own terms, to be watched or recorded."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfrl.envs.groups import Env, EpisodeSeeds, Info, snapshot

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


def step_limit(env: Env | None) -> int:
    return max(STEP_LIMIT, getattr(getattr(env, "spec", None), "max_episode_steps", None) or 0)


def play(policy: Any, env: Env, episodes: int, root: tuple[int, ...]) -> Iterator[Moment]:
    """`policy` is an agent, an export, a client, or a function from observation to action."""
    is_function = not hasattr(policy, "_layouts")
    if not is_function:
        observations, actions = policy._layouts()
        observations.check(env.observation_space)
        actions.check(env.action_space)
    seeds = EpisodeSeeds(root, [0], 1)
    for _ in range(episodes):
        seed, state = seeds(0), None
        observation, info = env.reset(seed=seed)
        yield Moment(seed, None, copy.deepcopy(observation), math.nan, False, False, snapshot(info))
        for step in itertools.count(1):
            if is_function:
                action = copy.deepcopy(policy(observation))
            else:
                arrays, state = policy._checked_step(observations.stack([observation]), state, True)
                action = actions.split(arrays)[0]
            observation, reward, terminated, truncated, info = env.step(action)
            ending = bool(terminated), bool(truncated) or step == step_limit(env)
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
