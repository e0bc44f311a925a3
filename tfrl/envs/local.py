"""Plain environments in this process."""

import inspect
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, EpisodeSeeds, Outcome, snapshot, with_rows
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError

OLD_GYM = (
    "This environment follows the old Gym interface: {}. Port it to Gymnasium, where "
    "`reset(seed=, options=)` returns (observation, info) and `step` returns (observation, "
    "reward, terminated, truncated, info), or wrap it with shimmy.GymV21CompatibilityV0."
)
_PLAIN = frozenset((bool, int, float, np.bool_, np.float32, np.float64))


class LocalGroup:
    """Plain environments, in turn or in threads. Each episode is reset with a seed of its own."""

    seeds_each_episode = True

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
            raise TfrlError(OLD_GYM.format("its `reset` takes no seed")) from None

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        self._observations, self._actions, self._seed = observations, actions, seed
        self._current = observations.stack([self._reset(row) for row in range(self.size)])
        return self._current

    def _reset(self, row: int) -> Any:
        result = self._envs[row].reset(seed=self._seed(row))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TfrlError(OLD_GYM.format("its `reset` returns no info"))
        return result[0]

    def _step(self, row: int, action: Any) -> tuple[Any, ...]:
        try:
            observation, reward, terminated, truncated, info = self._envs[row].step(action)
        except ValueError as error:  # Raised here, or earlier by a wrapper such as TimeLimit.
            if "expected 5, got 4" in str(error):
                raise TfrlError(OLD_GYM.format("its `step` returns four values")) from None
            raise
        return observation, reward, terminated, truncated, snapshot(info)

    def _step_in_threads(self, rows: list[int], actions: list[Any]) -> list[Any]:
        results: list[Any] = [None] * len(rows)
        queue = iter(list(enumerate(rows)))

        def work() -> None:
            for place, row in queue:
                results[place] = self._step(row, actions[row])

        helpers = [self._pool.submit(work) for _ in range(self._helpers)]
        try:
            work()
        finally:
            for helper in helpers:
                helper.result()
        return results

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        rows, singles = active.nonzero()[0], self._actions.split(actions)
        if self._helpers:
            results = self._step_in_threads(rows.tolist(), singles)
        else:
            results = [self._step(row, singles[row]) for row in rows.tolist()]
        raw, rewards, terminations, truncations, infos = zip(*results, strict=True)
        reached = self._observations.stack(raw)
        terminated, truncated = _column(terminations, bool), _column(truncations, bool)
        is_whole = len(rows) == self.size
        self._current = reached if is_whole else with_rows(self._current, rows, reached)
        if any(terminations) or any(truncations):
            ended = rows[terminated | truncated]
            fresh = self._observations.stack([self._reset(row) for row in ended])
            self._current = with_rows(self._current, ended, fresh)
        reward = _column(rewards, np.float64)
        return Outcome(rows, reached, reward, terminated, truncated, list(infos), self._current)

    def example(self) -> Env:
        return self._envs[0]

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        if self._owned:
            for env in self._envs:
                env.close()


def _column(values: Sequence[Any], dtype: type) -> np.ndarray:
    """One number an environment. Arrays of one element count as numbers."""
    try:
        if _PLAIN.issuperset(map(type, values)):
            return np.array(values, dtype)
        return np.array([np.asarray(value).item() for value in values], dtype)
    except (TypeError, ValueError):
        raise TfrlError(
            f"`step` must return single numbers for reward, terminated and truncated; got "
            f"{values[0]!r}."
        ) from None
