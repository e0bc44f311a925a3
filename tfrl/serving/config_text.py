"""Changing single fields of a protobuf text file, whose comments protobuf's printer would drop."""

import dataclasses
import re
from collections.abc import Iterator

from google.protobuf import text_encoding

_TOKEN = re.compile(r"""#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\w.+-]+|\S""")
_CLOSERS = ("}", ">")


@dataclasses.dataclass
class Field:
    """Where a field is in the text. Each element of `name: [a, b]` is a field of its own."""

    name: str
    start: int
    value_start: int
    end: int
    children: list[Field]
    is_in_list: bool

    def named(self, name: str) -> list[Field]:
        return [child for child in self.children if child.name == name]


def outline(text: str) -> Field:
    """The fields of `text`, which protobuf has already parsed without error."""
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]
    tokens.reverse()
    return Field("", 0, 0, len(text), list(_fields(tokens)), is_in_list=False)


def _fields(tokens: list[re.Match[str]]) -> Iterator[Field]:
    while tokens and tokens[-1][0] not in _CLOSERS:
        name = tokens.pop()
        _skip(tokens, ":")
        if _skip(tokens, "["):
            while not _skip(tokens, "]"):
                yield _value(tokens, name[0], None)
                _skip(tokens, ",")
        else:
            yield _value(tokens, name[0], name.start())
        _skip(tokens, ",", ";")


def _value(tokens: list[re.Match[str]], name: str, start: int | None) -> Field:
    first = last = tokens.pop()
    children = []
    if first[0] in ("{", "<"):
        children = list(_fields(tokens))
        last = tokens.pop()
    while last[0][0] in "\"'" and tokens and tokens[-1][0][0] in "\"'":  # "a" "b" is "ab".
        last = tokens.pop()
    begin = first.start() if start is None else start
    return Field(name, begin, first.start(), last.end(), children, is_in_list=start is None)


def _skip(tokens: list[re.Match[str]], *texts: str) -> bool:
    if found := bool(tokens) and tokens[-1][0] in texts:
        tokens.pop()
    return found


def stray_character(text: str) -> re.Match[str] | None:
    """The first character outside strings and comments that is not printable ASCII or a space."""
    code = _TOKEN.sub(
        lambda token: " " * len(token[0]) if token[0][0] in "#\"'" else token[0], text
    )
    return re.search(r"[^ -~\t\n\r\v\f]", code)


def quoted(value: str) -> str:
    return f'"{text_encoding.CEscape(value.encode(), as_utf8=False)}"'


def with_value(text: str, field: Field, value: str) -> str:
    return text[: field.value_start] + value + text[field.end :]


def with_child(text: str, message: Field, child: str) -> str:
    """Adds a field at the end of `message`: on a line of its own, if its closing brace has one."""
    brace = message.end - 1
    line = text.rfind("\n", 0, brace) + 1
    if text[line:brace].strip():
        gap = "" if text[brace - 1].isspace() else " "
        return f"{text[:brace]}{gap}{child} {text[brace:]}"
    newline = "\r\n" if text[:line].endswith("\r\n") else "\n"
    return f"{text[:line]}{text[line:brace]}  {child}{newline}{text[line:]}"


def without(text: str, field: Field) -> str:
    """Removes a field with its separator, and its line if nothing else is on it."""
    before, after = text[: field.start], text[field.end :]
    blank = r"(?:\s|#[^\n]*\n)*"
    if separator := re.match(rf"({blank})[,;]", after):
        after = separator[1] + after[separator.end() :]
    elif field.is_in_list:  # The last element: the comma before it goes.
        last = [token for token in _TOKEN.finditer(before) if token[0][0] != "#"][-1]
        if last[0] == ",":
            before = before[: last.start()] + before[last.end() :]
    indent = before.rfind("\n") + 1
    if not before[indent:].strip() and (rest := re.match(r"[ \t]*\r?\n", after)):
        return before[:indent] + after[rest.end() :]
    return before + after.lstrip(" ")
