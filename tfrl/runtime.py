"""Loading TensorFlow without its start-up noise, and what this processor can do."""

import contextlib
import functools
import importlib.metadata
import os
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import TfrlError

_PACKAGES = (
    *("tfrl", "tensorflow", "keras", "tensorflow-probability", "numpy"),
    *("gymnasium", "gymnasium-robotics", "mujoco", "ale-py"),
)


@contextlib.contextmanager
def _held_stderr() -> Iterator[None]:
    """Holds back what C++ code writes to standard error, and shows it only after a failure."""
    try:
        original = os.dup(2)
    except OSError:  # The process has no standard error.
        yield
        return
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


@functools.cache
def load_tensorflow() -> None:
    """Imports TensorFlow and Keras; quietly, unless `TF_CPP_MIN_LOG_LEVEL` is 0."""
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0"
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    with _held_stderr() if quiet else contextlib.nullcontext():
        import keras
        import tensorflow as tf

        tf.config.list_physical_devices()  # Probing for CUDA is the noisy part.
    if keras.backend.backend() != "tensorflow":
        raise TfrlError(
            f"Keras is using its {keras.backend.backend()} backend, and tfrl needs TensorFlow's. "
            "Set KERAS_BACKEND=tensorflow before importing Keras."
        )


def versions() -> dict[str, str]:
    """The versions that a result depends on."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def use_one_thread_per_op() -> None:
    """Small products take longer when split over threads. A choice already made is left alone."""
    import tensorflow as tf

    threading = tf.config.threading
    if (
        not threading.get_intra_op_parallelism_threads()
        and "TF_NUM_INTRAOP_THREADS" not in os.environ
    ):
        with contextlib.suppress(RuntimeError):  # TensorFlow has started, and its pool is fixed.
            threading.set_intra_op_parallelism_threads(1)


@functools.cache
def has_fast_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 in hardware. False where that cannot be read."""
    try:
        flags = Path("/proc/cpuinfo").read_text().split()
    except OSError:
        return False
    return "avx512_bf16" in flags or "amx_bf16" in flags
