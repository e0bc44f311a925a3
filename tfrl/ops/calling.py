"""Calling a traced function from NumPy, at the least cost per call."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

FlatCall = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


def flat_call(
    function: Callable[..., Sequence[tf.Tensor]], specs: Sequence[tf.TensorSpec], jit_compile: bool
) -> FlatCall:
    """Traces `function`, which takes one tensor for each of `specs` and returns a list of them."""
    specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in specs]
    graph = tf.function(function, jit_compile=jit_compile, autograph=False)
    concrete = graph.get_concrete_function(*specs)
    dtypes = [spec.dtype.as_numpy_dtype for spec in specs]

    def checked(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(arrays, dtypes, strict=True)
        return [np.array(x) for x in concrete(*(tf.constant(np.asarray(*pair)) for pair in pairs))]

    with contextlib.suppress(ImportError, AttributeError):  # Another TensorFlow is only slower.
        return _direct(concrete, dtypes)
    return checked


def _direct(concrete: Any, dtypes: Sequence[type]) -> FlatCall:
    """Goes straight to the runtime. Binding arguments takes thrice as long as a small policy."""
    from tensorflow.python.eager import context, execute
    from tensorflow.python.framework import ops

    runtime, tensor, run = context.context(), ops.EagerTensor, execute.quick_execute
    name, outputs, captured = concrete.name, len(concrete.outputs), concrete.captured_inputs
    host = tf.config.list_logical_devices("CPU")[0].name
    # They carry the graph optimisers, and the soft placement that a GPU needs.
    options = sum(runtime.function_call_options.as_attrs().items(), ())
    concrete.add_to_graph()

    def call(arrays: Sequence[np.ndarray], keep_alive: Any = concrete) -> list[np.ndarray]:
        inputs = [tensor(np.asarray(*pair), host) for pair in zip(arrays, dtypes, strict=True)]
        return [x.numpy() for x in run(name, outputs, inputs + captured, options, runtime)]

    return call


def traced(function: Callable[..., Any], *specs: Any, jit_compile: bool = False) -> Any:
    """`function` on NumPy arrays that are nested like `specs`."""
    form: list[Any] = []

    def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
        form.append(function(*tf.nest.pack_sequence_as(specs, inputs)))
        return [] if form[-1] is None else tf.nest.flatten(form[-1])

    run = flat_call(flat, tf.nest.flatten(specs), jit_compile)

    def call(*arguments: Any) -> Any:
        outputs = run(tf.nest.flatten(arguments))
        return tf.nest.pack_sequence_as(form[-1], outputs) if outputs else None

    return call


def read(variable: tf.Variable) -> np.ndarray:
    """`variable.numpy()`, in a third of the time."""
    value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
    return np.asarray(value.numpy())


def write(variable: tf.Variable, value: float) -> None:
    """`variable.assign(value)` for a float32 scalar, likewise."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=np.array(value, np.float32))
