"""Rewriting float64 arithmetic, which LiteRT lacks, as pairs of float32.

An encoder subtracts the mean of large integers in float64 before it rounds them to float32. A
value's nearest float32 and the remainder keep 48 bits through that subtraction.
"""

import tensorflow as tf

from tfrl.ops.graphs import operations_behind
from tfrl.policies.encoding import Tensors

_Pair = tuple[tf.Tensor, tf.Tensor]
_REARRANGING = ("ConcatV2", "Identity", "Reshape", "StridedSlice")


def in_float32(outputs: Tensors) -> Tensors:
    """While tracing, a copy of `outputs` without the float64 operations that can be rewritten."""
    replaced = {
        operation.outputs[0].name: tf.add(*pair)
        for operation in operations_behind(outputs.values())
        if operation.type == "Cast"
        and (operation.inputs[0].dtype, operation.outputs[0].dtype) == (tf.float64, tf.float32)
        and (pair := _split(operation.inputs[0])) is not None
    }
    if not replaced:
        return outputs
    graph = tf.compat.v1.get_default_graph()
    given = {
        x.outputs[0].name: x.outputs[0] for x in graph.get_operations() if x.type == "Placeholder"
    }
    copies = tf.graph_util.import_graph_def(
        graph.as_graph_def(), given | replaced, [x.name for x in outputs.values()]
    )
    return dict(zip(outputs, copies, strict=True))


def _split(tensor: tf.Tensor) -> _Pair | None:
    """Two float32 tensors whose sum is the float64 `tensor`. None for an unknown operation."""
    operation = tensor.op
    if operation.type == "Const":
        value = tf.get_static_value(tensor)
        rounded = value.astype("float32")
        return tf.constant(rounded), tf.constant(value - rounded, tf.float32)
    if operation.type == "Cast":
        exact = operation.inputs[0]
        high = tf.cast(exact, tf.float32)
        if exact.dtype != tf.int64:
            return high, tf.zeros_like(high)
        high = tf.minimum(high, 2.0**63 - 2.0**39)  # The largest float32 that int64 holds.
        return high, tf.cast(exact - tf.cast(high, tf.int64), tf.float32)
    if operation.type not in ("Sub", *_REARRANGING):
        return None
    pairs = [_split(x) if x.dtype == tf.float64 else (x, x) for x in operation.inputs]
    if None in pairs:
        return None
    attributes = dict(operation.node_def.attr)
    attributes["T"] = tf.compat.v1.AttrValue(type=tf.float32.as_datatype_enum)
    high, low = (
        tensor.graph.create_op(operation.type, list(half), [tf.float32], attrs=attributes).outputs[
            0
        ]
        for half in zip(*pairs, strict=True)
    )
    return high, low
