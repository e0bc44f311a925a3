"""K train steps in one compiled call."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.networks.precision import bfloat16_products
from tfrl.ops.calling import FlatCall, flat_call

Logs = dict[str, float]


class FusedSteps:
    """Runs `train_step` on each of K stacked batches.

    Gives the mean of its logs, and the `errors` [K, B] that it returned for priorities, if any.
    """

    def __init__(
        self,
        train_step: Callable[[Any], dict[str, tf.Tensor]],
        log_keys: tuple[str, ...],
        counter: tf.Variable,
        *,
        bfloat16: bool,
        jit_compile: bool,
        run_eagerly: bool,
    ) -> None:
        self._train_step, self._keys, self._counter = train_step, log_keys, counter
        self._bfloat16, self._jit_compile, self._run_eagerly = bfloat16, jit_compile, run_eagerly
        self.graphs: dict[tuple[int, ...], FlatCall] = {}  # By [K, B].
        self._tracing = threading.Lock()
        # A subclass's train_step may use Python's `if` and `for` on tensors, as in Keras.
        if not run_eagerly and not train_step.__module__.startswith("tfrl."):
            self._train_step = tf.autograph.to_graph(train_step.__func__).__get__(  # type: ignore[attr-defined]
                train_step.__self__  # type: ignore[attr-defined]
            )

    def _steps(self, batches: Any) -> tuple[tf.Tensor, tf.Tensor]:
        count, size = batches.weight.shape

        def step(k: Any, totals: tf.Tensor, errors: tf.Tensor) -> tuple[tf.Tensor, ...]:
            logs = self._train_step(tf.nest.map_structure(lambda stack: stack[k], batches))
            self._counter.assign_add(1)
            if "errors" in logs:
                errors = tf.tensor_scatter_nd_update(errors, [[k]], logs["errors"][None])
            return k + 1, totals + tf.stack([logs[key] for key in self._keys]), errors

        start = (tf.constant(0), tf.zeros(len(self._keys)), tf.zeros((count, size)))
        with bfloat16_products(self._bfloat16):
            if count == 1:
                return step(0, *start[1:])[1:]
            _, totals, errors = tf.while_loop(
                lambda k, *_: k < count, step, start, parallel_iterations=1
            )
        return totals / count, errors

    def __call__(self, batches: Any) -> tuple[Logs, np.ndarray]:
        arrays, shape = tf.nest.flatten(batches), batches.weight.shape
        with self._tracing:
            if shape not in self.graphs:
                self.graphs[shape] = self._call_for(batches)
        means, errors = self.graphs[shape](arrays)
        return dict(zip(self._keys, means.tolist(), strict=True)), errors

    def _call_for(self, batches: Any) -> FlatCall:
        form = tf.nest.map_structure(lambda _: None, batches)

        def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
            return list(self._steps(tf.nest.pack_sequence_as(form, inputs)))

        if self._run_eagerly:
            return lambda arrays: [x.numpy() for x in flat(*map(tf.constant, arrays))]
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(batches)]
        return flat_call(flat, specs, self._jit_compile)
