"""Detecting that a run's directory was moved, and removing temporary files left by a crash."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import TfrlError


class Moved(TfrlError):
    """A directory is no longer where a run was writing to it."""


class Anchor:
    """Identifies a locked directory by its inode, so that a new one of the same name is noticed."""

    def __init__(self, folder: Path, shown_as: Path) -> None:
        self._folder, self._shown_as, self._status = folder, shown_as, folder.stat()

    def holds(self) -> bool:
        try:
            return os.path.samestat(self._status, self._folder.stat())
        except FileNotFoundError, NotADirectoryError:
            return False

    def check(self) -> None:
        if self.holds():
            return
        raise Moved(
            f"{self._shown_as} was moved, renamed or removed while the run was writing to it, so "
            "the run stops. If it was moved, its checkpoints are intact: resume it where it is now."
        )

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Checks before and after a write, which a move can fail or redirect to a new directory."""
        self.check()
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def remove_scratch(folder: Path, names: str) -> None:
    """Removes temporary directories left by a process killed while writing one of `names`."""
    for path in folder.glob(".tfrl-*"):
        is_scratch = re.fullmatch(r"\.tfrl-[a-z0-9_]{8}", path.name) and path.is_dir()
        if is_scratch and all(re.fullmatch(names, child.name) for child in path.iterdir()):
            shutil.rmtree(path, ignore_errors=True)
