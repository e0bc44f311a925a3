"""Knowing, without a call into TensorFlow, whether variables may have been written to.

A variable is written through its `handle`: at once in eager code, or later by a graph that was
traced with it. tfrl's own graphs report when they have run. No other graph does, so a variable that
one has captured is no longer tracked from then on.
"""

import contextlib
import contextvars
from collections.abc import Iterable, Iterator

import tensorflow as tf

from tfrl.ops.internals import ResourceVariable

version = object()  # Another object after every write that is tracked.
_is_own_trace = contextvars.ContextVar("is_own_trace", default=False)


def report_write() -> None:
    global version
    version = object()


@contextlib.contextmanager
def own_trace() -> Iterator[None]:
    """A graph that is traced in here writes nothing, or its caller calls `report_write`."""
    token = _is_own_trace.set(True)
    try:
        yield
    finally:
        _is_own_trace.reset(token)


class _Tracked(ResourceVariable):
    is_tracked = True

    @property
    def handle(self) -> tf.Tensor:
        """`assign` asks for it both before it writes and after."""
        if not (tf.executing_eagerly() or _is_own_trace.get()):
            self.is_tracked = False
        report_write()
        return super().handle


def track(variables: Iterable[tf.Variable]) -> None:
    """For variables that no graph has captured yet."""
    for variable in variables:
        if type(variable) is ResourceVariable:
            variable.__class__ = _Tracked


def are_tracked(variables: Iterable[tf.Variable]) -> bool:
    return all(type(variable) is _Tracked and variable.is_tracked for variable in variables)
