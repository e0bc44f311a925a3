"""What every format exports: one function from named tensors to named tensors, and its metadata."""

import copy
import json
import re
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfrl.envs import spaces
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


class PolicyGraph:
    """Raw observations, a mask and a state in; the environment's actions and the next state out."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.observations = policy, policy.observations.acting
        self._state = policy.state_specs()
        names = input_names(self.observations, self._state)
        self.leaves = {names[leaf.name]: leaf for leaf in self.observations.leaves}
        forms = {name: ((None, *leaf.shape), leaf.dtype) for name, leaf in self.leaves.items()}
        forms |= named_state({key: (x.shape, x.dtype) for key, x in self._state.items()})
        self.specs = {name: tf.TensorSpec(*form, name) for name, form in forms.items()}

    def __call__(self, inputs: Tensors, seed: tf.Tensor | None = None) -> Tensors:
        """The best action or, with a seed, one drawn from the policy."""
        observation = {leaf.name: inputs[name] for name, leaf in self.leaves.items()}
        state = {key: inputs[STATE + key] for key in self._state}
        if seed is None:
            action, state = self.policy.exploit(observation, state)
        else:
            action, state = self.policy.explore(observation, state, seed)
        return self.policy.scale(action) | named_state(state)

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
        return inputs | named_state(self.policy.initial_state(count))


def describe(
    policy: Policy, metadata: Mapping[str, object], signatures: Sequence[str] = (DEFAULT,)
) -> str:
    """An export's metadata as JSON: `metadata`, and all that a caller needs to know of `policy`."""
    graph, first = PolicyGraph(policy), policy.initial_state(1)
    inputs = {name: _form(x.dtype.name, x.shape[1:]) for name, x in graph.specs.items()}
    actions = {
        leaf.name: _form("float32" if leaf.is_float else "int64", leaf.shape)
        for leaf in policy.actions.leaves
    }
    needs_new_reader = (
        getattr(policy, "is_recurrent", False) or graph.observations.mask_leaf is not None
    )
    known = {
        "format_version": FORMAT_VERSION if needs_new_reader else 1,
        **metadata,
        **describe_observations(policy.observations),
        "action_space": spaces.to_config(policy.actions.space),
        "recurrent": getattr(policy, "is_recurrent", False),
        "initial_state": {key: x[0].tolist() for key, x in first.items()},
        "inputs": inputs,
        "outputs": actions | {name: inputs[name] for name in named_state(first)},
        "signatures": list(signatures),
        "versions": versions(),
    }
    return json.dumps(known)


def _form(dtype: str, row: Sequence[int]) -> Config:
    return {"dtype": dtype, "shape": [None, *row]}


def layer_in(text: str, policy: Policy) -> str | None:
    """Names the innermost layer around the first operation of `policy` that `text` mentions.

    An operation's name is a path of layers' names, each of which TensorFlow may have numbered.
    """
    layers = {layer.name: layer for layer in all_layers(policy)}
    for path in re.findall(r"[\w.-]+(?:/[\w.-]+)+", text):
        for scope in reversed(path.split("/")[:-1]):
            for name in (re.sub(r"_\d+$", "", scope), scope):
                if name in layers:
                    return f"the layer {name!r} ({type(layers[name]).__name__})"
    return None
