"""Calling a policy from NumPy, through functions that are traced once."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.policies.continuous import Policy
from tfrl.policies.encoding import Tensors, input_specs

_SEED = tf.TensorSpec([2], tf.int32)


def traced(
    function: Callable[..., Any],
    layout: ObservationLayout,
    *extra: tf.TensorSpec,
    batch: int | None = None,
    jit_compile: bool = False,
) -> Callable[..., Any]:
    """`function(observation, *extra)` as a concrete function, the cheapest kind to call."""
    specs = input_specs(layout, batch)

    def flat(*inputs: tf.Tensor) -> Any:
        return function(dict(zip(specs, inputs, strict=False)), *inputs[len(specs) :])

    graph = tf.function(flat, jit_compile=jit_compile, autograph=False)
    concrete = graph.get_concrete_function(*specs.values(), *extra)

    def call(observation: Arrays, *arguments: np.ndarray) -> Any:
        inputs = (*layout.for_network(observation).values(), *arguments)
        return concrete(*(tf.constant(array) for array in inputs))

    return call


def draw_seed(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**31, 2, np.int32)


class PolicyCalls:
    """A policy's functions for batches of any size."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng

    def exploit(self, observation: Arrays) -> np.ndarray:
        return np.asarray(self._exploit(observation))

    def explore(self, observation: Arrays) -> np.ndarray:
        return np.asarray(self._explore(observation, draw_seed(self.rng)))

    @functools.cached_property
    def _exploit(self) -> Callable[..., Any]:
        return traced(self._policy.exploit, self._policy.observations)

    @functools.cached_property
    def _explore(self) -> Callable[..., Any]:
        return traced(self._policy.explore, self._policy.observations, _SEED)

    @functools.cached_property
    def update_statistics(self) -> Callable[..., Any]:
        return traced(self._policy.encoder.update_statistics, self._policy.observations)


class Behaviour:
    """The policy as it collects, for a fixed number of environments.

    With `lagged`, it reads a copy of the weights that changes only in `refresh`, so that it can
    act while they are being trained, and the outcome does not depend on which thread is faster.
    """

    def __init__(self, policy: Policy, batch: int, *, lagged: bool, jit_compile: bool) -> None:
        self.batch = batch
        pairs = [(w, tf.Variable(w.value, trainable=False)) for w in policy.weights if lagged]

        def explore(observation: Tensors, seed: tf.Tensor) -> tf.Tensor:
            with keras.StatelessScope(pairs):
                return policy.explore(observation, seed)

        def refresh() -> None:
            for weight, copy in pairs:
                copy.assign(weight.value)

        self._explore = traced(
            explore, policy.observations, _SEED, batch=batch, jit_compile=jit_compile
        )
        self.refresh: Callable[[], None] = (
            tf.function(refresh, autograph=False).get_concrete_function() if lagged else refresh
        )

    def __call__(self, observation: Arrays, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(self._explore(observation, draw_seed(rng)))
