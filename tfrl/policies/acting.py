"""Calling a policy from NumPy, through functions that are traced once."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.ops.calling import flat_call, traced
from tfrl.policies.base import Policy
from tfrl.policies.encoding import input_specs

_SEED = tf.TensorSpec([2], tf.int32)
Step = tuple[np.ndarray, Arrays]  # Actions [B, A], and the next state.


def draw_seed(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**31, 2, np.int32)


class PolicyCalls:
    """A policy's functions for batches of any size."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng
        self._specs = input_specs(policy.observations.acting, None), policy.state_specs()

    @functools.cached_property
    def exploit(self) -> Callable[[Arrays, Arrays], Step]:
        return traced(self._policy.exploit, *self._specs)

    def explore(self, observation: Arrays, state: Arrays) -> Step:
        return self._explore(observation, state, draw_seed(self.rng))

    @functools.cached_property
    def _explore(self) -> Callable[[Arrays, Arrays, np.ndarray], Step]:
        return traced(self._policy.explore, *self._specs, _SEED)


class Behaviour:
    """The policy as it collects, for a fixed number of environments.

    With `lagged`, it reads a copy of the weights that changes only in `sync_weights`, so it can
    act while they are being trained, and the outcome does not depend on which thread is faster.
    """

    stateful = ("_copies",)

    def __init__(self, policy: Policy, batch: int, *, lagged: bool, jit_compile: bool) -> None:
        pairs = [(w, tf.Variable(w.value, trainable=False)) for w in policy.weights if lagged]
        self._copies = [copy for _, copy in pairs]

        inputs, state = input_specs(policy.observations.acting, batch), policy.state_specs(batch)
        self._names, self._state_names = list(inputs), list(state)

        def explore(seed: tf.Tensor, *given: tf.Tensor) -> list[tf.Tensor]:
            observation = dict(zip(inputs, given[: len(inputs)], strict=True))
            before = dict(zip(state, given[len(inputs) :], strict=True))
            with keras.StatelessScope(pairs):
                action, after = policy.explore(observation, before, seed)
            return [action, *(after[name] for name in state)]

        def sync() -> None:
            for weight, copy in pairs:
                copy.assign(weight.value)

        self._explore = flat_call(explore, [_SEED, *inputs.values(), *state.values()], jit_compile)
        self.sync_weights: Callable[[], None] = traced(sync) if lagged else sync

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        given = [observation[name] for name in self._names] + [state[x] for x in self._state_names]
        action, *after = self._explore([draw_seed(rng), *given])
        return action, dict(zip(self._state_names, after, strict=True))
