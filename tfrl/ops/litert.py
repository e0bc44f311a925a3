"""Running a small traced function in LiteRT, where a call takes a tenth of TensorFlow's time.

The weights are inputs of the converted model, so it is converted once for any values of them.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tfrl.ops import changes
from tfrl.ops.graphs import operations_behind, stateful_types
from tfrl.runtime import captured_stderr

Function = Callable[..., Sequence[tf.Tensor]]
SEED = tf.TensorSpec([2], tf.int32)
# For each random operation, the method of a NumPy generator that takes its place.
_DRAWS = {"StatelessRandomNormalV2": "standard_normal", "StatelessRandomUniformV2": "random"}
_converting = threading.Lock()  # It redirects the process's standard error.


class Inconvertible(Exception):
    """Its message says what the function does that LiteRT cannot."""


class LiteCall:
    """`function(seed, *inputs)`, with the weights last given to `load`. For one thread at a time.

    What the function would draw from `seed` is drawn from a NumPy generator instead.

    Raises:
        Inconvertible: If LiteRT cannot do all that the function does.
    """

    def __init__(
        self, function: Function, specs: Sequence[tf.TensorSpec], weights: Sequence[keras.Variable]
    ) -> None:
        graph = _trace(function, specs, weights)
        seed, *given = graph.inputs
        inputs, values, noise = given[: len(specs)], given[len(specs) :], _noise(graph, seed)
        needed = dict.fromkeys(operations_behind(graph.outputs, stop_at=noise))
        if seed.op in needed:
            raise Inconvertible("draws random numbers that are neither normal nor uniform")
        feeds = [x for x in (*given, *noise) if x.op in needed]
        kernels = {x.op for x in values if x.op in needed and _is_only_a_kernel(x, needed)}
        definition = _definition(graph, needed, feeds, kernels)
        self._lite = lite = _interpreter(definition, feeds, graph.outputs)
        place = {x.op: one["index"] for x, one in zip(feeds, lite.get_input_details(), strict=True)}

        def used(tensors: Iterable[tf.Tensor]) -> list[tuple[int, int, tf.Tensor]]:
            return [(i, place[x.op], x) for i, x in enumerate(tensors) if x.op in place]

        self._inputs = [(i, at, x.dtype.as_numpy_dtype) for i, at, x in used(inputs)]
        self._weights = [(i, at, x.op in kernels) for i, at, x in used(values)]
        self._noise = [(at, _DRAWS[x.op.type], tuple(x.shape)) for _, at, x in used(noise)]
        self._outputs = [one["index"] for one in lite.get_output_details()]
        self.load([weight.numpy() for weight in weights])
        try:
            zeros = [np.zeros(spec.shape) for spec in specs]
            self(zeros, np.random.default_rng(0))
        except RuntimeError as error:  # Some kernels check their types only when they run.
            raise Inconvertible("has an operation that LiteRT cannot run") from error

    def load(self, values: Sequence[np.ndarray]) -> None:
        for i, place, is_kernel in self._weights:
            self._lite.set_tensor(place, values[i].T if is_kernel else values[i])

    def __call__(self, arrays: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
        lite = self._lite
        for i, place, dtype in self._inputs:
            lite.set_tensor(place, np.asarray(arrays[i], dtype))
        for place, draw, shape in self._noise:
            lite.set_tensor(place, getattr(rng, draw)(shape, np.float32))
        lite.invoke()
        return [lite.get_tensor(place) for place in self._outputs]


def _trace(
    function: Function, specs: Sequence[tf.TensorSpec], weights: Sequence[keras.Variable]
) -> tf.Graph:
    """A graph whose inputs are the seed, those of `specs`, and the weights."""
    assigned: list[keras.Variable] = []

    def of_weights(*tensors: tf.Tensor) -> list[tf.Tensor]:
        pairs = list(zip(weights, tensors[len(specs) + 1 :], strict=True))
        with keras.StatelessScope(pairs) as scope:
            outputs = list(function(*tensors[: len(specs) + 1]))
        assigned.extend(x for x, value in pairs if scope.get_current_value(x) is not value)
        return outputs

    every = [tf.TensorSpec(x.shape, x.dtype) for x in (SEED, *specs, *weights)]
    with changes.own_trace():
        concrete = tf.function(of_weights, autograph=False).get_concrete_function(*every)
    if assigned or concrete.captured_inputs or stateful_types(concrete.graph):
        raise Inconvertible("has side effects, or reads more than its inputs and weights")
    return concrete.graph


def _noise(graph: tf.Graph, seed: tf.Tensor) -> list[tf.Tensor]:
    """The draws that follow from `seed`, in the order in which they were traced."""
    draws = [x.outputs[0] for x in graph.get_operations() if x.type in _DRAWS]
    plain = [x for x in draws if x.dtype == tf.float32 and x.shape.is_fully_defined()]
    return [x for x in plain if seed.op in operations_behind([x])]


def _is_only_a_kernel(weight: tf.Tensor, needed: Collection[tf.Operation]) -> bool:
    return all(
        x.type == "MatMul" and x.inputs[0] is not weight and not x.get_attr("transpose_b")
        for x in weight.consumers()
        if x in needed
    )


def _definition(
    graph: tf.Graph,
    needed: Collection[tf.Operation],
    feeds: Sequence[tf.Tensor],
    kernels: Collection[tf.Operation],
) -> tf.compat.v1.GraphDef:
    """The `needed` operations, with placeholders for `feeds`, of which `kernels` come transposed.

    LiteRT would otherwise transpose each kernel in every call.
    """
    whole, fed = graph.as_graph_def(), {x.op: x for x in feeds}
    definition = tf.compat.v1.GraphDef(versions=whole.versions, library=whole.library)
    for operation in graph.get_operations():
        if operation in fed:
            tensor = fed[operation]
            node = definition.node.add(name=operation.name, op="Placeholder")
            shape = tensor.shape[::-1] if operation in kernels else tensor.shape
            node.attr["dtype"].type = tensor.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(shape.as_proto())
        elif operation in needed:
            node = definition.node.add()
            node.CopyFrom(operation.node_def)
            node.input[:] = [name for name in node.input if not name.startswith("^")]
            if operation.type == "MatMul" and operation.inputs[1].op in kernels:
                node.attr["transpose_b"].b = True
    return definition


def _interpreter(
    definition: tf.compat.v1.GraphDef, feeds: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]
) -> Interpreter:
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    ends = [[graph.get_tensor_by_name(x.name) for x in each] for each in (feeds, outputs)]
    # The default delegate would pack the weights anew in every call.
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    with _converting, captured_stderr():  # A converter that fails prints the whole graph.
        try:
            # That of TensorFlow 2 goes through a SavedModel, and takes five times as long.
            model = tf.compat.v1.lite.TFLiteConverter(definition, *ends).convert()
            lite = Interpreter(
                model_content=model, num_threads=1, experimental_op_resolver_type=plain
            )
            lite.allocate_tensors()
            return lite
        except Exception as error:  # Converters and runtimes raise every type.
            failure = error
    raise Inconvertible("has an operation that LiteRT cannot run") from failure
