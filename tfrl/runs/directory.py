"""The run directory: its file names, locking it, and finding the policies in it."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tfrl.checkpoints.folders import Anchor, remove_scratch
from tfrl.checkpoints.store import Store, worker_store
from tfrl.errors import TfrlError
from tfrl.files import LOCK, lock_directory
from tfrl.serving.versions import latest_version, versions

CONFIG, PROGRESS, TENSORBOARD = "config.yaml", "progress.csv", "tensorboard"
LATEST, BEST, SAVEDMODEL = "agent.keras", "best.keras", "savedmodel"
CHECKPOINTS = "checkpoints"
_CONTENTS = (CONFIG, PROGRESS, TENSORBOARD, LATEST, BEST, SAVEDMODEL)


def contents(folder: Path) -> list[str]:
    """The names in `folder` that a run would write to."""
    found = [name for name in _CONTENTS if os.path.lexists(folder / name)]
    return found + [CHECKPOINTS] * has_checkpoint(folder)


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfrlError(f"--out {folder} is a file. Name a new directory.")
    if found := contents(folder):
        raise TfrlError(
            f"{folder} already holds a run ({', '.join(found)}), and tfrl never overwrites one. "
            "Pass --resume to continue it, or choose another --out."
        )


def default_folder(env: str, agent: str, seed: int, new: bool) -> Path:
    name = re.sub(r"[^\w.-]", "-", f"{env}-{agent}-seed{seed}")
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists() or not new)


def has_checkpoint(folder: Path) -> bool:
    return any(Store(one).numbers() for one in (folder / CHECKPOINTS).glob("worker-*"))


@contextlib.contextmanager
def locked(folder: Path, resumes: bool, workers: int) -> Iterator[Anchor]:
    """Locks `folder`. A run that fails before it saves anything leaves it as it was."""
    stores = [worker_store(folder / CHECKPOINTS, rank).folder for rank in range(workers)]
    made = [*(one / LOCK for one in stores), *stores, folder / CHECKPOINTS, folder / LOCK, folder]
    made = [path for path in made if not os.path.lexists(path)]
    with lock_directory(folder):
        anchor, own = Anchor(folder, folder), False
        try:
            _check_resumable(folder) if resumes else check_free(folder)
            own = not resumes
            remove_scratch(folder, "|".join(map(re.escape, _CONTENTS)))
            remove_scratch(folder / SAVEDMODEL, r"\d+")
            yield anchor
        except BaseException:
            if anchor.holds():
                has_saved = (folder / LATEST).exists() or has_checkpoint(folder)
                _remove([*(_startup_files(folder) if own and not has_saved else ()), *made])
            raise


def _startup_files(folder: Path) -> list[Path]:
    """What a run writes before it has anything to save."""
    logs = [folder / TENSORBOARD / name for name in ("train", "validation")]
    events = [path for one in logs for path in one.glob("events.out.tfevents.*")]
    return [*events, *logs, folder / TENSORBOARD, folder / PROGRESS, folder / CONFIG]


def _remove(paths: list[Path]) -> None:
    """Not recursively, so that a folder that holds anything else is kept."""
    for path in paths:
        with contextlib.suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()


def _check_resumable(folder: Path) -> None:
    """Without a checkpoint the run restarts, which must lose no more than its first epoch."""
    progress = folder / PROGRESS
    rows = len(progress.read_bytes().splitlines()) - 1 if progress.exists() else 0
    if not has_checkpoint(folder) and (rows > 1 or versions(folder / SAVEDMODEL)):
        raise TfrlError(
            f"{folder} holds results but no checkpoint, and restarting would overwrite them. "
            f"Put its {CHECKPOINTS} folder back, or choose another --out."
        )


def find_saved_model(path: Path) -> Path | None:
    """`path` itself, its highest version, or the highest version of the run at `path`."""
    candidates = (path, latest_version(path), latest_version(path / SAVEDMODEL))
    return next((one for one in candidates if one and (one / "saved_model.pb").is_file()), None)


def find_agent(path: Path) -> Path:
    """`path` itself, or the best agent of the run at `path`."""
    if not path.exists():
        raise TfrlError(f"{path} does not exist. Name a run directory or a stored policy.")
    for candidate in (path, path / BEST, path / LATEST):
        if candidate.suffix == ".keras" and candidate.is_file():
            return candidate
    raise TfrlError(f"{path} is neither a .keras file nor a run that has finished an epoch.")
