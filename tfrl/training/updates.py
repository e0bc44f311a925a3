"""K train steps in one compiled call."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.networks.precision import bfloat16_products
from tfrl.ops.calling import flat_call
from tfrl.ops.internals import FlatCall
from tfrl.training.layer_losses import LayerLosses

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
        layer_losses: LayerLosses,
        *,
        needs_errors: bool,
        bfloat16: bool,
        jit_compile: bool,
        run_eagerly: bool,
    ) -> None:
        self._train_step, self._keys, self._counter = train_step, log_keys, counter
        self._layer_losses, self._needs_errors = layer_losses, needs_errors
        self._bfloat16, self._jit_compile, self._run_eagerly = bfloat16, jit_compile, run_eagerly
        self.graphs: dict[tuple[int, ...], FlatCall] = {}  # By [K, B].
        self._constants: object = None
        self._tracing = threading.Lock()
        # A subclass's train_step may use Python's `if` and `for` on tensors, as in Keras.
        if not run_eagerly and not train_step.__module__.startswith("tfrl."):
            self._train_step = tf.autograph.to_graph(train_step.__func__).__get__(  # type: ignore[attr-defined]
                train_step.__self__  # type: ignore[attr-defined]
            )

    def assume(self, constants: object) -> None:
        """Has the steps traced again, unless they were traced with the same `constants`."""
        with self._tracing:
            if constants != self._constants:
                self._constants = constants
                self.graphs.clear()

    def _steps(self, batches: Any) -> tuple[tf.Tensor, tf.Tensor]:
        count, size = batches.weight.shape

        def step(k: Any, totals: tf.Tensor, errors: tf.Tensor) -> tuple[tf.Tensor, ...]:
            logs = self._train_step(tf.nest.map_structure(lambda stack: stack[k], batches))
            logs = self._checked(logs, size)
            logs["loss"] = self._layer_losses.logged_with(logs["loss"])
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

    def _checked(self, logs: object, size: int) -> dict[str, tf.Tensor]:
        """What a train step returned, in float32."""
        if not isinstance(logs, Mapping):
            raise TfrlError(f"train_step must return a dictionary of logs; got {logs!r}.")
        if "loss" not in self._keys:
            raise TfrlError(f'log_keys must have "loss" in it; got {self._keys}.')
        if missing := [key for key in self._keys if key not in logs]:
            raise TfrlError(
                f"log_keys names {', '.join(missing)}, which train_step did not return. Return a "
                "scalar for each, or set log_keys to those that it does return."
            )
        if self._needs_errors and "errors" not in logs:
            raise TfrlError(
                'prioritized=True needs train_step to return "errors", the error [B] of each row, '
                "from which its priority follows. Return them, or pass prioritized=False."
            )
        shapes = dict.fromkeys(self._keys, ()) | ({"errors": (size,)} if "errors" in logs else {})
        checked = {key: tf.cast(logs[key], tf.float32) for key in shapes}
        for key, shape in shapes.items():
            if not checked[key].shape.is_compatible_with(shape):
                raise TfrlError(
                    f"train_step returned {key!r} of shape {checked[key].shape}, not {shape}. "
                    'Logs are scalars, and "errors" has one number for each row.'
                )
        return checked

    def __call__(self, batches: Any) -> tuple[Logs, np.ndarray]:
        arrays, shape = tf.nest.flatten(batches), batches.weight.shape
        with self._tracing:
            if shape not in self.graphs:
                self.graphs[shape] = self._call_for(batches)
            call = self.graphs[shape]
        means, errors = call(arrays)
        return dict(zip(self._keys, means.tolist(), strict=True)), errors

    def _call_for(self, batches: Any) -> FlatCall:
        form = tf.nest.map_structure(lambda _: None, batches)

        def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
            return list(self._steps(tf.nest.pack_sequence_as(form, inputs)))

        if self._run_eagerly:
            return lambda arrays: [x.numpy() for x in flat(*map(tf.constant, arrays))]
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(batches)]
        return flat_call(flat, specs, self._jit_compile)
