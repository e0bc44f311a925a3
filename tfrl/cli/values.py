"""Settings as people type them, in flags and in files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrl.configs import MOST_LEVELS, is_env_argument, parse_value, read_mapping
from tfrl.errors import TfrlError, did_you_mean
from tfrl.registry import AGENTS
from tfrl.settings import merge, whole_number

_PATHS = ("buffer_directory", "demonstrations")  # In --set, these are taken as they are typed.


def parse_number(name: str, value: Any, least: int) -> int:
    """A whole number, perhaps as text. Leading zeros are as a job script's counter has them."""
    if isinstance(value, str):
        value = parse_value(value.lstrip("0") or "0" if value.isdecimal() else value, name)
    return whole_number(name, value, least)


def parse_pairs(pairs: Sequence[str], flag: str) -> dict[str, Any]:
    """`KEY=VALUE` flags as a mapping. Any flag but --set holds arguments for an environment."""
    items = []
    for pair in pairs:
        key, _, text = pair.partition("=")
        if not (key := key.strip()) or not text:
            start = re.split(r"(?<=[=:\s])", pair)[0]  # What follows may be a secret.
            shown = pair if flag == "--set" or start == pair else f"{start}..."
            raise TfrlError(f"{flag} takes KEY=VALUE, with no space around '='; got {shown!r}.")
        is_argument = flag != "--set" or is_env_argument(key)
        is_path = key in _PATHS and not is_argument and text not in ("None", "null")
        value = text if is_path else parse_value(text, f"{flag} {key}", is_argument=is_argument)
        items.append((key, value if is_argument else _grouped(key, value)))
    return _nested(items, flag)


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise TfrlError(f"There is no config file at {path}.")
    return _nested([(key, _grouped(key, x)) for key, x in read_mapping(path).items()], str(path))


def _grouped(key: str, value: Any) -> Any:
    """A strategy of hindsight as a group, so that finer settings can join it."""
    if key == "hindsight" and isinstance(value, str):
        return None if value.lower() == "none" else {"strategy": value}
    return value


def _nested(items: Sequence[tuple[str, Any]], source: str) -> dict[str, Any]:
    """`a.b: 1` stands for `{"a": {"b": 1}}`."""
    values: dict[str, Any] = {}
    for key, value in items:
        if key.count(".") >= MOST_LEVELS:
            raise TfrlError(f"{source}: {key[:80]} nests deeper than {MOST_LEVELS} levels.")
        for part in reversed(key.split(".")):
            value = {part: value}
        if _overlap(values, value):
            raise TfrlError(f"{source}: {key} is given twice. Keep one.")
        values = merge(values, value)
    return values


def _overlap(a: Any, b: Any) -> bool:
    if not (isinstance(a, dict) and isinstance(b, dict)):
        return True
    return any(_overlap(a[key], b[key]) for key in a.keys() & b.keys())


def agent_name(name: Any) -> str:
    """The class name for an agent's name in any letter case."""
    by_lower_case = {known.lower(): known for known in AGENTS}
    if (key := str(name).strip().lower()) not in by_lower_case:
        hint = did_you_mean(str(name), by_lower_case)
        raise TfrlError(f"Unknown agent {name!r}.{hint} There are: {', '.join(by_lower_case)}.")
    return by_lower_case[key]
