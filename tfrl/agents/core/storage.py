"""What `.keras` files hold beside the weights, and how they are written.

Keras files each layer's weights under its attribute's name, or in a list under its class's name.
It offers no hook to rename them while loading, so those names are part of the format.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypedDict

from tfrl.distribute.place import rank
from tfrl.errors import TfrlError
from tfrl.files import atomic_write
from tfrl.settings import Config
from tfrl.training.fused_steps import JitCompile

FORMAT_VERSION = 1


class CompileConfig(TypedDict):
    optimizers: dict[str, Config]
    scheduled: list[str]  # The optimizers whose rate follows the `learning_rate` setting.
    jit_compile: JitCompile
    run_eagerly: bool


def write_atomically(path: Path, overwrite: bool, write: Callable[[str], None]) -> None:
    if path.suffix != ".keras":
        raise TfrlError(
            f"`save` needs a name that ends in .keras; got {str(path)!r}. "
            "For a SavedModel, use `export`."
        )
    if rank():
        return
    if path.exists() and not overwrite:
        raise TfrlError(f"{path} exists. Choose another name, or pass overwrite=True.")
    with atomic_write(path) as scratch:
        write(str(scratch))


def with_own_optimizers(new: CompileConfig, old: CompileConfig, old_decay: float) -> CompileConfig:
    """`new`, with what the user gave `compile` in `old`. `old_decay` was the agent's setting."""
    own: Mapping[str, Config] = {
        name: config for name, config in old["optimizers"].items() if name not in old["scheduled"]
    }
    for optimizer in own.values():
        if optimizer["config"].get("weight_decay") == old_decay:  # `compile` filled that in.
            optimizer["config"]["weight_decay"] = None
    return CompileConfig(
        optimizers={**new["optimizers"], **own},
        scheduled=[name for name in new["scheduled"] if name not in own],
        jit_compile=old["jit_compile"],
        run_eagerly=old["run_eagerly"],
    )
