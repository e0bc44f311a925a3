"""An exploration bonus for moving the achieved goal, which fades as such steps are collected."""

import numpy as np

from tfrl.memory.moved_episodes import GoalRegion

_LEAST_MOVE = 0.003  # Of the goal region's longest side. Less is the jitter of a body at rest.


class MovementBonus:
    """Pays a step that moves the achieved goal as if it had met the desired one.

    An agent that rarely touches its object soon learns from this to touch it, whatever the goal.
    The bonus falls to 0 over `steps` such steps, so it does not change what is learned in the end.
    Where every step moves the achieved goal, as in a maze, it is over almost at once.
    """

    stateful = ("_left",)

    def __init__(self, steps: int, region: GoalRegion) -> None:
        self._steps = self._left = steps
        self._region = region

    @property
    def weight(self) -> float:
        return self._left / self._steps if self._left else 0.0

    def end(self) -> None:
        self._left = 0

    def count(self, before: np.ndarray, after: np.ndarray) -> None:
        """Takes the achieved goals of newly collected steps."""
        if self._left:
            self._left = max(0, self._left - int(self._moves(before, after).sum()))

    def added_to(
        self, reward: np.ndarray, met_reward: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> np.ndarray:
        return np.asarray(reward + self.weight * self._moves(before, after) * (met_reward - reward))

    def _moves(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        change = np.abs(np.subtract(after, before, dtype=np.float64)).reshape(len(after), -1)
        is_far = change.max(1) > _LEAST_MOVE * self._region.longest_side
        return np.asarray(is_far & self._region.contains(after))
