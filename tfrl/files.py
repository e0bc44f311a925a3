"""Atomic writes, directory locks, reading text, and format versions."""

import contextlib
import errno
import os
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tfrl.errors import TfrlError

PathLike = str | os.PathLike[str]
LOCK = ".lock"


@contextlib.contextmanager
def temporary_sibling(path: Path) -> Iterator[Path]:
    """A temporary path of the same name, on the same file system, to be renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tfrl-", dir=path.parent) as folder:
        yield Path(folder) / path.name


@contextlib.contextmanager
def reporting_full_disk(
    target: PathLike, remedy: str = "Free some space, and try again."
) -> Iterator[None]:
    """Turns a full disk, a quota or a limit on file size into one `TfrlError`.

    h5py, TensorBoard and TensorFlow each raise an error of their own, with only the text in common.
    """
    try:
        yield
    except TfrlError:
        raise
    except Exception as error:
        text = "".join(traceback.format_exception(error))
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in text:
                raise TfrlError(
                    f"Cannot write to {target}: {os.strerror(code)}. {remedy}"
                ) from error
        raise


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """An atomic write: yields a temporary path, which replaces `path` once it is synced to disk."""
    kept = "The earlier file is kept. " if path.exists() else ""
    with (
        reporting_full_disk(path, f"{kept}Free some space, and try again."),
        temporary_sibling(path) as scratch,
    ):
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # A network file system may report a full disk only now.
        scratch.replace(path)


def sync_folder(folder: Path) -> None:
    """Calls fsync on `folder`, where supported, so that a rename in it survives a power cut."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def lock_directory(folder: Path) -> Iterator[None]:
    """Makes `folder`, and locks it. The system releases the lock even if the process is killed."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise TfrlError(
            f"Another run is writing to {folder}. Wait for it, stop it, or use another directory."
        ) from None
    with held:
        yield


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file, with or without a byte-order mark. Line endings are not translated."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise TfrlError(
            f"{path} is damaged, or is not in UTF-8: it holds the byte "
            f"{error.object[error.start]:#04x}. Save it as UTF-8."
        ) from None


def check_format(what: str, found: object, supported: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise TfrlError(f"{what} has no valid format version ({found!r}): it is damaged.")
    if found > supported:
        raise TfrlError(
            f"{what} has format version {found}, and this tfrl reads up to {supported}. "
            "Upgrade tfrl to open it."
        )
