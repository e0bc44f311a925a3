"""Keras callbacks for `fit`."""

# ruff: noqa: E402
from tfrl.runtime import load_tensorflow

load_tensorflow()

from pathlib import Path
from typing import Any

import keras

from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.serving.versions import check_folder
from tfrl.training.evaluation import merit
from tfrl.training.resuming import Checkpoint

__all__ = ["Checkpoint", "Publish"]


class Publish(keras.callbacks.Callback):
    """Calls `agent.publish(directory)` whenever validation improves: by success, then by return.

    `versions` lists the paths that it has published.
    """

    rank_zero_only = True

    def __init__(self, directory: PathLike) -> None:
        super().__init__()
        self._directory = Path(directory)
        check_folder(self._directory)
        self._best: tuple[float, float] | None = None
        self.versions: list[Path] = []

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.params["validates"]:
            raise TfrlError(
                "Publish goes by validation, and this call of `fit` has none. Pass "
                "`validation_env`, or an id as `env`, and validation_episodes above 0."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._best is None or merit(logs) > self._best:
            self.versions.append(self.model.publish(self._directory))
            self._best = merit(logs)

    def get_state(self) -> dict[str, Any]:
        return {"best": self._best, "versions": list(map(str, self.versions))}

    def set_state(self, state: dict[str, Any]) -> None:
        self._best, self.versions = state["best"], list(map(Path, state["versions"]))
