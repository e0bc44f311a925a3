"""What an agent keeps outside its weights, so that restoring the best ones rewinds none of it."""

import threading
from typing import Any

import tensorflow as tf


class Counters:
    stateful = ("env_steps", "updates")

    def __init__(self) -> None:
        self.env_steps = 0
        self.updates = tf.Variable(0, dtype=tf.int64)
        self.lock = threading.Lock()
        self.learners: dict[int, Any] = {}  # One, or one for each asynchronous worker.
