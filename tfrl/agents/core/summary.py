"""The table of `Agent.summary`. Keras's own lacks the shapes of a model that is not Functional."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

import keras
import tensorflow as tf

from tfrl.networks.fixed_state import Layer
from tfrl.networks.precision import HiddenDense
from tfrl.networks.torsos import Stack
from tfrl.ops import changes
from tfrl.ops.internals import all_layers, own_variables, sublayers
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors, input_specs

_Row = tuple[str, str, str, str]
_HEADER = ("Layer (type)", "Output shape", "Weight shapes", "Params")


def lines(
    agent: keras.Model,
    policy: Policy,
    value: Callable[[Tensors, Tensors], object] | None,
    nested: bool,
) -> list[str]:
    """`value` runs the networks that the policy does not. It is traced, so nothing changes."""
    specs = input_specs(policy.observations, None)

    def forward(observation: Tensors, state: Tensors) -> None:
        policy(observation)
        if value is not None:
            with contextlib.suppress(NotImplementedError):  # A user's agent need not have one.
                value(observation, state)

    with _recording_shapes(all_layers(agent)[1:]) as shapes, changes.own_trace():
        tf.function(forward, autograph=False).get_concrete_function(specs, policy.state_specs())

    inputs = specs | {f"state_{name}": spec for name, spec in policy.state_specs().items()}
    rows = [
        (f"{name} (input, {spec.dtype.name})", _shapes(spec), "", "")
        for name, spec in inputs.items()
    ]
    seen: set[int] = set()
    for label, layer in sorted(_parts(agent), key=lambda part: not part[1].trainable_weights):
        if layer.weights or id(layer) in shapes:
            # A target network, which is frozen, repeats the layers of another.
            rows += _rows(label, layer, shapes, seen, expand=nested and layer.trainable)
    trainable, total = _count(agent.trainable_weights), _count(agent.weights)
    return [
        f'Agent: "{agent.name}" ({type(agent).__name__})',
        *_table([*rows, *_weight_rows(agent)]),
        f"Total params: {total:,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
        f"Policy params: {_count(policy.weights):,}",
    ]


@contextlib.contextmanager
def _recording_shapes(layers: Sequence[Layer]) -> Iterator[dict[int, str]]:
    """Gives the output shapes of each layer that is called meanwhile, by the layer's `id`."""
    shapes: dict[int, str] = {}

    def watch(layer: Layer, undo: contextlib.ExitStack) -> None:
        call, attributes = layer.call, vars(layer)

        def recorded(*arguments: object, **keywords: object) -> object:
            outputs = call(*arguments, **keywords)
            shapes.setdefault(id(layer), _shapes(outputs))
            return outputs

        if "call" in attributes:
            undo.callback(attributes.update, call=call)
        else:
            undo.callback(attributes.pop, "call")
        attributes["call"] = recorded

    with contextlib.ExitStack() as undo:
        for layer in layers:
            watch(layer, undo)
        yield shapes


def _parts(parent: Layer) -> list[tuple[str, Layer]]:
    """The layers directly inside `parent`, each under the attribute that holds it, or its name."""
    labels: dict[int, str] = {}
    if not isinstance(parent, Stack | keras.Sequential | keras.Function):
        for name, held in vars(parent).items():
            if name.startswith("_"):
                continue
            labels.setdefault(id(held), name)
            if isinstance(held, list):
                labels |= {id(item): f"{name}[{i}]" for i, item in enumerate(held)}
    parts: list[tuple[str, Layer]] = []
    for layer in parent.layers if isinstance(parent, keras.Sequential) else sublayers(parent):
        if isinstance(layer, Stack) and isinstance(parent, Stack):
            parts += _parts(layer)
        elif not isinstance(layer, keras.layers.InputLayer):
            parts.append((labels.get(id(layer), layer.name), layer))
    return parts


def _rows(
    label: str, layer: Layer, shapes: dict[int, str], seen: set[int], expand: bool
) -> list[_Row]:
    kind = "Dense" if isinstance(layer, HiddenDense) else type(layer).__name__
    output = shapes.get(id(layer), "")
    if id(layer) in seen:
        return [(f"{label} ({kind}, shared)", output, "", "")]
    seen.add(id(layer))
    own = [variable for group in own_variables(layer) for variable in group]
    kind += "" if layer.trainable else ", frozen"
    rows = [(f"{label} ({kind})", output, _shapes(own), f"{_count(layer.weights):,}")]
    for part in _parts(layer) if expand else ():
        rows += [(f"  {row[0]}", *row[1:]) for row in _rows(*part, shapes, seen, expand)]
    return rows


def _weight_rows(agent: keras.Model) -> list[_Row]:
    """The weights that are in no network, such as SAC's temperature."""
    own = (variable for group in own_variables(agent) for variable in group)
    return [(f"{x.name} (weight)", "", _shapes(x), f"{_count([x]):,}") for x in own]


def _shapes(tensors: object) -> str:
    return ", ".join(str(tuple(x.shape)) for x in tf.nest.flatten(tensors) if hasattr(x, "shape"))


def _count(weights: Sequence[keras.Variable]) -> int:
    return sum(math.prod(weight.shape) for weight in {id(x): x for x in weights}.values())


def _table(rows: Sequence[_Row]) -> list[str]:
    a, b, c, d = (max(map(len, column)) for column in zip(_HEADER, *rows, strict=True))
    header, *body = (
        f"{name:<{a}}  {output:<{b}}  {weights:<{c}}  {count:>{d}}".rstrip()
        for name, output, weights, count in (_HEADER, *rows)
    )
    rule = "-" * len(header)
    return [header, rule, *body, rule]
