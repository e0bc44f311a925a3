"""Policies that have learned nothing, to set a score beside."""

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
                vectors = actions.make_legal(vectors, mask, self._rng)
            return actions.scale(vectors), state
        # The layout brings what lies outside the space to its nearest bound.
        zeros = {leaf.name: np.zeros((count, *leaf.shape)) for leaf in actions.leaves}
        if mask is None:
            return zeros, state
        return actions.scale(_nearest_legal(actions, actions.unscale(zeros), mask)), state


def _nearest_legal(actions: ActionLayout, vectors: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`vectors`, with the legal choice that is nearest to each discrete one."""
    vectors, start = vectors.copy(), 0
    for part in actions.parts:
        counts = [] if part.counts is None else part.counts.tolist()
        for column, count in enumerate(counts, part.columns.start):
            distances = np.abs(np.arange(count) - vectors[:, column, None])
            legal, start = mask[:, start : start + count], start + count
            vectors[:, column] = np.where(legal, distances, np.inf).argmin(axis=1)
    return vectors
