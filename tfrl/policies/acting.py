"""Calling a policy from NumPy: in LiteRT where that is quicker, and otherwise in TensorFlow."""

import functools
import math
import threading
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.ops import changes
from tfrl.ops.calling import flat_call, traced
from tfrl.ops.internals import reader
from tfrl.ops.litert import SEED, Inconvertible, LiteCall
from tfrl.policies.base import Policy
from tfrl.policies.encoding import input_specs

Step = tuple[np.ndarray, Arrays]  # Actions [B, A], and the next state.
Call = Callable[[Sequence[np.ndarray], np.random.Generator], list[np.ndarray]]

# Beyond these, TensorFlow's quicker products make up for the cost of calling it.
_MOST_WEIGHTS_TO_COLLECT = 250_000  # They are copied after every round of updates.
_MOST_PRODUCTS = 4_000_000  # Weights times observations.


def draw_seed(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**31, 2, np.int32)


class _Flat:
    """A policy's step for a fixed batch, as a function from one list of tensors to another."""

    def __init__(self, policy: Policy, batch: int, *, explores: bool) -> None:
        self._policy, self._batch, self._explores = policy, batch, explores
        inputs, state = input_specs(policy.observations.acting, batch), policy.state_specs(batch)
        self._names, self._state_names = list(inputs), list(state)
        self.specs = [*inputs.values(), *state.values()]

    def __call__(self, seed: tf.Tensor, *given: tf.Tensor) -> list[tf.Tensor]:
        observation = dict(zip(self._names, given, strict=False))
        before = dict(zip(self._state_names, given[len(observation) :], strict=True))
        if self._explores:
            action, after = self._policy.explore(observation, before, seed)
        else:
            action, after = self._policy.exploit(observation, before)
        return [action, *(after[name] for name in before)]

    def converted(self, most_weights: float = math.inf) -> LiteCall:
        weights = self._policy.weights
        count = sum(math.prod(weight.shape) for weight in weights)
        has_images = any(leaf.is_image for leaf in self._policy.observations.acting.leaves)
        if has_images or count > min(most_weights, _MOST_PRODUCTS / self._batch):
            raise Inconvertible("is too large to gain from LiteRT")
        return LiteCall(self, self.specs, weights)

    def run(self, call: Call, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        given = [observation[name] for name in self._names]
        if not self._state_names:
            return call(given, rng)[0], {}
        action, *after = call(given + [state[name] for name in self._state_names], rng)
        return action, dict(zip(self._state_names, after, strict=True))


class _Weights:
    """Reads a policy's weights, and knows whether they may have changed since."""

    def __init__(self, policy: Policy) -> None:
        self._variables = [weight.value for weight in policy.weights]
        self._read = reader(self._variables)
        self.version: object = None
        self.are_tracked = False

    def read(self) -> list[np.ndarray]:
        self.version = changes.version
        self.are_tracked = changes.are_tracked(self._variables)
        return self._read()


class _Single:
    """A policy's step for one observation, in LiteRT, with the weights as they are now."""

    def __init__(self, policy: Policy, *, explores: bool) -> None:
        self._flat = _Flat(policy, 1, explores=explores)
        self._lite, self._weights = self._flat.converted(), _Weights(policy)
        self._lock = threading.Lock()

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        weights = self._weights
        with self._lock:
            if weights.version is not changes.version or not weights.are_tracked:
                self._lite.load(weights.read())
            return self._flat.run(self._lite, observation, state, rng)


class PolicyCalls:
    """A policy's functions for batches of any size."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng
        self._specs = input_specs(policy.observations.acting, None), policy.state_specs()
        self._names = list(self._specs[0])
        self._singles: dict[bool, _Single | None] = {}

    def __call__(self, observation: Arrays, state: Arrays, *, explores: bool) -> Step:
        if len(observation[self._names[0]]) == 1 and (single := self._single(explores)):
            return single(observation, state, self.rng)
        observation = {name: observation[name] for name in self._names}
        if explores:
            return self._explore(observation, state, draw_seed(self.rng))
        return self._exploit(observation, state)

    def _single(self, explores: bool) -> _Single | None:
        if explores not in self._singles:
            try:
                self._singles[explores] = _Single(self._policy, explores=explores)
            except Inconvertible:
                self._singles[explores] = None
        return self._singles[explores]

    @functools.cached_property
    def _exploit(self) -> Callable[[Arrays, Arrays], Step]:
        return traced(self._policy.exploit, *self._specs)

    @functools.cached_property
    def _explore(self) -> Callable[[Arrays, Arrays, np.ndarray], Step]:
        return traced(self._policy.explore, *self._specs, SEED)


class Behaviour:
    """The policy as it collects, for a fixed number of environments.

    With `lagged`, it reads a copy of the weights that changes only in `sync_weights`, so it can
    act while they are being trained, and the outcome does not depend on which thread is faster.
    """

    runtime: str  # Where it runs and, if that is TensorFlow, why.

    def sync_weights(self) -> None:
        """Has a lagged one use the present weights from now on."""

    def begin_round(self) -> None:
        """Anything may have changed the weights since the last step, such as a callback."""

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        raise NotImplementedError


def make_behaviour(policy: Policy, batch: int, *, lagged: bool, jit_compile: bool) -> Behaviour:
    flat = _Flat(policy, batch, explores=True)
    try:
        return _InLiteRT(flat, _Weights(policy), lagged)
    except Inconvertible as reason:
        runtime = f"TensorFlow, as the policy {reason}"
    return _InTensorFlow(flat, policy.weights if lagged else [], jit_compile, runtime)


class _InLiteRT(Behaviour):
    stateful = ("_copies",)
    runtime = "LiteRT"

    def __init__(self, flat: _Flat, weights: _Weights, lagged: bool) -> None:
        self._flat, self._lite = flat, flat.converted(_MOST_WEIGHTS_TO_COLLECT)
        self._weights, self._lagged = weights, lagged
        self._values: list[np.ndarray] = []

    @property
    def _copies(self) -> list[np.ndarray]:
        return self._values if self._lagged else []

    @_copies.setter
    def _copies(self, values: list[np.ndarray]) -> None:
        if values:
            self._values = [np.asarray(value) for value in values]
            self._lite.load(self._values)

    def sync_weights(self) -> None:
        if self._lagged:
            self._copies = self._weights.read()

    def begin_round(self) -> None:
        if not self._weights.are_tracked:
            self._weights.version = None

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        if not self._lagged and self._weights.version is not changes.version:
            self._lite.load(self._weights.read())
        return self._flat.run(self._lite, observation, state, rng)


class _InTensorFlow(Behaviour):
    stateful = ("_copies",)

    def __init__(
        self, flat: _Flat, lagging: Sequence[keras.Variable], jit_compile: bool, runtime: str
    ) -> None:
        pairs = [(weight, tf.Variable(weight.value, trainable=False)) for weight in lagging]
        self._copies, self._flat, self.runtime = [copy for _, copy in pairs], flat, runtime

        def explore(*tensors: tf.Tensor) -> list[tf.Tensor]:
            with keras.StatelessScope(pairs):
                return flat(*tensors)

        def sync() -> None:
            for weight, copy in pairs:
                copy.assign(weight.value)

        call = flat_call(explore, [SEED, *flat.specs], jit_compile)
        self._call: Call = lambda arrays, rng: call([draw_seed(rng), *arrays])
        self._sync: Callable[[], None] = traced(sync) if pairs else sync

    def sync_weights(self) -> None:
        self._sync()

    def __call__(self, observation: Arrays, state: Arrays, rng: np.random.Generator) -> Step:
        return self._flat.run(self._call, observation, state, rng)
