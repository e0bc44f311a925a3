"""Calling a traced function from NumPy, at the least cost per call."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.ops import changes
from tfrl.ops.graphs import stateful_types
from tfrl.ops.internals import ConcreteFunction, FlatCall, direct_call, registered_gradients
from tfrl.ops.xla import CompiledCall

type Specs = tf.TensorSpec | Mapping[str, tf.TensorSpec]


def flat_call(
    function: Callable[..., Sequence[tf.Tensor]], specs: Sequence[tf.TensorSpec], jit_compile: bool
) -> FlatCall:
    """Traces `function`, which takes one tensor for each of `specs` and returns a list of them."""
    specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in specs]
    graph = tf.function(function, jit_compile=jit_compile, autograph=False)
    known = len(registered_gradients())
    with changes.own_trace():
        concrete = graph.get_concrete_function(*specs)
    if len(registered_gradients()) != known:
        _unregister_gradients(concrete)
    dtypes = [spec.dtype.as_numpy_dtype for spec in specs]
    call = CompiledCall(concrete, specs) if jit_compile else direct_call(concrete, dtypes)
    if stateful_types(concrete.graph) <= {"ReadVariableOp", "ResourceGather"}:
        return call

    def writing(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            return call(arrays)
        finally:
            changes.report_write()

    return writing


def _unregister_gradients(concrete: ConcreteFunction) -> None:
    """A custom gradient would keep its graph alive, and no flat call is ever differentiated."""
    graph = concrete.graph.as_graph_def()
    bodies = {function.signature.name: function.node_def for function in graph.library.function}
    nodes = list(graph.node)
    while nodes:
        node = nodes.pop()
        if "_gradient_op_type" in node.attr:
            name = node.attr["_gradient_op_type"].s.decode()
            if name.startswith("CustomGradient"):
                registered_gradients().pop(name, None)
        if not node.op.endswith("PartitionedCall"):  # A user's tf.function has a life of its own.
            for attribute in node.attr.values():
                for function in (attribute.func, *attribute.list.func):
                    nodes += bodies.pop(function.name, ())


def traced(function: Callable[..., object], *specs: Specs) -> Callable[..., Any]:
    """`function` on NumPy arrays that are nested like `specs`. Its tensors come back as arrays."""
    form: list[object] = []

    def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
        form.append(function(*tf.nest.pack_sequence_as(specs, inputs)))
        return [] if form[-1] is None else tf.nest.flatten(form[-1])

    run = flat_call(flat, tf.nest.flatten(specs), jit_compile=False)

    def call(*arguments: object) -> object:
        outputs = run(tf.nest.flatten(arguments))
        return tf.nest.pack_sequence_as(form[-1], outputs) if outputs else None

    return call


def traced_later(function: Callable[..., object], *specs: Specs) -> Callable[..., Any]:
    """`traced`, at the first call, which may come from several threads at once."""
    trace, lock = functools.cache(lambda: traced(function, *specs)), threading.Lock()

    def call(*arguments: object) -> object:
        with lock:
            ready = trace()
        return ready(*arguments)

    return call


def read(variable: tf.Variable) -> np.ndarray:
    """`variable.numpy()`, in a third of the time."""
    value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
    return np.asarray(value.numpy())


def write(variable: tf.Variable, value: float) -> None:
    """`variable.assign(value)` for a float32 scalar, likewise."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=np.array(value, np.float32))
