"""From a traced function to an ONNX model, through tf2onnx."""

import json
import logging
from collections.abc import Callable

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx.graph import Graph, Node

from tfrl.export.formats import METADATA_KEY, onnx_outputs
from tfrl.ops.internals import ConcreteFunction

OPSET = 17
_END = 2**31 - 1  # How tf2onnx writes the end of an axis of unknown length.


def _one(graph: Graph, node: Node) -> str:
    dtype = tf2onnx.utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
    return str(graph.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype)).output[0])


def _log1p(graph: Graph, node: Node, *_: object) -> None:
    total = graph.make_node("Add", [node.input[0], _one(graph, node)])
    node.type = "Log"
    graph.replace_inputs(node, total.output)


def _erfc(graph: Graph, node: Node, *_: object) -> None:
    inputs = [_one(graph, node), graph.make_node("Erf", [node.input[0]]).output[0]]
    node.type = "Sub"
    graph.replace_inputs(node, inputs)


# What tf2onnx lacks for `observation_tails="log"` and for GELU.
_HANDLERS: dict[str, tuple[Callable[..., None], list[str]]] = {
    "Log1p": (_log1p, []),
    "Erfc": (_erfc, []),
}


def serialize(function: ConcreteFunction, metadata: str) -> bytes:
    specs = function.structured_input_signature[0]
    names = onnx_outputs(function.structured_outputs, [spec.name for spec in specs])
    renamed = tf.function(
        lambda *inputs: {names[key]: x for key, x in function(*inputs).items()}, autograph=False
    )
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # It logs a traceback for what is raised below.
    try:
        model, _ = tf2onnx.convert.from_function(
            renamed, specs, OPSET, custom_op_handlers=dict(_HANDLERS)
        )
    finally:
        logger.setLevel(level)
    for node in model.graph.node:  # tf2onnx leaves in what it cannot convert.
        if not onnx.defs.has(node.op_type, OPSET, node.domain):
            raise NotImplementedError(f"{node.op_type}\n{node.name}")
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    _drop_whole_slices(model)
    known = json.loads(metadata)
    known["outputs"] = {names[key]: form for key, form in known["outputs"].items()}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(known)})
    serialized: bytes = model.SerializeToString()
    return serialized


def _drop_whole_slices(model: onnx.ModelProto) -> None:
    """`x[:, :n]` of n columns is a copy, and for a small policy a twentieth of the time."""
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    values = onnx.shape_inference.infer_shapes(model).graph.value_info
    shapes = {x.name: [n.dim_value or _END for n in x.type.tensor_type.shape.dim] for x in values}
    for node in model.graph.node:
        if node.op_type != "Slice" or len(node.input) != 4:  # A fifth input has steps.
            continue
        shape, bounds = shapes.get(node.input[0]), [constants.get(x) for x in node.input[1:]]
        match bounds:
            case [np.ndarray() as starts, np.ndarray() as ends, np.ndarray() as axes] if shape:
                if not starts.any() and (ends >= np.take(shape, axes)).all():
                    node.op_type = "Identity"  # The runtime removes it.
                    del node.input[1:]
