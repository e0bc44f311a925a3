"""A GRU or LSTM whose state can restart in the middle of a sequence, which Keras's cannot."""

from typing import Literal

import keras
import numpy as np
import tensorflow as tf

from tfrl.memory.recurrence import CELL, HIDDEN

State = dict[str, tf.Tensor]


class RecurrentCell(keras.layers.Layer):
    """Its equations and weights are those of Keras's `GRUCell` and `LSTMCell`.

    `call` projects the inputs, which takes one product for all steps. `advance` does the rest.
    """

    def __init__(self, kind: Literal["gru", "lstm"], units: int) -> None:
        super().__init__()
        self._is_lstm, self._units = kind == "lstm", units
        self._parts = (HIDDEN, CELL) if self._is_lstm else (HIDDEN,)

    def build(self, input_shape: tuple[int, ...]) -> None:
        # An LSTM's forget gate starts open.
        bias = np.repeat([0, 1, 0, 0] if self._is_lstm else [0, 0, 0], self._units)
        self.kernel = self.add_weight((input_shape[-1], len(bias)), name="kernel")
        self.recurrent_kernel = self.add_weight(
            (self._units, len(bias)), "orthogonal", name="recurrent_kernel"
        )
        self.bias = self.add_weight(bias.shape, "zeros", name="bias")
        self.bias.assign(bias)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.matmul(inputs, self.kernel) + self.bias

    def advance(self, projected: tf.Tensor, state: State, kernel: tf.Tensor | None = None) -> State:
        hidden = state[HIDDEN]
        recurrent = tf.matmul(hidden, self.recurrent_kernel if kernel is None else kernel)
        if self._is_lstm:
            write, keep, candidate, read = tf.split(projected + recurrent, 4, axis=1)
            cell = tf.sigmoid(keep) * state[CELL] + tf.sigmoid(write) * tf.tanh(candidate)
            return {HIDDEN: tf.sigmoid(read) * tf.tanh(cell), CELL: cell}
        new, old = tf.split(projected, 3, axis=1), tf.split(recurrent, 3, axis=1)
        keep, reset = tf.sigmoid(new[0] + old[0]), tf.sigmoid(new[1] + old[1])
        return {HIDDEN: keep * hidden + (1 - keep) * tf.tanh(new[2] + reset * old[2])}

    def unroll(
        self, projected: tf.Tensor, stored: State, restarts: tf.Tensor, burn_in: int = 0
    ) -> State:
        """The state after each step of S sequences of T steps. All leading axes are [S, T].

        The first step, and each that `restarts`, begins from its `stored` state, so nothing
        crosses that point. The first `burn_in` steps only warm the state up, and get no gradient.
        """
        kernel = tf.convert_to_tensor(self.recurrent_kernel)
        stored = {name: stored[name] for name in self._parts}

        def step(state: State, given: tuple[tf.Tensor, State, tf.Tensor]) -> State:
            inputs, loaded, restart = given
            before = {name: tf.where(restart, loaded[name], state[name]) for name in state}
            return self.advance(inputs, before, kernel)

        def scan(span: slice, first: State) -> State:
            given = projected, stored, restarts[..., None]
            by_time = tf.nest.map_structure(lambda x: _swap_axes(x[:, span]), given)
            return {name: _swap_axes(x) for name, x in tf.scan(step, by_time, first).items()}

        first = {name: x[:, 0] for name, x in stored.items()}
        if not burn_in:
            return scan(slice(None), first)
        warm = {name: tf.stop_gradient(x) for name, x in scan(slice(burn_in), first).items()}
        rest = scan(slice(burn_in, None), {name: x[:, -1] for name, x in warm.items()})
        return {name: tf.concat([warm[name], rest[name]], axis=1) for name in rest}


def _swap_axes(tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, [1, 0, 2])
