"""When an export may replace what is at its path, and replacing it safely."""

import warnings
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.export.exported import METADATA, REQUEST, WARMUP
from tfrl.export.readers import open_file
from tfrl.files import sync_folder
from tfrl.serving.model_config import find_config
from tfrl.serving.versions import is_version

_WRITTEN = {
    *map(Path, ("saved_model.pb", "fingerprint.pb", "assets", "variables")),
    Path("variables", "variables.index"),
    Path("variables", "variables.data-00000-of-00001"),
    *(METADATA.parent, METADATA, WARMUP, METADATA.parent / REQUEST),
}


def check_replaceable(path: Path) -> None:
    """Allows a new path, an empty folder, or a tfrl export with no other files and not served."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / METADATA).is_file():
        raise TfrlError(
            f"{path} exists and is not a tfrl export, so it is left alone. Export to a new "
            "folder, or add a version to a folder of versions with `publish`."
        )
    publish = f"`publish({str(path.parent)!r})`, which adds the next version"
    if is_version(path) and (config := find_config(path.parent)):
        raise TfrlError(
            f"{path} is a version that {config} serves, so it is left alone: a server never "
            f"reloads a version. Use {publish}."
        )
    if others := foreign_files(path):
        raise TfrlError(
            f"{path} holds {others[0]}, which tfrl did not write, so it is left alone. Move your "
            "own files out of it, or export to a new folder."
        )
    if is_version(path):
        warnings.warn(
            f"Replacing {path}. A server that has loaded this version never reloads it: for a "
            f"folder that is served, use {publish}.",
            stacklevel=5,
        )


def foreign_files(path: Path) -> list[Path]:
    """What the SavedModel at `path` holds that tfrl did not write, relative to it."""
    return sorted({one.relative_to(path) for one in path.rglob("*")} - _WRITTEN)


def check_file_replaceable(path: Path) -> None:
    """Allows a new path, an empty file, or an ONNX or LiteRT file that tfrl exported."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if path.is_dir():
        raise TfrlError(f"{path} is a folder, and this format is one file. Name the file to write.")
    try:
        open_file(path)
    except TfrlError as error:
        raise TfrlError(
            f"{path} exists and is not a readable tfrl export, so it is left alone. Remove it, or "
            "export under another name."
        ) from error


def move_into_place(new: Path, path: Path) -> None:
    """What was at `path` is moved next to `new`, or restored if the move fails."""
    old = new.with_name("old" if new.name != "old" else "older")
    try:
        if path.exists():
            path.rename(old)
        new.rename(path)
    except BaseException:
        if old.exists() and not path.exists():
            old.rename(path)
        raise
    sync_folder(path.parent)
