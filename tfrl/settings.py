"""Checked, frozen groups of settings, and the errors that bad values get."""

import annotationlib
import functools
import inspect
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, Self, TypeGuard, get_args

import numpy as np
import pydantic
from pydantic_core import ErrorDetails

from tfrl.errors import TfrlError, did_you_mean
from tfrl.foreign_names import translate, translate_arguments

# Plain data as JSON and YAML hold it, before it is checked or after it is dumped.
type Config = dict[str, Any]

# By a setting's or an argument's name. Each is far above what is in use, so that a slip such as
# 1e7 for 17 is refused at once, and not once the memory is full.
LIMITS = {
    **dict.fromkeys(("num_critics", "num_options"), 1_000),
    **dict.fromkeys(("workers", "async_workers"), 4_096),
    **dict.fromkeys(("num_quantiles", "num_atoms", "n_step", "updates_per_step"), 10_000),
    **dict.fromkeys(("update_epochs", "critic_epochs", "cg_steps", "line_search_steps"), 10_000),
    **dict.fromkeys(("sequence_length", "burn_in"), 10_000),
    **dict.fromkeys(("num_envs", "recurrent_units"), 16_384),
    **dict.fromkeys(("batch_size", "episodes", "validation_episodes"), 1_000_000),
    "collect_steps": 10_000_000,
}
_MOST_LAYERS, _MOST_UNITS, _MOST_WEIGHTS = 100, 16_384, 300_000_000

_AS_GIVEN = ("env_args", "info_keys")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE][-+]?\d+", value.strip()):
        return float(value)
    return value


def _sizes(value: object) -> object:
    if isinstance(value, str):  # As typed: 256,256
        if re.search(r",0\d", value):
            raise ValueError("could be one width or two: leave out the comma or the zero")
        return [part.strip() for part in value.strip("()[] ").rstrip(",").split(",")]
    return (value,) if isinstance(value, int | float) else value


def _convolutions(value: object) -> object:
    def is_list(item: object) -> TypeGuard[list[object]]:
        return isinstance(item, list | tuple)

    if not (is_list(value) and value and all(is_list(x) and len(x) == 3 for x in value)):
        raise ValueError("should be a list of layers, such as [[16, 8, 4], [32, 4, 2]]")
    return value


def _check_layers(count: int, units: int, weights: int) -> None:
    if count > _MOST_LAYERS or units > _MOST_UNITS or weights > _MOST_WEIGHTS:
        raise ValueError(
            f"should have at most {_MOST_LAYERS} layers, {_MOST_UNITS:,} units in one, and "
            f"{_MOST_WEIGHTS:,} weights between them"
        )


def _limited_sizes(sizes: tuple[int, ...]) -> tuple[int, ...]:
    weights = sum(a * b for a, b in itertools.pairwise(sizes))
    _check_layers(len(sizes), max(sizes, default=0), weights)
    return sizes


def _limited_convolutions(layers: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], ...]:
    weights = sum(a[0] * b[0] * b[1] ** 2 for a, b in itertools.pairwise([(1,), *layers]))
    _check_layers(len(layers), max(map(max, layers)), weights)
    return layers


_Float = Annotated[float, pydantic.BeforeValidator(_number), pydantic.Field(allow_inf_nan=False)]
_Int = Annotated[int, pydantic.BeforeValidator(_number), pydantic.Field(lt=2**63)]

Real = _Float
Positive = Annotated[_Float, pydantic.Field(gt=0)]
NonNegative = Annotated[_Float, pydantic.Field(ge=0)]
Fraction = Annotated[_Float, pydantic.Field(ge=0, le=1)]
Rate = Annotated[_Float, pydantic.Field(gt=0, le=1)]
Count = Annotated[_Int, pydantic.Field(ge=1)]
Natural = Annotated[_Int, pydantic.Field(ge=0)]
Sizes = Annotated[
    tuple[Count, ...], pydantic.BeforeValidator(_sizes), pydantic.AfterValidator(_limited_sizes)
]
Convolutions = Annotated[
    tuple[tuple[Count, Count, Count], ...],
    pydantic.BeforeValidator(_convolutions),
    pydantic.AfterValidator(_limited_convolutions),
]


def setting[R](default: R, description: str) -> R:
    return pydantic.Field(default, description=description)


class Settings(pydantic.BaseModel):
    """Keyword-only values that are checked once and cannot change afterwards."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    @pydantic.field_validator(*LIMITS, check_fields=False)
    @classmethod
    def _within_limit(cls, value: float | None, info: pydantic.ValidationInfo) -> float | None:
        limit = LIMITS[str(info.field_name)]
        if value is not None and value > limit:
            raise ValueError(f"should be at most {limit:,}")
        return value

    @classmethod
    def describe(cls, name: str) -> str:
        """A field's description; one that only changes a default inherits it."""
        fields = (vars(kind).get("__pydantic_fields__", {}).get(name) for kind in cls.__mro__)
        return next((field.description for field in fields if field and field.description), "")

    def __init__(self, **values: object) -> None:
        try:
            super().__init__(**{name: _plain(value) for name, value in values.items()})
        except pydantic.ValidationError as error:
            raise TfrlError(self._explain(error.errors(), values)) from None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From values whose types are not known until they are checked here."""
        return cls(**values)

    @classmethod
    def _explain(cls, problems: list[ErrorDetails], values: Mapping[str, object]) -> str:
        by_name: dict[str, list[str]] = {}
        for problem in problems:
            cause = problem.get("ctx", {}).get("error")
            if isinstance(cause, TfrlError):  # From a nested group or a rule between fields.
                return str(cause)
            text = str(cause or problem["msg"]).removeprefix("Input ")
            by_name.setdefault(str(problem["loc"][0]), []).append(text)
        lines, translated = [], translate(values, cls.names()).names
        for name, texts in by_name.items():
            if name in cls.model_fields and name not in values:
                lines.append(f"{cls.__name__} needs {name!r}. ({cls.describe(name)})")
            elif name in cls.model_fields and name not in translated:
                rule, given = ", or ".join(dict.fromkeys(texts)), repr(values[name])[:200]
                lines.append(f"{name}={given} is not valid: it {rule}. ({cls.describe(name)})")
        if unknown := unknown_settings(values, cls.names()):
            lines.append(f"{unknown} The known ones are: {', '.join(sorted(cls.model_fields))}.")
        return "\n".join(lines)

    @classmethod
    def names(cls) -> list[str]:
        """Every field, with those of nested groups as `group.field`."""
        names = list(cls.model_fields)
        for name, field in cls.model_fields.items():
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, Settings):
                    names += [f"{name}.{inner}" for inner in kind.model_fields]
        return names


class Linear(Settings):
    """A value that moves from `start` to `end` over the agent's first `steps` steps."""

    start: NonNegative = pydantic.Field(description="The value at step 0.")
    end: NonNegative = pydantic.Field(description="The value from `steps` on.")
    steps: Count = pydantic.Field(
        description="Environment steps, or updates on data, over all calls of `fit`."
    )


def _number_or_schedule(number: Any, most: float) -> pydantic.BeforeValidator:
    """The type of a setting that may follow a schedule."""
    adapter: pydantic.TypeAdapter[float] = pydantic.TypeAdapter(number)

    def validate(value: object) -> object:
        if not isinstance(value, Linear | Mapping):
            try:
                return adapter.validate_python(value)
            except pydantic.ValidationError as error:
                problem = error.errors()[0]["msg"].removeprefix("Input ")
                raise ValueError(problem.removeprefix("Value error, ")) from None
        schedule = value if isinstance(value, Linear) else Linear(**value)
        if max(schedule.start, schedule.end) > most:
            raise ValueError(f"should stay between 0 and {most:g}")
        return schedule

    return pydantic.BeforeValidator(validate)


ScheduledPositive = Annotated[float | Linear, _number_or_schedule(Positive, math.inf)]
ScheduledNonNegative = Annotated[float | Linear, _number_or_schedule(NonNegative, math.inf)]
ScheduledFraction = Annotated[float | Linear, _number_or_schedule(Fraction, 1)]


def value_at(schedule: float | Linear, step: int) -> float:
    if not isinstance(schedule, Linear):
        return schedule
    return schedule.start + (schedule.end - schedule.start) * min(step / schedule.steps, 1.0)


def merge(base: Mapping[str, object], changes: Mapping[str, object]) -> Config:
    """`base` with `changes` laid over it; where both hold a mapping, those are merged too."""
    merged = dict(base)
    for name, value in changes.items():
        old = merged.get(name)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = merge(old, value)
        merged[name] = value
    return merged


def differences(
    old: Mapping[str, object], new: Mapping[str, object], ignored: Collection[str] = ()
) -> list[str]:
    """A phrase for each setting that both have, and that differs.

    Settings are stored in full, so one that is missing, from a group too, came with a later
    release. Those in `_AS_GIVEN` are stored as given, so there a missing one counts.
    """
    shared = (name for name in old if name in new and name not in ignored)
    return [
        text for name in shared for text in _changes(name, old[name], new[name], name in _AS_GIVEN)
    ]


def _changes(name: str, old: object, new: object, missing_counts: bool) -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            if missing_counts or (key in old and key in new):
                yield from _changes(f"{name}.{key}", old.get(key), new.get(key), missing_counts)
    elif old != new and repr(old) != repr(new):  # NaN differs from itself.
        yield f"{name}: {old!r}, then {new!r}"


def refuse_changes(old: Mapping[str, object], new: Mapping[str, object], where: object) -> None:
    """For resuming. Those that may change say where a run ends, or where its parts are kept."""
    free = ("steps", "vectorization", "buffer_directory")
    if changes := differences(old, new, free):
        raise TfrlError(
            f"The run in {where} cannot go on with other settings: {'; '.join(changes)}. Use the "
            f"first of each, or a new directory. Only {', '.join(free)} may change."
        )


def unknown_settings(values: Mapping[str, object], known: Collection[str]) -> str:
    """A message for all of `values` that are not `known`, with their equivalents; "" if all are."""
    translation = translate(values, known)
    sentences = []
    for name in values:
        if "." in name and name in known:
            group, _, field = name.partition(".")
            sentences.append(f"In Python, {name} is {group}={{{field!r}: ...}}.")
        elif name not in known and name not in translation.names:
            sentences.append(f"Unknown setting {name!r}.{did_you_mean(name, known)}")
    if translation.names:
        labels = [repr(x) if x not in known else f"{x}={values[x]!r}" for x in translation.names]
        plural = "s" * (len(labels) > 1)
        sentences.append(f"Unknown setting{plural} {', '.join(labels)}. {translation.advice()}")
    return " ".join(sentences)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A user's annotations may have names that are imported only for type checking."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def naming_unknown_arguments[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Gives other libraries' keywords tfrl's equivalent, where Python has a bare `TypeError`."""
    known = list(inspect.signature(method).parameters)[1:]

    @functools.wraps(method)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if unknown := [name for name in kwargs if name not in known]:
            advice = translate_arguments(kwargs, known).advice()
            raise TfrlError(
                f"`{method.__name__}` has no argument {', '.join(map(repr, unknown))}."
                f"{f' {advice}' if advice else did_you_mean(unknown[0], known)} It takes "
                f"{', '.join(known)}. An agent's settings go to `for_env` or its constructor."
            )
        return method(*args, **kwargs)

    return checked


def check_integer(name: str, value: object, minimum: int) -> int:
    """`value` as an int; whole floats such as 1e5 are taken."""
    value = _plain(value)
    if (
        not isinstance(value, int | float)
        or isinstance(value, bool)
        or value % 1
        or value < minimum
    ):
        raise TfrlError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    if value > (limit := LIMITS.get(name.removeprefix("--"), math.inf)):
        raise TfrlError(f"{name} must be at most {limit:,}; got {value!r}.")
    return int(value)
