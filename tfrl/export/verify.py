"""Checking that an export, run as a server runs it, gives the live policy's actions."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError, warn
from tfrl.export import runner
from tfrl.export.exported import DEFAULT, SAMPLE, input_names, named_state
from tfrl.export.paths import glob_safe_link
from tfrl.export.saved_model import example_inputs, read_graph
from tfrl.policies.base import Policy

_ROWS = 32
_TIES = 1  # Rows in which rounding may flip an argmax.
CPP, PYTHON = "TensorFlow's C++ runtime, with XLA off", "a Python process without tfrl"


def verify(policy: Policy, path: Path) -> str:
    """Returns the runtime in which the export ran."""
    inputs = example_inputs(policy, _ROWS)
    outputs, runtime = run_export(path, inputs)
    first = policy.initial_state(_ROWS)
    with tf.device("/CPU:0"):  # A GPU multiplies in TF32, which is off by 1e-3.
        names = input_names(policy.observations, first)
        observation = {key: tf.constant(inputs[name]) for key, name in names.items()}
        action, state = policy.exploit(observation, first)
        expected = policy.scale(action) | named_state(state)
    radii = {part.leaf.name: np.maximum(1, part.radius) for part in policy.actions.parts}
    for name, tensor in expected.items():
        live, served = np.asarray(tensor), outputs[f"{DEFAULT}/{name}"]
        agrees = np.abs(served - live) <= 1e-5 * np.maximum(radii.get(name, 1), np.abs(live))
        wrong = np.flatnonzero(~agrees.reshape(_ROWS, -1).all(axis=1))
        if len(wrong) > (0 if live.dtype.kind == "f" else _TIES):
            raise TfrlError(
                f"The export gives {name}={served[wrong[0]]} in {runtime}, and the live agent "
                f"{live[wrong[0]]}, so it was not published. A network of the policy is random, "
                "keeps state outside its weights, or has weights that are not finite."
            )
    return runtime


def tensor_names(path: Path) -> dict[str, list[runner.Names]]:
    """For each signature that acts, the tensors of its inputs and of its outputs."""
    return {
        name: [{key: info.name for key, info in end.items()} for end in (one.inputs, one.outputs)]
        for name, one in read_graph(path).signature_def.items()
        if name in (DEFAULT, SAMPLE)
    }


def run_export(path: Path, inputs: Arrays) -> tuple[Arrays, str]:
    """Outputs by `signature/name`, and in which runtime the CPU computed them."""
    with tempfile.TemporaryDirectory() as scratch, glob_safe_link(path) as link:
        folder, runtime = Path(scratch), CPP
        (folder / "signatures.json").write_text(json.dumps(tensor_names(path)), encoding="utf-8")
        named: Any = {f"in/{key}": array for key, array in inputs.items()}
        np.savez(folder / "inputs.npz", **named)
        command = [sys.executable, "-P", runner.__file__, str(link), scratch]
        no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
        result = subprocess.run(command, capture_output=True, env=no_gpu)
        if result.returncode == runner.NO_RUNTIME:
            warn(f"TensorFlow's C++ runtime cannot be loaded here, so the check runs in {PYTHON}.")
            runtime = PYTHON
            result = subprocess.run([*command, "python"], capture_output=True, env=no_gpu)
        if result.returncode:
            failure = folder / "failure.txt"
            reason = failure.read_bytes() if failure.exists() else result.stderr[-1000:]
            raise TfrlError(
                f"The export fails in {runtime}, so it was not published: "
                f"{reason.decode(errors='replace').strip()}"
            )
        with np.load(folder / "outputs.npz") as outputs:
            return dict(outputs), runtime
