"""Functions compiled by XLA, whose code is freed once they are dropped.

TensorFlow keeps all compiled code in one cache for the life of the process: about 5 MB and 150
memory mappings for a small agent, of the 65,530 that Linux allows. The cache can only be cleared
whole, after which the functions still in use compile again on their next call.
"""

import gc
import threading
import weakref
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrl.ops import internals
from tfrl.ops.internals import ConcreteFunction, FlatCall
from tfrl.runtime import return_freed_memory

_FEWEST_TO_COLLECT = 4  # Two agents' functions.


class _Cache:
    """Counts the functions that have code in TensorFlow's cache, and clears it when that pays."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held to start a call, and to clear.
        self.running: set[int] = set()  # Threads.
        self._live: weakref.WeakSet[CompiledCall] = weakref.WeakSet()
        self._made = 0  # Those in `_live`, and those dropped since the cache was cleared.
        self._survivors = 0  # Of the last garbage collection.

    def add(self, call: CompiledCall) -> None:
        # A dropped agent is a cycle, and Python cannot see how much memory hangs on it.
        if len(self._live) >= 2 * self._survivors + _FEWEST_TO_COLLECT:
            gc.collect()
            self._survivors = len(self._live)
        self.free()
        with self.lock:
            self._live.add(call)
            self._made += 1

    def free(self) -> None:
        with self.lock:
            live = len(self._live)
            self._survivors = min(self._survivors, live)
            # So no more functions are compiled a second time than were dropped.
            pays = self._made - live >= max(live, 1)
            if pays and not self.running and not internals.is_any_tf_function_active():
                internals.clear_xla_cache()
                self._made = live


_cache = _Cache()
free_dropped_code = _cache.free


class CompiledCall:
    """Calls a function that was traced with `jit_compile=True`."""

    def __init__(self, concrete: ConcreteFunction, specs: Sequence[tf.TensorSpec]) -> None:
        # The runtime never releases the graph of a function that it hands to XLA, nor the Python
        # stack of any of its operations. So it is handed a graph of one operation.
        def launch(*inputs: tf.Tensor) -> list[tf.Tensor]:
            return internals.call_as_operation(concrete, inputs)

        launcher = tf.function(launch, jit_compile=True, autograph=False)
        dtypes = [spec.dtype.as_numpy_dtype for spec in specs]
        self._concrete = concrete
        self._call: FlatCall = internals.direct_call(launcher.get_concrete_function(*specs), dtypes)
        self._has_run = False
        _cache.add(self)
        return_freed_memory()

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        thread = threading.get_ident()
        try:
            with _cache.lock:
                _cache.running.add(thread)
            outputs = self._call(arrays)
        finally:
            _cache.running.discard(thread)
        if not self._has_run:  # The first call compiles, in memory that nothing else would use.
            self._has_run = True
            return_freed_memory()
        return outputs
