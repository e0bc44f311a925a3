"""What workers exchange. Every worker must make the same calls, in the same order."""

import contextlib
import itertools
import json
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.distribute.place import ALONE, Place, place, turn
from tfrl.errors import TfrlError, TfrlWarning, WorkerLost, warn


class Replicas:
    """One process, for which every exchange gives back what was put in."""

    rank, size = 0, 1

    def gather(self, value: Any) -> list[Any]:
        """Each worker's `value`, by rank. It must be what JSON can hold."""
        return [value]

    def any(self, condition: bool) -> bool:
        return any(self.gather(bool(condition)))

    def stack(self, tensor: tf.Tensor) -> list[tf.Tensor]:
        """Each worker's `tensor`, by rank."""
        return [tensor]

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """The mean over workers of each float32 tensor."""
        return list(tensors)

    def broadcast(self, variables: Sequence[Any]) -> None:
        """Gives the variables rank 0's values."""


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
            with _patient_threads():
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

    def _named(self, kind: str) -> dict[str, Any]:
        """Horovod pairs operations by name, and those of one graph may be under way at once."""
        number = "" if tf.executing_eagerly() else next(self._traced)
        return {"name": f"tfrl_{kind}{number}", "ignore_name_scope": True}

    def gather(self, value: Any) -> list[Any]:
        text = json.dumps(value, default=lambda x: x.tolist()) + "\n"
        joined = self._hvd.allgather(np.frombuffer(text.encode(), np.uint8), **self._named("json"))
        return [json.loads(line) for line in joined.numpy().tobytes().splitlines()]

    def stack(self, tensor: tf.Tensor) -> list[tf.Tensor]:
        return list(tf.unstack(self._hvd.allgather(tensor[None], **self._named("all")), self.size))

    def mean(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """One flat tensor is sent, as each exchange has a fixed cost that dwarfs a small one's."""
        flat = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
        if self.size == 2:  # As many bytes as a reduction sends, in one trip instead of several.
            total = tf.add(*self.stack(flat))
        else:
            total = self._hvd.allreduce(flat, op=self._hvd.Sum, **self._named("sum"))
        parts = tf.split(total / self.size, [int(np.prod(tensor.shape)) for tensor in tensors])
        return [tf.reshape(part, x.shape) for part, x in zip(parts, tensors, strict=True)]

    def broadcast(self, variables: Sequence[Any]) -> None:
        arrays = [np.asarray(variable.numpy()) for variable in variables]
        data = np.frombuffer(b"".join(array.tobytes() for array in arrays), np.uint8)
        data, offset = self._hvd.broadcast(data, 0, **self._named("first")).numpy(), 0
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(
                np.frombuffer(data, array.dtype, array.size, offset).reshape(array.shape)
            )
            offset += array.nbytes


@contextlib.contextmanager
def _patient_threads() -> Iterator[None]:
    """Threads started in here do not push another off its core when they wake, on Linux.

    Gloo's would, and then spin on a lock that the other holds, for milliseconds at a time.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(AttributeError, OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


_current = Replicas()
_DEVICES = Path("/dev")


def current() -> Replicas:
    return _current


def join() -> Replicas:
    """Meets the other workers, if a launcher started any."""
    global _current
    if place().size > _current.size:
        _current = _Horovod(place())
    return _current


@contextlib.contextmanager
def naming_lost_workers() -> Iterator[None]:
    """Keeps the workers that merely notice a failure from burying its cause."""
    try:
        yield
    except tf.errors.OpError as error:
        if _current.size == 1 or "Horovod" not in error.message:
            raise
        raise WorkerLost(
            f"Worker {_current.rank} stops because another has ended, or cannot be reached. "
            "That one's error has the cause."
        ) from None


def take_own_gpu() -> None:
    """Makes this process take GPU memory only as it needs it, so that others can run beside it.

    One of several workers or seeds also keeps only one of the machine's GPUs, in turn.
    """
    gpus, own = tf.config.get_visible_devices("GPU"), turn()
    if not gpus:
        _warn_of_unusable_gpu()
        return
    try:
        if own is not None and len(gpus) > 1:
            gpus = [gpus[own % len(gpus)]]
            tf.config.set_visible_devices(gpus, "GPU")
    except RuntimeError:
        warn("Workers all use the first GPU. Import tfrl.agents before creating any tensor.")
        return
    if not any(map(tf.config.get_logical_device_configuration, gpus)):  # Else the user set limits.
        with contextlib.suppress(RuntimeError):  # TensorFlow has started, and has its memory.
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)


def _warn_of_unusable_gpu() -> None:
    """TensorFlow's own warning is lost among its start-up noise, which tfrl hides."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
    is_found = tf.config.list_physical_devices("GPU")
    if not is_hidden and not is_found and any(_DEVICES.glob("nvidia[0-9]*")):
        warn(
            "This machine has an NVIDIA GPU that TensorFlow cannot use, so tfrl runs on the CPU. "
            'For CUDA\'s libraries: pip install "tensorflow[and-cuda]". TF_CPP_MIN_LOG_LEVEL=0 '
            "shows the cause, and an empty CUDA_VISIBLE_DEVICES chooses the CPU."
        )
