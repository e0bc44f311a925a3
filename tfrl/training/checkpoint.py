"""The callback that asks `fit` for checkpoints."""

from collections.abc import Sequence
from pathlib import Path

import keras

from tfrl.errors import TfrlError
from tfrl.files import PathLike


class Checkpoint(keras.callbacks.Callback):
    """Saves the whole run after each epoch, and on Ctrl-C or SIGTERM.

    If the directory holds a checkpoint, `fit` resumes from it, exactly as if it had never stopped.

    Args:
        directory: Where to keep the checkpoints. It belongs to one call of `fit`, whose `epochs`
            or `steps` are the total over all restarts.
    """

    def __init__(self, directory: PathLike) -> None:
        super().__init__()
        self.directory = Path(directory)
        if self.directory.is_file():
            raise TfrlError(f"{directory} is a file. Name a directory for the checkpoints.")


def sole_checkpoint(callbacks: Sequence[keras.callbacks.Callback]) -> Checkpoint | None:
    found = [one for one in callbacks if isinstance(one, Checkpoint)]
    if len(found) > 1:
        raise TfrlError(
            f"`fit` got {len(found)} Checkpoint callbacks, and a run can resume from only one. "
            "Keep one, and copy its directory for a backup."
        )
    return found[0] if found else None
