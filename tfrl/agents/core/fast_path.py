"""What is chosen for speed. It depends on the networks and the machine, never on a timing."""

import math
from collections.abc import Mapping

import keras
import tensorflow as tf

from tfrl.agents.core.settings import AgentSettings
from tfrl.networks.fixed_state import Layer
from tfrl.networks.precision import bfloat16_layers
from tfrl.ops.internals import all_layers, own_variables
from tfrl.runtime import (
    device,
    has_fast_bfloat16,
    has_onednn,
    limit_threads_per_op,
    threads_per_op,
    usable_cores,
)
from tfrl.training.fused_steps import Execution, JitCompile
from tfrl.training.learners.replay import ReplaySettings
from tfrl.training.updater import averages_gradients

_UNITS_PER_THREAD = 128  # A narrower share of a product takes longer to hand over than to do.
_NARROWEST_FOR_BFLOAT16 = 128
_OTHER_MATRICES = (keras.layers.Embedding, keras.layers.MultiHeadAttention, keras.layers.RNN)


class FastPath:
    """`parallel_networks` is how many networks a train step can mostly run at once."""

    def __init__(
        self, settings: AgentSettings, own: Mapping[str, Layer | None], parallel_networks: int
    ) -> None:
        self._settings, self._own, self._parallel_networks = settings, own, parallel_networks

    def limit_threads(self) -> None:
        """To as many for each operation as the widest layer can use."""
        widest = max(map(self._width, self._own))
        if math.isfinite(widest):
            threads = min(int(widest) // _UNITS_PER_THREAD, usable_cores())
            limit_threads_per_op(
                max(1, threads // 2 if self._runs_in_parallel("auto") else threads)
            )

    def execution(self, networks: Layer, jit_compile: JitCompile, eager: bool) -> Execution:
        settings = self._settings
        xla = settings.xla if jit_compile == "auto" else jit_compile
        convolves, suits_updates = any(map(_convolves_on_cpu, all_layers(networks))), True
        if xla is None:  # A compiled update locks every weight, which would make threads wait.
            xla = not settings.async_threads and _suits_xla(networks)
            suits_updates = not convolves or _suits_xla_convolutions(settings)
        xla, in_parallel = xla and not eager, self._runs_in_parallel(jit_compile)
        # XLA cannot compile an exchange between workers.
        xla_updates = xla and suits_updates and not (in_parallel or averages_gradients(settings))
        bfloat16 = settings.precision == "bfloat16" or (
            settings.precision == "auto"
            and (xla_updates or in_parallel)
            and _suits_bfloat16(networks)
        )
        loops = not (xla_updates and convolves)
        return Execution(jit_compile, bool(xla), bool(xla_updates), bfloat16, eager, loops)

    def _width(self, name: str) -> float:
        """The units of the widest layer in the user's network of that name, or in tfrl's."""
        if (own := self._own.get(name)) is not None:
            return max(map(_own_width, all_layers(own)))
        settings = self._settings
        units = settings.critic_hidden_units if name == "critic_network" else settings.hidden_units
        memory = settings.recurrent_units if settings.recurrent else 0
        return memory if name == "encoder" else max(units, default=0)

    def _runs_in_parallel(self, jit_compile: JitCompile) -> bool:
        """Whether an update's independent networks should each take a core.

        A plain graph does that, with oneDNN's kernels. XLA would split each product in turn.
        """
        is_free = jit_compile == "auto" and self._settings.xla is None
        is_wide = self._width("critic_network") >= 2 * _UNITS_PER_THREAD
        has_cores = min(self._parallel_networks, usable_cores()) > 1
        return is_free and is_wide and has_cores and has_onednn() and not _has_gpu()


def describe(execution: Execution) -> dict[str, object]:
    """For a run's config and its checkpoints."""
    return {
        "xla": execution.xla,
        "xla_updates": execution.xla_updates,
        "precision": "bfloat16" if execution.bfloat16 else "float32",
        "threads_per_op": threads_per_op(),
        "device": device(),
    }


def _own_width(layer: Layer) -> float:
    """Infinite where it cannot be told before the layer is built."""
    if isinstance(layer, keras.layers.Dense):
        return int(layer.units)
    if layer.built:
        variables = [x for kind in own_variables(layer) for x in kind]
        return max((x.shape[-1] for x in variables if len(x.shape) > 1), default=0)
    is_stock = type(layer).__module__.startswith("keras.")
    has_matrices = hasattr(layer, "kernel_initializer") or isinstance(layer, _OTHER_MATRICES)
    return 0 if is_stock and not has_matrices else math.inf


def _suits_xla(model: Layer) -> bool:
    """XLA cannot be counted on to compile custom layers, and on a CPU slows rare convolutions."""
    return all(
        type(layer).__module__.startswith(("keras.", "tfrl."))
        and layer.supports_jit
        and not isinstance(layer, keras.layers.Lambda)
        and (_is_plain_convolution(layer) or not _convolves_on_cpu(layer))
        for layer in all_layers(model)[1:]
    )


def _convolves_on_cpu(layer: Layer) -> bool:
    is_stock = type(layer).__module__.startswith("keras.")
    return is_stock and "Conv" in type(layer).__name__ and not _has_gpu()


def _is_plain_convolution(layer: Layer) -> bool:
    return type(layer) is keras.layers.Conv2D and layer.groups == 1


def _suits_xla_convolutions(settings: AgentSettings) -> bool:
    """XLA takes their gradients sooner than a plain graph does, unless that has oneDNN's kernels.

    In a loop or a branch it takes over ten times as long. Agents with a replay buffer have them in
    neither, unless a delayed actor trains the encoder, as it does with `critic_only`.
    """
    return isinstance(settings, ReplaySettings) and not settings.critic_only and not has_onednn()


def _suits_bfloat16(model: Layer) -> bool:
    """Without the instructions, or in small products, converting costs more than it saves."""
    is_wide = any(layer.units >= _NARROWEST_FOR_BFLOAT16 for layer in bfloat16_layers(model))
    return is_wide and not _has_gpu() and has_fast_bfloat16()


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))
