"""Checking a SavedModel as a server runs it: in TensorFlow's C++ runtime, in another process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError, warn
from tfrl.export import runner
from tfrl.export.exported import DEFAULT, SAMPLE
from tfrl.export.graph import PolicyGraph
from tfrl.export.paths import glob_safe_link
from tfrl.export.reference import Reference
from tfrl.export.saved_model import read_graph
from tfrl.policies.base import Policy

CPP, PYTHON = "TensorFlow's C++ runtime, with XLA off", "a Python process without tfrl"


def verify(policy: Policy, path: Path) -> str:
    """Returns the runtime in which the export ran."""
    reference = Reference(PolicyGraph(policy))
    replies, runtime = _run_calls(path, reference.calls)
    reference.check([_under(DEFAULT, reply) for reply in replies], runtime)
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
    (outputs,), runtime = _run_calls(path, [inputs])
    return outputs, runtime


def _run_calls(path: Path, calls: Sequence[Arrays]) -> tuple[list[Arrays], str]:
    with tempfile.TemporaryDirectory() as scratch, glob_safe_link(path) as link:
        folder, runtime = Path(scratch), CPP
        (folder / "signatures.json").write_text(json.dumps(tensor_names(path)), encoding="utf-8")
        named: Any = {f"{i}/{key}": x for i, call in enumerate(calls) for key, x in call.items()}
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
                f"The export fails in {runtime}, so it was not written: "
                f"{reason.decode(errors='replace').strip()}"
            )
        with np.load(folder / "outputs.npz") as file:
            outputs = dict(file)
    return [_under(str(i), outputs) for i in range(len(calls))], runtime


def _under(prefix: str, arrays: Arrays) -> Arrays:
    split = {key.partition("/")[::2]: array for key, array in arrays.items()}
    return {rest: array for (first, rest), array in split.items() if first == prefix}
