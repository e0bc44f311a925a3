"""A policy as the bytes of an ONNX or a LiteRT file, which have been run and checked."""

import re
from collections.abc import Mapping

import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.export.exported import DEFAULT
from tfrl.export.float64 import in_float32
from tfrl.export.formats import FILES, FileFormat, require_packages
from tfrl.export.graph import Graph
from tfrl.export.input_checks import guarded
from tfrl.export.readers import READERS
from tfrl.export.reference import Reference
from tfrl.ops.graphs import operations_behind
from tfrl.ops.internals import ConcreteFunction
from tfrl.policies.encoding import Tensors
from tfrl.runtime import captured_stderr

_REFUSED = {
    "PyFunc": "calls Python, through tf.numpy_function or tf.py_function",
    "Random|Multinomial|TruncatedNormal": "draws random numbers while acting",
}


def convert(graph: Graph, format: FileFormat, metadata: Mapping[str, object]) -> bytes:
    require_packages(format, writing=True)
    reference, runtime = Reference(graph), FILES[format].runtime
    with tf.device("/CPU:0"):
        function = _trace(graph, format)
    for operation in operations_behind(function.outputs):
        for pattern, cause in _REFUSED.items():
            if re.search(pattern, operation.type):
                raise _refusal(graph, format, operation.name, cause)
    if format == "onnx":
        from tfrl.export.onnx_file import serialize
    else:
        from tfrl.export.litert_file import serialize
    names, failure = list(function.structured_outputs), None
    with captured_stderr():  # A converter that fails prints the whole graph.
        try:
            model = serialize(function, graph.describe(metadata))
            served = READERS[format]("the new export", model)
            replies = [served._call(DEFAULT, inputs, names) for inputs in reference.calls]
        except OSError:
            raise
        except Exception as error:  # Converters and runtimes raise every type.
            failure = error
    if failure is not None:
        gist = str(failure).strip().partition("\n")[0][:300]
        cause = f"has an operation that {runtime} cannot run ({gist})"
        raise _refusal(graph, format, str(failure), cause) from failure
    reference.check(replies, runtime)
    return model


def _trace(graph: Graph, format: FileFormat) -> ConcreteFunction:
    def serve(*tensors: tf.Tensor) -> Tensors:
        inputs = dict(zip(graph.specs, tensors, strict=True))
        with graph.fixed_weights():
            outputs = graph(inputs)
        if format == "litert":
            outputs = in_float32(outputs)
        return guarded(outputs, inputs, graph, check_shapes=format == "litert")

    return tf.function(serve, list(graph.specs.values()), autograph=False).get_concrete_function()


def _refusal(graph: Graph, format: FileFormat, operations: str, cause: str) -> TfrlError:
    where = graph.layer_in(operations) or "one of its networks"
    return TfrlError(
        f"The policy cannot be converted to {FILES[format].title}, so nothing was written: {where} "
        f"{cause}. Write it with other operations, or use another format. `save` still works."
    )
