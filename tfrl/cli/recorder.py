"""The callback that keeps a run's latest and best agents."""

import contextlib
import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfrl.checkpoints.folders import Anchor
from tfrl.cli import runs
from tfrl.cli.output import note
from tfrl.errors import TfrlError
from tfrl.files import replacing
from tfrl.training.evaluation import selection_key
from tfrl.training.logs import Logs


class Recorder(keras.callbacks.Callback):
    """Best is by validation success, then return. A tie goes to the later policy.

    Only rank 0 has an `anchor`, and writes. The other workers share in validating the best again.
    """

    def __init__(self, folder: Path, anchor: Anchor | None) -> None:
        super().__init__()
        self._folder, self._anchor = folder, anchor
        self._started = time.perf_counter()
        self._has_caught_up = False
        self.best_logs: Logs = {}
        self.best_weights: list[Any] = []

    def get_state(self) -> list[Any]:
        return [self.best_logs, self.best_weights, time.perf_counter() - self._started]

    def set_state(self, state: list[Any]) -> None:
        self.best_logs, self.best_weights, seconds = state
        self._started -= seconds

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._catch_up()

    def on_test_begin(self, logs: Any = None) -> None:
        if self._anchor:  # Before TensorBoard makes a folder where the run no longer is.
            self._anchor.check()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self._anchor:
            return
        logs["seconds"] = time.perf_counter() - self._started
        with self._anchor.writing():
            self.model.save(self._folder / runs.LATEST)
            if _is_scored(logs) and not (_is_scored(self.best_logs) and self._beats(logs)):
                with replacing(self._folder / runs.BEST) as scratch:
                    shutil.copyfile(self._folder / runs.LATEST, scratch)
                self.best_logs, self.best_weights = dict(logs), self.model.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        self._catch_up()  # A finished run that is resumed has no epoch.

    def _beats(self, logs: Logs) -> bool:
        return selection_key(self.best_logs) > selection_key(logs)

    def _catch_up(self) -> None:
        """On resuming: the task may have changed, and the files may have been damaged."""
        group, validation = self.params["replicas"], self.params["validation"]
        is_due, self._has_caught_up = not self._has_caught_up, True
        if not is_due or not group.any(bool(self.best_weights)):
            return
        self.model.provenance.scores.clear()
        with self.holding_best():
            group.broadcast(self.model.weights)
            scores = validation.after_epoch() if validation else None
            if self._anchor:
                self.store_best()
        if self._anchor:
            self.model.save(self._folder / runs.LATEST)
        if self._anchor and scores:
            old = self.best_logs
            self.best_logs = old | {f"val_{key}": value for key, value in scores.items()}
            if not np.allclose(selection_key(old), selection_key(self.best_logs)):
                returns = old["val_episode_return"], scores["episode_return"]
                note(
                    "The best policy so far scores otherwise now: a validation return of "
                    f"{returns[1]:.4g}, after {returns[0]:.4g}. Later epochs have to beat the new "
                    "score."
                )

    @contextlib.contextmanager
    def holding_best(self) -> Iterator[None]:
        """Within, the agent has the best weights, and the counters of their epoch."""
        agent = self.model
        own = agent.get_weights(), agent.env_steps, agent.updates
        if self.best_weights:
            self._become(self.best_weights, self.best_logs["env_steps"], self.best_logs["updates"])
        try:
            yield
        finally:
            self._become(*own)

    def _become(self, weights: list[Any], env_steps: float, updates: float) -> None:
        self.model.set_weights(weights)
        self.model.updater.counters.env_steps = int(env_steps)
        self.model.updater.counters.updates.assign(int(updates))

    def store_best(self) -> None:
        """While holding the best: gives best.keras its score, or writes it anew if it is damaged.

        A whole file keeps the optimizers of its own epoch, which the checkpoint does not have.
        """
        path, agent = self._folder / runs.BEST, self.model
        with contextlib.suppress(TfrlError):
            stored = runs.load_agent(path)
            if _same(stored.get_weights(), self.best_weights):
                stored.provenance, agent = agent.provenance, stored
        agent.save(path)


def _is_scored(logs: Logs) -> bool:
    return bool(logs) and not any(map(math.isnan, selection_key(logs)))


def _same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(np.array_equal, a, b))
