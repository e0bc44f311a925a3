"""The calls that show what an agent's networks say of given observations."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.export.interface import Acts
from tfrl.ops.calling import traced
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors


class Predictions(Acts):
    """A family of agents gives the graphs `value`, `q_value` and `probability`.

    The last two are of `action` [B, A] and give [B]; with None, [B, n] for all discrete actions.
    """

    policy: Policy

    @functools.cached_property
    def _graphs(self) -> dict[tuple[str, int], Callable[..., np.ndarray]]:
        return {}

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        """The discounted return [B] that the agent expects, in the environment's units."""
        raise NotImplementedError

    def q_value(self, observation: Tensors, state: Tensors, action: tf.Tensor | None) -> tf.Tensor:
        raise TfrlError(f"{type(self).__name__} learns no Q(s, a). Call predict_value for V(s).")

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        raise TfrlError(
            f"{type(self).__name__}'s policy is deterministic, so it has no probabilities. Call "
            "predict for its actions, or predict_q for their values."
        )

    def predict_value(
        self, observations: object, *, state: Arrays | None = None, action_mask: object = None
    ) -> np.ndarray:
        """The discounted return `[B]` expected from each observation, in the reward's units.

        Args:
            observations: A list of raw observations, or a batch as a VectorEnv gives it.
            state: For a recurrent policy, what `step` would be given with them.
            action_mask: With `action_masks`, the legal actions.
        """
        return self._run_graph(
            self.value, self.policy.observations.batch(observations, action_mask), state
        )

    def predict_q(
        self, observations: object, actions: object = None, *, state: Arrays | None = None
    ) -> np.ndarray:
        """Q(s, a) in the reward's units: `[B]` for `actions`, or `[B, n]` for all discrete ones.

        Of twin critics it is the lesser, and of TQC's the mean. SAC's includes the entropy
        bonus of later steps. The values of illegal actions are not trained, and mean nothing.

        Args:
            observations: A list of raw observations, or a batch as a VectorEnv gives it.
            actions: One for each, in the environment's units. Continuous actions need them.
            state: For a recurrent policy, what `step` would be given with them.
        """
        inputs = self.policy.observations.batch_without_mask(observations)
        return self._of_actions(self.q_value, inputs, state, actions)

    def predict_probabilities(
        self,
        observations: object,
        actions: object = None,
        *,
        state: Arrays | None = None,
        action_mask: object = None,
    ) -> np.ndarray:
        """How likely the policy is to take `actions`, `[B]`, or each discrete action, `[B, n]`.

        A MultiDiscrete's components stand side by side, as in a mask. For continuous actions it
        is a density, in the environment's units.

        Args:
            observations: A list of raw observations, or a batch as a VectorEnv gives it.
            actions: One for each, in the environment's units. Continuous actions need them.
            state: For a policy with state, what `step` would be given with them.
            action_mask: With `action_masks`, the legal actions.
        """
        inputs = self.policy.observations.acting.batch(observations, action_mask)
        return self._of_actions(self.probability, inputs, state, actions)

    def _of_actions(
        self, graph: Callable[..., tf.Tensor], inputs: Arrays, state: Arrays | None, actions: object
    ) -> np.ndarray:
        layout, count = self.policy.actions, _rows(inputs)
        if actions is not None:
            return self._run_graph(graph, inputs, state, layout.read(actions, count))
        if any(part.counts is None for part in layout.parts):
            raise TfrlError(
                f"Pass `actions`, one for each observation: {layout.space} has no list of all."
            )
        return self._run_graph(graph, inputs, state, None)

    def _run_graph(
        self,
        graph: Callable[..., tf.Tensor],
        inputs: Arrays,
        state: Arrays | None,
        *action: np.ndarray | None,
    ) -> np.ndarray:
        if state is None and self.is_recurrent:
            raise TfrlError(
                "This policy is recurrent, so pass state=: `initial_state` at the start of an "
                "episode, and afterwards what `step` returned for the observations before."
            )
        kinds = {x.name: x.dtype for x in self.policy.observations.leaves}
        inputs = {name: np.asarray(x, kinds[name]) for name, x in inputs.items()}
        given = [
            inputs,
            self._checked_state(inputs, state),
            *(x for x in action if x is not None),
        ]
        if (key := (graph.__name__, len(given))) not in self._graphs:
            specs = tf.nest.map_structure(
                lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype), given
            )
            absent = [x for x in action if x is None]
            self._graphs[key] = traced(lambda *tensors: graph(*tensors, *absent), *specs)
        return np.array(self._graphs[key](*given))


def _rows(arrays: Arrays) -> int:
    return len(next(iter(arrays.values())))
