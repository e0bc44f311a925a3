"""Writing a policy as a SavedModel that needs neither tfrl, tensorflow-probability nor XLA."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfrl.envs import spaces
from tfrl.errors import TfrlError
from tfrl.files import PathLike, scratch_beside
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors, input_specs
from tfrl.runtime import versions
from tfrl.serving.exported import BEST, DESCRIBE, FORMAT_VERSION, METADATA, SAMPLE, named_state
from tfrl.serving.grpc import predict_request

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
_LARGEST_EXAMPLE = 1e4  # Some spaces write "no bound" as the largest float32.


def export_policy(policy: Policy, filepath: PathLike, notes: dict[str, Any]) -> None:
    """Replaces a SavedModel at `filepath`, and nothing else. The folder appears whole."""
    path = Path(filepath).resolve()
    is_saved_model = (path / "saved_model.pb").is_file()
    if path.exists() and not is_saved_model and (path.is_file() or any(path.iterdir())):
        raise TfrlError(
            f"{path} exists and is no SavedModel, so it is left alone. Export to a new folder, "
            f"such as {Path(filepath, '1')}."
        )
    with scratch_beside(path) as scratch:
        write_policy(policy, scratch, notes)
        if path.exists():
            path.rename(scratch.with_name(f"{scratch.name}.old"))
        scratch.rename(path)


def write_policy(policy: Policy, path: Path, notes: dict[str, Any]) -> None:
    """`notes` go into the metadata."""
    acts: dict[str, Callable[..., Any]] = {BEST: policy.exploit}
    if policy.is_stochastic:
        acts[SAMPLE] = lambda observation, state: policy.explore(observation, state, _fresh_seed())
    metadata = {
        "format_version": FORMAT_VERSION,
        **notes,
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
    # A server hands out no files, so a client gets the metadata by asking the model for it.
    archive.add_endpoint(
        DESCRIBE,
        lambda rows: {"metadata": tf.fill(tf.shape(rows), text)},
        input_signature=[tf.TensorSpec([None], tf.int64, "rows")],
    )
    archive.write_out(str(path), verbose=False)
    _check_operations(path)
    (path / METADATA).parent.mkdir()
    (path / METADATA).write_text(text, encoding="utf-8")
    with tf.io.TFRecordWriter(str(path / WARMUP)) as writer:
        for name in acts:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.CopyFrom(predict_request(name, example_inputs(policy, 1)))
            writer.write(log.SerializeToString())


def _add_signature(archive: Any, name: str, policy: Policy, act: Callable[..., Any]) -> None:
    specs, state_specs = input_specs(policy.observations, None), policy.state_specs()
    signature = [*specs.values()]
    for key, spec in named_state(state_specs).items():
        if key in specs:
            raise TfrlError(f"The export needs the name {key!r}. Rename that observation.")
        signature.append(tf.TensorSpec(spec.shape, spec.dtype, key))

    def serve(*inputs: tf.Tensor) -> Tensors:
        observation = dict(zip(specs, inputs, strict=False))
        action, state = act(observation, dict(zip(state_specs, inputs[len(specs) :], strict=True)))
        return policy.scale(action) | named_state(state)

    archive.add_endpoint(name, serve, input_signature=signature)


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
    return arrays | named_state(policy.initial_state(count))


def read_graph(path: Path) -> Any:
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
