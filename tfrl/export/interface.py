"""`act`, `predict` and `step`, the same for a live agent and for a served policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, Leaf, is_finite
from tfrl.errors import TfrlError


class Acts:
    """Subclasses implement `initial_state`, `_layouts` and `_respond`."""

    def initial_state(self, n: int = 1) -> Arrays:
        """The policy's state at the start of an episode, for `step`.

        Args:
            n: The batch size.

        Returns:
            A dict of arrays with `n` rows each. It is empty for a stateless policy.
        """
        raise NotImplementedError

    @property
    def is_recurrent(self) -> bool:
        """Whether the policy remembers earlier observations, and so acts only through `step`."""
        return False

    @property
    def needs_action_mask(self) -> bool:
        """Whether the policy was built with `action_masks=True`."""
        return self._layouts()[0].mask_leaf is not None

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        raise NotImplementedError

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        """Actions in the environment's units, and the next state."""
        raise NotImplementedError

    def act(
        self, observation: object, *, action_mask: object = None, deterministic: bool = True
    ) -> Any:
        """Computes the action for one observation.

        Every call starts from the policy's initial state. To carry the state through an episode,
        as Option-Critic and QUOTA do with their option, use `step`.

        Args:
            observation: One observation as the environment returns it, without a batch axis.
                Keys that are `critic_only` may be left out.
            action_mask: For a policy with `action_masks=True`: true or 1 for each allowed action.
                For MultiDiscrete, the components' masks one after another. By default, the
                observation's own "action_mask" entry.
            deterministic: True for the greedy action. False to sample one: an agent adds its
                exploration, and an export samples from its policy, which must be stochastic.

        Returns:
            An element of `action_space`, ready for `env.step`.

        Raises:
            TfrlError: If the observation does not fit `observation_space` or is not finite, if
                the mask is missing or allows nothing, or if the policy is recurrent.
        """
        self._refuse_recurrent("act", "[observation]")
        observations, actions = self._layouts()
        arrays = observations.acting.single(observation, action_mask)
        return actions.split(self._checked_step(arrays, None, deterministic)[0])[0]

    def predict(
        self, observations: object, *, action_mask: object = None, deterministic: bool = True
    ) -> Any:
        """Computes the actions for a batch of observations, from the policy's initial state.

        Args:
            observations: A list of observations, or a batch as a `VectorEnv` returns it: an
                array, or a dict or tuple of arrays, with a leading batch axis.
            action_mask: A mask as in `act` for each observation.
            deterministic: True for the greedy actions, False to sample them, as in `act`.

        Returns:
            The actions with a leading batch axis, ready for a `VectorEnv`'s `step`.

        Raises:
            TfrlError: As `act` does.
        """
        self._refuse_recurrent("predict", "observations")
        return self.step(observations, None, action_mask=action_mask, deterministic=deterministic)[
            0
        ]

    def step(
        self,
        observations: object,
        state: Arrays | None,
        *,
        action_mask: object = None,
        deterministic: bool = True,
    ) -> tuple[Any, Arrays]:
        """Like `predict`, but takes the policy's state and returns the next one.

        When an episode ends, reset its row of the state to that of `initial_state`.

        Args:
            observations: A list or a batch of observations, as in `predict`.
            state: What `initial_state` or the previous `step` returned, with a row for each
                observation. None stands for the initial state.
            action_mask: A mask as in `act` for each observation.
            deterministic: True for the greedy actions, False to sample them, as in `act`.

        Returns:
            The actions as `predict` returns them, and the next state.

        Raises:
            TfrlError: If an observation does not fit `observation_space` or is not finite, if
                a mask is missing or allows nothing, or if `state` has other keys or shapes than
                `initial_state` gives.
        """
        layout, actions = self._layouts()
        if isinstance(observations, list) and not observations:
            batch = _empty_batch(layout.acting.leaves)
        else:
            batch = layout.acting.batch(observations, action_mask)
        arrays, state = self._checked_step(batch, state, deterministic)
        return actions.batch(arrays), state

    def _refuse_recurrent(self, call: str, batch: str) -> None:
        if self.is_recurrent:
            mask = ", action_mask=masks" * self.needs_action_mask
            raise TfrlError(
                f"This policy is recurrent, and `{call}` would forget every earlier observation. "
                "Start each episode with `state = policy.initial_state(n)`, for a batch of n, "
                f"and then call `actions, state = policy.step({batch}, state{mask})`."
            )

    def _checked_step(
        self, observation: Arrays, state: object, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        arrays = self._checked_state(observation, state)
        # JSON loses an empty batch's shape, and some kernels reject one.
        if not len(next(iter(observation.values()))):
            return _empty_batch(self._layouts()[1].leaves), arrays
        return self._respond(observation, arrays, deterministic)

    def _checked_state(self, observation: Arrays, state: object) -> Arrays:
        """`state` in its own dtypes, or the initial one for None, once both arguments pass."""
        for name, array in observation.items():
            if not is_finite(array):
                raise TfrlError(
                    f"The observation {name!r} holds NaN or infinity, for which no action is "
                    "right. Check the sensor or the simulator that it came from."
                )
        count = len(next(iter(observation.values())))
        first = self.initial_state(count)
        if state is None:
            return first
        shapes = {k: np.shape(v) for k, v in state.items()} if isinstance(state, dict) else state
        if not isinstance(state, dict) or shapes != {k: v.shape for k, v in first.items()}:
            raise TfrlError(
                f"`state` must be what `initial_state({count})` or the last `step` returned, "
                f"with a row for each observation; got {shapes}."
            )
        arrays = {key: np.asarray(state[key], array.dtype) for key, array in first.items()}
        for key, array in arrays.items():
            if not is_finite(array):
                raise TfrlError(
                    f"The state {key!r} holds NaN or infinity. Start again from `initial_state`."
                )
        return arrays


def _empty_batch(leaves: Sequence[Leaf]) -> Arrays:
    return {leaf.name: np.empty((0, *leaf.shape), leaf.dtype) for leaf in leaves}
