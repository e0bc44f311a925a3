"""Several environments stepped as one: the only code that knows about resetting."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from tfrl.envs.layout import ActionLayout, ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import TfrlError
from tfrl.runtime import usable_cores

Env = gym.Env[Any, Any]
EnvLike = str | Callable[[], Any] | Env | VectorEnv[Any, Any, Any]
Info = dict[str, Any]

_OLD_GYM = (
    "This environment follows the old Gym interface: {}. Port it to Gymnasium, where "
    "`reset(seed=, options=)` returns (observation, info) and `step` returns (observation, "
    "reward, terminated, truncated, info), or wrap it with shimmy.GymV21CompatibilityV0."
)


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

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: Callable[[int], int]
    ) -> Arrays:
        """Resets all. `seed(i)` gives the seed of environment i's next episode."""

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome: ...

    def example(self) -> Env | None:
        """One environment in this process, for its functions and its spec."""

    def close(self) -> None: ...


def is_live(env: EnvLike) -> bool:
    """Whether `env` is an instance, which belongs to the caller and cannot be copied."""
    return isinstance(env, gym.Env | VectorEnv)


def as_recipe(env: EnvLike) -> EnvRecipe | None:
    if isinstance(env, str):
        return EnvRecipe(env)
    return env if isinstance(env, EnvRecipe) else None


def open_envs(env: EnvLike, count: int, threaded: bool = False) -> EnvGroup:
    """`count` environments from an id or a factory; an instance is taken as it is."""
    factory = as_recipe(env) or env
    if is_live(env) or not callable(factory):
        return _group([env], owned=False)
    made = [factory()]
    if isinstance(made[0], gym.Env):
        made += [factory() for _ in range(count - 1)]
        if len({id(one.unwrapped) for one in made}) < len(made):
            raise TfrlError(
                "The factory returned the same environment twice. Let it make a new one each "
                "time it is called, or pass the environment itself."
            )
    return _group(made, owned=True, threads=min(count, usable_cores()) if threaded else 1)


def _group(envs: list[Any], owned: bool, threads: int = 1) -> EnvGroup:
    first = envs[0]
    if isinstance(first, VectorEnv):
        return VectorGroup(first, owned)
    if isinstance(first, gym.Env):
        return LocalGroup(envs, owned, threads)
    if hasattr(first, "step") and hasattr(first, "reset"):
        raise TfrlError(_OLD_GYM.format(f"{type(first).__name__} is no gymnasium.Env"))
    raise TfrlError(
        "Expected a Gymnasium id, a gymnasium.Env, a VectorEnv, or a function that makes one; "
        f"got {first!r}."
    )


class LocalGroup:
    """Plain environments, in turn or in threads. Each episode is reset with a seed of its own."""

    def __init__(self, envs: Sequence[Env], owned: bool, threads: int) -> None:
        self._envs, self._owned = envs, owned
        self._helpers = threads - 1  # The caller's thread works too.
        self._pool = ThreadPoolExecutor(threads, "tfrl-envs")
        self.size = len(envs)
        try:
            self.observation_space = envs[0].observation_space
            self.action_space = envs[0].action_space
        except AttributeError as error:
            raise TfrlError(f"An environment must set both its spaces: {error}.") from None
        try:
            inspect.signature(envs[0].unwrapped.reset).bind(seed=0)
        except TypeError:
            raise TfrlError(_OLD_GYM.format("its `reset` takes no seed")) from None

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: Callable[[int], int]
    ) -> Arrays:
        self._observations, self._actions, self._seed = observations, actions, seed
        self._current = observations.stack([self._reset(row) for row in range(self.size)])
        return self._current

    def _reset(self, row: int) -> Any:
        result = self._envs[row].reset(seed=self._seed(row))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TfrlError(_OLD_GYM.format("its `reset` returns no info"))
        return result[0]

    def _step(self, row: int, action: Any) -> tuple[Any, ...]:
        try:
            observation, reward, terminated, truncated, info = self._envs[row].step(action)
        except ValueError as error:  # Raised here, or earlier by a wrapper such as TimeLimit.
            if "expected 5, got 4" in str(error):
                raise TfrlError(_OLD_GYM.format("its `step` returns four values")) from None
            raise
        return observation, reward, terminated, truncated, _snapshot(info)

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        rows, singles = np.flatnonzero(active), self._actions.split(actions)
        results: list[Any] = [None] * len(rows)
        queue = iter(list(enumerate(rows)))

        def work() -> None:
            for place, row in queue:
                results[place] = self._step(row, singles[row])

        helpers = [self._pool.submit(work) for _ in range(self._helpers)]
        try:
            work()
        finally:
            for helper in helpers:
                helper.result()
        raw, rewards, terminations, truncations, infos = zip(*results, strict=True)
        reached = self._observations.stack(raw)
        terminated, truncated = _column(terminations, bool), _column(truncations, bool)
        ended = rows[terminated | truncated]
        self._current = _with_rows(self._current, rows, reached)
        if len(ended):
            fresh = self._observations.stack([self._reset(row) for row in ended])
            self._current = _with_rows(self._current, ended, fresh)
        reward = _column(rewards, np.float64)
        return Outcome(rows, reached, reward, terminated, truncated, list(infos), self._current)

    def example(self) -> Env:
        return self._envs[0]

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        if self._owned:
            for env in self._envs:
                env.close()


class VectorGroup:
    """A Gymnasium VectorEnv, in any of its autoreset modes."""

    def __init__(self, env: VectorEnv[Any, Any, Any], owned: bool) -> None:
        self._env, self._owned = env, owned
        self._spare: Env | None = None
        self.size = env.num_envs
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        # The attribute comes first: `metadata` can be shared with other instances of the task.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: Callable[[int], int]
    ) -> Arrays:
        self._observations, self._actions = observations, actions
        self._resetting = np.zeros(self.size, bool)
        return observations.batch(self._env.reset(seed=seed(0))[0])

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        raw, reward, terminated, truncated, info = self._env.step(self._actions.batch(actions))
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended = np.flatnonzero(terminated | truncated)
        rows = np.flatnonzero(active & ~self._resetting)
        infos = [_info_of(info, row) for row in range(self.size)]
        reached = observation = self._observations.batch(raw)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = terminated | truncated
        elif len(ended) and self._mode == AutoresetMode.SAME_STEP:
            final = self._observations.stack([info["final_obs"][row] for row in ended])
            reached = _with_rows(observation, ended, final)
            for row in ended:
                infos[row] = infos[row].get("final_info", {})
        elif len(ended):
            raw, _ = self._env.reset(options={"reset_mask": terminated | truncated})
            observation = self._observations.batch(raw)
        return Outcome(
            rows,
            {name: array[rows] for name, array in reached.items()},
            np.asarray(reward, np.float64)[rows],
            terminated[rows],
            truncated[rows],
            [_snapshot(infos[row]) for row in rows],
            observation,
        )

    def example(self) -> Env | None:
        inner: Any = self._env.unwrapped
        if hasattr(inner, "envs"):
            return inner.envs[0]  # type: ignore[no-any-return]
        if self._spare is None and hasattr(inner, "env_fns"):  # The others are in subprocesses.
            self._spare = inner.env_fns[0]()
            self._spare.reset(seed=0)
        return self._spare

    def close(self) -> None:
        if self._spare is not None:
            self._spare.close()
        if self._owned:
            self._env.close()


def _column(values: Sequence[Any], dtype: type) -> np.ndarray:
    """One number an environment. Arrays of one element count as numbers."""
    try:
        return np.array([np.asarray(value).item() for value in values], dtype)
    except (TypeError, ValueError):
        raise TfrlError(
            f"`step` must return single numbers for reward, terminated and truncated; got "
            f"{values[0]!r}."
        ) from None


def _with_rows(arrays: Arrays, rows: np.ndarray, values: Arrays) -> Arrays:
    """A copy of `arrays` in which `rows` hold `values`."""
    changed = {name: array.copy() for name, array in arrays.items()}
    for name, array in changed.items():
        array[rows] = values[name]
    return changed


def _info_of(info: Info, row: int) -> Info:
    """One environment's part of a vector environment's info, where `_key` masks `key`."""
    return {
        key: _info_of(value, row) if isinstance(value, dict) else value[row]
        for key, value in info.items()
        if f"_{key}" in info and info[f"_{key}"][row]
    }


def _snapshot(value: Any) -> Any:
    """A copy of the containers in an info, which an environment may change in place later."""
    if isinstance(value, dict):
        return {key: _snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_snapshot(item) for item in value]
    return copy.copy(value) if isinstance(value, np.ndarray | set) else value
