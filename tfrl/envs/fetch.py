"""A spec from which `gymnasium.make` rebuilds a Fetch task with another `distance_threshold`."""

import dataclasses

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from tfrl.envs.groups import Env

_DEFAULT_THRESHOLD = 0.05


def spec_with_threshold(spec: EnvSpec, env: Env) -> EnvSpec:
    """Adds the threshold to `spec`. Fetch rejects it as a keyword, so its own spec lacks it."""
    entry_point = str(spec.entry_point)
    if not entry_point.startswith("gymnasium_robotics.envs.fetch."):
        return spec
    threshold = float(env.unwrapped.get_wrapper_attr("distance_threshold"))
    if threshold == _DEFAULT_THRESHOLD:
        return spec
    kwargs = spec.kwargs | {"task": entry_point, "distance_threshold": threshold}
    return dataclasses.replace(spec, entry_point=f"{__name__}:make", kwargs=kwargs)


def make(task: str, distance_threshold: float, **kwargs: object) -> Env:
    """Recorded datasets name this function as their entry point: do not move or rename it."""
    env = load_env_creator(task)(**kwargs)
    assert isinstance(env, gym.Env)
    env.set_wrapper_attr("distance_threshold", distance_threshold)
    return env
