"""Writing files so that a reader, or a crash, never meets half of one; and format versions."""

import contextlib
import errno
import io
import json
import os
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from tfrl.errors import TfrlError

PathLike = str | os.PathLike[str]
LOCK = ".lock"


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, temporary place of the same name, from which a rename can reach `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tfrl-", dir=path.parent) as folder:
        yield Path(folder) / path.name


@contextlib.contextmanager
def naming_a_full_disk(
    target: PathLike, remedy: str = "Make room, and try again."
) -> Iterator[None]:
    """Turns a full disk, a quota or a limit on file size into one `TfrlError`.

    h5py, TensorBoard and TensorFlow each raise an error of their own, with only the text in common.
    """
    try:
        yield
    except TfrlError:
        raise
    except Exception as error:
        story = "".join(traceback.format_exception(error))
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in story:
                raise TfrlError(
                    f"Cannot write to {target}: {os.strerror(code)}. {remedy}"
                ) from error
        raise


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write a file, which replaces `path` only once it is whole and on disk."""
    kept = "The earlier file is kept. " if path.exists() else ""
    with (
        naming_a_full_disk(path, f"{kept}Make room, and try again."),
        scratch_beside(path) as scratch,
    ):
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # A network file system may report a full disk only now.
        scratch.replace(path)


def sync_folder(folder: Path) -> None:
    """Makes a rename in `folder` outlast a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Makes `folder`, and locks it. The system frees the lock however its holder ends."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise TfrlError(
            f"Another run is writing to {folder}. Wait for it, end it, or use another directory."
        ) from None
    with held:
        yield


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A file in UTF-8, or in what its byte-order mark says. Its line ends are left as they are."""
    with path.open("rb") as file:
        try:
            with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), newline="") as text:
                yield text
        except UnicodeDecodeError as error:
            raise TfrlError(
                f"{path} is damaged, or is not in UTF-8: it holds the byte "
                f"{error.object[error.start]:#04x}. Save it as UTF-8."
            ) from None


def check_format(what: str, found: Any, supported: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise TfrlError(f"{what} has no valid format version ({found!r}): it is damaged.")
    if found > supported:
        raise TfrlError(
            f"{what} has format version {found}, and this tfrl reads up to {supported}. "
            "Upgrade tfrl to open it."
        )
