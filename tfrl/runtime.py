"""Loading TensorFlow quietly, and the process's versions, devices, threads and memory."""

import contextlib
import ctypes
import functools
import gc
import importlib.metadata
import os
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from tfrl.errors import TfrlError

_PACKAGES = (
    *("tfrl", "tensorflow", "keras", "tensorflow-probability", "numpy"),
    *("gymnasium", "gymnasium-robotics", "mujoco", "ale-py"),
)


@contextlib.contextmanager
def captured_stderr() -> Iterator[None]:
    """Captures file descriptor 2, which C++ code writes to, and prints it only after a failure."""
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


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A large import makes little garbage, yet the collector would visit its objects many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def load_tensorflow() -> None:
    """Imports TensorFlow and Keras; quietly, unless `TF_CPP_MIN_LOG_LEVEL` is 0."""
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0"
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    with _without_collecting(), captured_stderr() if quiet else contextlib.nullcontext():
        import keras
        import tensorflow as tf

        tf.config.list_physical_devices()  # Probing for CUDA is the noisy part.
    if keras.backend.backend() != "tensorflow":
        raise TfrlError(
            f"Keras is using its {keras.backend.backend()} backend, and tfrl needs TensorFlow's. "
            "Set KERAS_BACKEND=tensorflow before importing Keras."
        )


@functools.cache
def load_probability() -> ModuleType:
    """Imports tensorflow-probability, which takes seconds."""
    with _without_collecting():
        return importlib.import_module("tensorflow_probability")


def return_freed_memory() -> None:
    """Hands freed memory back to the system. glibc would keep it for the thread that had it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def versions() -> dict[str, str]:
    """The versions that a result depends on."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def device() -> str:
    """Where TensorFlow places the networks: "CPU", or the first GPU that is visible to it."""
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def threads_per_op() -> int:
    """How many threads TensorFlow splits one operation over."""
    return _chosen_threads() or usable_cores()


def _chosen_threads() -> int:
    import tensorflow as tf

    in_environment = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
    in_python: int = tf.config.threading.get_intra_op_parallelism_threads()
    return in_python or (int(in_environment) if in_environment.isdigit() else 0)


def limit_threads_per_op(most: int) -> None:
    """Sets the process's intra-op threads, unless the user or an earlier call has set them."""
    import tensorflow as tf

    if not _chosen_threads():
        with contextlib.suppress(RuntimeError):  # TensorFlow has started, and its pool is fixed.
            tf.config.threading.set_intra_op_parallelism_threads(most)


@functools.cache
def has_fast_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 in hardware. False where that cannot be read."""
    try:
        flags = Path("/proc/cpuinfo").read_text().split()
    except OSError:
        return False
    return "avx512_bf16" in flags or "amx_bf16" in flags


def has_onednn() -> bool:
    """Whether TensorFlow uses oneDNN's kernels, which it decides from the processor's features."""
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return bool(IsMklEnabled())
