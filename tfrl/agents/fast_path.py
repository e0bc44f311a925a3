"""What is chosen for speed. It depends on the settings and the machine, never on a timing."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfrl.runtime import has_fast_bfloat16, has_onednn, limit_threads_per_op, usable_cores

_UNITS_PER_THREAD = 128  # A narrower share of a product takes longer to hand over than to do.
_NARROWEST_FOR_BFLOAT16 = 128


def suits_side_by_side(hidden_units: Sequence[int], networks: int) -> bool:
    """Whether an update's independent `networks` should each take a core.

    A plain graph does that, with oneDNN's kernels. XLA would split each product in turn.
    """
    is_wide = max(hidden_units, default=0) >= 2 * _UNITS_PER_THREAD
    return is_wide and min(networks, usable_cores()) > 1 and has_onednn() and not _has_gpu()


def share_cores_out(hidden_units: Sequence[int], side_by_side: bool) -> None:
    threads = min(max(hidden_units, default=0) // _UNITS_PER_THREAD, usable_cores())
    limit_threads_per_op(max(1, threads // 2 if side_by_side else threads))


def suits_xla(model: keras.Model) -> bool:
    """XLA cannot be counted on to compile custom layers, and on a CPU slows convolutions."""
    on_cpu = not _has_gpu()
    return all(
        type(layer).__module__.startswith(("keras.", "tfrl."))
        and layer.supports_jit
        and not isinstance(layer, keras.layers.Lambda)
        and not (on_cpu and "Conv" in type(layer).__name__)
        for layer in model._flatten_layers(include_self=False)
    )


def suits_bfloat16(hidden_units: Sequence[int]) -> bool:
    """Without the instructions, or in small products, converting costs more than it saves."""
    is_wide = max(hidden_units, default=0) >= _NARROWEST_FOR_BFLOAT16
    return is_wide and not _has_gpu() and has_fast_bfloat16()


def _has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))
