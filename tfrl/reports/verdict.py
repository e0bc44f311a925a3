"""Diagnosing a run: whether it beat the baselines, why not, and whether it is still improving."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

_STANDARD_ERRORS = 2  # A larger difference is significant.
_MIN_GAIN = 0.03  # As a fraction of the latest scores' lead over the better baseline.
History = Mapping[str, Sequence[float]]


def _rounded(value: float, digits: int) -> str:
    """To that many significant digits: 330, where the format `.2g` gives 3.3e+02."""
    return f"{float(f'{value:.{digits}g}'):g}"


@dataclasses.dataclass(frozen=True)
class Score:
    """What `evaluate` returns, with the number of `episodes`."""

    logs: Mapping[str, float]

    @property
    def episodes(self) -> int:
        return int(self.logs["episodes"])

    def mean(self, key: str) -> float:
        return self.logs.get(key, 0.0)

    def variance(self, key: str) -> float:
        """The squared standard error of that mean."""
        if key == "success_rate":
            return self.mean(key) * (1 - self.mean(key)) / self.episodes
        return self.logs["episode_return_std"] ** 2 / self.episodes

    def beats(self, other: Score) -> bool:
        return any(
            self.mean(key) - other.mean(key)
            > _STANDARD_ERRORS * math.sqrt(self.variance(key) + other.variance(key))
            for key in ("episode_return", "success_rate")
        )

    def __str__(self) -> str:
        success = self.logs.get("success_rate")
        text = f"return {_rounded(self.mean('episode_return'), 4)}"
        text += f" ± {_rounded(math.sqrt(self.variance('episode_return')), 2)}"
        text += "" if success is None else f", success {success:.2f}"
        return f"{text} ({self.episodes} episodes)"


@dataclasses.dataclass(frozen=True)
class Verdict:
    policy: Score
    random: Score
    idle: Score
    history: History

    @property
    def has_learned(self) -> bool:
        return self.policy.beats(self.random) and self.policy.beats(self.idle)

    def is_improving(self) -> bool | None:
        """Whether the last third of the validations beat the third before. None for too few."""
        successes = np.array(self.history.get("val_success_rate", [0]))
        key = "success_rate" if successes.any() else "episode_return"
        scores = np.array(self.history[f"val_{key}"])
        if not (third := len(scores) // 3):
            return None
        before, latest = scores[-2 * third : -third].mean(), scores[-third:].mean()
        learned = latest - max(self.random.mean(key), self.idle.mean(key))
        return bool(latest - before > _MIN_GAIN * abs(learned))

    def likely_cause(self) -> str:
        """The most likely reason why the policy does not beat the baselines."""
        history = self.history
        if "episode_return" not in history:
            return "It learned from data, which may lack good actions, or be of another task."
        returns, stds = (np.array(history[f"episode_return{end}"]) for end in ("", "_std"))
        finished = ~np.isnan(returns)
        if not finished.any():
            return "No training episode ended. Give it more steps, or the task a time limit."
        if not np.ptp(returns[finished]) and not stds[finished].any():
            return (
                f"Every training episode had the return {returns[finished][0]:g}, so there was "
                "nothing to learn from. Check the reward. If it is sparse, reward progress too, "
                "start some episodes near the goal, or give demonstrations."
            )
        if self.is_improving():
            return "Its validation score was rising, so it most likely needs more steps."
        if "success_rate" in history and not np.nan_to_num(history["success_rate"]).any():
            return (
                "No training episode succeeded, so exploration has not found the goal. Start some "
                "episodes near it, reward progress, or give demonstrations."
            )
        if self.policy.beats(self.random):
            return (
                "It does no better than doing nothing, which may be what it has settled for. "
                "Lower the action penalty, or raise the reward for progress."
            )
        if self.random.beats(self.policy) and returns[finished][-1] > self.policy.mean(
            "episode_return"
        ):
            return (
                "It does better while it explores, so without noise it may be stuck in a loop. "
                "Check that the observation tells apart the states that need different actions."
            )
        return (
            "The reward varies, but the policy has found no way to raise it. Check that the "
            "observation holds all that the reward depends on, or give it more steps."
        )
