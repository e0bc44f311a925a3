"""Training one agent without writing anything, and scoring the policy that a run would export."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from tfrl.agents.core.agent import Agent  # Before Keras, so that TensorFlow loads quietly.

# isort: split
import keras

from tfrl.errors import TfrlError
from tfrl.runs import training
from tfrl.runs.planning import Plan
from tfrl.training.evaluation import selection_key
from tfrl.training.health import NotFinite
from tfrl.training.logs import Logs

_MORE_EPISODES = 3  # The final score is over this many times the episodes of a validation.

# Takes an epoch's number and the best validation scores so far. Returns whether to stop.
Watcher = Callable[[int, Logs], bool]


@dataclasses.dataclass(frozen=True)
class Outcome:
    """`failed` is the fault of the settings, as when training diverges. An `error` may not be."""

    state: Literal["complete", "pruned", "failed", "error"]
    scores: Logs = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    message: str = ""


class _Pruned(Exception):
    pass


class _BestEpoch(keras.callbacks.Callback):
    model: Agent

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._watcher = watcher
        self._best_key = (-math.inf, -math.inf)
        self._best_weights: list[np.ndarray] = []
        self.scores: Logs = {}

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if selection_key(logs) >= self._best_key:
            self._best_key, self._best_weights = selection_key(logs), self.model.get_weights()
            self.scores = {k[4:]: float(x) for k, x in logs.items() if k.startswith("val_")}
        if self._watcher(epoch, self.scores) and epoch + 1 < self.params["epochs"]:
            raise _Pruned

    def score_afresh(self) -> Logs:
        """The maximum of the validation scores is biased upwards, so this plays new episodes."""
        validation = self.params["validation"]
        validation.episodes *= _MORE_EPISODES
        self.model.set_weights(self._best_weights)
        return {key: float(value) for key, value in validation.score_afresh().items()}


def train_and_score(plan: Plan, watcher: Watcher) -> Outcome:
    started, best = time.perf_counter(), _BestEpoch(watcher)
    blueprint = training.Blueprint.of(plan)
    try:
        agent = blueprint.build(plan.settings, plan.run["seed"])
    except TfrlError as error:  # Each value was checked alone, but not with the others.
        return Outcome("failed", message=str(error))
    with agent:
        try:
            training.fit(agent, plan, [best], verbose=0)
            return Outcome("complete", best.score_afresh(), time.perf_counter() - started)
        except _Pruned:
            return Outcome("pruned", best.scores, time.perf_counter() - started)
        except NotFinite as error:
            return Outcome("failed", {}, time.perf_counter() - started, str(error))
