"""The callback that saves a run's latest and best agents."""

import contextlib
import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from tfrl.agents.core.agent import Agent
from tfrl.checkpoints.folders import Anchor
from tfrl.distribute.replicas import Replicas
from tfrl.errors import TfrlError
from tfrl.files import atomic_write
from tfrl.runs.directory import BEST, LATEST
from tfrl.runs.loading import load_agent
from tfrl.runs.notes import note
from tfrl.training.evaluation import selection_key
from tfrl.training.logs import Logs
from tfrl.training.validation import Validation

Weights = list[np.ndarray]


class Recorder(keras.callbacks.Callback):
    """Best is by validation success, then return. A tie goes to the later policy.

    Only rank 0 has an `anchor`, and writes. The other workers help to validate the best again.
    Checkpoints store this callback's state under the name of its class.
    """

    model: Agent

    def __init__(self, folder: Path, anchor: Anchor | None) -> None:
        super().__init__()
        self._folder, self._anchor = folder, anchor
        self._started = time.perf_counter()
        self._has_revalidated = False
        self.best_logs: Logs = {}
        self.best_weights: Weights = []

    @property
    def validation(self) -> Validation | None:
        validation: Validation | None = self.params["validation"]
        return validation

    def get_state(self) -> list[Logs | Weights | float]:
        return [self.best_logs, self.best_weights, time.perf_counter() - self._started]

    def set_state(self, state: tuple[Logs, Weights, float]) -> None:
        self.best_logs, self.best_weights, seconds = state
        self._started -= seconds

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._revalidate_best()

    def on_test_begin(self, logs: object = None) -> None:
        if self._anchor:  # Before TensorBoard recreates a directory that has been moved.
            self._anchor.check()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if not self._anchor:
            return
        logs["seconds"] = time.perf_counter() - self._started
        with self._anchor.writing():
            self.model.save(self._folder / LATEST)
            if self._is_new_best(logs):
                with atomic_write(self._folder / BEST) as scratch:
                    shutil.copyfile(self._folder / LATEST, scratch)
                self.best_logs, self.best_weights = dict(logs), self.model.get_weights()

    def on_train_end(self, logs: object = None) -> None:
        self._revalidate_best()  # Resuming a finished run starts no epoch.

    def _is_new_best(self, logs: Logs) -> bool:
        if not _is_scored(logs):
            return False
        best = self.best_logs
        return not _is_scored(best) or selection_key(logs) >= selection_key(best)

    def _revalidate_best(self) -> None:
        """Once, on resuming: the task may have changed, and the files may have been damaged."""
        replicas: Replicas = self.params["replicas"]
        is_due, self._has_revalidated = not self._has_revalidated, True
        if not is_due or not replicas.any(bool(self.best_weights)):
            return
        self.model.provenance.scores.clear()
        with self.using_best_weights():
            replicas.broadcast(self.model.weights)
            scores = self.validation.after_epoch() if self.validation else None
            if self._anchor:
                self.save_best()
        if self._anchor:
            self.model.save(self._folder / LATEST)
        if self._anchor and scores:
            old = self.best_logs
            self.best_logs = old | {f"val_{key}": value for key, value in scores.items()}
            if not np.allclose(selection_key(old), selection_key(self.best_logs)):
                before, now = old["val_episode_return"], scores["episode_return"]
                note(
                    "The best policy so far scores differently now: a validation return of "
                    f"{now:.4g}, after {before:.4g}. Later epochs have to beat the new score."
                )

    @contextlib.contextmanager
    def using_best_weights(self) -> Iterator[None]:
        """Temporarily gives the agent the best weights, and the counters of their epoch."""
        agent = self.model
        own = agent.get_weights(), agent.env_steps, agent.updates
        if self.best_weights:
            steps = self.best_logs.get("env_steps", agent.env_steps)
            self._assign(self.best_weights, steps, self.best_logs["updates"])
        try:
            yield
        finally:
            self._assign(*own)

    def _assign(self, weights: Weights, env_steps: float, updates: float) -> None:
        self.model.set_weights(weights)
        self.model.updater.counters.env_steps = int(env_steps)
        self.model.updater.counters.updates.assign(int(updates))

    def save_best(self) -> None:
        """Within `using_best_weights`: adds its score to best.keras, or rewrites a damaged one.

        An intact file keeps the optimizer state of its epoch, which the checkpoint does not have.
        """
        path, agent = self._folder / BEST, self.model
        with contextlib.suppress(TfrlError):
            stored = load_agent(path)
            if _same_weights(stored.get_weights(), self.best_weights):
                stored.provenance, agent = agent.provenance, stored
        agent.save(path)


def _is_scored(logs: Logs) -> bool:
    return bool(logs) and not any(map(math.isnan, selection_key(logs)))


def _same_weights(a: Weights, b: Weights) -> bool:
    return len(a) == len(b) and all(map(np.array_equal, a, b, strict=True))
