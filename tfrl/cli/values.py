"""Settings as people type them, in flags and in files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tfrl._registration import AGENTS
from tfrl.errors import TfrlError, did_you_mean
from tfrl.settings import merge


class _Loader(yaml.SafeLoader):
    """YAML that also reads `1e-3` and `None`, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: Any) -> int:
        """YAML 1.1 reads 010 as eight, which nobody who types a seed or a size means."""
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)


for _tag, _pattern, _first in [
    ("float", r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$", "-+0123456789."),
    ("null", "None$", "N"),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), list(_first))
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)


def _load(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise TfrlError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def parse_value(text: str) -> Any:
    return _load(text, repr(text))


def parse_pairs(pairs: Sequence[str], flag: str) -> dict[str, Any]:
    """`KEY=VALUE` flags as a mapping. `a.b=1` stands for `{"a": {"b": 1}}`."""
    values: dict[str, Any] = {}
    keys = [pair.partition("=")[0].strip() for pair in pairs]
    for key, pair in zip(keys, pairs, strict=True):
        text = pair.partition("=")[2]
        if not key or not text:
            raise TfrlError(f"{flag} takes KEY=VALUE, with no space around '='; got {pair!r}.")
        if keys.count(key) > 1:
            raise TfrlError(f"{flag} {key} is given twice. Keep one.")
        value = parse_value(text)
        for part in reversed(key.split(".")):
            value = {part: value}
        values = merge(values, _strategy_as_group(value))
    return values


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise TfrlError(f"There is no config file at {path}.")
    values = _load(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict) or not all(isinstance(key, str) for key in values):
        raise TfrlError(f"{path} must hold settings by name, one a line, such as 'gamma: 0.98'.")
    return _strategy_as_group(values)


def _strategy_as_group(values: dict[str, Any]) -> dict[str, Any]:
    """So that `hindsight=final` and `hindsight.relabel_fraction=0.5` add up, from any source."""
    if isinstance(values.get("hindsight"), str):
        return values | {"hindsight": {"strategy": values["hindsight"]}}
    return values


def agent_name(name: Any) -> str:
    """The class name for an agent's name in any letter case."""
    by_lower_case = {known.lower(): known for known in AGENTS}
    if str(name).lower() not in by_lower_case:
        hint = did_you_mean(str(name), by_lower_case)
        raise TfrlError(f"Unknown agent {name!r}.{hint} There are: {', '.join(by_lower_case)}.")
    return by_lower_case[str(name).lower()]
