"""Writing a policy as a SavedModel that needs neither tfrl, tensorflow-probability nor XLA."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfrl.envs import spaces
from tfrl.errors import TfrlError
from tfrl.export.exported import DEFAULT, DESCRIBE, METADATA, SAMPLE, WARMUP
from tfrl.export.graph import PolicyGraph
from tfrl.export.input_checks import checked
from tfrl.export.paths import glob_safe_link
from tfrl.files import sync_folder
from tfrl.ops import changes
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors


@changes.own_trace()
def write_policy(policy: Policy, path: Path, metadata: Mapping[str, object]) -> None:
    """Writes the SavedModel. The policy's spaces and signatures are added to `metadata`."""
    acting = [DEFAULT, SAMPLE] if policy.is_stochastic else [DEFAULT]
    graph = PolicyGraph(policy)
    text = graph.describe(metadata, [*acting, DESCRIBE])
    archive = keras.export.ExportArchive()
    for name in acting:
        _add_signature(archive, name, graph)
    # TF Serving does not serve assets, so a client gets the metadata by asking the model for it.
    archive.add_endpoint(
        DESCRIBE,
        lambda rows: {"metadata": tf.fill(tf.shape(rows), text)},
        input_signature=[tf.TensorSpec([None], tf.int64, "rows")],
    )
    (path / METADATA).parent.mkdir(parents=True)
    (path / METADATA).write_text(text, encoding="utf-8")
    with glob_safe_link(path) as link:
        archive.write_out(str(link), verbose=False)
        _write_warmup(link / WARMUP, acting, graph.example_inputs(1))
    _check_operations(path, graph)
    _sync(path)


def _add_signature(archive: keras.export.ExportArchive, name: str, graph: PolicyGraph) -> None:
    def serve(*tensors: tf.Tensor) -> Tensors:
        inputs = checked(dict(zip(graph.specs, tensors, strict=True)), graph)
        return graph(inputs, _fresh_seed() if name == SAMPLE else None)

    archive.add_endpoint(name, serve, input_signature=list(graph.specs.values()))


def _write_warmup(path: Path, signatures: Iterable[str], inputs: spaces.Arrays) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name in signatures:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for key, array in inputs.items():
                log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(array))
            writer.write(log.SerializeToString())


def _sync(folder: Path) -> None:
    """After a power cut, a version with empty files would stall a server."""
    for path in (*folder.rglob("*"), folder):
        if path.is_dir():
            sync_folder(path)
        else:
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _fresh_seed() -> tf.Tensor:
    """The raw op ignores a global seed, with which every server would replay the same samples."""
    return tf.raw_ops.RandomUniformInt(shape=[2], minval=0, maxval=2**31 - 1, seed=0, seed2=0)


def example_inputs(policy: Policy, count: int) -> spaces.Arrays:
    """The signature's inputs for `count` observations, which are the same every time."""
    return PolicyGraph(policy).example_inputs(count)


def read_graph(path: Path) -> meta_graph_pb2.MetaGraphDef:
    model = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    return model.meta_graphs[0]


def _check_operations(path: Path, graph: PolicyGraph) -> None:
    """Refuses what loads in Python, and then fails in a server."""
    for function in read_graph(path).graph_def.library.function:
        for node in function.node_def:
            if "PyFunc" in node.op:
                cause = "calls Python, through tf.numpy_function or tf.py_function"
                remedy = "Write that layer with keras.ops or TensorFlow operations"
            elif node.op.startswith("Xla") or node.attr["_XlaMustCompile"].b:
                cause, remedy = "needs XLA, which TF Serving turns off", "Remove jit_compile=True"
            else:
                continue
            where = graph.layer_in(node.name) or f"{node.name!r} in one of its networks"
            raise TfrlError(
                f"The policy cannot be served: {where} {cause}. {remedy}. `save` still works."
            )
