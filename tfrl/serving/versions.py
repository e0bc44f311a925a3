"""A folder of numbered versions, as TF Serving polls it."""

from pathlib import Path

from tfrl.errors import TfrlError


def versions(folder: Path) -> list[int]:
    """The numbers of the version folders in `folder`, in rising order."""
    names = [child.name for child in folder.iterdir()] if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isdecimal())


def next_version(folder: Path) -> Path:
    return folder / str(max(versions(folder), default=0) + 1)


def check_folder(folder: Path) -> None:
    if folder.is_file() or (folder / "saved_model.pb").exists():
        raise TfrlError(f"{folder} is no folder of versions. Name the folder above 1/, 2/...")


def claim_version(model: Path, folder: Path) -> Path:
    """Moves `model` in as the next version. A rename is atomic, and fails if another came first."""
    while True:
        target = next_version(folder)
        try:
            return model.rename(target)
        except OSError:
            if not target.exists():
                raise
