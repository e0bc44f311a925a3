"""Lets `keras.saving.load_model` find the agents after a bare `import tfrl`, in either order."""

import importlib
from types import ModuleType

import wrapt

from tfrl.registry import AGENTS


class _Deferred:
    """A placeholder in Keras's registry. Importing the agents replaces it with the real class."""

    @classmethod
    def from_config(cls, config: dict[str, object]) -> object:
        return getattr(importlib.import_module("tfrl.agents"), cls.__name__).from_config(config)


def register_when_keras_loads() -> None:
    def register(keras: ModuleType) -> None:
        for name in AGENTS:
            keras.utils.get_custom_objects().setdefault(
                f"tfrl>{name}", type(name, (_Deferred,), {})
            )

    wrapt.register_post_import_hook(register, "keras")
