"""Most of the tests' time goes into tracing, and a quarter of that into bookkeeping for errors."""

import contextlib

import pytest
import tensorflow as tf
from tensorflow.python.util import tf_stack


@contextlib.contextmanager
def quick_tracing():
    """The graphs are the same, but their operations all name one place in the source."""
    stack = tf_stack.extract_stack()
    tf.debugging.disable_traceback_filtering()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tf_stack, "extract_stack", lambda *_, **__: stack)
            yield
    finally:
        tf.debugging.enable_traceback_filtering()
