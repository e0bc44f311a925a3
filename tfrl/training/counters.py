"""An agent's step counts. They are no weights, so restoring the best weights rewinds neither."""

import threading

import tensorflow as tf


class Counters:
    stateful = ("env_steps", "updates")

    def __init__(self) -> None:
        self.env_steps = 0
        self.updates = tf.Variable(0, dtype=tf.int64)
        self._lock = threading.Lock()  # Asynchronous agents count from several threads.

    def add_env_steps(self, steps: int) -> None:
        with self._lock:
            self.env_steps += steps

    def read(self, clock: str) -> int:
        return self.env_steps if clock == "env_steps" else self.read_updates()

    def read_updates(self) -> int:
        return int(self.updates.numpy())
