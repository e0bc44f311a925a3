"""A spec from which `gymnasium.make` rebuilds a Fetch task with another `distance_threshold`."""

import dataclasses
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

_USUAL_THRESHOLD = 0.05


def spec_with_threshold(spec: EnvSpec, env: gym.Env[Any, Any]) -> EnvSpec:
    """Fetch refuses the keyword, so it is set afterwards, and the environment's spec lacks it."""
    entry_point = str(spec.entry_point)
    if not entry_point.startswith("gymnasium_robotics.envs.fetch."):
        return spec
    threshold = float(env.unwrapped.get_wrapper_attr("distance_threshold"))
    if threshold == _USUAL_THRESHOLD:
        return spec
    kwargs = spec.kwargs | {"task": entry_point, "distance_threshold": threshold}
    return dataclasses.replace(spec, entry_point=f"{__name__}:make", kwargs=kwargs)


def make(task: str, distance_threshold: float, **kwargs: Any) -> gym.Env[Any, Any]:
    """Recordings name this function, so it has to stay where it is."""
    env = load_env_creator(task)(**kwargs)
    assert isinstance(env, gym.Env)
    env.set_wrapper_attr("distance_threshold", distance_threshold)
    return env
