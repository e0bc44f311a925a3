"""Passing TensorFlow a path that contains any characters."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def glob_safe_link(folder: Path) -> Iterator[Path]:
    """A temporary link to `folder`.

    TensorFlow reads a model's path as a glob pattern in UTF-8, so it cannot open `lr[0.1]`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "model")
        link.symlink_to(folder.resolve(), target_is_directory=True)
        yield link
