"""The state of one translation: the settings given, tfrl's equivalents, and the advice."""

import ast
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

_GROUPS = ("policy_kwargs", "replay_buffer_kwargs", "normalize")
_MAX_SOURCE_LENGTH = 2000


class Formula(str):
    """A value that depends on a setting which was not given, in tfrl's names."""


class Translation:
    def __init__(self, values: Mapping[str, object], known: Collection[str]) -> None:
        self.known = known
        self.settings: dict[str, object] = {}
        self.notes: list[str] = []
        # With the entries of groups flattened in. A rule that meets a wrong type raises.
        self.given: dict[str, Any] = dict(values)
        self.group_of: dict[str, str] = {}
        self.handled: set[str] = set()
        self._order = list(values)
        for group in _GROUPS:
            if group in values and isinstance(entries := _as_data(values[group]), Mapping):
                self.given |= {group: entries} | {str(key): x for key, x in entries.items()}
                self.group_of |= dict.fromkeys(map(str, entries), group)
                self.handled.add(group)

    @property
    def names(self) -> list[str]:
        """Those of the given names that the advice replaces."""
        return [name for name in self._order if name in self.handled]

    def has(self, theirs: str) -> bool:
        """Whether it was given, and is not one of the agent's own names."""
        return theirs in self.given and theirs not in self.known

    def convert(self, theirs: str, ours: str, value: object) -> None:
        if ours not in self.known and ours.removeprefix("hindsight.") in self.known:
            ours = ours.removeprefix("hindsight.")  # For `Hindsight` itself.
        if isinstance(value, float):
            value = float(f"{value:.10g}")
        if ours == "steps" and ours not in self.known:
            self.note(theirs, f"In tfrl, pass steps={_text(value)} to `fit`.")
        elif ours not in self.known:
            self.unsupported(theirs)
        else:
            self.handled.add(theirs)
            self.settings.setdefault(ours, value)

    def unsupported(self, theirs: str) -> None:
        self.note(theirs, f"This agent has nothing like {theirs}: leave it out.")

    def note(self, theirs: str, text: str) -> None:
        self.handled.add(theirs)
        if text not in self.notes:
            self.notes.append(text)

    def advice(self) -> str:
        pairs = ", ".join(f"{name}={_text(value)}" for name, value in self.settings.items())
        return " ".join([f"In tfrl that is {pairs}."] * bool(pairs) + self.notes)


# Converts one setting, from its name and its unvalidated value.
Rule = Callable[[Translation, str, Any], None]


def _text(value: object) -> str:
    if isinstance(value, Formula):
        return value
    is_large_and_whole = isinstance(value, float) and value >= 1000 and value.is_integer()
    try:
        return f"{value:.0f}" if is_large_and_whole else json.dumps(value)
    except TypeError, ValueError:  # Such as a callback, or a schedule that is a function.
        return "..."


def _as_data(value: object) -> object:
    """The Zoo writes groups as Python, such as "dict(net_arch=[64])". None of it is run."""
    if not isinstance(value, str) or len(value) > _MAX_SOURCE_LENGTH:
        return value
    try:
        return _literal(ast.parse(value.strip(), mode="eval").body)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return value


def _literal(node: ast.expr) -> object:
    """What is not a literal, such as `nn.ReLU`, is left as its text."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "dict":
        return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(_literal(key)): _literal(value) for key, value in pairs if key}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    try:
        return ast.literal_eval(node)
    except ValueError, TypeError:
        return ast.unparse(node)
