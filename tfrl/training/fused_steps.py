"""K train steps in one compiled call."""

import dataclasses
import operator
import threading
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Literal, Protocol

import numpy as np
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.networks.precision import bfloat16_products
from tfrl.ops.calling import flat_call
from tfrl.ops.internals import FlatCall
from tfrl.training.layer_losses import LayerLosses
from tfrl.training.logs import Logs, RecordedLogs

JitCompile = bool | Literal["auto"]


class Batches(Protocol):
    """Any nest of arrays whose leading axes are [K, B]: K batches of B rows."""

    @property
    def weight(self) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class TrainStep:
    method: MethodType  # From one batch of tensors to a dictionary of logs.
    log_keys: tuple[str, ...]
    needs_errors: bool  # Whether it must also return "errors" [B], for prioritised replay.
    autograph: bool  # Whether it may use Python's `if` and `for` on tensors.


@dataclasses.dataclass(frozen=True)
class Execution:
    """How acting and updates are run."""

    jit_compile: JitCompile  # As it was given to `compile`. The rest follows from it.
    xla: bool  # For acting.
    xla_updates: bool
    bfloat16: bool
    eager: bool
    loops: bool  # Whether one call takes all of a round's steps. Otherwise each takes one.


class FusedSteps:
    """Runs a train step on each of K stacked batches.

    Returns the mean of its logs, and the `errors` [K, B] that it returned for priorities, if any.
    """

    def __init__(
        self,
        step: TrainStep,
        execution: Execution,
        counter: tf.Variable,
        layer_losses: LayerLosses,
        recorded: RecordedLogs,
    ) -> None:
        self._keys, self._needs_errors = step.log_keys, step.needs_errors
        self._execution, self._counter = execution, counter
        self._layer_losses, self._recorded = layer_losses, recorded
        self.graphs: dict[tuple[int, ...], FlatCall] = {}  # By [K, B].
        self._constants: object = None
        self._tracing = threading.Lock()
        self._train_step: Callable[[Batches], object] = step.method
        if step.autograph and not execution.eager:
            converted = tf.autograph.to_graph(step.method.__func__)
            self._train_step = MethodType(converted, step.method.__self__)

    def assume(self, constants: object) -> None:
        """Has the steps traced again, unless they were traced with the same `constants`."""
        with self._tracing:
            if constants != self._constants:
                self._constants = constants
                self.graphs.clear()

    def _steps(self, batches: Batches) -> tuple[tf.Tensor, ...]:
        count, size = batches.weight.shape

        def step(k: tf.Tensor, totals: tf.Tensor, errors: tf.Tensor) -> tuple[tf.Tensor, ...]:
            returned = self._train_step(tf.nest.map_structure(lambda stack: stack[k], batches))
            logs = self._checked(returned, size)
            logs["loss"] = self._layer_losses.logged_with(logs["loss"])
            self._counter.assign_add(1)
            if "errors" in logs:
                errors = tf.tensor_scatter_nd_update(errors, [[k]], logs["errors"][None])
            return k + 1, totals + tf.stack([logs[key] for key in self._keys]), errors

        start = (tf.constant(0), tf.zeros(len(self._keys)), tf.zeros((count, size)))
        with bfloat16_products(self._execution.bfloat16):
            if count == 1:
                return step(0, *start[1:])[1:]
            _, totals, errors = tf.while_loop(
                lambda k, *_: k < count, step, start, parallel_iterations=1
            )
        return totals / count, errors

    def _checked(self, returned: object, size: int) -> dict[str, tf.Tensor]:
        """What a train step recorded and returned, in float32."""
        if not isinstance(returned, Mapping):
            raise TfrlError(f"train_step must return a dictionary of logs; got {returned!r}.")
        if "loss" not in self._keys:
            raise TfrlError(f'log_keys must have "loss" in it; got {self._keys}.')
        logs = self._recorded.latest() | dict(returned)
        if self._execution.eager and self._counter > 0:  # Only step 0 takes every delayed branch.
            logs = self._recorded.variables | logs
        if missing := [key for key in self._keys if key not in logs]:
            raise TfrlError(
                f"log_keys names {', '.join(missing)}, which train_step did not return. Return or "
                "`log` a scalar for each, or set log_keys to those that it does return."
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

    def __call__(self, batches: Batches) -> tuple[Logs, np.ndarray]:
        if self._execution.loops:
            means, errors = self._run(batches)
        else:
            picks = (operator.itemgetter(slice(k, k + 1)) for k in range(len(batches.weight)))
            results = [self._run(tf.nest.map_structure(pick, batches)) for pick in picks]
            means = np.mean([logs for logs, _ in results], axis=0)
            errors = np.concatenate([each for _, each in results])
        return dict(zip(self._keys, means.tolist(), strict=True)), errors

    def _run(self, batches: Batches) -> list[np.ndarray]:
        shape = batches.weight.shape
        with self._tracing:
            if shape not in self.graphs:
                self.graphs[shape] = self._call_for(batches)
            call = self.graphs[shape]
        return call(tf.nest.flatten(batches))

    def _call_for(self, batches: Batches) -> FlatCall:
        form = tf.nest.map_structure(lambda _: None, batches)

        def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
            return list(self._steps(tf.nest.pack_sequence_as(form, inputs)))

        if self._execution.eager:
            return lambda arrays: [x.numpy() for x in flat(*map(tf.constant, arrays))]
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(batches)]
        return flat_call(flat, specs, self._execution.xla_updates)
