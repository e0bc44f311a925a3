"""`act`, `predict` and `step`, the same for a live agent and for a served policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, Leaf
from tfrl.errors import TfrlError


class Acts:
    """Subclasses give `initial_state`, `_layouts` and `_respond`."""

    def initial_state(self, n: int = 1) -> Arrays:
        """The policy's state at the start of `n` episodes: empty for a policy without one."""
        raise NotImplementedError

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        raise NotImplementedError

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        """Actions in the environment's units, and the next state."""
        raise NotImplementedError

    def act(self, observation: Any, *, deterministic: bool = True) -> Any:
        """The action for one raw observation, in the form that the environment takes."""
        observations, actions = self._layouts()
        arrays = observations.stack([observation])
        return actions.split(self._checked_step(arrays, None, deterministic)[0])[0]

    def predict(self, observations: Any, *, deterministic: bool = True) -> Any:
        """The actions for a list of raw observations, or a batch as a VectorEnv gives it."""
        return self.step(observations, None, deterministic=deterministic)[0]

    def step(
        self, observations: Any, state: Arrays | None, *, deterministic: bool = True
    ) -> tuple[Any, Arrays]:
        """`predict` with explicit state: returns the actions and the next state."""
        layout, actions = self._layouts()
        if isinstance(observations, list) and not observations:
            batch = _no_rows(layout.leaves)
        else:
            batch = layout.batch(observations)
        arrays, state = self._checked_step(batch, state, deterministic)
        return actions.batch(arrays), state

    def _checked_step(
        self, observation: Arrays, state: Any, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        for name, array in observation.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise TfrlError(
                    f"The observation {name!r} holds NaN or infinity, for which no action is "
                    "right. Check the sensor or the simulator that it came from."
                )
        count = len(next(iter(observation.values())))
        first = self.initial_state(count)
        state = first if state is None else state
        shapes = {k: np.shape(v) for k, v in state.items()} if isinstance(state, dict) else state
        if not isinstance(state, dict) or shapes != {k: v.shape for k, v in first.items()}:
            raise TfrlError(
                f"`state` must be what `initial_state({count})` or the last `step` returned, "
                f"with a row for each observation; got {shapes}."
            )
        state = {key: np.asarray(state[key], array.dtype) for key, array in first.items()}
        if not count:  # JSON cannot write the shape of no rows, and not every kernel takes them.
            return _no_rows(self._layouts()[1].leaves), state
        return self._respond(observation, state, deterministic)


def _no_rows(leaves: Sequence[Leaf]) -> Arrays:
    return {leaf.name: np.empty((0, *leaf.shape), leaf.dtype) for leaf in leaves}
