"""The hyperparameters that every agent has."""

from typing import Literal

import pydantic

from tfrl.agents.core.assignments import cannot_change
from tfrl.memory.recurrence import RecurrenceSettings
from tfrl.policies.encoding import EncoderSettings
from tfrl.settings import Count, Sizes, setting
from tfrl.training.settings import TrainingSettings

Activation = Literal["relu", "tanh", "elu", "gelu", "silu", "leaky_relu"]


class AgentSettings(EncoderSettings, RecurrenceSettings, TrainingSettings):
    hidden_units: Sizes = setting((256, 256), "Widths of the hidden layers, such as [256, 256].")
    activation: Activation = setting("relu", "Activation of the hidden layers.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Precision of the hidden layers' matrix products during updates."
    )
    xla: bool | None = setting(
        None, "Compile acting and updates with XLA. None: where it is faster."
    )
    max_categories: Count | None = setting(
        2**17, "Refuse discrete spaces with more categories than this in all. None: no limit."
    )
    action_masks: bool = setting(
        False, 'Take only the actions that info["action_mask"] or action_masks() allows.'
    )
    critic_only: tuple[str, ...] = setting(
        (), "Keys of a Dict observation that only critics see, as in an asymmetric actor-critic."
    )

    @pydantic.field_validator("critic_only", mode="before")
    @classmethod
    def _one_key_alone(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else () if value is None else value

    @property
    def relabelled_keys(self) -> tuple[str, ...]:
        """The observation's keys that training replaces."""
        return ()

    @property
    def normalizes_observations(self) -> bool:
        return bool(self.normalize_observations)

    @property
    def critic_hidden_units(self) -> Sizes:
        return self.hidden_units

    def __setattr__(self, name: str, value: object) -> None:
        if name in type(self).model_fields:
            raise cannot_change(name)
        super().__setattr__(name, value)
