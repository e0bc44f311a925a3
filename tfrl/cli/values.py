"""Settings as people type them, in flags and in files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tfrl._registration import AGENTS
from tfrl.errors import TfrlError, did_you_mean
from tfrl.files import decode
from tfrl.settings import merge, whole_number

_MOST_BYTES, _MOST_LEVELS, _MOST_VALUES = 65_536, 8, 10_000
_PATHS = ("buffer_directory", "demonstrations")  # In --set, these are taken as they are typed.
_AMBIGUOUS = {
    r"[-+]?0[0-7_]*[1-7][0-7]+": "octal or decimal. Leave out the leading zero",
    r"[-+]?\d+(:[\d.]+)+": "a number in base 60, or text. Put it in quotes, or write the number",
    r"[1-9]\d{0,2}\.000": "in ones or in thousands. Write it without the point",
}


def _refusal(problem: str, node: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _Loader(yaml.SafeLoader):
    """YAML that also reads `1e-3` and `None`, and refuses what it would have to guess at."""

    _level = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._level += 1
        if self._level > _MOST_LEVELS:
            raise _refusal(f"it nests deeper than {_MOST_LEVELS} levels", parent)
        node = super().compose_node(parent, index)
        self._level -= 1
        return node

    def construct_document(self, node: Any) -> Any:
        """Walks the document first, as aliases can make a short one huge, or endless."""
        waiting = [(node, 1, "the value")]
        for _ in range(_MOST_VALUES):
            if not waiting:
                return super().construct_document(node)
            item, level, name = waiting.pop()
            if level > _MOST_LEVELS:
                raise _refusal(f"it nests deeper than {_MOST_LEVELS} levels", item)
            if isinstance(item, yaml.MappingNode):
                _check_keys([key for key, _ in item.value])
                waiting += [(value, level + 1, key.value) for key, value in item.value]
            elif isinstance(item, yaml.SequenceNode):
                waiting += [(value, level + 1, name) for value in item.value]
            elif item.tag.endswith((":int", ":float")):
                for pattern, readings in _AMBIGUOUS.items():
                    if re.fullmatch(pattern, item.value):
                        raise _refusal(f"{name} {item.value} could be {readings}", item)
        raise _refusal(f"it holds more than {_MOST_VALUES:,} values", node)


def _check_keys(keys: list[Any]) -> None:
    seen = set()
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal("a key must be a name", key)
        if key.value in seen:
            raise _refusal(f"{key.value!r} is given twice", key)
        seen.add(key.value)


for _tag, _pattern, _first in [
    ("float", r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$", "-+0123456789."),
    ("null", "None$", "N"),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), list(_first))


def _load(text: str, source: str) -> Any:
    if len(text) > _MOST_BYTES:
        raise TfrlError(f"{source[:200]} is too long: the limit is {_MOST_BYTES:,} bytes.")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark and "\n" in text else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise TfrlError(f"Cannot read {source}{line}: {problem}.") from None


def parse_number(name: str, value: Any, least: int) -> int:
    """A whole number, perhaps as text. Leading zeros are as a job script's counter has them."""
    if isinstance(value, str):
        value = int(value) if value.isdecimal() else _load(value, name)
    return whole_number(name, value, least)


def parse_pairs(pairs: Sequence[str], flag: str) -> dict[str, Any]:
    """`KEY=VALUE` flags as a mapping."""
    items = []
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not text:
            raise TfrlError(f"{flag} takes KEY=VALUE, with no space around '='; got {pair!r}.")
        is_path = key in _PATHS and flag == "--set" and text not in ("None", "null")
        items.append((key, text if is_path else _load(text, f"{flag} {key}")))
    return _nested(items, flag)


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise TfrlError(f"There is no config file at {path}.")
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise TfrlError(f"{path} is too long: the limit for a config is {_MOST_BYTES:,} bytes.")
    text = decode(data).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    if text.lstrip().startswith("{"):  # JSON is YAML, but for tabs, which no JSON string holds.
        text = text.replace("\t", " ")
    values = _load("\n".join(line.rstrip() for line in text.split("\n")), str(path)) or {}
    if not isinstance(values, dict) or not all(isinstance(key, str) for key in values):
        raise TfrlError(f"{path} must hold settings by name, one a line, such as 'gamma: 0.98'.")
    return _nested(list(values.items()), str(path))


def _nested(items: Sequence[tuple[str, Any]], source: str) -> dict[str, Any]:
    """`a.b: 1` stands for `{"a": {"b": 1}}`."""
    values: dict[str, Any] = {}
    for key, value in items:
        if key.count(".") >= _MOST_LEVELS:
            raise TfrlError(f"{source}: {key[:80]} nests deeper than {_MOST_LEVELS} levels.")
        if key == "hindsight" and isinstance(value, str):  # So that finer settings can join it.
            value = None if value.lower() == "none" else {"strategy": value}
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
    if str(name).lower() not in by_lower_case:
        hint = did_you_mean(str(name), by_lower_case)
        raise TfrlError(f"Unknown agent {name!r}.{hint} There are: {', '.join(by_lower_case)}.")
    return by_lower_case[str(name).lower()]
