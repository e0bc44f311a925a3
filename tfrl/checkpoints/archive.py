"""Serialising nested data to one NumPy `.npz`: its arrays, and a JSON entry for the structure.

Zip keeps a checksum of each array. Nothing is pickled, and only `_RECORDS` are ever constructed.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.envs.collector import Episode, Transitions
from tfrl.errors import TfrlError
from tfrl.files import check_format, sync_folder, temporary_sibling

FORMAT_VERSION = 2
_RECORDS: dict[str, type] = {"Transitions": Transitions, "Episode": Episode}
_SEQUENCES: dict[str, type[tuple[object, ...] | set[object]]] = {"tuple": tuple, "set": set}
_MAX_INLINE_BYTES = 512  # Bytes. For a smaller array, a zip entry's overhead would exceed its data.


class CorruptCheckpoint(TfrlError):
    """A checkpoint file is missing or corrupt."""


class _Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.dropped: set[str] = set()

    def __call__(self, value: object) -> object:
        """Lists and JSON scalars are stored as they are, and anything else as {kind: content}."""
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[self(key), self(item)] for key, item in value.items()]}
        for kind, sequence in _SEQUENCES.items():
            if isinstance(value, sequence):
                return {kind: [self(item) for item in value]}
        for kind, record in _RECORDS.items():
            if type(value) is record:
                return {kind: self(vars(value))}
        if hasattr(value, "numpy"):
            return self._array(value.numpy())
        self.dropped.add(type(value).__name__)
        return None

    def _array(self, value: np.ndarray | np.generic) -> dict[str, object]:
        if value.dtype.hasobject:  # An object that occurs many times is stored once.
            ids = np.fromiter(map(id, value.flat), np.int64, value.size)
            _, firsts, places = np.unique(ids, return_index=True, return_inverse=True)
            distinct = [self(value.flat[first]) for first in firsts.tolist()]
            return {"objects": [distinct, self(places.reshape(value.shape))]}
        if value.nbytes <= _MAX_INLINE_BYTES:
            shape = None if isinstance(value, np.generic) else value.shape
            return {"inline": [value.dtype.str, shape, value.tobytes().hex()]}
        name = str(len(self.arrays))
        self.arrays[name] = value
        return {"array": name}


def _decode(value: object, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content, arrays)
    if kind == "array":
        return arrays[content]
    if kind == "inline":
        dtype, shape, digits = content
        flat = np.frombuffer(bytearray.fromhex(digits), dtype)
        return flat[0] if shape is None else flat.reshape(shape)
    if kind == "objects":
        distinct, places = content
        return np.fromiter(distinct, object, len(distinct))[places]
    if kind in _RECORDS:
        return _RECORDS[kind](**content)
    return dict(content) if kind == "dict" else _SEQUENCES[kind](content)


def write(path: Path, value: object) -> set[str]:
    """Writes atomically and syncs to disk. Returns the types that had to be stored as None."""
    encode = _Encoder()
    text = json.dumps({"format_version": FORMAT_VERSION, "content": encode(value)})
    with temporary_sibling(path) as scratch:
        with scratch.open("wb") as file:
            np.savez(file, json=np.frombuffer(text.encode(), np.uint8), **encode.arrays)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    sync_folder(path.parent)
    return encode.dropped


def read(path: Path, from_format_1: Callable[[Any], object] = lambda content: content) -> Any:
    """`from_format_1` converts the content of a file in that format."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}
        document = json.loads(arrays["json"].tobytes())
        check_format(str(path), document["format_version"], FORMAT_VERSION)
        content = _decode(document["content"], arrays)
        return from_format_1(content) if document["format_version"] == 1 else content
    except TfrlError, MemoryError, PermissionError:
        raise
    except Exception as error:  # zipfile, NumPy and JSON each raise their own types.
        raise CorruptCheckpoint(f"{path} is damaged ({type(error).__name__}: {error}).") from error
