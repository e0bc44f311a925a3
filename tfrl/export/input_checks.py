"""Input validation inside an export's graph. TF Serving does none, and the others little."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfrl.export.graph import PolicyGraph
from tfrl.policies.encoding import Tensors


def checked(inputs: Tensors, graph: PolicyGraph) -> Tensors:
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


def _discrete_conditions(inputs: Tensors, graph: PolicyGraph) -> Iterator[tuple[tf.Tensor, str]]:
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
