"""What is chosen for speed. It depends on the networks and the machine, never on a timing."""

import math

import keras
import tensorflow as tf

from tfrl.networks.precision import bfloat16_layers
from tfrl.ops.internals import all_layers, own_variables
from tfrl.runtime import has_fast_bfloat16, has_onednn, limit_threads_per_op, usable_cores

_UNITS_PER_THREAD = 128  # A narrower share of a product takes longer to hand over than to do.
_NARROWEST_FOR_BFLOAT16 = 128
_OTHER_MATRICES = (keras.layers.Embedding, keras.layers.MultiHeadAttention, keras.layers.RNN)


def width(network: keras.layers.Layer) -> float:
    """The units of its widest layer. Infinite where that cannot be told before it is built."""
    return max(map(_own_width, all_layers(network)))


def _own_width(layer: keras.layers.Layer) -> float:
    if isinstance(layer, keras.layers.Dense):
        return int(layer.units)
    if layer.built:
        variables = [x for kind in own_variables(layer) for x in kind]
        return max((x.shape[-1] for x in variables if len(x.shape) > 1), default=0)
    is_stock = type(layer).__module__.startswith("keras.")
    has_matrices = hasattr(layer, "kernel_initializer") or isinstance(layer, _OTHER_MATRICES)
    return 0 if is_stock and not has_matrices else math.inf


def suits_side_by_side(widest: float, networks: int) -> bool:
    """Whether an update's independent `networks` should each take a core.

    A plain graph does that, with oneDNN's kernels. XLA would split each product in turn.
    """
    is_wide = widest >= 2 * _UNITS_PER_THREAD
    return is_wide and min(networks, usable_cores()) > 1 and has_onednn() and not _has_gpu()


def share_cores_out(widest: float, side_by_side: bool) -> None:
    if math.isfinite(widest):
        threads = min(int(widest) // _UNITS_PER_THREAD, usable_cores())
        limit_threads_per_op(max(1, threads // 2 if side_by_side else threads))


def suits_xla(model: keras.Model) -> bool:
    """XLA cannot be counted on to compile custom layers, and on a CPU slows convolutions."""
    on_cpu = not _has_gpu()
    return all(
        type(layer).__module__.startswith(("keras.", "tfrl."))
        and layer.supports_jit
        and not isinstance(layer, keras.layers.Lambda)
        and not (on_cpu and "Conv" in type(layer).__name__)
        for layer in all_layers(model)[1:]
    )


def suits_bfloat16(model: keras.Model) -> bool:
    """Without the instructions, or in small products, converting costs more than it saves."""
    is_wide = any(layer.units >= _NARROWEST_FOR_BFLOAT16 for layer in bfloat16_layers(model))
    return is_wide and not _has_gpu() and has_fast_bfloat16()


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))
