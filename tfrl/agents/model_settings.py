"""The settings that every agent has: its discount, its layers and its optimizer."""

from typing import Literal

from tfrl.agents.assignments import cannot_change
from tfrl.settings import (
    Fraction,
    NonNegative,
    Positive,
    ScheduledPositive,
    Settings,
    Sizes,
    setting,
)

Activation = Literal["relu", "tanh", "elu", "gelu", "silu", "leaky_relu"]


class ModelSettings(Settings):
    gamma: Fraction = setting(0.99, "Discount factor.")
    learning_rate: ScheduledPositive = setting(3e-4, "Learning rate, for every network.")
    optimizer: Literal["adam", "rmsprop"] = setting(
        "adam", "Adam, or RMSprop as in the DQN and A3C papers. `compile` takes any other."
    )
    hidden_units: Sizes = setting((256, 256), "Widths of the hidden layers, such as [256, 256].")
    activation: Activation = setting("relu", "Activation of the hidden layers.")
    weight_decay: NonNegative = setting(0.0, "Decoupled weight decay on kernels, as in AdamW.")
    max_grad_norm: Positive | None = setting(None, "Limit on the norm of each network's gradient.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Type of the hidden layers' matrix products inside updates."
    )
    xla: bool | None = setting(None, "Compile acting and updates with XLA. None: where it pays.")
    average: Literal["gradients", "weights"] = setting(
        "gradients", "What several workers average: each gradient, or weights after many updates."
    )

    def __setattr__(self, name: str, value: object) -> None:
        if name in type(self).model_fields:
            raise cannot_change(name)
        super().__setattr__(name, value)
