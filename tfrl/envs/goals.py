"""Calling a goal environment's compute_reward and compute_terminated, batched where possible."""

import warnings
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import numpy.typing as npt

from tfrl.envs.groups import Env, Info
from tfrl.errors import TfrlError, warn


class InfoBatch:
    """A batch of infos in both usual forms: `infos[3]` is a dict, `infos["cost"]` an array."""

    def __init__(self, infos: np.ndarray) -> None:
        self._infos = infos

    def __len__(self) -> int:
        return len(self._infos)

    def __iter__(self) -> Iterator[Info]:
        return iter(self._infos)

    def __getitem__(self, key: str | slice | int | np.ndarray) -> Info | np.ndarray:
        if isinstance(key, str):
            return np.array([info[key] for info in self._infos])
        return self._infos[key]


_GoalCallable = Callable[[np.ndarray, np.ndarray, Info | InfoBatch], npt.ArrayLike]


class GoalFunction:
    """Calls `f(achieved_goal, desired_goal, info)` row by row, until `try_batches` succeeds."""

    def __init__(self, function: _GoalCallable, name: str) -> None:
        self._function, self.name = function, name
        self.takes_batches = False

    def __call__(self, achieved: np.ndarray, desired: np.ndarray, infos: np.ndarray) -> np.ndarray:
        # Copies, as the function may work in place.
        achieved, desired = achieved.copy(), desired.copy()
        if self.takes_batches and len(infos) > 1:
            return self._on_batch(achieved, desired, infos)
        try:
            answers = list(map(self._function, achieved, desired, infos, strict=True))
            return np.array(answers, np.float64).reshape(len(infos))
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise TfrlError(
                f"{self.name}(achieved_goal, desired_goal, info) must return one number for one "
                f"pair of goals and the info that `step` returned, but it failed with {error!r}."
            ) from error

    def _on_batch(self, achieved: np.ndarray, desired: np.ndarray, infos: np.ndarray) -> np.ndarray:
        answers = self._function(achieved, desired, InfoBatch(infos))
        return np.asarray(answers, np.float64).reshape(len(infos))

    def try_batches(self, achieved: np.ndarray, desired: np.ndarray, infos: np.ndarray) -> bool:
        """Switches to batched calls if they match the row-by-row results on these goals."""
        expected = self(achieved, desired, infos)
        try:
            with warnings.catch_warnings(action="ignore"):
                answers = self._on_batch(achieved.copy(), desired.copy(), infos)
        except Exception:  # Code written for one goal can fail on a batch in any way.
            return False
        self.takes_batches = bool(same_reward(answers, expected).all())
        return self.takes_batches


def same_reward(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equality up to float32 rounding, at whatever scale the rewards have."""
    scale = np.abs(b[np.isfinite(b)]).max(initial=0.0)
    return np.asarray(np.isclose(a, b, rtol=1e-4, atol=1e-5 * scale, equal_nan=True))


class GoalRules:
    """What hindsight replay needs of an environment: compute_reward, and any compute_terminated."""

    def __init__(
        self,
        compute_reward: _GoalCallable,
        compute_terminated: _GoalCallable | None = None,
    ) -> None:
        self.reward = GoalFunction(compute_reward, "compute_reward")
        self.terminated: GoalFunction | None = None  # Set by `calibrate` if it depends on the goal.
        self._compute_terminated = compute_terminated
        self.calibrated = False

    @classmethod
    def of(cls, env: Env | None) -> GoalRules:
        if env is None or not env.has_wrapper_attr("compute_reward"):
            raise TfrlError(
                "Hindsight replay needs the environment's method compute_reward(achieved_goal, "
                "desired_goal, info), and found none. Add it, or pass hindsight=None."
            )
        has_ending = env.has_wrapper_attr("compute_terminated")
        ending = env.get_wrapper_attr("compute_terminated") if has_ending else None
        return cls(env.get_wrapper_attr("compute_reward"), ending)

    def calibrate(self, achieved: np.ndarray, desired: np.ndarray, infos: np.ndarray) -> None:
        """Tests whether the functions accept batches, on pairs of goals both near and far apart."""
        self.calibrated = True
        if not self.reward.try_batches(achieved, desired, infos):
            warn(
                "compute_reward fails on a batch of goals, or gives different results than row by "
                "row, so it will be called row by row, which is slower. To fix that, let it take "
                "goals with a leading batch axis, as in np.linalg.norm(a - b, axis=-1)."
            )
        if self._compute_terminated is None:
            return
        ending = GoalFunction(self._compute_terminated, "compute_terminated")
        try:
            asked, met = ending(achieved, desired, infos), ending(achieved, achieved, infos)
        except NotImplementedError, TfrlError:  # GoalEnv's stub, or an unrelated method.
            return
        if not np.array_equal(asked, met):  # One that ignores the goal is of no use here.
            ending.try_batches(achieved, desired, infos)
            self.terminated = ending

    def get_state(self) -> dict[str, bool]:
        """For each function in use, whether it takes batches."""
        functions = [self.reward, self.terminated] if self.calibrated else []
        return {one.name: one.takes_batches for one in functions if one}

    def set_state(self, state: Mapping[str, bool]) -> None:
        self.calibrated = bool(state)
        if "compute_terminated" in state and self._compute_terminated:
            self.terminated = GoalFunction(self._compute_terminated, "compute_terminated")
        for function in filter(None, [self.reward, self.terminated]):
            function.takes_batches = state.get(function.name, False)
