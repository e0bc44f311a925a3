"""Questions about a traced graph."""

from collections.abc import Iterable

import tensorflow as tf


def operations_behind(
    tensors: Iterable[tf.Tensor], stop_at: Iterable[tf.Tensor] = ()
) -> list[tf.Operation]:
    """The operations that the values of `tensors` depend on, if those of `stop_at` are given."""
    pending, ends = [tensor.op for tensor in tensors], {tensor.op for tensor in stop_at}
    found: dict[tf.Operation, None] = {}
    while pending:
        if (operation := pending.pop()) not in found:
            found[operation] = None
            pending += [] if operation in ends else [tensor.op for tensor in operation.inputs]
    return list(found)


def stateful_types(graph: tf.Graph) -> set[str]:
    """The types of those operations that do more than compute outputs from their inputs."""
    one_of_each = {operation.type: operation for operation in graph.get_operations()}
    return {kind for kind, operation in one_of_each.items() if operation.op_def.is_stateful}
