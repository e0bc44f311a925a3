"""Building a group of environments from an id, a factory or an instance."""

from collections.abc import Callable, Sequence
from typing import Literal

import gymnasium as gym
from gymnasium.vector import VectorEnv

from tfrl.envs.groups import Env, EnvGroup, SingleOrVectorEnv, wrapper_stack
from tfrl.envs.local import OLD_GYM, LocalGroup
from tfrl.envs.making import EnvRecipe
from tfrl.envs.pool import Pool, PoolEnv
from tfrl.envs.processes import ProcessGroup
from tfrl.envs.threads import ThreadGroup
from tfrl.envs.vector import VectorGroup
from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import TfrlError
from tfrl.runtime import usable_cores

EnvLike = str | Callable[[], SingleOrVectorEnv] | SingleOrVectorEnv
Vectorization = Literal["serial", "threads", "processes"]

_MAX_EVALUATION_ENVS = 5  # Enough to amortise the cost of a call to the policy.
_SIMULATORS = ("gymnasium", "gymnasium_robotics", "ale_py", "tfrl")  # Many can be open at once.


def is_env_instance(env: EnvLike | None) -> bool:
    """Whether `env` is an instance, which belongs to the caller and cannot be copied."""
    return isinstance(env, gym.Env | VectorEnv)


def as_recipe(env: EnvLike | None) -> EnvRecipe | None:
    if isinstance(env, str):
        return EnvRecipe(env)
    return env if isinstance(env, EnvRecipe) else None


def open_envs(env: EnvLike, count: int, mode: Vectorization = "serial") -> EnvGroup:
    """`count` environments from an id or a factory; an instance is used as it is."""
    return _open(env, lambda first: count, mode, for_evaluation=False)


def open_alone(env: EnvLike) -> EnvGroup:
    """What one call of the factory makes, or the instance."""
    factory = as_recipe(env) or env
    if is_env_instance(env) or not callable(factory):
        return _group(env, owned=False)
    return _group(_make(factory), owned=True)


def open_for_evaluation(
    env: EnvLike, episodes: int, num_envs: int | None, mode: Vectorization = "serial"
) -> EnvGroup:
    """Opens environments for evaluation: at most `num_envs`, the number that training used.

    There may be no more robots or licences than that. None counts as one. Only the ids of
    Gymnasium's own simulators always get several.
    """

    def count(first: Env) -> int:
        packages = {type(layer).__module__.partition(".")[0] for layer in wrapper_stack(first)}
        is_simulator = as_recipe(env) is not None and packages.issubset(_SIMULATORS)
        return min(
            episodes, _MAX_EVALUATION_ENVS, _MAX_EVALUATION_ENVS if is_simulator else num_envs or 1
        )

    return _open(env, count, mode, for_evaluation=True)


def _open(
    env: EnvLike, how_many: Callable[[Env], int], mode: Vectorization, for_evaluation: bool
) -> EnvGroup:
    factory = as_recipe(env) or env
    if is_env_instance(env) or not callable(factory):
        return _group(env, False, for_evaluation)
    group = _group(_make(factory), True, for_evaluation)
    if not isinstance(group, LocalGroup):
        return group
    first = group.example()
    if isinstance(first, PoolEnv):  # Without wrappers, so EnvPool can step all copies at once.
        return VectorGroup(Pool(first, how_many(first)), True, for_evaluation)
    made = [first]

    def make() -> Env:
        another = _make(factory)
        if not isinstance(another, gym.Env):
            raise TfrlError(
                f"The factory returned a gymnasium.Env and then {another!r}. Let it make a new "
                "environment each time it is called."
            )
        made.append(another)
        return another

    count = how_many(first)
    workers = min(count, usable_cores())
    if mode == "processes":
        return ProcessGroup(group, factory, count, workers)
    if mode == "threads" and workers > 1:
        group = ThreadGroup(first, make, count, workers)
    try:
        while group.size < count:
            group.add(make())
        check_distinct(made)
    except BaseException:
        group.close()
        raise
    return group


def check_distinct(envs: Sequence[Env]) -> None:
    if len({id(one.unwrapped) for one in envs}) < len(envs):
        raise TfrlError(
            "The factory returned the same environment twice. Let it make a new one each "
            "time it is called, or pass the environment itself."
        )


def _make(factory: Callable[[], object]) -> object:
    return call_with_watchdog("the environment's factory", factory)


def _group(first: object, owned: bool, for_evaluation: bool = False) -> EnvGroup:
    if isinstance(first, VectorEnv):
        return VectorGroup(first, owned, for_evaluation)
    if isinstance(first, gym.Env):
        return LocalGroup([first], owned)
    if hasattr(first, "step") and hasattr(first, "reset"):
        raise TfrlError(OLD_GYM.format(f"{type(first).__name__} is not a gymnasium.Env"))
    raise TfrlError(
        "Expected a Gymnasium id, a gymnasium.Env, a VectorEnv, or a function that makes one; "
        f"got {first!r}."
    )
