"""A task's own measures: numbers from `info`, reduced over each episode."""

import contextlib
import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

import numpy as np

from tfrl.errors import TfrlError, did_you_mean

Reduction = Literal["sum", "last", "mean"]
InfoKeys = Mapping[str, Reduction]

_REDUCTIONS: tuple[Reduction, ...] = get_args(Reduction)
_MAX_DEPTH = 4  # Of the nested keys that are suggested.


def check_info_keys(value: object) -> dict[str, Reduction]:
    """`value` as a new dictionary. None stands for no keys."""
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key for key in value):
        raise TfrlError(
            "info_keys must say how to reduce each key of `info` over an episode, as in "
            f'{{"cost": "sum", "distance": "last", "speed": "mean"}}; got {value!r}.'
        )
    for key, how in value.items():
        if not isinstance(how, str) or how not in _REDUCTIONS:
            raise TfrlError(
                f'info_keys[{key!r}] must be "sum", "last" or "mean"; got {how!r}.'
                f"{did_you_mean(str(how), _REDUCTIONS)}"
            )
    return dict(value)


class InfoTotals:
    """Reduces the infos of one episode after another. Steps that lack a key do not count for it."""

    def __init__(self, keys: InfoKeys, *, missed_steps: bool = False) -> None:
        """With `missed_steps`, an episode is under way, whose sums and means will be NaN."""
        self._keys = keys
        self._totals = {key: (math.nan, 1) for key in keys if missed_steps}

    def add(self, info: Mapping[str, object]) -> None:
        for key, how in self._keys.items():
            if (found := _look_up(info, key)) is not None:
                total, count = (0.0, 0) if how == "last" else self._totals.get(key, (0.0, 0))
                self._totals[key] = total + _number(key, found), count + 1

    def take(self) -> dict[str, float]:
        """The episode's result for each key that it reported. The next episode starts."""
        totals, self._totals = self._totals, {}
        return {
            key: total / count if self._keys[key] == "mean" else total
            for key, (total, count) in totals.items()
        }


def info_names(info: Mapping[str, object], depth: int = _MAX_DEPTH) -> Iterator[str]:
    """The keys of `info` that have a value, and those of nested dictionaries as "outer.inner"."""
    for key, value in info.items():
        if value is not None:
            yield str(key)
        if depth and isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in info_names(value, depth - 1))


def number_names(info: Mapping[str, object]) -> Iterator[str]:
    """Those of `info_names` that `info_keys` can take."""
    for name in info_names(info):
        with contextlib.suppress(TfrlError):
            _number(name, _look_up(info, name))
            yield name


def _look_up(info: Mapping[str, object], key: str) -> object:
    if key in info:
        return info[key]
    outer, _, inner = key.partition(".")
    nested = info.get(outer)
    return _look_up(nested, inner) if isinstance(nested, Mapping) else None


def _number(key: str, value: object) -> float:
    if isinstance(value, float | int):
        return float(value)
    if not isinstance(value, Mapping | list | tuple):
        array = np.asarray(value)
        if array.size == 1 and array.dtype.kind in "biuf":
            return float(array.item())
    remedy = "Give it a key of its own, with a wrapper, or leave it out."
    if isinstance(value, Mapping) and value:
        remedy = f"Name one of its entries, such as '{key}.{next(iter(value))}'."
    raise TfrlError(
        f"info_keys names {key!r}, so info[{key!r}] must be one number or flag; got "
        f"{reprlib.repr(value)}. {remedy}"
    )
