"""Policies that have learned nothing, to set a score beside."""

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.export.interface import Acts


class Baseline(Acts):
    """With `rng`, uniform random actions. Else it does nothing: the action nearest to 0."""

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
        if self._rng is not None:
            return actions.scale(actions.random(count, self._rng)), state
        # The layout brings what lies outside the space to its nearest bound.
        return {leaf.name: np.zeros((count, *leaf.shape)) for leaf in actions.leaves}, state
