"""What to say to `agent.gamma = 0.9`, which Python would accept and the agent would not notice."""

import math
import numbers
from collections.abc import Mapping

import keras
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.foreign_names import translate
from tfrl.settings import Settings, unknown_settings


def checked_rate(value: object) -> object:
    """What `agent.learning_rate` may be set to: a number, or one of Keras's schedules."""
    if isinstance(value, keras.optimizers.schedules.LearningRateSchedule):
        return value
    if isinstance(value, tf.Tensor | keras.Variable):
        value = value.numpy()[()]
    if isinstance(value, numbers.Real) and math.isfinite(value) and not value < 0:
        return float(value)
    raise TfrlError(
        f"agent.learning_rate takes a number of at least 0, or a Keras schedule; got {value!r}. "
        "Pass a tfrl.Linear when you make the agent."
    )


def cannot_change(name: str) -> TfrlError:
    if name == "learning_rate":
        return TfrlError("To change the rate, write `agent.learning_rate = ...`.")
    keywords = "..." if name == "hyperparameters" else f"{name}=..."
    return TfrlError(
        f"{name} cannot change once the agent is made. Make another with "
        f"`new = type(agent).for_env(env, {keywords})`. If its networks have the same shapes, "
        "`new.set_weights(agent.get_weights())` carries over what was learned."
    )


def refuse(
    agent: type, settings: Settings, networks: Mapping[str, object], name: str, value: object
) -> None:
    """Raises if `name` is a setting, and `value` is not the one that it has."""
    if name == "optimizer":
        raise TfrlError("To change the optimizer, call agent.compile(optimizer=...).")
    fixed = {**dict(settings), **networks, "hyperparameters": settings}
    is_plain = isinstance(value, numbers.Real | str | tuple)
    if name in fixed and not (value is fixed[name] or (is_plain and value == fixed[name])):
        raise cannot_change(name)
    # A subclass may well use another library's name, such as `lam`, for something of its own.
    is_stock, known = agent.__module__.startswith("tfrl."), settings.names()
    if is_stock and name not in fixed and name in translate({name: value}, known).names:
        raise TfrlError(
            f"{unknown_settings({name: value}, known)} Give settings when you make the agent; "
            "only agent.learning_rate can be set later."
        )
