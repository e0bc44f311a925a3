"""Parsing settings from `KEY=VALUE` pairs and from config files."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfrl.configs import MAX_DEPTH, is_env_argument, parse_value, read_mapping
from tfrl.errors import TfrlError
from tfrl.settings import Config, check_integer, merge

_PATHS = ("buffer_directory", "data", "demonstrations", "init")  # Never parsed as numbers.


def parse_number(name: str, value: object, minimum: int) -> int:
    """An integer, or its text. Leading zeros, as in a job script's counter, are ignored."""
    if isinstance(value, str):
        value = parse_value(value.lstrip("0") or "0" if value.isdecimal() else value, name)
    return check_integer(name, value, minimum)


def parse_pairs(pairs: Sequence[str], flag: str) -> Config:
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
    return _merge_items(items, flag)


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise TfrlError(f"There is no config file at {path}.")
    return _merge_items(
        [(key, _grouped(key, x)) for key, x in read_mapping(path).items()], str(path)
    )


def _grouped(key: str, value: object) -> object:
    """Expands `hindsight: final` to a mapping, so that `hindsight.*` keys can merge into it."""
    if key == "hindsight" and isinstance(value, str):
        return None if value.lower() == "none" else {"strategy": value}
    return value


def nest(key: str, value: object) -> dict[str, object]:
    """Expands a dotted key: `a.b` and 1 give `{"a": {"b": 1}}`."""
    group, dot, rest = key.partition(".")
    return {group: nest(rest, value) if dot else value}


def _merge_items(items: Sequence[tuple[str, object]], source: str) -> Config:
    values: Config = {}
    for key, value in items:
        if key.count(".") >= MAX_DEPTH:
            raise TfrlError(f"{source}: {key[:80]} nests deeper than {MAX_DEPTH} levels.")
        entry = nest(key, value)
        if _overlap(values, entry):
            raise TfrlError(f"{source}: {key} is given twice. Keep one.")
        values = merge(values, entry)
    return values


def _overlap(a: object, b: object) -> bool:
    if not (isinstance(a, dict) and isinstance(b, dict)):
        return True
    return any(_overlap(a[key], b[key]) for key in a.keys() & b.keys())
