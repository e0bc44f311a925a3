"""Writing a policy as a SavedModel that needs neither tfrl, tensorflow-probability nor XLA."""

import copy
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfrl.envs import spaces
from tfrl.errors import TfrlError
from tfrl.export.exported import (
    DEFAULT,
    DESCRIBE,
    FORMAT_VERSION,
    METADATA,
    SAMPLE,
    STATE,
    WARMUP,
    input_names,
    named_state,
)
from tfrl.export.input_checks import checked
from tfrl.export.paths import glob_safe_link
from tfrl.files import sync_folder
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors, input_specs
from tfrl.runtime import versions

_LARGEST_EXAMPLE = 1e4  # Some spaces write "no bound" as the largest float32.
# From an observation and the policy's state, to an action and the next state.
_Act = Callable[[Tensors, Tensors], tuple[tf.Tensor, Tensors]]


def write_policy(policy: Policy, path: Path, metadata: Mapping[str, object]) -> None:
    """Writes the SavedModel. The policy's spaces and signatures are added to `metadata`."""
    acts: dict[str, _Act] = {DEFAULT: policy.exploit}
    if policy.is_stochastic:
        acts[SAMPLE] = lambda observation, state: policy.explore(observation, state, _fresh_seed())
    metadata = {
        "format_version": FORMAT_VERSION,
        **metadata,
        "observation_space": spaces.to_config(policy.observations.space),
        "action_space": spaces.to_config(policy.actions.space),
        "initial_state": {key: x[0].tolist() for key, x in policy.initial_state(1).items()},
        "signatures": [*acts, DESCRIBE],
        "versions": versions(),
    }
    text = json.dumps(metadata)
    archive = keras.export.ExportArchive()
    for name, act in acts.items():
        _add_signature(archive, name, policy, act)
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
        _write_warmup(link / WARMUP, acts, example_inputs(policy, 1))
    _check_operations(path)
    _sync(path)


def _add_signature(
    archive: keras.export.ExportArchive, name: str, policy: Policy, act: _Act
) -> None:
    state_specs = policy.state_specs()
    names = input_names(policy.observations, state_specs)
    leaves = {names[leaf.name]: leaf for leaf in policy.observations.leaves}
    specs = {names[key]: spec for key, spec in input_specs(policy.observations, None).items()}
    specs |= named_state(state_specs)

    def serve(*tensors: tf.Tensor) -> Tensors:
        inputs = checked(dict(zip(specs, tensors, strict=True)), specs, leaves)
        observation = {leaf.name: inputs[key] for key, leaf in leaves.items()}
        action, state = act(observation, {key: inputs[STATE + key] for key in state_specs})
        return policy.scale(action) | named_state(state)

    signature = [tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in specs.items()]
    archive.add_endpoint(name, serve, input_signature=signature)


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
    layout, space = policy.observations, copy.deepcopy(policy.observations.space)
    space.seed(0)
    with np.errstate(over="ignore"):
        arrays = layout.for_network(layout.stack([space.sample() for _ in range(count)]))
    for leaf in layout.leaves:
        if leaf.is_float:
            array, plain = arrays[leaf.name], np.clip(0, leaf.space.low, leaf.space.high)
            array[...] = np.where(np.abs(array) < _LARGEST_EXAMPLE, array, plain)
    state = policy.initial_state(count)
    names = input_names(layout, state)
    return {names[key]: array for key, array in arrays.items()} | named_state(state)


def read_graph(path: Path) -> meta_graph_pb2.MetaGraphDef:
    model = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    return model.meta_graphs[0]


def _check_operations(path: Path) -> None:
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
            raise TfrlError(
                f"The policy cannot be served: {node.name!r} in one of its networks {cause}. "
                f"{remedy}. `save` still works."
            )
