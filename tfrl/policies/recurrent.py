"""A policy's memory of its episode."""

from collections.abc import Collection

import keras
import numpy as np
import tensorflow as tf

from tfrl.envs.actions import ActionLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.recurrence import PREVIOUS_ACTION, RecurrenceSettings
from tfrl.networks.recurrent import RecurrentCell, State


class Memory(keras.layers.Layer):
    """A recurrent cell, whose input embeds an observation's features and the previous action.

    It is never shown the observation's leaves that are `withheld`. Hindsight withholds the goal,
    so that the state stays true when the goal is relabelled.
    """

    def __init__(
        self, settings: RecurrenceSettings, actions: ActionLayout, withheld: Collection[str] = ()
    ) -> None:
        super().__init__()
        assert settings.recurrent is not None
        self._actions, self._sizes = actions, settings.state_sizes(actions.size)
        self.withheld = frozenset(withheld)
        self.embedding = keras.layers.Dense(settings.recurrent_units, "relu")
        self.cell = RecurrentCell(settings.recurrent, settings.recurrent_units)

    def build(self, input_shape: object) -> None:
        """The parts build themselves on the first call."""

    def initial_state(self, n: int) -> Arrays:
        return {name: np.zeros((n, size), np.float32) for name, size in self._sizes.items()}

    def call(self, features: tf.Tensor, state: State) -> State:
        """The cell's state after one step."""
        return self.cell.advance(self._project(features, state[PREVIOUS_ACTION]), state)

    def unroll(
        self, features: tf.Tensor, stored: State, restarts: tf.Tensor, burn_in: int
    ) -> State:
        """The cell's state after each step. `restarts` is [S, T], and the rest [S * T, ...]."""

        def as_sequences(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [*restarts.shape, rows.shape[1]])

        projected = as_sequences(self._project(features, stored[PREVIOUS_ACTION]))
        stored = {name: as_sequences(x) for name, x in stored.items()}
        after = self.cell.unroll(projected, stored, restarts, burn_in)
        return {name: tf.reshape(x, [-1, x.shape[2]]) for name, x in after.items()}

    def _project(self, features: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        inputs = [features]
        for part in self._actions.parts:
            values = action[:, part.columns]
            if part.counts is None:  # The environment got it clipped to its bounds.
                limit = np.where(np.ravel(part.is_bounded), 1, np.finfo(np.float32).max)
                inputs.append(tf.clip_by_value(values, -np.float32(limit), np.float32(limit)))
            else:
                choices = tf.cast(values, tf.int64)
                inputs += [tf.one_hot(choices[:, i], int(n)) for i, n in enumerate(part.counts)]
        return self.cell(self.embedding(tf.concat(inputs, axis=1)))
