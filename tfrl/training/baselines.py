"""Policies that have learned nothing, to set a score beside."""

from collections.abc import Iterator

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK
from tfrl.envs.spaces import Arrays
from tfrl.export.interface import Acts


class Baseline(Acts):
    """With `rng`, uniform random actions. Else it does nothing: the action nearest to 0.

    Where `observations` has a mask, it chooses among the legal actions.
    """

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        rng: np.random.Generator | None = None,
    ) -> None:
        self._observations, self._actions, self._rng = observations, actions, rng

    def initial_state(self, n: int = 1) -> Arrays:
        return {}

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        return self._observations, self._actions

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        count, actions = len(next(iter(observation.values()))), self._actions
        mask = observation[MASK] if self._observations.mask_leaf else None
        if self._rng is not None:
            vectors = actions.random(count, self._rng)
            if mask is not None:
                vectors = _best_legal(actions, vectors, mask, self._rng.random(mask.shape))
            return actions.scale(vectors), state
        # The layout brings what lies outside the space to its nearest bound.
        zeros = {leaf.name: np.zeros((count, *leaf.shape)) for leaf in actions.leaves}
        if mask is None:
            return zeros, state
        values = [np.arange(first, first + size) for _, first, size in _components(actions)]
        nearness = -np.abs(np.concatenate(values))
        return actions.scale(_best_legal(actions, actions.unscale(zeros), mask, nearness)), state


def _components(actions: ActionLayout) -> Iterator[tuple[int, int, int]]:
    """The column, the first value and the number of choices of each discrete component."""
    for part in actions.parts:
        if part.counts is not None:
            columns = range(part.columns.start, part.columns.stop)
            yield from zip(columns, np.ravel(part.low).tolist(), part.counts.tolist(), strict=True)


def _best_legal(
    actions: ActionLayout, vectors: np.ndarray, mask: np.ndarray, preference: np.ndarray
) -> np.ndarray:
    """`vectors`, with the legal choice of highest `preference` in each discrete component."""
    vectors, ranks, start = vectors.copy(), np.where(mask, preference, -np.inf), 0
    for column, _, size in _components(actions):
        vectors[:, column] = ranks[:, start : start + size].argmax(axis=1)
        start += size
    return vectors
