"""Rounds of offline training: updates on batches from a fixed dataset."""

import concurrent.futures
import math
from collections.abc import Callable
from typing import Final

import numpy as np
import tensorflow as tf

from tfrl.data.sampling import Sampler
from tfrl.memory.replay import Batch
from tfrl.ops.calling import traced
from tfrl.policies.encoding import Tensors
from tfrl.training.learners.base import BYTES_PER_CALL
from tfrl.training.logs import Logs, mean_logs
from tfrl.training.rounds import Report
from tfrl.training.updater import Updater

_UPDATES_PER_ROUND = 50
_HELD_OUT_ROWS = 20_000


def _fitting(batch: Batch[np.ndarray], most: int) -> int:
    """How many such batches may go to TensorFlow at once."""
    return max(1, min(most, BYTES_PER_CALL // sum(x.nbytes for x in tf.nest.flatten(batch))))


class DataRounds:
    """A round is one call with a fixed number of updates. An epoch's last few are made singly."""

    stateful = ("_sampler",)
    clock: Final = "updates"
    reports_success: Final = False

    def __init__(self, sampler: Sampler, batch_size: int, updater: Updater) -> None:
        self._sampler, self._batch_size, self._updater = sampler, batch_size, updater
        self._per_call = _fitting(sampler.sample(1, batch_size), _UPDATES_PER_ROUND)

    def run_round(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        updater = self._updater
        step = updater.counters.read_updates()
        count = self._per_call if until_step - step >= self._per_call else 1
        updater.advance_schedules(step)
        logs, _ = updater.train_on_batches(self._sampler.sample(count, self._batch_size))
        return Report([logs], [])

    def stop(self) -> bool:
        return True

    def flush(self) -> Report:
        return Report([], [])


class HeldOutLosses:
    """The means of `losses` over one fixed sample of the held-out episodes' steps."""

    def __init__(
        self, sampler: Sampler, batch_size: int, losses: Callable[[Batch[tf.Tensor]], Tensors]
    ) -> None:
        count = math.ceil(min(4 * len(sampler), _HELD_OUT_ROWS) / batch_size)
        first = sampler.sample(1, batch_size)
        self._batches = sampler.sample(_fitting(first, count), batch_size)
        specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape[1:], x.dtype), first)
        self._losses = traced(losses, specs)

    def __call__(self) -> Logs:
        each = (
            self._losses(tf.nest.map_structure(lambda x, k=k: x[k], self._batches))
            for k in range(len(self._batches.weight))
        )
        return mean_logs([{key: float(x) for key, x in logs.items()} for logs in each])
