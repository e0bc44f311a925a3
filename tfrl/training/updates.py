"""K train steps in one compiled call."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.memory.replay import Batch
from tfrl.networks.precision import bfloat16_products

Logs = dict[str, float]


class FusedSteps:
    """Runs `train_step` on each of K stacked batches, and gives the mean of its logs."""

    def __init__(
        self,
        train_step: Callable[[Batch], dict[str, tf.Tensor]],
        log_keys: tuple[str, ...],
        counter: tf.Variable,
        *,
        bfloat16: bool,
        jit_compile: bool,
        run_eagerly: bool,
    ) -> None:
        self._train_step, self._keys, self._counter = train_step, log_keys, counter
        self._bfloat16, self._run_eagerly = bfloat16, run_eagerly
        self.function = tf.function(self._steps, jit_compile=jit_compile, autograph=False)
        self._concrete: dict[int, Any] = {}
        # A subclass's train_step may use Python's `if` and `for` on tensors, as in Keras.
        if not run_eagerly and not train_step.__module__.startswith("tfrl."):
            self._train_step = tf.autograph.to_graph(train_step.__func__).__get__(  # type: ignore[attr-defined]
                train_step.__self__  # type: ignore[attr-defined]
            )

    def _steps(self, batches: Batch) -> tf.Tensor:
        count = batches.reward.shape[0]

        def step(k: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            logs = self._train_step(tf.nest.map_structure(lambda stack: stack[k], batches))
            self._counter.assign_add(1)
            return k + 1, totals + tf.stack([logs[key] for key in self._keys])

        start = (tf.constant(0), tf.zeros(len(self._keys)))
        with bfloat16_products(self._bfloat16):
            _, totals = tf.while_loop(lambda k, _: k < count, step, start, parallel_iterations=1)
        return totals / count

    def prepare(self, batches: Batch) -> Callable[[], Logs]:
        """Does all tracing and converting now; the call that is returned needs almost no Python."""
        tensors = tf.nest.map_structure(tf.constant, batches)
        count = len(batches.reward)
        if not self._run_eagerly and count not in self._concrete:
            self._concrete[count] = self.function.get_concrete_function(tensors)
        function = self._concrete.get(count, self._steps)
        return lambda: dict(zip(self._keys, np.asarray(function(tensors)).tolist(), strict=True))
