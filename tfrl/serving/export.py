"""Writing a policy as a SavedModel that needs neither tfrl, tensorflow-probability nor XLA."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from tfrl.envs import spaces
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.files import PathLike, scratch_beside
from tfrl.policies.continuous import Policy
from tfrl.policies.encoding import Tensors, input_specs

FORMAT_VERSION = 1
METADATA = Path("assets.extra", "tfrl.json")


def export_policy(policy: Policy, filepath: PathLike, agent: str, env: EnvRecipe | None) -> None:
    """Replaces a SavedModel at `filepath`, and nothing else. The folder appears whole."""
    path = Path(filepath).resolve()
    is_saved_model = (path / "saved_model.pb").is_file()
    if path.exists() and not is_saved_model and (path.is_file() or any(path.iterdir())):
        raise TfrlError(
            f"{path} exists and is no SavedModel, so it is left alone. Export to a new folder, "
            f"such as {Path(filepath, '1')}."
        )
    archive = keras.export.ExportArchive()
    specs = input_specs(policy.observations, None)

    def add_signature(name: str, act: Callable[[Tensors], tf.Tensor]) -> None:
        def serve(*inputs: tf.Tensor) -> Tensors:
            actions = policy.scale(act(dict(zip(specs, inputs, strict=True))))
            return {output_name(leaf): actions[leaf.name] for leaf in policy.actions.leaves}

        archive.add_endpoint(name, serve, input_signature=list(specs.values()))

    add_signature("serving_default", policy.exploit)
    if policy.is_stochastic:
        add_signature("sample", lambda observation: policy.explore(observation, _fresh_seed()))
    metadata = {
        "format_version": FORMAT_VERSION,
        "agent": agent,
        "env": env and dataclasses.asdict(env),
        "observation_space": spaces.to_config(policy.observations.space),
        "action_space": spaces.to_config(policy.actions.space),
    }
    with scratch_beside(path) as scratch:
        archive.write_out(str(scratch), verbose=False)
        (scratch / METADATA).parent.mkdir()
        (scratch / METADATA).write_text(json.dumps(metadata), encoding="utf-8")
        if path.exists():
            path.rename(scratch.with_name(f"{scratch.name}.old"))
        scratch.rename(path)


def output_name(leaf: spaces.Leaf) -> str:
    return f"action_{leaf.name}" if leaf.path else "action"


def _fresh_seed() -> tf.Tensor:
    """The raw op ignores a global seed, with which every server would replay the same samples."""
    return tf.raw_ops.RandomUniformInt(shape=[2], minval=0, maxval=2**31 - 1, seed=0, seed2=0)
