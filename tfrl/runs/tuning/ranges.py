"""Ranges of settings, as people write them and as Optuna takes them."""

import dataclasses
import json
import math
import re
from collections.abc import Iterator, Mapping

from optuna import distributions

from tfrl.configs import parse_value
from tfrl.errors import TfrlError

DEFAULT = "default"  # As a choice, it leaves the setting alone.
_FORMS = "LOW..HIGH, {low: LOW, high: HIGH, log: true}, or a list of choices"
_INTERVAL_KEYS = {"low", "high", "log"}
_LOG_RATIO = 10  # An interval that spans this factor is searched on a log scale, unless it says.

Parameter = str | float | bool | None  # What Optuna can store.


@dataclasses.dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool
    is_whole: bool = False

    def distribution(self) -> distributions.BaseDistribution:
        if self.is_whole:
            return distributions.IntDistribution(int(self.low), int(self.high), self.log)
        return distributions.FloatDistribution(self.low, self.high, self.log)

    def value(self, parameter: Parameter) -> object:
        return parameter

    def to_config(self) -> dict[str, object]:
        return {"low": self.low, "high": self.high, "log": self.log}

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{', on a log scale' * self.log}"


@dataclasses.dataclass(frozen=True)
class Choices:
    values: tuple[object, ...]

    @property
    def parameters(self) -> list[Parameter]:
        return [x if isinstance(x, Parameter) else json.dumps(x) for x in self.values]

    def distribution(self) -> distributions.BaseDistribution:
        return distributions.CategoricalDistribution(self.parameters)

    def value(self, parameter: Parameter) -> object:
        return self.values[self.parameters.index(parameter)]

    def to_config(self) -> dict[str, object]:
        return {"choices": list(self.values)}

    def __str__(self) -> str:
        return ", ".join(map(str, self.parameters))


Range = Interval | Choices


def parse(written: Mapping[str, object]) -> dict[str, Range]:
    """By dotted name. Whether the agent takes these values is not checked here."""
    ranges: dict[str, Range] = {}
    for name, value in _flattened(written):
        if clash := [
            x for x in ranges if f"{x}.".startswith(f"{name}.") or name.startswith(f"{x}.")
        ]:
            raise TfrlError(f"There are ranges for both {clash[0]} and {name}. Keep one.")
        ranges[name] = _range(name, value)
    return ranges


def _flattened(written: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in written.items():
        if isinstance(value, Mapping) and _is_group(value):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_group(value: Mapping[str, object]) -> bool:
    is_range = bool(value.keys() & {*_INTERVAL_KEYS, "choices"})
    return not is_range and any(not _is_number(inner) for inner in value.values())


def _range(name: str, value: object) -> Range:
    if isinstance(value, str) and (ends := re.fullmatch(r"(.*\d)\s*\.\.\s*([-+\d].*)", value)):
        return _interval(name, ends[1], ends[2], None)
    if isinstance(value, Mapping) and {"low", "high"} <= value.keys() <= _INTERVAL_KEYS:
        return _interval(name, value["low"], value["high"], value.get("log"))
    if isinstance(value, Mapping) and value.keys() == {"choices"}:
        return _choices(name, value["choices"])
    if not isinstance(value, list):
        remedy = "" if isinstance(value, Mapping) else " To fix it at one value, use --set."
        raise TfrlError(f"The range of {name} must be {_FORMS}; got {value!r}.{remedy}")
    if len(value) == 2 and all(map(_is_number, value)):
        raise TfrlError(
            f"The range of {name}, {value}, could be an interval or two choices. Write "
            f"{min(value)}..{max(value)}, or {{choices: {value}}}."
        )
    return _choices(name, value)


def _interval(name: str, low: object, high: object, log: object) -> Interval:
    source = f"the range of {name}"
    low, high = (parse_value(end, source) if isinstance(end, str) else end for end in (low, high))
    if not (isinstance(low, int | float) and isinstance(high, int | float)) or not (
        _is_number(low) and _is_number(high) and math.isfinite(high - low)
    ):
        raise TfrlError(f"The range of {name} needs two finite numbers; got {low!r} and {high!r}.")
    if low >= high:
        remedy = "To fix it at one value, use --set." if low == high else "Give the lower first."
        raise TfrlError(f"The range of {name}, from {low} to {high}, is empty. {remedy}")
    if not isinstance(log, bool | None):
        raise TfrlError(f"In the range of {name}, log must be true or false; got {log!r}.")
    if log and low <= 0:
        raise TfrlError(
            f"The range of {name} cannot start at {low} on a log scale. Start above 0, or write "
            "log: false."
        )
    return Interval(low, high, low > 0 and high >= _LOG_RATIO * low if log is None else log)


def _choices(name: str, values: object) -> Choices:
    if not isinstance(values, list) or len(values) < 2:
        raise TfrlError(
            f"The range of {name} needs a list of two or more choices; got {values!r}. To fix it "
            "at one value, use --set."
        )
    for index, value in enumerate(values):
        if value in values[:index]:
            raise TfrlError(f"The range of {name} has the choice {value!r} twice. Keep one.")
    return Choices(tuple(values))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
