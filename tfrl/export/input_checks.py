"""Input validation inside an export's graph. TF Serving does none, and the others little."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfrl.export.graph import Graph
from tfrl.policies.encoding import Tensors


def checked(inputs: Tensors, graph: Graph) -> Tensors:
    """`inputs`, in a graph that fails with INVALID_ARGUMENT if one does not fit."""
    inputs = {name: tf.ensure_shape(x, graph.specs[name].shape) for name, x in inputs.items()}
    if len(inputs) > 1:  # One row would be broadcast against many.
        rows = tf.stack([tf.shape(x)[0] for x in inputs.values()])
        is_equal = tf.reduce_min(rows) == tf.reduce_max(rows)
        _require(is_equal, "each input needs the same number of rows")
    for name, values in inputs.items():
        if values.dtype.is_floating:
            inputs[name] = tf.debugging.check_numerics(values, f"{name} holds NaN or infinity")
    for is_valid, message in _discrete_conditions(inputs, graph):
        _require(tf.reduce_all(is_valid), message)
    return inputs


def guarded(outputs: Tensors, inputs: Tensors, graph: Graph, *, check_shapes: bool) -> Tensors:
    """`outputs`, in a graph that fails if an input does not fit, in a runtime without assertions.

    Each output is gathered from a list of one, at an index that bad input puts out of range.
    `check_shapes` is for a runtime that does not hold inputs to their declared shapes.
    """
    conditions = [tf.reduce_all(is_valid) for is_valid, _ in _discrete_conditions(inputs, graph)]
    floats = [
        x if x.shape.rank == 2 else tf.reshape(x, [-1, math.prod(x.shape[1:])])
        for x in inputs.values()
        if x.dtype.is_floating and math.prod(x.shape[1:])
    ]
    if floats:  # Each operation costs a microsecond, and one sum shows any NaN or infinity.
        conditions.append(tf.abs(tf.reduce_sum(tf.concat(floats, 1))) < np.inf)
    if check_shapes or 1 < len(inputs) != len(floats):  # Joining the floats compares their rows.
        shapes = tf.concat([tf.shape(x) for x in inputs.values()], 0)
        sizes = np.array([-1 if n is None else n for x in graph.specs.values() for n in x.shape])
        expected = tf.where(sizes < 0, shapes[0], sizes.astype(np.int32))
        conditions.append(tf.reduce_all(shapes == expected))
    if not conditions:
        return outputs
    index = tf.cast(~functools.reduce(tf.logical_and, conditions), tf.int32)
    return {
        key: tf.gather(tf.expand_dims(x, 0), index, name="invalid_input")
        for key, x in outputs.items()
    }


def _discrete_conditions(inputs: Tensors, graph: Graph) -> Iterator[tuple[tf.Tensor, str]]:
    """Tensors that must be true everywhere, each with what is wrong otherwise."""
    mask = graph.observations.mask_format
    for name, leaf in graph.leaves.items():
        values = inputs[name]
        if leaf.role == "mask" and mask:
            components = np.eye(len(mask.counts), dtype=np.float32).repeat(mask.counts, axis=0)
            allowed = tf.matmul(tf.cast(values, tf.float32), components)
            yield allowed > 0, f"{name} allows no action"
        elif leaf.choices and leaf.size:
            low, high = (tf.constant(end, values.dtype) for end in leaf.choices)
            message = f"{name} holds a value outside its {type(leaf.space).__name__}"
            yield (values >= low) & (values <= high), message


def _require(condition: tf.Tensor, message: str) -> None:
    tf.raw_ops.Assert(condition=condition, data=[tf.constant(message)])
