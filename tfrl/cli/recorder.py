"""The callback that keeps a run's latest and best agents."""

import shutil
import time
from pathlib import Path
from typing import Any

import keras

from tfrl.cli import runs
from tfrl.files import scratch_beside
from tfrl.training.evaluation import merit


class Recorder(keras.callbacks.Callback):
    """Best is by validation success, then return. A tie goes to the later policy."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._started = time.perf_counter()
        self.best_logs: dict[str, float] = {}
        self.best_weights: list[Any] = []

    def get_state(self) -> list[Any]:
        return [self.best_logs, self.best_weights, time.perf_counter() - self._started]

    def set_state(self, state: list[Any]) -> None:
        self.best_logs, self.best_weights, seconds = state
        self._started -= seconds

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["seconds"] = time.perf_counter() - self._started
        self.model.save(self._folder / runs.LATEST)
        if not self.best_logs or merit(logs) >= merit(self.best_logs):
            with scratch_beside(self._folder / runs.BEST) as scratch:
                shutil.copyfile(self._folder / runs.LATEST, scratch)
                scratch.replace(self._folder / runs.BEST)
            self.best_logs = dict(logs)
            self.best_weights = self.model.get_weights()
