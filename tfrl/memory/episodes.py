"""Grouping transitions into complete episodes."""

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
