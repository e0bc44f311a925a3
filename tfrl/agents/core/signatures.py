"""Showing an agent's hyperparameters in `help`, `inspect.signature` and notebooks."""

import functools
import inspect
import operator
import os
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import NamedTuple

import keras

from tfrl.data.sources import InMemory
from tfrl.memory.hindsight import Hindsight
from tfrl.settings import Linear, Settings, signature_of

_NETWORKS = {
    "actor_network": "Your own Keras layers in place of the actor's hidden ones.",
    "critic_network": "Your own Keras layers in place of each critic's hidden ones.",
    "encoder": "Your own Keras layers for images or, if there are none, for the features.",
}
# What validation accepts beside the type that it gives.
_ALSO = {
    Linear: Mapping[str, float],
    Hindsight: Mapping[str, object] | str,
    str: os.PathLike[str],
    InMemory: Mapping[str, object],
}


class Keyword(NamedTuple):
    name: str
    annotation: object
    default: object
    description: str


def keywords(settings: type[Settings], networks: Sequence[str]) -> list[Keyword]:
    """Every keyword of an agent's constructor."""
    hints = typing.get_type_hints(settings)
    fields = settings.model_fields.items()
    return [
        Keyword("seed", int | None, None, "Seed of the weights and of training. None draws one."),
        *(Keyword(k, _accepted(hints[k]), x.default, settings.describe(k)) for k, x in fields),
        *(Keyword(name, keras.layers.Layer | None, None, _NETWORKS[name]) for name in networks),
        Keyword("name", str | None, None, "The model's name in Keras."),
    ]


def _accepted(annotation: object) -> object:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, map(_accepted, arguments))
    if origin is tuple:
        return types.GenericAlias(Sequence, _accepted(arguments[0]))
    return next((k | also for k, also in _ALSO.items() if annotation is k), annotation)


def signature(
    function: Callable[..., object], known: Sequence[Keyword], defaults: bool
) -> Signature:
    """That of `function` after its first parameter, with `known` in place of its keywords."""
    plain = signature_of(function)
    positional = [x for x in plain.parameters.values() if x.kind is x.POSITIONAL_OR_KEYWORD][1:]
    named = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=default if defaults else ..., annotation=kind
        )
        for name, kind, default, _ in known
    ]
    return plain.replace(parameters=positional + named)


def docstring(summary: str | None, known: Sequence[Keyword]) -> str:
    entries = [
        "observation_space: The environment's observation space.",
        "action_space: The environment's action space.",
        *(f"{x.name}: {x.description} Default: `{x.default!r}`." for x in known),
    ]
    lines = (f"    {entry}" for entry in entries)
    return "\n".join([inspect.cleandoc(summary or ""), "", "Args:", *lines, ""]).lstrip()


class _ClassSignature:
    """A `__signature__` for a class alone. Its instances are callable, and have their own."""

    def __init__(self, value: Signature | None) -> None:
        self._value = value

    def __get__(self, instance: object, owner: type) -> Signature | None:
        return self._value if instance is None else None


def _with_signature(method: Callable[..., object], shown: Signature) -> object:
    """`method` as a class method whose signature is `shown`."""

    @functools.wraps(method)
    def call(cls: type, /, *arguments: object, **named: object) -> object:
        return method(cls, *arguments, **named)

    first = Parameter("cls", Parameter.POSITIONAL_ONLY)
    vars(call)["__signature__"] = shown.replace(parameters=[first, *shown.parameters.values()])
    return classmethod(call)


def document(agent: type, base: type, known: Sequence[Keyword]) -> None:
    """Gives a subclass of `base` its docstring, and signatures for the calls that it inherits."""
    agent.__doc__ = docstring(vars(agent).get("__doc__"), known)
    constructor = inspect.getattr_static(agent, "__init__")
    is_inherited = constructor is vars(base)["__init__"]
    shown = signature(constructor, known, defaults=True) if is_inherited else None
    setattr(agent, "__signature__", _ClassSignature(shown))  # noqa: B010
    for name in filter(functools.partial(hasattr, agent), ("for_env", "for_data")):
        method = inspect.unwrap(inspect.getattr_static(agent, name).__func__)
        if method.__module__.startswith("tfrl."):
            shown = signature(method, known, defaults=False)  # The preset has the defaults.
            setattr(agent, name, _with_signature(method, shown))
