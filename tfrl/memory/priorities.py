"""Proportional prioritisation: Schaul et al. (2016), "Prioritized experience replay"."""

from typing import TypedDict

import numpy as np

_BRANCHES = 32  # A wide tree has few levels, and so few NumPy calls.
_EPSILON = 1e-6


class _State(TypedDict):
    highest: float
    leaves: np.ndarray


class Priorities:
    """A sum tree. Slot i is sampled with probability proportional to |error_i| ** exponent."""

    def __init__(self, capacity: int, exponent: float) -> None:
        self._exponent = exponent
        self._highest, self._filled = 1.0, 0
        self._levels: list[np.ndarray] = []  # Leaves first. An entry is the sum of a row below it.
        while not self._levels or capacity > 1:
            capacity = -(-capacity // _BRANCHES)
            self._levels.append(np.zeros((capacity, _BRANCHES)))

    def add(self, slots: np.ndarray) -> None:
        """New rows get the highest priority so far, so that each is likely to be sampled."""
        self._filled = max(self._filled, int(slots.max(initial=-1)) + 1)
        self._set(slots, np.full(len(slots), self._highest))

    def update(self, slots: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.abs(errors.astype(np.float64)) + _EPSILON) ** self._exponent
        priorities[~np.isfinite(priorities)] = self._highest
        self._highest = max(self._highest, priorities.max())
        self._set(slots, priorities)

    def get_state(self) -> _State:
        return {"highest": self._highest, "leaves": self._levels[0].reshape(-1)[: self._filled]}

    def set_state(self, state: _State) -> None:
        self._highest, self._filled = state["highest"], len(state["leaves"])
        self._set(np.arange(self._filled), state["leaves"])

    def _set(self, places: np.ndarray, values: np.ndarray) -> None:
        for level in self._levels:
            level.reshape(-1)[places] = values
            places = np.unique(places // _BRANCHES)
            values = level[places].sum(axis=1)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns `count` slots, sampled with replacement, and their priorities."""
        places = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            sums = level[places].cumsum(axis=1)
            places = places * _BRANCHES + (sums <= rng.random((count, 1)) * sums[:, -1:]).sum(1)
        return places, self._levels[0].reshape(-1)[places]
