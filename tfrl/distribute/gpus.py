"""Sharing a machine's GPUs between processes."""

import contextlib
import os
from pathlib import Path

import tensorflow as tf

from tfrl.distribute.place import local_index
from tfrl.errors import warn

_DEVICES = Path("/dev")


def configure_gpus() -> None:
    """Enables GPU memory growth, so that other processes can share the GPU.

    Each of several workers or seeds is also limited to one of the machine's GPUs, round-robin.
    """
    gpus, own = tf.config.get_visible_devices("GPU"), local_index()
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
        with contextlib.suppress(RuntimeError):  # TensorFlow has already initialised the GPUs.
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)


def _warn_of_unusable_gpu() -> None:
    """TensorFlow's own warning is among its start-up logs, which tfrl hides."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
    is_found = tf.config.list_physical_devices("GPU")
    if not is_hidden and not is_found and any(_DEVICES.glob("nvidia[0-9]*")):
        warn(
            "This machine has an NVIDIA GPU that TensorFlow cannot use, so tfrl runs on the CPU. "
            'For CUDA\'s libraries: pip install "tensorflow[and-cuda]". TF_CPP_MIN_LOG_LEVEL=0 '
            "shows the cause, and an empty CUDA_VISIBLE_DEVICES chooses the CPU."
        )
