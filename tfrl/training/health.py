"""Noticing early that a run has gone wrong."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from tfrl.envs.spaces import Arrays, is_finite
from tfrl.errors import TfrlError, WorkerLost, warn

_SATURATION = 0.9
_VALUE_MARGIN = 10  # Times the largest return that the rewards allow.


class NotFinite(TfrlError):
    """A NaN or an infinity, which ends the run before it can be stored."""


class OthersEnvironmentFailed(WorkerLost):
    """Every worker learns of it at the same point, so they can still save together."""


def raise_together(own: Exception | None, failed: Sequence[bool]) -> None:
    """`failed` says, by rank, whose environment has raised an error."""
    if own is not None:
        raise own
    if any(failed):
        raise OthersEnvironmentFailed(
            f"An environment of worker {failed.index(True)} failed. That one's error has the cause."
        )


def check_experience(observation: Arrays, reward: np.ndarray | None, step: int | None) -> None:
    """`step` is that of training, or None while a policy is being scored."""
    if all(map(is_finite, observation.values())) and (reward is None or is_finite(reward)):
        return
    for name, array in [*observation.items(), (None, reward)]:
        if array is not None and not is_finite(array):
            place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
            what = f"{name!r}, at index {list(place[1:])}" if name else "the reward"
            when = "While the policy was being scored" if step is None else f"At step {step:,}"
            raise NotFinite(
                f"{when}, the environment gave {array[place]} in {what}. Run `tfrl check ENV` to "
                "find the cause."
            )


def check_updates(logs: Iterable[Mapping[str, float]], step: int) -> None:
    for one in logs:
        if not math.isfinite(one.get("loss", 0.0)):
            broken = [key for key, value in one.items() if not math.isfinite(value)]
            raise _diverged(f"the loss became {one['loss']} (in {', '.join(broken)})", step)


def check_weights(weights: Iterable[tuple[str, np.ndarray]], step: int) -> None:
    """The last update can break the weights while its loss is still finite."""
    for path, weight in weights:
        if not np.isfinite(weight).all():
            raise _diverged(f"the weight {path!r} stopped being finite", step)


def warn_of_no_update(steps: int) -> None:
    warn(
        f"Training made no update in these {steps:,} steps. The first comes after warmup_steps "
        "and a round of collect_steps, which a loaded agent has to collect again. Train for "
        "longer at a time, lower those settings, or keep the experience with a Checkpoint."
    )


def _diverged(what: str, step: int) -> NotFinite:
    return NotFinite(
        f"At step {step:,}, {what}. Lower learning_rate, set max_grad_norm, or bring observations "
        "and rewards nearer to 1 in size."
    )


class Diagnostics:
    """Warns, once each, of saturated actions, exploding values and inputs lost to rounding."""

    stateful = ("_warned", "_largest_reward")

    def __init__(
        self, gamma: float, saturation_remedy: str, coarse_inputs: Callable[[], list[str]]
    ) -> None:
        self._gamma, self._saturation_remedy = gamma, saturation_remedy
        self._coarse_inputs = coarse_inputs
        self._warned: list[str] = []
        self._largest_reward = 0.0

    def observe_rewards(self, rewards: np.ndarray) -> None:
        self._largest_reward = float(np.abs(rewards).max(initial=self._largest_reward))

    def after_epoch(self, logs: Mapping[str, float]) -> None:
        if names := self._coarse_inputs():
            self._once(
                "coarse",
                f"The input {', '.join(names)} is so large beside its changes that float32, "
                "in which networks work, rounds them away. If they matter, subtract an offset in "
                "the environment.",
            )
        if logs.get("action_saturation", 0) > _SATURATION:
            self._once(
                "saturation",
                f"{logs['action_saturation']:.0%} of the policy's actions are at their bounds, "
                "where the actor gets almost no gradient. Unless the task calls for that, try "
                f"{self._saturation_remedy}a smaller learning_rate, or "
                "normalize_observations=True.",
            )
        gamma = self._gamma
        bonus = abs(logs.get("temperature", 0.0) * logs.get("entropy", 0.0))
        # New networks give values of about 1, however small the rewards are.
        limit = max(self._largest_reward + bonus, 1.0) / (1 - gamma) if gamma < 1 else math.inf
        if abs(logs.get("q_value", 0.0)) > _VALUE_MARGIN * limit:
            self._once(
                "values",
                f"The critic's values are exploding: their mean is {logs['q_value']:.3g}, and the "
                f"rewards so far allow at most ±{limit:.3g}. Try a smaller learning_rate or gamma, "
                "slower targets, normalize_observations=True, or with a replay clip_targets=True.",
            )

    def _once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.append(kind)
            warn(message)
