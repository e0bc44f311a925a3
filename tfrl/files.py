"""Writing files so that a reader, or a crash, never meets half of one; and format versions."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfrl.errors import TfrlError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, temporary place of the same name, from which a rename can reach `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tfrl-", dir=path.parent) as folder:
        yield Path(folder) / path.name


def check_format(what: str, found: Any, supported: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise TfrlError(f"{what} has no valid format version ({found!r}): it is damaged.")
    if found > supported:
        raise TfrlError(
            f"{what} has format version {found}, and this tfrl reads up to {supported}. "
            "Upgrade tfrl to open it."
        )
