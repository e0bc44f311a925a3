"""Oversampling the episodes in which the achieved goal moved, for hindsight replay."""

from typing import Any

import numpy as np


class GoalRegion:
    """The bounding box of desired goals and starts, padded by `margin` times its longest side."""

    stateful = ("_low", "_high")

    def __init__(self, margin: float | None) -> None:
        self._margin = margin
        self._low: np.ndarray | float = np.inf
        self._high: np.ndarray | float = -np.inf

    def include(self, goals: np.ndarray) -> None:
        self._low = np.minimum(self._low, goals.min(0), dtype=np.float64)
        self._high = np.maximum(self._high, goals.max(0), dtype=np.float64)

    @property
    def longest_side(self) -> float:
        return float(np.max(self._high - self._low))

    def contains(self, goals: np.ndarray) -> np.ndarray:
        if self._margin is None:
            return np.ones(len(goals), bool)
        room = self._margin * self.longest_side
        inside = (goals >= self._low - room) & (goals <= self._high + room)
        return np.asarray(inside.reshape(len(goals), -1).all(1))


class MovedEpisodes:
    """A queue of the episodes in which the achieved goal moved, each identified by its last row."""

    def __init__(self, capacity: int, fraction: float) -> None:
        self._fraction, self._capacity = fraction, capacity
        self._last_rows = np.zeros(capacity, np.int64)
        self._head = self._tail = 0

    def get_state(self) -> list[Any]:
        return [self._head, self._tail, self._last_rows[: self._tail]]

    def set_state(self, state: list[Any]) -> None:
        self._head, self._tail, used = state
        self._last_rows[: len(used)] = used

    def add(self, last_row: int) -> None:
        self._last_rows[self._tail % self._capacity] = last_row
        self._tail += 1

    def forget_before(self, row: int) -> None:
        while self._head < self._tail and self._last_rows[self._head % self._capacity] < row:
            self._head += 1

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Which of `count` batch positions to fill from these episodes, and their last rows."""
        if self._head == self._tail:
            return np.empty(0, int), np.empty(0, int)
        places = np.flatnonzero(rng.random(count) < self._fraction)
        entries = rng.integers(self._head, self._tail, len(places))
        return places, self._last_rows[entries % self._capacity]
