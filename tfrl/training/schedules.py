"""Settings that change with the number of environment steps."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfrl.settings import Linear, Settings, value_at
from tfrl.training.optimizers import Optimizer


class Schedules:
    """Each scheduled setting as a variable, so that compiled train steps see it change."""

    stateful = ("_variables", "followers", "_last_rates")

    def __init__(self, settings: Settings) -> None:
        self._settings: Any = settings
        self._variables = {
            name: tf.Variable(value.start, trainable=False)
            for name, value in settings
            if isinstance(value, Linear)
        }
        self.followers: set[str] = set()  # The optimizers whose rate `learning_rate` still sets.
        self._last_rates: dict[str, float] = {}

    def __getitem__(self, name: str) -> tf.Tensor:
        return tf.convert_to_tensor(self._variables.get(name, getattr(self._settings, name)))

    def advance(self, step: int, optimizers: Mapping[str, Optimizer]) -> None:
        for name, variable in self._variables.items():
            variable.assign(value_at(getattr(self._settings, name), step))
        if "learning_rate" not in self._variables:
            return
        for name in list(self.followers):
            rate = optimizers[name].learning_rate
            if self._last_rates.get(name) not in (None, rate.numpy()):
                self.followers.discard(name)  # A callback has set it, and keeps it from now on.
                continue
            rate.assign(self._variables["learning_rate"])
            self._last_rates[name] = rate.numpy()
