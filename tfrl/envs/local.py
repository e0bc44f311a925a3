"""Stepping environments one after another, in this process."""

from collections.abc import Callable, Sequence
from typing import SupportsFloat

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access
from tfrl.envs.groups import (
    Env,
    EpisodeSeeds,
    Info,
    Outcome,
    SingleOrVectorEnv,
    snapshot,
    with_rows,
    wrapper_stack,
)
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.mask_reading import MaskReader, mask_method
from tfrl.envs.masks import MASK
from tfrl.envs.spaces import Arrays
from tfrl.envs.watchdog import call_with_watchdog, close_quietly
from tfrl.errors import TfrlError
from tfrl.settings import signature_of

OLD_GYM = (
    "This environment follows the old Gym interface: {}. Port it to Gymnasium, where "
    "`reset(seed=, options=)` returns (observation, info) and `step` returns (observation, "
    "reward, terminated, truncated, info), or wrap it with shimmy.GymV21CompatibilityV0."
)
_PLAIN = frozenset((bool, int, float, np.bool_, np.float32, np.float64))


class LocalGroup:
    """Steps its environments serially, and resets each episode with a seed of its own."""

    seeds_each_episode = seeds_each_start = True

    def __init__(self, envs: Sequence[Env], owned: bool, first_number: int = 0) -> None:
        """Messages number the environments from `first_number` on."""
        self._envs: list[Env] = []
        self._step_names: list[str] = []
        self._owned, self._first_number = owned, first_number
        for env in envs:
            self.add(env)
        self.spec = envs[0].spec
        try:
            self.observation_space = envs[0].observation_space
            self.action_space = envs[0].action_space
        except AttributeError as error:
            raise TfrlError(f"An environment must set both its spaces: {error}.") from None
        try:
            signature_of(envs[0].unwrapped.reset).bind(seed=0)
        except TypeError:
            raise TfrlError(OLD_GYM.format("its `reset` takes no seed")) from None

    def add(self, env: Env) -> None:
        self._step_names.append(self._name("step", len(self._envs)))
        self._envs.append(env)
        self.size = len(self._envs)

    def _name(self, method: str, row: int) -> str:
        return f"`{method}` of environment {self._first_number + row}"

    def _each[T](self, function: Callable[[int], T], rows: Sequence[int]) -> list[T]:
        return list(map(function, rows))

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        self._observations, self._actions, self._seed = observations, actions, seed
        self._all_rows, self._none_ended = np.arange(self.size), np.zeros(self.size, bool)
        self._all_rows.flags.writeable = self._none_ended.flags.writeable = False
        self._masks: MaskReader | None = None
        if observations.mask_leaf:
            self._masks = MaskReader(observations, actions, self.size, self._first_number)
        self._current = self._reset_rows(np.arange(self.size))
        return self._current

    def _stack(self, observations: Sequence[object], rows: np.ndarray) -> Arrays:
        arrays = self._observations.stack_without_mask(observations)
        if self._masks:
            arrays[MASK] = self._masks.latest[rows]
        return arrays

    def _reset_rows(self, rows: np.ndarray) -> Arrays:
        return self._stack(self._each(self._reset, rows.tolist()), rows)

    def _reset(self, row: int) -> object:
        env, keywords = self._envs[row], self._seed.reset_keywords()
        name = self._name("reset", row)
        result = call_with_watchdog(name, env.reset, seed=self._seed(row), **keywords)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TfrlError(OLD_GYM.format("its `reset` returns no info"))
        if self._masks:
            self._masks.after_reset(row, *result, mask_method(env))
        return snapshot(result[0])

    def _step(self, row: int) -> tuple[object, SupportsFloat, bool, bool, Info]:
        action = self._singles[row]
        try:
            result = call_with_watchdog(self._step_names[row], self._envs[row].step, action)
            observation, reward, terminated, truncated, info = result
        except ValueError as error:  # Raised here, or earlier by a wrapper such as TimeLimit.
            if "expected 5, got 4" in str(error):
                raise TfrlError(OLD_GYM.format("its `step` returns four values")) from None
            raise
        # Copy at once: the next `step`, even of another environment, may change them in place.
        if not _PLAIN.issuperset((type(reward), type(terminated), type(truncated))):
            reward = _number(reward)
            terminated, truncated = bool(_number(terminated)), bool(_number(truncated))
        observation = snapshot(observation) if self.size > 1 else observation
        if self._masks:
            ask = mask_method(self._envs[row])
            self._masks.after_step(row, observation, info, ask, terminated, truncated)
        return observation, reward, terminated, truncated, snapshot(info) if info else {}

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        self._singles, is_whole = self._actions.split(actions), 0 not in active.tobytes()
        rows = self._all_rows if is_whole else active.nonzero()[0]
        results = self._each(self._step, range(self.size) if is_whole else rows.tolist())
        raw, rewards, terminations, truncations, infos = zip(*results, strict=True)
        reached = self._stack(raw, rows)
        self._current = reached if is_whole else with_rows(self._current, rows, reached)
        terminated = truncated = self._none_ended if is_whole else self._none_ended[rows]
        if any(terminations) or any(truncations):
            terminated, truncated = np.array(terminations, bool), np.array(truncations, bool)
            ended = rows[terminated | truncated]
            self._current = with_rows(self._current, ended, self._reset_rows(ended))
        reward = np.array(rewards, np.float64)
        return Outcome(rows, reached, reward, terminated, truncated, list(infos), self._current)

    def access(self, access: Access, rows: Sequence[int]) -> list[object]:
        return self._each(lambda row: access.apply(wrapper_stack(self._envs[row]), row), rows)

    def example(self) -> Env:
        return self._envs[0]

    def wrapper_stack(self) -> list[SingleOrVectorEnv]:
        return wrapper_stack(self._envs[0])

    def close(self) -> None:
        self._close(range(self.size))

    def _close(self, rows: Sequence[int]) -> None:
        for row in rows if self._owned else ():
            close_quietly(self._name("close", row), self._envs[row].close)


def _number(value: object) -> float:
    """An array of one element counts as a number."""
    try:
        return float(np.asarray(value).item())
    except TypeError, ValueError:
        raise TfrlError(
            f"`step` must return single numbers for reward, terminated and truncated; got "
            f"{value!r}."
        ) from None
