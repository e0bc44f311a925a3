"""Lets `keras.saving.load_model` find the agents after a bare `import tfrl`, in either order."""

import importlib
from typing import Any

import wrapt

# On the command line, and in presets, agents go by the lower-case name.
AGENTS = {
    "DDPG": "Deep deterministic policy gradient; the default for goal environments",
    "TD3": "Twin delayed DDPG",
    "SAC": "Soft actor-critic; the default for other environments",
    "TQC": "Truncated quantile critics",
}


class _Deferred:
    """Stands in Keras's registry until the real class is imported, and replaces it."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module("tfrl.agents"), cls.__name__).from_config(config)


def register_when_keras_loads() -> None:
    def register(keras: Any) -> None:
        for name in AGENTS:
            keras.utils.get_custom_objects().setdefault(
                f"tfrl>{name}", type(name, (_Deferred,), {})
            )

    wrapt.register_post_import_hook(register, "keras")
