"""What every format exports: one function from named tensors to named tensors, and its metadata."""

import contextlib
import copy
import json
import re
from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs import spaces
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.export.exported import (
    DEFAULT,
    FORMAT_VERSION,
    STATE,
    describe_observations,
    input_names,
    named_state,
)
from tfrl.ops.internals import all_layers
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors
from tfrl.runtime import versions
from tfrl.settings import Config

_LARGEST_EXAMPLE = 1e4  # Some spaces write "no bound" as the largest float32.
Change = Callable[[np.ndarray], np.ndarray]


class Graph:
    """Raw observations, a mask and a state in; the environment's actions and the next state out.

    Subclasses implement `__call__`, `weights` and `fixed_weights`.
    """

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        initial_state: Callable[[int], spaces.Arrays],
        is_recurrent: bool,
    ) -> None:
        self.observations, self.actions = observations.acting, actions
        self.initial_state, self._is_recurrent = initial_state, is_recurrent
        self._first = initial_state(1)
        names = input_names(self.observations, self._first)
        self.leaves = {names[leaf.name]: leaf for leaf in self.observations.leaves}
        rows = {name: (leaf.shape, leaf.dtype) for name, leaf in self.leaves.items()}
        rows |= named_state({key: (x.shape[1:], x.dtype.name) for key, x in self._first.items()})
        self.specs = {
            name: tf.TensorSpec((None, *shape), dtype, name)
            for name, (shape, dtype) in rows.items()
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        raise NotImplementedError

    def weights(self) -> spaces.Arrays:
        """The trained weights, by a name for messages."""
        raise NotImplementedError

    def fixed_weights(
        self, change: Change = np.asarray
    ) -> contextlib.AbstractContextManager[object]:
        """Within it, calls read the weights as they are now, with `change` made to trained ones."""
        raise NotImplementedError

    def layer_in(self, text: str) -> str | None:
        """Names the innermost layer around the first operation that `text` mentions."""
        return None

    def example_inputs(self, count: int) -> spaces.Arrays:
        """Inputs for `count` observations at an episode's start, which are the same every time."""
        layout, space = self.observations, copy.deepcopy(self.observations.space)
        space.seed(0)
        with np.errstate(over="ignore"):
            arrays = layout.stack_without_mask([space.sample() for _ in range(count)])
            if layout.mask_leaf and layout.mask_format:
                rng = np.random.default_rng(0)
                masks = rng.random((count, layout.mask_format.size)) < rng.random((count, 1))
                arrays[layout.mask_leaf.name] = layout.mask_format.filled(masks)
            arrays = layout.for_network(arrays)
        for leaf in layout.leaves:
            if leaf.is_float:
                array, plain = arrays[leaf.name], np.clip(0, leaf.space.low, leaf.space.high)
                array[...] = np.where(np.abs(array) < _LARGEST_EXAMPLE, array, plain)
        inputs = {name: arrays[leaf.name] for name, leaf in self.leaves.items()}
        return inputs | named_state(self.initial_state(count))

    def describe(
        self, metadata: Mapping[str, object], signatures: Sequence[str] = (DEFAULT,)
    ) -> str:
        """An export's metadata as JSON: `metadata`, and all that a caller needs to know."""
        inputs = {name: _form(x.dtype.name, x.shape[1:]) for name, x in self.specs.items()}
        actions = {
            leaf.name: _form("float32" if leaf.is_float else "int64", leaf.shape)
            for leaf in self.actions.leaves
        }
        needs_new_reader = self._is_recurrent or self.observations.mask_leaf is not None
        known = {
            "format_version": FORMAT_VERSION if needs_new_reader else 1,
            **metadata,
            **describe_observations(self.observations),
            "action_space": spaces.to_config(self.actions.space),
            "recurrent": self._is_recurrent,
            "initial_state": {key: x[0].tolist() for key, x in self._first.items()},
            "inputs": inputs,
            "outputs": actions | {name: inputs[name] for name in named_state(self._first)},
            "signatures": list(signatures),
            "versions": versions(),
        }
        return json.dumps(known)


class PolicyGraph(Graph):
    def __init__(self, policy: Policy) -> None:
        super().__init__(
            policy.observations, policy.actions, policy.initial_state, policy.is_recurrent
        )
        self._policy = policy

    def __call__(self, inputs: Tensors, seed: tf.Tensor | None = None) -> Tensors:
        """The best action or, with a seed, one drawn from the policy."""
        observation = {leaf.name: inputs[name] for name, leaf in self.leaves.items()}
        state = {key: inputs[STATE + key] for key in self._first}
        if seed is None:
            action, state = self._policy.exploit(observation, state)
        else:
            action, state = self._policy.explore(observation, state, seed)
        return self._policy.scale(action) | named_state(state)

    def weights(self) -> spaces.Arrays:
        return {weight.path: np.asarray(weight) for weight in self._policy.trainable_weights}

    def fixed_weights(
        self, change: Change = np.asarray
    ) -> contextlib.AbstractContextManager[object]:
        """In a trace they are constants, so a file holds nothing that only training uses."""
        with tf.init_scope():
            values = [(weight, weight.numpy()) for weight in self._policy.weights]
        pairs = [(weight, change(value) if weight.trainable else value) for weight, value in values]
        scope: contextlib.AbstractContextManager[object] = keras.StatelessScope(pairs)
        return scope

    def layer_in(self, text: str) -> str | None:
        # An operation's name is a path of layers' names, each of which may have been numbered.
        layers = {layer.name: layer for layer in all_layers(self._policy)}
        for path in re.findall(r"[\w.-]+(?:/[\w.-]+)+", text):
            for scope in reversed(path.split("/")[:-1]):
                for name in (scope, re.sub(r"_\d+$", "", scope)):
                    if name in layers:
                        return f"the layer {name!r} ({type(layers[name]).__name__})"
        return None


def describe(policy: Policy, metadata: Mapping[str, object]) -> str:
    return PolicyGraph(policy).describe(metadata)


def _form(dtype: str, row: Sequence[int]) -> Config:
    return {"dtype": dtype, "shape": [None, *row]}
