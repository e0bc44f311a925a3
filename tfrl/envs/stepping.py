"""Running a policy in one environment step by step, on its raw observations."""

import copy
import inspect
import itertools
import math
import os
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, EpisodeSeeds, Info, SingleOrVectorEnv, snapshot, wrapper_stack
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.mask_reading import Observer, mask_method
from tfrl.envs.masks import MASK, MASK_METHOD
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.envs.spaces import Arrays
from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import TfrlError
from tfrl.settings import signature_of

STEP_LIMIT = 30_000  # For environments that declare none.
_REQUIRED = inspect.Parameter.empty


@runtime_checkable
class BatchPolicy(Protocol):
    """An agent, an export or a client."""

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]: ...

    def _checked_step(
        self, observation: Arrays, state: Arrays | None, deterministic: bool
    ) -> tuple[Arrays, Arrays]: ...


class Controller(Protocol):
    """The user's own object, which gives an action for an observation."""

    @property
    def act(self) -> Callable[..., object]: ...


PolicyLike = BatchPolicy | Controller | Callable[..., object]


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
    policy: PolicyLike,
    env: Env,
    episodes: int,
    root: tuple[int, ...],
    *,
    seeds: Sequence[int] | None = None,
    options: Mapping[str, object] | None = None,
) -> Iterator[StepResult]:
    """Yields each reset and step as it happens. `root` seeds the episodes, unless `seeds` does."""
    player = _Batches(policy, env) if isinstance(policy, BatchPolicy) else _Function(policy, env)
    starts = EpisodeSeeds(root, [0], 1, seeds, options)
    with seeded_global_rngs(root):
        for _ in range(episodes):
            yield from _episode(player, env, starts(0), starts.reset_keywords())


class _Batches:
    """Gives a policy its mask, and carries its state through each episode."""

    def __init__(self, policy: BatchPolicy, env: Env) -> None:
        observations, self._actions = policy._layouts()
        observations.acting.check(env.observation_space)
        self._actions.check(env.action_space)
        self._policy, self._observer = policy, Observer(observations.acting, self._actions, env)
        self._state: Arrays | None = None

    def __call__(self, observation: object, info: Info, is_first: bool) -> object:
        if is_first:
            seen, self._state = self._observer.first(observation, info), None
        else:
            seen = self._observer.next(observation, info, False, False)
        actions, self._state = self._policy._checked_step(seen, self._state, True)
        return self._actions.split(actions)[0]


class _Function:
    """Gives a function copies of the raw observations, and leaves its actions as they are."""

    def __init__(self, policy: object, env: Env) -> None:
        self._act, self._reset = as_function(policy), getattr(policy, "reset", None)
        self._ask = mask_method(env) if takes_mask(self._act) else None

    def __call__(self, observation: object, info: Info, is_first: bool) -> object:
        if is_first and callable(self._reset):
            self._reset()
        named = {MASK: self._mask(observation, info)} if self._ask else {}
        action = self._act(copy.deepcopy(observation), **copy.deepcopy(named))
        if action is None:
            raise TfrlError("The policy's function returned None. It must return an action.")
        return copy.deepcopy(action)

    def _mask(self, observation: object, info: Info) -> object:
        own = observation.get(MASK) if isinstance(observation, Mapping) else None
        mask = info.get(MASK) if own is None else own
        if mask is None and self._ask:
            mask = self._ask()
        if mask is None and signature_of(self._act).parameters[MASK].default is _REQUIRED:
            raise TfrlError(
                f"The policy's function takes `{MASK}`, but the environment gives none. Give it "
                f'as info["{MASK}"] in both `reset` and `step`, or from a method {MASK_METHOD}().'
            )
        return mask


def as_function(policy: object) -> Callable[..., object]:
    """A function as it is, or the `act` method of an object."""
    function = getattr(policy, "act", policy)
    if isinstance(policy, str | os.PathLike):
        raise TfrlError(f"{policy!r} is no policy. To open a stored one: tfrl.load({policy!r})")
    if isinstance(policy, type):
        raise TfrlError(f"{policy.__name__} is a class. The policy must be an instance of it.")
    if not callable(function):
        raise TfrlError(
            "A policy is an agent, a result of `tfrl.load`, a function from one observation to "
            f"one action, or an object with such a method `act`; got {reprlib.repr(policy)}."
        )
    return function


def takes_mask(function: Callable[..., object]) -> bool:
    try:
        return MASK in signature_of(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False


def _episode(
    player: _Batches | _Function, env: Env, seed: int, keywords: Mapping[str, object]
) -> Iterator[StepResult]:
    limit = step_limit(wrapper_stack(env))
    reset: Callable[..., tuple[object, Info]] = env.reset
    observation, info = call_with_watchdog(
        "`reset` of the environment", reset, seed=seed, **keywords
    )
    yield StepResult(seed, None, copy.deepcopy(observation), math.nan, False, False, snapshot(info))
    for step in itertools.count(1):
        action = player(observation, info, step == 1)
        result = call_with_watchdog("`step` of the environment", env.step, copy.deepcopy(action))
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
