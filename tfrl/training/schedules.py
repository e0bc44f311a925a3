"""Hyperparameters that change with the number of environment steps."""

import math
from collections.abc import Iterable, Mapping

import keras
import numpy as np
import tensorflow as tf

from tfrl.ops.calling import read, write
from tfrl.ops.internals import given_rate
from tfrl.settings import Linear, value_at
from tfrl.training.optimizers import Optimizer
from tfrl.training.settings import TrainingSettings


class Schedules:
    """Each scheduled setting as a variable, so that compiled train steps see it change."""

    stateful = ("_variables", "followers", "_last_rates")

    def __init__(self, settings: TrainingSettings) -> None:
        self._learning_rate = settings.learning_rate
        self._lines = {name: value for name, value in settings if isinstance(value, Linear)}
        self._lines.pop("importance_exponent", None)  # Only the replay buffer needs it, in NumPy.
        self._variables = {
            name: tf.Variable(line.start, trainable=False) for name, line in self._lines.items()
        }
        self.weights: list[tuple[keras.Variable, float | Linear]] = []  # Each follows its setting.
        self.followers: set[str] = set()  # The optimizers whose rate `learning_rate` still sets.
        self._last_rates: dict[str, float] = {}

    def current(self, setting: float | Linear) -> tf.Tensor:
        """Within a train step, the present value of a setting that may be scheduled."""
        variables = {line: self._variables[name] for name, line in self._lines.items()}
        return tf.convert_to_tensor(variables[setting] if isinstance(setting, Linear) else setting)

    def follow(self, names: Iterable[str], optimizers: Mapping[str, Optimizer]) -> None:
        """Has `learning_rate` set these optimizers' rates, until something else changes one."""
        self.followers = set(names)
        self._last_rates = {name: _rate(optimizers[name]) for name in self.followers}

    def forget_rates(self) -> None:
        """The rates are about to be loaded, which is no change by the user."""
        self._last_rates = {}

    def following(self, optimizers: Mapping[str, Optimizer]) -> set[str]:
        """`followers`, less those whose rate the user or a callback has set since."""
        for name in list(self.followers):
            rate = _rate(optimizers[name])
            if self._last_rates.get(name, rate) != rate:  # NaN differs from itself.
                self.followers.discard(name)
        return set(self.followers)

    def advance(self, step: int, optimizers: Mapping[str, Optimizer]) -> None:
        for name, line in self._lines.items():
            write(self._variables[name], value_at(line, step))
        for weight, setting in self.weights:
            write(weight.value, value_at(setting, step))
        if not isinstance(self._learning_rate, Linear):
            return
        due = float(np.float32(value_at(self._learning_rate, step)))
        for name in self.following(optimizers):
            write(optimizers[name].learning_rate.value, due)
            self._last_rates[name] = due


def _rate(optimizer: Optimizer) -> float:
    """NaN for one of Keras's schedules, or a function."""
    rate = given_rate(optimizer)
    return float(read(rate.value)) if isinstance(rate, keras.Variable) else math.nan
