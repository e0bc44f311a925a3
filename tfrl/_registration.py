"""Lets `keras.saving.load_model` find the agents after a bare `import tfrl`, in either order."""

import importlib
from typing import Any, NamedTuple

import wrapt


class Entry(NamedTuple):
    actions: str  # The kind of action space that the agent serves.
    summary: str


# On the command line, and in presets, agents go by the lower-case name.
AGENTS = {
    "DDPG": Entry("bounded Box", "Deep deterministic policy gradient"),
    "TD3": Entry("bounded Box", "Twin delayed DDPG"),
    "SAC": Entry("bounded Box", "Soft actor-critic"),
    "TQC": Entry("bounded Box", "Truncated quantile critics"),
    "DQN": Entry("Discrete", "Deep Q-network"),
    "C51": Entry("Discrete", "DQN with a categorical distribution of returns"),
    "QRDQN": Entry("Discrete", "DQN with quantiles of the return"),
    "Rainbow": Entry("Discrete", "C51 with all of DQN's extensions"),
    "NStepDQN": Entry("Discrete", "Q-learning on parallel environments, without replay"),
    "QUOTA": Entry("Discrete", "Options over quantiles, without replay"),
    "REINFORCE": Entry("any", "Monte-Carlo policy gradient"),
    "VPG": Entry("any", "Policy gradient with a learned baseline"),
    "A2C": Entry("any", "Advantage actor-critic"),
    "A3C": Entry("any", "Asynchronous advantage actor-critic"),
    "TRPO": Entry("any", "Trust region policy optimisation"),
    "PPO": Entry("any", "Proximal policy optimisation"),
    "OptionCritic": Entry("any", "Learns options, and when to end them"),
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
