"""The callback that keeps a run's latest and best agents."""

import math
import shutil
import time
from pathlib import Path
from typing import Any

import keras

from tfrl.cli import runs
from tfrl.errors import TfrlError
from tfrl.files import scratch_beside
from tfrl.training.evaluation import merit


class Recorder(keras.callbacks.Callback):
    """Best is by validation success, then return. A tie goes to the later policy."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._started = time.perf_counter()
        self._best_score = (-math.inf, -math.inf)
        self.best_logs: dict[str, float] = {}
        self.best_weights: list[Any] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs.get("loss", 0.0)):  # Stops before it can replace a good file.
            raise TfrlError(
                f"The loss became {logs['loss']} at step {logs['env_steps']:,.0f}. Check that the "
                "environment's observations and rewards are finite, or lower learning_rate."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["seconds"] = time.perf_counter() - self._started
        self.model.save(self._folder / runs.LATEST)
        score = merit(logs)
        if score >= self._best_score:
            with scratch_beside(self._folder / runs.BEST) as scratch:
                shutil.copyfile(self._folder / runs.LATEST, scratch)
                scratch.replace(self._folder / runs.BEST)
            self._best_score, self.best_logs = score, dict(logs)
            self.best_weights = self.model.get_weights()
