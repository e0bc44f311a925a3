"""Epochs, validation and Keras callbacks around the rounds of training."""

import concurrent.futures
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from tfrl.envs.collector import Episode
from tfrl.errors import TfrlError
from tfrl.training.asynchronous import AsynchronousRounds
from tfrl.training.evaluation import summarize
from tfrl.training.rounds import Rounds
from tfrl.training.updates import Logs

_SCORES = ("episode_return", "episode_return_std", "episode_length", "success_rate")


class Loop:
    """One call of `fit`. To callbacks, a batch is one round."""

    def __init__(
        self,
        agent: Any,
        rounds: Rounds | AsynchronousRounds,
        validate: Callable[[], Logs] | None,
        callbacks: Sequence[keras.callbacks.Callback],
        params: dict[str, Any],
    ) -> None:
        self._agent, self._rounds, self._validate = agent, rounds, validate
        self._params = params
        _prepare_monitors(callbacks, validates=validate is not None)
        self._callbacks = keras.callbacks.CallbackList(
            list(callbacks), add_history=True, model=agent, **params
        )
        self._keys: list[str] = []

    def run(self, initial_epoch: int) -> None:
        agent, callbacks, params = self._agent, self._callbacks, self._params
        agent.stop_training, agent._initial_epoch = False, None
        callbacks.on_train_begin()
        first = agent._initial_epoch or initial_epoch  # BackupAndRestore sets it.
        start, logs = agent.env_steps, {}
        total = params["total_steps"] - (first - initial_epoch) * params["steps_per_epoch"]
        with concurrent.futures.ThreadPoolExecutor(1, "tfrl-updates") as helper:
            for epoch in range(first, params["epochs"]):
                callbacks.on_epoch_begin(epoch)
                until_step = start + min((epoch - first + 1) * params["steps_per_epoch"], total)
                logs = self._epoch(until_step, helper)
                callbacks.on_epoch_end(epoch, logs)
                _forget_nan_records(callbacks.callbacks)
                agent.diagnose(logs)
                if agent.stop_training:
                    break
        callbacks.on_train_end(logs)

    def _epoch(self, until_step: int, helper: concurrent.futures.Executor) -> Logs:
        agent, rounds, callbacks = self._agent, self._rounds, self._callbacks
        started, first_step = time.perf_counter(), agent.env_steps
        episodes: list[Episode] = []
        updates: list[Logs] = []
        batch = 0
        try:
            while agent.env_steps < until_step and not agent.stop_training:
                callbacks.on_train_batch_begin(batch)
                new_updates, new_episodes = rounds.play(until_step, helper)
                logs = _mean(new_updates) | {"env_steps": agent.env_steps}
                if new_episodes:
                    logs |= summarize(new_episodes, rounds.reports_success)
                callbacks.on_train_batch_end(batch, logs)
                updates += new_updates
                episodes += new_episodes
                batch += 1
        finally:
            new_updates, new_episodes = rounds.settle()
        updates += new_updates
        episodes += new_episodes
        speed = (agent.env_steps - first_step) / (time.perf_counter() - started)

        logs = dict.fromkeys(agent.log_keys, math.nan) | _mean(updates)
        scores = {}
        if self._validate:
            callbacks.on_test_begin()
            scores = self._validate()
            callbacks.on_test_end(scores)
        logs |= summarize(episodes, rounds.reports_success or "success_rate" in scores)
        logs |= {"env_steps": agent.env_steps, "updates": agent.updates, "steps_per_second": speed}
        logs |= {f"val_{key}": value for key, value in scores.items()}
        self._keys = self._keys or list(logs)  # CSVLogger fixes its columns at the first epoch.
        return {key: logs.get(key, math.nan) for key in self._keys}


def _mean(logs: Sequence[Logs]) -> Logs:
    return {key: sum(one[key] for one in logs) / len(logs) for key in logs[0]} if logs else {}


def _prepare_monitors(callbacks: Sequence[Any], validates: bool) -> None:
    """Refuses a `val_` key that will never be logged, and tells Keras which scores should rise."""
    could_add_keys = any(
        not type(one).__module__.startswith(("keras", "tfrl")) for one in callbacks
    )
    available = [f"val_{key}" for key in _SCORES] if validates else []
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        if not isinstance(monitor, str) or not getattr(callback, "save_best_only", True):
            continue
        if monitor.startswith("val_") and monitor not in available and not could_add_keys:
            remedy = (
                f"Monitor one of {', '.join(available)}."
                if validates
                else "This call does not validate: pass `validation_env`, or an id as `env`."
            )
            name = type(callback).__name__
            raise TfrlError(f"{name} monitors {monitor!r}, which is not logged. {remedy}")
        if getattr(callback, "mode", None) == "auto":
            if monitor.endswith(("episode_return", "success_rate")):
                callback.mode = "max"
            elif monitor.endswith("loss"):
                callback.mode = "min"


def _forget_nan_records(callbacks: Sequence[Any]) -> None:
    """An epoch without updates or episodes logs NaN, which a Keras monitor could never beat."""
    for callback in callbacks:
        best = getattr(callback, "best", None)
        if isinstance(best, float) and np.isnan(best):
            callback.best = None
