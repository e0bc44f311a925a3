"""The private names of TensorFlow and Keras that tfrl relies on.

There is no fallback: tests/test_internals.py fails if one of them moves or changes its meaning.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common import global_state
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context, execute, record
from tensorflow.python.framework import ops
from tensorflow.python.ops import resource_variable_ops

type ConcreteFunction = tf.types.experimental.ConcreteFunction
ResourceVariable = resource_variable_ops.ResourceVariable  # What tf.Variable makes.
FlatCall = Callable[[Sequence[np.ndarray]], list[np.ndarray]]

# The mangled C++ type of tensorflow::DeviceCompiler<xla::LocalExecutable, xla::LocalClient>.
_XLA_CACHE_TYPE = "N10tensorflow14DeviceCompilerIN3xla15LocalExecutableENS1_11LocalClientEEE"


def direct_call(concrete: ConcreteFunction, dtypes: Sequence[type]) -> FlatCall:
    """Goes straight to the runtime. Binding arguments takes thrice as long as a small policy."""
    runtime, tensor, run = context.context(), ops.EagerTensor, execute.quick_execute
    name, outputs, captured = concrete.name, len(concrete.outputs), concrete.captured_inputs
    host = tf.config.list_logical_devices("CPU")[0].name
    options = sum(_call_options(concrete).items(), ())
    concrete.add_to_graph()

    def call(arrays: Sequence[np.ndarray], keep_alive: object = concrete) -> list[np.ndarray]:
        inputs = [tensor(np.asarray(x, kind), host) for x, kind in zip(arrays, dtypes, strict=True)]
        return [x.numpy() for x in run(name, outputs, inputs + captured, options, runtime)]

    return call


def reader(variables: Sequence[tf.Variable]) -> Callable[[], list[np.ndarray]]:
    """Reads all in one operation, which takes as long as reading two of them in turn."""
    runtime, handles, count = context.context(), [x.handle for x in variables], len(variables)
    options = "N", count, "dtypes", [x.dtype.as_datatype_enum for x in variables]

    def read() -> list[np.ndarray]:
        values = execute.quick_execute(b"_ReadVariablesOp", count, handles, options, runtime)
        return [np.array(x._numpy()) for x in values]

    return read if variables else list


def _call_options(concrete: ConcreteFunction) -> dict[str, object]:
    """They carry the graph optimisers, and the soft placement that a GPU needs.

    One of those optimisers can drop the edge that has a variable read before it is written, so
    that threads race. It is left out for a graph that writes any.
    """
    options: dict[str, object] = context.context().function_call_options.as_attrs()
    if any(map(_writes_variables, concrete.graph.get_operations())):
        config = config_pb2.ConfigProto.FromString(options["config_proto"])
        rewrites = config.graph_options.rewrite_options
        rewrites.dependency_optimization = rewrites.OFF
        options["config_proto"] = config.SerializeToString()
    return options


def _writes_variables(operation: tf.Operation) -> bool:
    """Or may do so in its body. XLA orders the operations in a compiled call by itself."""
    return str(operation.type).startswith(("Assign", "ResourceApply", "While", "If"))


def call_as_operation(concrete: ConcreteFunction, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """While tracing, calls `concrete` as one operation of its own name, without PartitionedCall."""
    graph = tf.compat.v1.get_default_graph()
    concrete.add_to_graph(graph)
    inputs = [*inputs, *map(graph.capture, concrete.captured_inputs)]
    dtypes = [output.dtype for output in concrete.outputs]
    return list(graph.create_op(concrete.name.decode(), inputs, dtypes, name="call").outputs)


def registered_gradients() -> dict[str, object]:
    """Gradient functions by name. Each use of `tf.custom_gradient` in a graph adds one for good."""
    registry: dict[str, object] = ops._gradient_registry._registry
    return registry


def with_own_cache(bijector: tf.Module) -> tf.Module:
    """The cache that tensorflow-probability's bijectors share keeps every traced graph alive."""
    bijector._cache = type(bijector._cache)(bijector=bijector)
    return bijector


def clear_xla_cache() -> None:
    """Frees all the code that XLA has compiled for the CPU. None of it may be running.

    The cache is a resource of the device, filed under a 64-bit hash of its type.
    """
    # The same hash, but only modulo a signed number: the second remainder gives its top two bits.
    low, check = (int(tf.strings.to_hash_bucket(_XLA_CACHE_TYPE, n)) for n in (2**62, 5))
    handle = tensor_pb2.TensorProto(dtype=tf.resource.as_datatype_enum)
    handle.resource_handle_val.add(
        device="/job:localhost/replica:0/task:0/device:CPU:0",
        container="localhost",
        name="xla_device_compiler",
        hash_code=next(code for code in range(low, 2**64, 2**62) if code % 5 == check),
    )
    with tf.device("CPU:0"):
        resource = tf.io.parse_tensor(handle.SerializeToString(), tf.resource)
        tf.raw_ops.DestroyResourceOp(resource=resource, ignore_lookup_error=True)


def is_any_tf_function_active() -> bool:
    """Whether any thread is calling or tracing a `tf.function` in the ordinary way."""
    for innermost in sys._current_frames().values():
        frame: FrameType | None = innermost
        while frame is not None:
            if ".polymorphic_function." in frame.f_globals.get("__name__", ""):
                return True
            frame = frame.f_back
    return False


@contextlib.contextmanager
def recording(tape: tf.GradientTape) -> Iterator[Callable[[tf.Tensor], bool]]:
    """Lets `tape` record, whether or not it is open. Gives a test for what it has recorded."""
    with tape._ensure_recording():
        yield lambda tensor: bool(record.should_record_backprop([tensor]))


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """`layer`, and every layer inside it."""
    return list(layer._flatten_layers())


def sublayers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The layers directly inside `layer`."""
    return list(layer._flatten_layers(include_self=False, recursive=False))


def own_variables(layer: keras.layers.Layer) -> tuple[list[keras.Variable], list[keras.Variable]]:
    """The variables of `layer` alone that were made trainable, and the others."""
    return list(layer._trainable_variables), list(layer._non_trainable_variables)


def outermost_call() -> object:
    """An object that stands for this thread's outermost call of a layer, or None."""
    return global_state.get_global_attribute("current_call_ctx")


def on_reading_losses(layer: keras.layers.Layer, notify: Callable[[], None]) -> None:
    """Has `notify` called whenever `layer.losses` is read."""

    def regularization_losses() -> list[tf.Tensor]:
        notify()
        return list(type(layer)._get_regularization_losses(layer))

    vars(layer)["_get_regularization_losses"] = regularization_losses


@contextlib.contextmanager
def _hidden(*keys: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for key in keys:
            outer = global_state.get_global_attribute(key)
            stack.callback(global_state.set_global_attribute, key, outer)
            global_state.set_global_attribute(key, None)
        yield


def without_shared_objects() -> contextlib.AbstractContextManager[None]:
    """While Keras loads a model, it would give the same object for each use of one config."""
    return _hidden("shared_objects/id_to_obj_map", "shared_objects/id_to_config_map")


def without_deferred_builds() -> contextlib.AbstractContextManager[None]:
    """While Keras loads a model, it would put off building the layers that it makes."""
    return _hidden("serialization_deferred_build_state")


def numbering_names_anew() -> contextlib.AbstractContextManager[None]:
    """Layers and optimizers made in here get the names that they would get in a new process.

    TensorFlow keeps a kernel of 20 kB, for good, for each name that a variable has ever had.
    """
    return _hidden("object_name_uids")


def optimized_place(optimizer: keras.optimizers.Optimizer, variable: tf.Variable) -> int:
    """Where `variable` is among those that `optimizer` was built for."""
    return int(optimizer._get_variable_index(variable))


def adam_moments(optimizer: keras.optimizers.Adam, variable: tf.Variable) -> list[tf.Variable]:
    place = optimized_place(optimizer, variable)
    return [optimizer._momentums[place].value, optimizer._velocities[place].value]


def optimized_variables(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """Those that `optimizer` was built for."""
    return list(optimizer._trainable_variables)


def given_rate(optimizer: keras.optimizers.Optimizer) -> object:
    """The learning rate as the optimizer holds it: a variable, a schedule or a function."""
    return optimizer._learning_rate


def is_excluded_from_decay(optimizer: keras.optimizers.Optimizer, variable: keras.Variable) -> bool:
    return bool(optimizer._is_excluded_from_weight_decay(variable))


def take_restored_epoch(model: keras.Model) -> int | None:
    """The epoch that BackupAndRestore has told `model` to start from, which is then forgotten."""
    epoch: int | None = model._initial_epoch
    model._initial_epoch = None
    return epoch


def forget_construction(layer: keras.layers.Layer) -> None:
    """Returns `layer` to how `__new__` left it, so that `__init__` can run on it again."""
    # Keras's `__new__` makes empty lists of layers and variables, and wraps a few methods.
    blank = vars(layer.__new__(type(layer)))
    start = {name: vars(layer)[name] if callable(x) else x for name, x in blank.items()}
    vars(layer).clear()
    vars(layer).update(start)
