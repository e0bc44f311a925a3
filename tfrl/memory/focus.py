"""Drawing more often from the episodes that have something to teach about goals."""

import numpy as np

from tfrl.memory.episodes import EpisodeQueues

_LANDMARKS = 128
_EPISODES_PER_LANDMARK = 2048
_LARGEST_GOAL = 256  # Distance between raw pixels means little, and costs much.
_PRIOR_EPISODES = 3  # Keeps one lucky episode from filling a landmark's whole share.


class GoalRegion:
    """The box that holds every desired goal and every start, widened by `margin` times its size."""

    stateful = ("_low", "_high")

    def __init__(self, margin: float | None) -> None:
        self._margin = margin
        self._low: np.ndarray | float = np.inf
        self._high: np.ndarray | float = -np.inf

    def include(self, goals: np.ndarray) -> None:
        if self._margin is not None:
            self._low = np.minimum(self._low, goals.min(0), dtype=np.float64)
            self._high = np.maximum(self._high, goals.max(0), dtype=np.float64)

    def contains(self, goals: np.ndarray) -> np.ndarray:
        if self._margin is None:
            return np.ones(len(goals), bool)
        room = self._margin * np.max(self._high - self._low)
        inside = (goals >= self._low - room) & (goals <= self._high + room)
        return np.asarray(inside.reshape(len(goals), -1).all(1))


class Focus:
    """Knows the episodes in which the achieved goal moved, and which desired goals they neared.

    The first desired goals serve as landmarks. An episode is filed under each landmark that was
    the nearest one at any of its steps. Drawing a landmark first, then one of its episodes, favours
    the regions that are often asked for and seldom reached, such as the air above a table.
    """

    stateful = ("_moved", "_by_landmark", "_landmarks", "_first_goals")

    def __init__(self, capacity: int, moved_fraction: float, rare_fraction: float) -> None:
        self._moved_fraction, self._rare_fraction = moved_fraction, rare_fraction
        self._moved = EpisodeQueues(1, capacity)
        self._by_landmark = EpisodeQueues(_LANDMARKS, _EPISODES_PER_LANDMARK)
        self._landmarks = np.empty(0)
        self._first_goals: list[np.ndarray] = []

    def add(self, last_row: int, moved: bool, achieved: np.ndarray, desired: np.ndarray) -> None:
        if moved:
            self._moved.add(np.zeros(1, int), last_row)
        if not self._rare_fraction or desired.size > _LARGEST_GOAL:
            return
        if len(self._first_goals) < _LANDMARKS:
            self._first_goals.append(desired.astype(np.float64).ravel())
            self._landmarks = np.array(self._first_goals)
        elif moved:
            points = achieved.reshape(len(achieved), -1).astype(np.float64)
            # The squared distance, less the term that is the same for every landmark.
            distances = (self._landmarks**2).sum(1) - 2 * points @ self._landmarks.T
            self._by_landmark.add(np.unique(distances.argmin(1)), last_row)

    def forget_before(self, row: int) -> None:
        self._moved.forget_before(row)
        self._by_landmark.forget_before(row)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Which of `count` places to fill from chosen episodes, and those episodes' last rows."""
        if not self._moved.counts[0]:
            return np.empty(0, int), np.empty(0, int)
        places = np.flatnonzero(rng.random(count) < self._moved_fraction)
        episodes = self._moved.draw(np.zeros(len(places), int), rng)
        counts = self._by_landmark.counts
        if counts.any():
            rare = np.flatnonzero(rng.random(len(places)) < self._rare_fraction)
            weights = counts / (counts + _PRIOR_EPISODES)
            landmarks = rng.choice(_LANDMARKS, len(rare), p=weights / weights.sum())
            episodes[rare] = self._by_landmark.draw(landmarks, rng)
        return places, episodes
