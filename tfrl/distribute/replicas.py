"""Collective operations between workers. Each must make the same calls, in the same order."""

import contextlib
import functools
import itertools
import json
import os
import warnings
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.distribute.place import ALONE, Place, place
from tfrl.errors import TfrlError, TfrlWarning, WorkerLost


class Replicas:
    """The collectives of a single process, each of which returns its input."""

    rank, size = 0, 1

    def gather[T](self, value: T) -> list[T]:
        """All-gather: each worker's `value`, by rank. Sent as JSON, so tuples become lists."""
        return [value]

    def any(self, condition: bool) -> bool:
        return any(self.gather(bool(condition)))

    def stack(self, tensor: tf.Tensor) -> list[tf.Tensor]:
        """All-gather: each worker's `tensor`, by rank."""
        return [tensor]

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """All-reduce: the mean over workers of each float32 tensor."""
        return list(tensors)

    def broadcast(self, variables: Sequence[keras.Variable]) -> None:
        """Assigns rank 0's values to the variables on every worker."""

    def own_seed(self, *root: int) -> list[int]:
        """A seed that also differs from worker to worker."""
        return [*root, 0, 0, self.rank] if self.rank else [*root]

    @contextlib.contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        """Turns Horovod's errors into a short `WorkerLost`, so they do not bury the first error."""
        try:
            yield
        except tf.errors.OpError as error:
            if self.size == 1 or "Horovod" not in error.message:
                raise
            raise WorkerLost(
                f"Worker {self.rank} stops because another has ended, or cannot be reached. "
                "See that worker's error for the cause."
            ) from None


class _Horovod(Replicas):
    def __init__(self, expected: Place) -> None:
        started = f"{expected.launcher} started {expected.size} workers"
        alone = f"To let each train alone instead, set {ALONE}=1."
        try:
            import horovod.tensorflow as hvd
        except (ImportError, OSError, tf.errors.OpError) as error:
            raise TfrlError(
                f"{started}, and Horovod cannot be loaded ({str(error).splitlines()[0]}). Run: "
                f"tfrl install-horovod\n{alone}"
            ) from error
        if expected.launcher == "horovodrun" or hvd.mpi_built():
            with _batch_scheduling():
                hvd.init()
        if not hvd.is_initialized() or hvd.size() != expected.size:
            raise TfrlError(
                f"{started}, but this Horovod was built without that launcher's MPI. Use "
                f"`horovodrun --gloo`, or install that MPI and run: tfrl install-horovod\n{alone}"
            )
        self._hvd, self.rank, self.size = hvd, hvd.rank(), hvd.size()
        self._traced = itertools.count()
        if self.rank:
            warnings.simplefilter("ignore", TfrlWarning)

    def _named(self, kind: str) -> dict[str, object]:
        """Horovod pairs operations by name, and those of one graph may run concurrently."""
        number = "" if tf.executing_eagerly() else next(self._traced)
        return {"name": f"tfrl_{kind}{number}", "ignore_name_scope": True}

    def gather[T](self, value: T) -> list[T]:
        # Not `hvd.allgather_object`, which would unpickle what arrives over the network.
        text = json.dumps(value, default=lambda x: x.tolist()) + "\n"
        joined = self._hvd.allgather(np.frombuffer(text.encode(), np.uint8), **self._named("json"))
        return [json.loads(line) for line in joined.numpy().tobytes().splitlines()]

    def stack(self, tensor: tf.Tensor) -> list[tf.Tensor]:
        return list(tf.unstack(self._hvd.allgather(tensor[None], **self._named("all")), self.size))

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Sends one flat tensor, since latency dominates the cost of a small collective."""
        flat = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
        if self.size == 2:  # As many bytes as an all-reduce sends, but in one round trip.
            total = tf.add(*self.stack(flat))
        else:
            total = self._hvd.allreduce(flat, op=self._hvd.Sum, **self._named("sum"))
        parts = tf.split(total / self.size, [int(np.prod(tensor.shape)) for tensor in tensors])
        return [tf.reshape(part, x.shape) for part, x in zip(parts, tensors, strict=True)]

    def broadcast(self, variables: Sequence[keras.Variable]) -> None:
        arrays = [np.asarray(variable.numpy()) for variable in variables]
        data = np.frombuffer(b"".join(array.tobytes() for array in arrays), np.uint8)
        data, offset = self._hvd.broadcast(data, 0, **self._named("first")).numpy(), 0
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(
                np.frombuffer(data, array.dtype, array.size, offset).reshape(array.shape)
            )
            offset += array.nbytes


@contextlib.contextmanager
def _batch_scheduling() -> Iterator[None]:
    """Threads started in here do not preempt others when they wake (SCHED_BATCH, on Linux).

    Gloo's would, and then spin on a lock that the other holds, for milliseconds at a time.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(AttributeError, OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


@functools.cache
def _start_horovod(expected: Place) -> Replicas:
    return _Horovod(expected)


def join() -> Replicas:
    """Connects to the other workers, if a launcher started any."""
    return _start_horovod(place()) if place().size > 1 else Replicas()
