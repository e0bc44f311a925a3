"""The run directory, and finding a stored policy from a path."""

import contextlib
import errno
import importlib
import itertools
import os
import re
import shutil
import traceback
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tfrl.errors import TfrlError
from tfrl.files import LOCK, scratch_beside, sole_writer
from tfrl.serving.versions import versions

FORMAT_VERSION = 1
CONFIG, PROGRESS, TENSORBOARD = "config.yaml", "progress.csv", "tensorboard"
LATEST, BEST, SAVEDMODEL = "agent.keras", "best.keras", "savedmodel"
CHECKPOINTS = "checkpoints"
_CONTENTS = (CONFIG, PROGRESS, TENSORBOARD, LATEST, BEST, SAVEDMODEL)


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfrlError(f"--out {folder} is a file. Name a new directory.")
    found = [name for name in _CONTENTS if (folder / name).exists()]
    if has_checkpoint(folder):
        found.append(CHECKPOINTS)
    if found:
        raise TfrlError(
            f"{folder} already holds a run ({', '.join(found)}), and tfrl never overwrites one. "
            "Pass --resume to go on with it, or choose another --out."
        )


def default_folder(env: str, agent: str, seed: int, new: bool) -> Path:
    name = re.sub(r"[^\w.-]", "-", f"{env}-{agent}-seed{seed}")
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists() or not new)


def has_checkpoint(folder: Path) -> bool:
    return any((folder / CHECKPOINTS).glob("*/state-*.npz"))


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> Any:
        """In quotes if it starts as a number does or is None, which `read_config` would read."""
        is_plain = data[:1].isalpha() and data != "None"
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_plain else "'")


_Dumper.add_representer(str, _Dumper.represent_str)


@contextlib.contextmanager
def claimed(folder: Path, config: dict[str, Any], resumes: bool) -> Iterator[None]:
    """Locks `folder`, and writes the config. A new run that saves nothing frees it again."""
    existed, is_ours = folder.exists(), False
    try:
        with sole_writer(folder):
            _check_resumable(folder) if resumes else check_free(folder)
            is_ours = not resumes
            for leftover in [*folder.glob(".tfrl-*"), *(folder / SAVEDMODEL).glob(".tfrl-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            with naming_a_full_disk(folder), scratch_beside(folder / CONFIG) as scratch:
                config = {"format_version": FORMAT_VERSION, **config}
                text = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
                scratch.write_text(text, encoding="utf-8")
                scratch.replace(folder / CONFIG)
            yield
    except BaseException:
        if is_ours and not (folder / LATEST).exists() and not has_checkpoint(folder):
            for name in (TENSORBOARD, CHECKPOINTS):
                shutil.rmtree(folder / name, ignore_errors=True)
            for name in (PROGRESS, CONFIG, LOCK):
                (folder / name).unlink(missing_ok=True)
            if not existed:
                with contextlib.suppress(OSError):
                    folder.rmdir()
        raise


def _check_resumable(folder: Path) -> None:
    """Without a checkpoint it starts afresh, which may cost no more than the first epoch."""
    progress = folder / PROGRESS
    rows = len(progress.read_bytes().splitlines()) - 1 if progress.exists() else 0
    if not has_checkpoint(folder) and (rows > 1 or versions(folder / SAVEDMODEL)):
        raise TfrlError(
            f"{folder} holds results but no checkpoint, and starting afresh would overwrite them. "
            f"Put its {CHECKPOINTS} folder back, or choose another --out."
        )


@contextlib.contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """h5py, TensorBoard and TensorFlow each report one in a way of their own."""
    try:
        yield
    except Exception as error:
        texts = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
        story = "".join(traceback.format_exception(error))
        if isinstance(error, TfrlError) or not (found := [x for x in texts if x in story]):
            raise
        raise TfrlError(
            f"Cannot write to {folder}: {found[0]}. The last checkpoint is intact. Make room, "
            "then run the same command with --resume."
        ) from error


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
