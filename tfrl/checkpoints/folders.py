"""Looking after a directory that a run writes to, and that its user may also keep files in."""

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
    """Tells the directory that a run has locked from any that takes its name later."""

    def __init__(self, folder: Path, shown_as: Path) -> None:
        self._folder, self._shown_as, self._status = folder, shown_as, folder.stat()

    def holds(self) -> bool:
        try:
            return os.path.samestat(self._status, self._folder.stat())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def check(self) -> None:
        if self.holds():
            return
        raise Moved(
            f"{self._shown_as} was moved, renamed or removed while the run was writing to it, so "
            "the run stops. If it was moved, its checkpoints are whole: resume it where it is now."
        )

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """A write that a move overtakes may fail, or may succeed in a new, empty directory."""
        self.check()
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def remove_scratch(folder: Path, names: str) -> None:
    """Removes what `scratch_beside` left when killed, writing a file that matches `names`."""
    for path in folder.glob(".tfrl-*"):
        is_scratch = re.fullmatch(r"\.tfrl-[a-z0-9_]{8}", path.name) and path.is_dir()
        if is_scratch and all(re.fullmatch(names, child.name) for child in path.iterdir()):
            shutil.rmtree(path, ignore_errors=True)
