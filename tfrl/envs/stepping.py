"""Running a policy in one environment step by step, for rendering or recording."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, EpisodeSeeds, Info, SingleOrVectorEnv, snapshot, wrapper_stack
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.envs.spaces import Arrays
from tfrl.envs.watchdog import call_with_watchdog

STEP_LIMIT = 30_000  # For environments that declare none.


@runtime_checkable
class BatchPolicy(Protocol):
    """An agent, an export or a client."""

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]: ...

    def _checked_step(
        self, observation: Arrays, state: Arrays | None, deterministic: bool
    ) -> tuple[Arrays, Arrays]: ...


PolicyLike = BatchPolicy | Callable[[Any], object]  # Or a function from observation to action.


class StepResult(NamedTuple):
    """The raw result of a `step`, or of a `reset`, for which `action` is None."""

    seed: int
    action: object
    observation: object
    reward: float
    terminated: bool
    truncated: bool
    info: Info


def declared_limit(layers: Sequence[SingleOrVectorEnv]) -> int | None:
    """The time limit that an environment declares, in steps, or None."""
    for layer in layers:
        if isinstance(layer, gym.wrappers.TimeLimit):
            return int(layer._max_episode_steps)
        if type(layer).__module__.startswith("ale_py."):  # It counts frames itself.
            return STEP_LIMIT
    return getattr(layers[0].spec, "max_episode_steps", None)


def step_limit(layers: Sequence[SingleOrVectorEnv]) -> int:
    return max(STEP_LIMIT, declared_limit(layers) or 0)


def step_episodes(
    policy: PolicyLike, env: Env, episodes: int, root: tuple[int, ...]
) -> Iterator[StepResult]:
    """Yields each reset and step as it happens. `root` seeds the episodes."""
    with seeded_global_rngs(root):
        yield from _moments(policy, env, episodes, root)


def _moments(
    policy: PolicyLike, env: Env, episodes: int, root: tuple[int, ...]
) -> Iterator[StepResult]:
    if isinstance(policy, BatchPolicy):
        observations, actions = policy._layouts()
        observations.check(env.observation_space)
        actions.check(env.action_space)

        def act(observation: object, state: Arrays | None) -> tuple[object, Arrays | None]:
            arrays, state = policy._checked_step(observations.stack([observation]), state, True)
            return actions.split(arrays)[0], state
    else:

        def act(observation: object, state: Arrays | None) -> tuple[object, Arrays | None]:
            return copy.deepcopy(policy(copy.deepcopy(observation))), None

    seeds, limit = EpisodeSeeds(root, [0], 1), step_limit(wrapper_stack(env))
    for _ in range(episodes):
        seed, state = seeds(0), None
        observation, info = call_with_watchdog("`reset` of the environment", env.reset, seed=seed)
        yield StepResult(
            seed, None, copy.deepcopy(observation), math.nan, False, False, snapshot(info)
        )
        for step in itertools.count(1):
            action, state = act(observation, state)
            result = call_with_watchdog(
                "`step` of the environment", env.step, copy.deepcopy(action)
            )
            observation, reward, terminated, truncated, info = result
            ending = bool(terminated), bool(truncated) or step == limit
            yield StepResult(
                seed,
                action,
                copy.deepcopy(observation),
                float(np.asarray(reward).item()),
                *ending,
                snapshot(info),
            )
            if any(ending):
                break
