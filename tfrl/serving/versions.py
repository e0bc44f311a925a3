"""A folder of numbered versions, as TF Serving polls it."""

import contextlib
import re
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.files import sync_folder

COPY_OF = Path("assets.extra", "copy_of")  # In a rollback's copy: the original's number.


def is_version(path: Path) -> bool:
    """Whether the server takes this name for a version."""
    return re.fullmatch(r"[0-9]+", path.name) is not None


def version_paths(folder: Path) -> dict[int, Path]:
    """The versions in `folder` by number, in rising order. `007` is version 7."""
    children = folder.iterdir() if folder.is_dir() else ()
    return dict(sorted((int(child.name), child) for child in children if is_version(child)))


def versions(folder: Path) -> list[int]:
    return list(version_paths(folder))


def latest_version(folder: Path) -> Path | None:
    return next(reversed(version_paths(folder).values()), None)


def next_version(folder: Path) -> Path:
    return folder / str(max(versions(folder), default=0) + 1)


def original_of(version: Path) -> int:
    """The number under which this version's policy was first published."""
    with contextlib.suppress(OSError, ValueError):
        return int((version / COPY_OF).read_bytes())
    return int(version.name)


def check_folder(folder: Path) -> None:
    """Refuses a folder in which a server would not pick up a new version."""
    if folder.is_file() or (folder / "saved_model.pb").exists():
        raise TfrlError(f"{folder} is not a folder of versions. Name the folder above 1/, 2/...")
    for path in version_paths(folder).values():
        if not (path / "saved_model.pb").is_file():
            raise TfrlError(
                f"{path} is named like a version but is empty or holds no SavedModel, and TF "
                "Serving loads no later version once it has met one. Remove or rename it, and "
                "restart any server that polls this folder."
            )


def claim_version(model: Path, folder: Path) -> Path:
    """Moves `model` in as the next version. A rename is atomic, and fails if another came first."""
    while True:
        target = next_version(folder)
        try:
            model.rename(target)
        except OSError:
            if not target.exists():
                raise
        else:
            sync_folder(folder)
            return target
