"""The formats of an export, and what each needs. No TensorFlow."""

import dataclasses
import importlib.util
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal, get_args

from tfrl.errors import TfrlError, did_you_mean

FileFormat = Literal["onnx", "litert"]
Format = Literal["tf_saved_model", "onnx", "litert"]
METADATA_KEY = "tfrl"  # Under which a file's own metadata table holds the JSON.


@dataclasses.dataclass(frozen=True)
class FileKind:
    title: str
    suffix: str
    runtime: str
    to_run: tuple[str, ...]  # Modules.
    to_write: tuple[str, ...]


FILES: dict[FileFormat, FileKind] = {
    "onnx": FileKind("ONNX", ".onnx", "ONNX Runtime", ("onnxruntime",), ("tf2onnx", "onnx")),
    "litert": FileKind("LiteRT", ".tflite", "LiteRT", ("ai_edge_litert",), ()),
}


def choose_format(path: Path, format: str | None) -> Format:
    """The format to write: `format`, or else the one that the path's suffix stands for."""
    known: tuple[Format, ...] = get_args(Format)
    implied = _by_suffix(path)
    if format is None:
        return implied or "tf_saved_model"
    chosen = next((name for name in known if name == format), None)
    if chosen is None:
        hint = ' A .tflite file is "litert".' if "lite" in str(format).lower() else ""
        raise TfrlError(
            f"The format must be one of {', '.join(known)}; got {format!r}."
            f"{hint or did_you_mean(str(format), known)}"
        )
    if implied not in (None, chosen):
        raise TfrlError(
            f"{path} is named like a file of the format {implied}, but the format is {chosen}. "
            "Change one of them."
        )
    return chosen


def file_format(path: Path) -> FileFormat | None:
    """The format of an existing file, by its first bytes or, if they fit none, by its suffix."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(8)
    if start[4:] == b"TFL3":
        return "litert"
    is_onnx = start[:1] == b"\x08" and start[2:3] == b"\x12"  # `ir_version`, then `producer_name`.
    return "onnx" if is_onnx and path.suffix != ".pb" else _by_suffix(path)


def _by_suffix(path: Path) -> FileFormat | None:
    return next((name for name, x in FILES.items() if x.suffix == path.suffix.lower()), None)


def onnx_outputs(outputs: Iterable[str], inputs: Collection[str]) -> dict[str, str]:
    """The ONNX name of each of a signature's outputs. ONNX allows none to have an input's name."""
    names = {name: name for name in outputs}
    for key in sorted(names.keys() & set(inputs)):
        while names[key] in inputs or list(names.values()).count(names[key]) > 1:
            names[key] += "_out"
    return names


def require_packages(format: FileFormat, *, writing: bool) -> None:
    """To be called before any of the format's packages is imported."""
    kind = FILES[format]
    needed = (*kind.to_run, *(kind.to_write if writing else ()))
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise TfrlError(
            f"{'Writing' if writing else 'Running'} {kind.title} files needs packages that are "
            f"missing. Run: pip install {' '.join(missing).replace('_', '-')}"
        )
    if format == "onnx":  # ONNX Runtime otherwise reports its use to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
