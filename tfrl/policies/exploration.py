"""Noise and random actions on top of a policy's actions."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.spaces import any_of
from tfrl.settings import (
    Fraction,
    NonNegative,
    Rate,
    ScheduledFraction,
    Settings,
    setting,
    value_at,
)


class HoldSettings(Settings):
    random_hold: Fraction = setting(
        0.0, "Temporally extended exploration: probability of repeating the last random action."
    )
    hold_tail: Literal["geometric", "heavy"] = setting(
        "geometric", "Distribution of those repeats' lengths. Heavy-tailed is as in εz-greedy."
    )


class NoiseSettings(HoldSettings):
    noise: Literal["gaussian", "ornstein_uhlenbeck"] = setting(
        "gaussian", "Exploration noise on actions: independent, or correlated in time."
    )
    noise_std: NonNegative = setting(
        0.0, "Standard deviation of the action noise, where actions span [-1, 1]."
    )
    noise_theta: Rate = setting(0.15, "Mean-reversion rate of Ornstein-Uhlenbeck noise.")
    random_actions: ScheduledFraction = setting(
        0.0, "Probability of a uniform random action, after the warm-up."
    )


class Exploration:
    """In each of N environments, a share `epsilon()` of the steps takes a uniform action."""

    stateful: tuple[str, ...] = ("_held", "_is_random", "_ages")

    def __init__(
        self,
        actions: ActionLayout,
        num_envs: int,
        rng: np.random.Generator,
        epsilon: Callable[[], float] = lambda: 0.0,
        hold: HoldSettings | None = None,
    ) -> None:
        self._actions, self._rng = actions, rng
        self._epsilon, self._hold = epsilon, hold or HoldSettings()
        self._shape = (num_envs, actions.size)
        self._held = np.zeros(self._shape, np.float32)
        self._is_random = self._none = np.zeros((num_envs, 1), bool)  # Never changed in place.
        self._ages = np.ones((num_envs, 1))

    @property
    def was_random(self) -> np.ndarray:
        """Which environments [N] were last given a uniform action."""
        return self._is_random[:, 0]

    def random(self, starts: np.ndarray) -> np.ndarray:
        """Actions for the warm-up. `starts` [N] marks the first step of an episode."""
        self._choose(starts, share=1.0)
        return self._held

    def __call__(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        if epsilon := self._epsilon():
            self._choose(starts, epsilon)
            if any_of(self._is_random):
                actions = np.where(self._is_random, self._held, actions)
        else:
            self._is_random = self._none
        return np.asarray(actions, np.float32)

    def _choose(self, starts: np.ndarray, share: float) -> None:
        if self._hold.random_hold:
            self._choose_or_hold(starts, share)
            return
        self._is_random = self._rng.random((len(starts), 1)) < share
        if any_of(self._is_random):
            self._held = self._actions.random(len(starts), self._rng)

    def _choose_or_hold(self, starts: np.ndarray, share: float) -> None:
        hold, choice = self._rng.random((2, len(starts), 1))
        anew = starts[:, None] | (hold >= self._hold.random_hold)
        if self._hold.hold_tail == "heavy":  # As in ez-greedy (Dabney et al., 2021).
            anew |= hold >= self._ages / (self._ages + 1)
            self._ages = np.where(anew, 1, self._ages + 1)
        self._is_random = np.where(anew, choice < share, self._is_random)
        self._held = np.where(anew, self._actions.random(len(starts), self._rng), self._held)


class NoisyExploration(Exploration):
    """The same after adding noise, for actions between -1 and 1."""

    stateful = ("_noise",)

    def __init__(
        self,
        actions: ActionLayout,
        num_envs: int,
        rng: np.random.Generator,
        settings: NoiseSettings,
        env_steps: Callable[[], int] = lambda: 0,
    ) -> None:
        def epsilon() -> float:
            return value_at(settings.random_actions, env_steps())

        super().__init__(actions, num_envs, rng, epsilon, settings)
        self._settings = settings
        self._noise = np.zeros(self._shape)

    def __call__(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        settings = self._settings
        if settings.noise_std:
            noise = self._rng.normal(0, settings.noise_std, self._shape)
            if settings.noise != "gaussian":
                noise += (1 - settings.noise_theta) * self._noise * ~starts[:, None]
            self._noise, actions = noise, np.minimum(np.maximum(actions + noise, -1), 1)
        return super().__call__(actions, starts)


class HeldNoise:
    """Has a stochastic policy draw the same noise for several steps.

    A hold of t steps, up to `longest()`, has a probability in proportion to 1 / t². Noise that
    changes at every step averages out before a slow body has moved.
    """

    stateful = ("_seed", "_left")

    def __init__(self, rng: np.random.Generator, longest: Callable[[], int]) -> None:
        self._rng, self._longest = rng, longest
        self._seed = self._left = 0

    def generator(self) -> np.random.Generator:
        """For this step's noise."""
        if not self._left:
            if (longest := self._longest()) == 1:
                return self._rng
            self._seed, self._left = int(self._rng.integers(2**63)), longest + 1
            while self._left > longest:
                self._left = int(self._rng.zipf(2))
        self._left -= 1
        return np.random.default_rng(self._seed)
