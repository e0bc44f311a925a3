"""The run directory, and finding a stored policy from a path."""

import contextlib
import importlib
import itertools
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tfrl.errors import TfrlError
from tfrl.serving.versions import versions

FORMAT_VERSION = 1
CONFIG, PROGRESS, TENSORBOARD = "config.yaml", "progress.csv", "tensorboard"
LATEST, BEST, SAVEDMODEL = "agent.keras", "best.keras", "savedmodel"
_CONTENTS = (CONFIG, PROGRESS, TENSORBOARD, LATEST, BEST, SAVEDMODEL)


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfrlError(f"--out {folder} is a file. Name a new directory.")
    found = [name for name in _CONTENTS if (folder / name).exists()]
    if found:
        raise TfrlError(
            f"{folder} already holds a run ({', '.join(found)}), and tfrl never overwrites one. "
            "Choose another --out, or move that run away."
        )


def default_folder(env: str, agent: str, seed: int) -> Path:
    name = re.sub(r"[^\w.-]", "-", f"{env}-{agent}-seed{seed}")
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


@contextlib.contextmanager
def new_run(folder: Path, config: dict[str, Any]) -> Iterator[None]:
    """Claims `folder`. A run that fails before it has saved anything frees it again."""
    check_free(folder)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / CONFIG).open("x", encoding="utf-8") as file:  # Of two runs, one fails here.
        yaml.safe_dump(config, file, sort_keys=False, allow_unicode=True)
    try:
        yield
    except BaseException:
        if not (folder / LATEST).exists():
            shutil.rmtree(folder / TENSORBOARD, ignore_errors=True)
            for name in (PROGRESS, CONFIG):
                (folder / name).unlink(missing_ok=True)
            if not existed:
                with contextlib.suppress(OSError):
                    folder.rmdir()
        raise


def find_saved_model(path: Path) -> Path | None:
    """`path` itself, its highest version, or the highest version of the run at `path`."""
    folders = [folder for folder in (path, path / SAVEDMODEL) if versions(folder)]
    candidates = [path, *(folder / str(versions(folder)[-1]) for folder in folders)]
    return next((one for one in candidates if (one / "saved_model.pb").is_file()), None)


def find_agent(path: Path) -> Path:
    """`path` itself, or the best agent of the run at `path`."""
    if not path.exists():
        raise TfrlError(f"{path} does not exist. Name a run directory or a stored policy.")
    for candidate in (path, path / BEST, path / LATEST):
        if candidate.suffix == ".keras" and candidate.is_file():
            return candidate
    raise TfrlError(f"{path} is no .keras file, nor a run that has finished an epoch.")


def load_agent(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        raise TfrlError(f"{path} is damaged: it is no whole .keras file. Use another copy.")
    base = importlib.import_module("tfrl.agents.base")
    import keras

    try:
        agent = keras.saving.load_model(path)
    except TfrlError:
        raise
    except Exception as error:  # Keras, h5py and zipfile each fail in ways of their own.
        raise TfrlError(
            f"{path} could not be loaded. It is damaged, or has custom layers, which must be "
            f"loaded from Python. Keras said: {str(error).splitlines()[0][:300]}"
        ) from error
    if not isinstance(agent, base.Agent):
        raise TfrlError(f"{path} holds a {type(agent).__name__}, which is no tfrl agent.")
    return agent
