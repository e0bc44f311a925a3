"""Settings that change with the number of environment steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.ops.calling import read, write
from tfrl.settings import Linear, Settings, value_at
from tfrl.training.optimizers import Optimizer


class Schedules:
    """Each scheduled setting as a variable, so that compiled train steps see it change."""

    stateful = ("_variables", "followers", "_last_rates")

    def __init__(self, settings: Settings) -> None:
        self._settings: Any = settings
        self._lines = {name: value for name, value in settings if isinstance(value, Linear)}
        self._lines.pop("importance_exponent", None)  # Only the memory needs it, in NumPy.
        self._variables = {
            name: tf.Variable(line.start, trainable=False) for name, line in self._lines.items()
        }
        self.followers: set[str] = set()  # The optimizers whose rate `learning_rate` still sets.
        self._last_rates: dict[str, float] = {}

    def __getitem__(self, name: str) -> tf.Tensor:
        return tf.convert_to_tensor(self._variables.get(name, getattr(self._settings, name)))

    def advance(self, step: int, optimizers: Mapping[str, Optimizer]) -> None:
        for name, line in self._lines.items():
            write(self._variables[name], value_at(line, step))
        if "learning_rate" not in self._variables:
            return
        due = float(np.float32(value_at(self._settings.learning_rate, step)))
        for name in list(self.followers):
            rate = optimizers[name].learning_rate.value
            if self._last_rates.get(name) not in (None, read(rate).item()):
                self.followers.discard(name)  # A callback has set it, and keeps it from now on.
                continue
            write(rate, due)
            self._last_rates[name] = due
