"""Runs a SavedModel the way TF Serving does: in TensorFlow's C++ runtime, with XLA off.

As a script it imports neither tfrl nor TensorFlow's Python package:

    python runner.py MODEL FOLDER

FOLDER holds `signatures.json` and `inputs.npz`, whose keys are `CALL/INPUT`. It gets `outputs.npz`,
with the keys `CALL/SIGNATURE/OUTPUT`, or `failure.txt`. The status is NO_RUNTIME if that runtime
cannot be loaded; a third argument, `python`, then does without it.
"""

import ctypes
import importlib.util
import json
import sys
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
Names = dict[str, str]  # From a signature's key to its tensor, such as "Identity:0".
_Run = Callable[[str, Arrays], Arrays]  # From a signature's name and inputs, to its outputs.

NO_RUNTIME = 3

_LIBRARIES = ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2")
_DISABLE_XLA = "_ZN10tensorflow21DisableXlaCompilationEv"
_TYPES = {1: "float32", 4: "uint8", 9: "int64", 10: "bool"}
_P = c_void_p
_FUNCTIONS: dict[str, tuple[type | None, list[type]]] = {
    "TF_NewStatus": (_P, []),
    "TF_GetCode": (c_int, [_P]),
    "TF_Message": (c_char_p, [_P]),
    "TF_NewGraph": (_P, []),
    "TF_NewSessionOptions": (_P, []),
    "TF_LoadSessionFromSavedModel": (_P, [_P, _P, c_char_p, _P, c_int, _P, _P, _P]),
    "TF_GraphOperationByName": (_P, [_P, c_char_p]),
    "TF_AllocateTensor": (_P, [c_int, POINTER(c_int64), c_int, c_size_t]),
    "TF_DeleteTensor": (None, [_P]),
    "TF_TensorData": (_P, [_P]),
    "TF_TensorType": (c_int, [_P]),
    "TF_NumDims": (c_int, [_P]),
    "TF_Dim": (c_int64, [_P, c_int]),
    "TF_SessionRun": (None, [_P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P]),
}


class _Port(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def load_runtime() -> ctypes.CDLL:
    """TensorFlow's C API. Raises OSError or AttributeError where the wheel does not offer it."""
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise OSError("TensorFlow is not installed.")
    folder = Path(spec.origin).parent
    _, api = (ctypes.CDLL(str(folder / name), ctypes.RTLD_GLOBAL) for name in _LIBRARIES)
    getattr(api, _DISABLE_XLA)()
    for name, (result, arguments) in _FUNCTIONS.items():
        getattr(api, name).restype, getattr(api, name).argtypes = result, arguments
    return api


class CppSession:
    def __init__(self, api: ctypes.CDLL, model: str) -> None:
        self._api, self._status, self._graph = api, api.TF_NewStatus(), api.TF_NewGraph()
        options, tags = api.TF_NewSessionOptions(), (c_char_p * 1)(b"serve")
        self._session = api.TF_LoadSessionFromSavedModel(
            options, None, model.encode(), tags, 1, self._graph, None, self._status
        )
        self._check()

    def _check(self) -> None:
        if self._api.TF_GetCode(self._status):
            raise RuntimeError(self._api.TF_Message(self._status).decode(errors="replace"))

    def _ports(self, names: Names) -> ctypes.Array[_Port]:
        pairs = [name.rpartition(":")[::2] for name in names.values()]
        find = self._api.TF_GraphOperationByName
        return (_Port * len(names))(
            *(_Port(find(self._graph, op.encode()), int(i)) for op, i in pairs)
        )

    def _tensor(self, array: np.ndarray) -> int:
        shape = (c_int64 * array.ndim)(*array.shape)
        code = next(code for code, name in _TYPES.items() if name == array.dtype.name)
        tensor: int = self._api.TF_AllocateTensor(code, shape, array.ndim, array.nbytes)
        ctypes.memmove(self._api.TF_TensorData(tensor), array.tobytes(), array.nbytes)
        return tensor

    def _array(self, tensor: int | None) -> np.ndarray:
        api = self._api
        shape = [api.TF_Dim(tensor, axis) for axis in range(api.TF_NumDims(tensor))]
        array = np.empty(shape, _TYPES[api.TF_TensorType(tensor)])
        ctypes.memmove(array.ctypes.data, api.TF_TensorData(tensor), array.nbytes)
        return array

    def prepare(self, inputs: Names, outputs: Names, arrays: Arrays) -> Callable[..., Arrays]:
        """A call that runs one signature on `arrays`. With `read=False` it does nothing else."""
        fed = (c_void_p * len(inputs))(*(self._tensor(arrays[key]) for key in inputs))
        fetched = (c_void_p * len(outputs))()
        feeds = (self._ports(inputs), fed, len(inputs))
        fetches = (self._ports(outputs), fetched, len(outputs))

        def run(read: bool = True) -> Arrays:
            api = self._api
            api.TF_SessionRun(self._session, None, *feeds, *fetches, None, 0, None, self._status)
            self._check()
            results = dict(zip(outputs, map(self._array, fetched), strict=True)) if read else {}
            for tensor in fetched:
                api.TF_DeleteTensor(tensor)
            return results

        return run


def _python_runtime(model: str) -> _Run:
    import tensorflow as tf

    loaded = tf.saved_model.load(model)
    return lambda name, arrays: loaded.signatures[name](
        **{key: tf.constant(array) for key, array in arrays.items()}
    )


def _cpp_runtime(model: str, signatures: dict[str, tuple[Names, Names]]) -> _Run:
    try:
        api = load_runtime()
    except OSError, AttributeError:
        sys.exit(NO_RUNTIME)
    session = CppSession(api, model)
    return lambda name, arrays: session.prepare(*signatures[name], arrays)()


def main(model: str, folder: Path, runtime: str = "c++") -> None:
    signatures = json.loads((folder / "signatures.json").read_text(encoding="utf-8"))
    calls: dict[str, Arrays] = {}
    for key, array in np.load(folder / "inputs.npz").items():
        call, _, name = key.partition("/")
        calls.setdefault(call, {})[name] = array
    run = _python_runtime(model) if runtime == "python" else _cpp_runtime(model, signatures)
    outputs: Any = {
        f"{call}/{signature}/{name}": array
        for call, inputs in calls.items()
        for signature in signatures
        for name, array in run(signature, inputs).items()
    }
    np.savez(folder / "outputs.npz", **outputs)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
    except Exception as failure:  # The caller shows this as the reason.
        Path(sys.argv[2], "failure.txt").write_text(str(failure), encoding="utf-8")
        sys.exit(1)
