"""Calling a policy from NumPy, through functions that are traced once."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors, input_specs

_SEED = tf.TensorSpec([2], tf.int32)
Step = tuple[np.ndarray, Arrays]  # Actions [B, A], and the next state.


def traced(function: Callable[..., Any], *specs: Any, jit_compile: bool = False) -> Any:
    """`function` on NumPy arrays, nested like `specs`, through the cheapest kind of call."""
    flat_specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in tf.nest.flatten(specs)]
    dtypes = [spec.dtype.as_numpy_dtype for spec in flat_specs]

    def flat(*inputs: tf.Tensor) -> Any:
        return function(*tf.nest.pack_sequence_as(specs, inputs))

    graph = tf.function(flat, jit_compile=jit_compile, autograph=False)
    concrete = graph.get_concrete_function(*flat_specs)

    def call(*arguments: Any) -> Any:
        pairs = zip(tf.nest.flatten(arguments), dtypes, strict=True)
        outputs = concrete(*(tf.constant(np.asarray(array, dtype)) for array, dtype in pairs))
        return outputs if outputs is None else tf.nest.map_structure(np.array, outputs)

    return call


def draw_seed(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**31, 2, np.int32)


class PolicyCalls:
    """A policy's functions for batches of any size."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng
        self._specs = input_specs(policy.observations, None), policy.state_specs()

    def exploit(self, observation: Arrays, state: Arrays) -> Step:
        return self._exploit(observation, state)  # type: ignore[no-any-return]

    def explore(self, observation: Arrays, state: Arrays) -> Step:
        return self._explore(observation, state, draw_seed(self.rng))  # type: ignore[no-any-return]

    @functools.cached_property
    def _exploit(self) -> Any:
        return traced(self._policy.exploit, *self._specs)

    @functools.cached_property
    def _explore(self) -> Any:
        return traced(self._policy.explore, *self._specs, _SEED)

    @functools.cached_property
    def update_statistics(self) -> Any:
        return traced(self._policy.encoder.update_statistics, self._specs[0])


class Behaviour:
    """The policy as it collects, for a fixed number of environments.

    With `lagged`, it reads a copy of the weights that changes only in `refresh`, so that it can
    act while they are being trained, and the outcome does not depend on which thread is faster.
    """

    stateful = ("_copies",)

    def __init__(self, policy: Policy, batch: int, *, lagged: bool, jit_compile: bool) -> None:
        self.batch = batch
        pairs = [(w, tf.Variable(w.value, trainable=False)) for w in policy.weights if lagged]
        self._copies = [copy for _, copy in pairs]

        def explore(observation: Tensors, state: Tensors, seed: tf.Tensor) -> Any:
            with keras.StatelessScope(pairs):
                return policy.explore(observation, state, seed)

        def refresh() -> None:
            for weight, copy in pairs:
                copy.assign(weight.value)

        specs = input_specs(policy.observations, batch), policy.state_specs(batch), _SEED
        self._explore = traced(explore, *specs, jit_compile=jit_compile)
        self.refresh: Callable[[], None] = (
            tf.function(refresh, autograph=False).get_concrete_function() if lagged else refresh
        )

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        return self._explore(observation, state, draw_seed(rng))  # type: ignore[no-any-return]
