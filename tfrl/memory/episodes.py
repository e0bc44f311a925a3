"""Cutting transitions into whole episodes, and finding stored episodes by kind."""

from collections.abc import Iterator

import numpy as np

from tfrl.envs.collector import Transitions


class OpenEpisodes:
    """Holds each environment's transitions until its episode ends or has `limit` steps."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pieces: dict[int, list[Transitions]] = {}
        self._lengths: dict[int, int] = {}

    def add(self, transitions: Transitions) -> Iterator[Transitions]:
        """Yields the episodes that `transitions` complete."""
        for env in np.unique(transitions.env).tolist():
            rest = transitions[transitions.env == env]
            while len(rest):
                room = self._limit - self._lengths.get(env, 0)
                ends = np.flatnonzero(rest.terminated | rest.truncated)
                until_end = min(room, int(ends[0]) + 1) if len(ends) else room
                piece, rest = rest[:until_end], rest[until_end:]
                self._pieces.setdefault(env, []).append(piece)
                self._lengths[env] = self._lengths.get(env, 0) + len(piece)
                if len(piece) == until_end:
                    yield self._close(env)

    def get_state(self) -> dict[int, Transitions]:
        return {env: Transitions.join(pieces) for env, pieces in self._pieces.items()}

    def set_state(self, state: dict[int, Transitions]) -> None:
        self._pieces = {env: [rows] for env, rows in state.items()}
        self._lengths = {env: len(rows) for env, rows in state.items()}

    def close_all(self) -> list[Transitions]:
        return [self._close(env) for env in list(self._pieces)]

    def _close(self, env: int) -> Transitions:
        del self._lengths[env]
        return Transitions.join(self._pieces.pop(env))


class EpisodeQueues:
    """For each of several kinds, its latest `length` episodes, each named by its last row."""

    def __init__(self, kinds: int, length: int) -> None:
        self._kinds, self._length = np.arange(kinds), length
        self._entries = np.zeros((kinds, length), np.int64)
        self._head, self._tail = np.zeros((2, kinds), np.int64)

    @property
    def counts(self) -> np.ndarray:
        return self._tail - self._head

    def get_state(self) -> list[np.ndarray]:
        return [self._head, self._tail, self._entries[:, : self._tail.max()]]

    def set_state(self, state: list[np.ndarray]) -> None:
        self._head, self._tail, used = state
        self._entries[:, : used.shape[1]] = used

    def add(self, kinds: np.ndarray, last_row: int) -> None:
        self._entries[kinds, self._tail[kinds] % self._length] = last_row
        self._tail[kinds] += 1
        self._head = np.maximum(self._head, self._tail - self._length)

    def forget_before(self, row: int) -> None:
        while True:
            first = self._entries[self._kinds, self._head % self._length]
            gone = (first < row) & (self._head < self._tail)
            if not gone.any():
                return
            self._head += gone

    def draw(self, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One episode for each entry of `kinds`, none of which may be empty."""
        places = rng.integers(self._head[kinds], self._tail[kinds])
        return np.asarray(self._entries[kinds, places % self._length])
