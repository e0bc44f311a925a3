"""Noise and random actions on top of a policy's actions."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.settings import Fraction, NonNegative, Rate, Settings, setting

_SHARE_OF_DIMENSIONS = 0.4  # How many of them a partly random action replaces, on average.


class ExplorationSettings(Settings):
    noise: Literal["gaussian", "ornstein_uhlenbeck"] = setting(
        "gaussian", "Whether action noise is drawn afresh each step, or drifts."
    )
    noise_std: NonNegative = setting(
        0.0, "Deviation of the noise, or of its steps, where actions span -1 to 1."
    )
    noise_theta: Rate = setting(0.15, "How fast Ornstein-Uhlenbeck noise returns to zero.")
    random_actions: Fraction = setting(0.0, "Share of the steps that take a uniform random action.")
    random_hold: Fraction = setting(
        0.0, "Chance that a step keeps the last choice: the same random action, or the policy."
    )
    random_partly: Fraction = setting(
        0.0, "Share of the random actions that replace only some of the action's dimensions."
    )


class Exploration:
    """Replaces each action by a uniform one with probability `epsilon()`. By default, never."""

    def __init__(
        self,
        actions: ActionLayout,
        rng: np.random.Generator,
        epsilon: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self._actions, self._rng, self._epsilon = actions, rng, epsilon

    def random(self, starts: np.ndarray) -> np.ndarray:
        """Actions for the warm-up. `starts` [N] marks the first step of an episode."""
        return self._actions.random(len(starts), self._rng)

    def __call__(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        epsilon = self._epsilon()
        if not epsilon:
            return actions
        return np.where(self._rng.random((len(starts), 1)) < epsilon, self.random(starts), actions)


class ContinuousExploration(Exploration):
    """Keeps the noise and the held action of each of N environments."""

    def __init__(
        self, settings: ExplorationSettings, shape: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self._settings, self._shape, self._rng = settings, shape, rng
        self._noise = np.zeros(shape)
        self._held = np.zeros(shape)
        self._is_random = np.zeros(shape, bool)

    def random(self, starts: np.ndarray) -> np.ndarray:
        self._choose(starts, share=1.0, partly=0.0)
        return self._held.astype(np.float32)

    def __call__(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        settings = self._settings
        if settings.noise_std:
            kept = 0.0 if settings.noise == "gaussian" else 1 - settings.noise_theta
            fresh = self._rng.normal(0, settings.noise_std, self._shape)
            self._noise = kept * self._noise * ~starts[:, None] + fresh
            actions = np.clip(actions + self._noise, -1, 1)
        if settings.random_actions:
            self._choose(starts, settings.random_actions, settings.random_partly)
            actions = np.where(self._is_random, self._held, actions)
        return actions.astype(np.float32)

    def _choose(self, starts: np.ndarray, share: float, partly: float) -> None:
        rng = self._rng
        hold, choice, extent = rng.random((3, self._shape[0], 1))
        anew = starts[:, None] | (hold >= self._settings.random_hold)
        dimensions = (extent >= partly) | (rng.random(self._shape) < _SHARE_OF_DIMENSIONS)
        self._is_random = np.where(anew, (choice < share) & dimensions, self._is_random)
        self._held = np.where(anew, rng.uniform(-1, 1, self._shape), self._held)
