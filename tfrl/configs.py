"""Parsing hand-written YAML and JSON, with size limits. An ambiguous value is refused."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from tfrl.errors import TfrlError
from tfrl.files import open_text

MAX_DEPTH = 8
_MAX_CHARACTERS, _MAX_VALUES = 65_536, 10_000
_TAG = "tag:yaml.org,2002:"
_KINDS = {_TAG + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map")}
_AMBIGUOUS = {
    r"[-+]?0[0-7_]*[1-7][0-7]+": "octal or decimal. Leave out the leading zero",
    r"[-+]?\d+(:[\d.]+)+": "a number in base 60, or text. Put it in quotes, or write the number",
    r"[1-9]\d{0,2}\.000": "in ones or in thousands. Write it without the point",
}
# An environment's arguments have no declared types that would tell these from text.
_AMBIGUOUS_ARGUMENTS = {
    r"0\d+": "a number or text. Leave out the leading zero, or put it in quotes",
    "NO|ON": "a boolean or a code. Write true or false, or put it in quotes",
}
_TEXT_OR_COMMENT = re.compile(r"[ \t]+#(\d+|[0-9a-fA-F]{6})\b")  # As in block #3, or #ff0000.


def _error(problem: str, node: yaml.Node | None) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark if node else None)


class _Loader(yaml.SafeLoader):
    """Also reads `1e-3` and `None`, keeps dates as text, and refuses ambiguous values."""

    def __init__(self, text: str, is_argument: bool) -> None:
        self._text, self._is_argument, self._level = text, is_argument, 0
        # Tabs and no-break spaces separate tokens as spaces do. A scalar keeps those inside it.
        self._seen_as = {"\t": " ", "\N{NO-BREAK SPACE}": " "}
        super().__init__(text)

    def peek(self, index: int = 0) -> str:
        character: str = super().peek(index)
        return self._seen_as.get(character, character)

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        """Between double quotes, only CR and LF break a line, as in JSON and YAML 1.2."""
        outside = self._seen_as
        self._seen_as = dict.fromkeys("\x85\u2028\u2029", "x") if style == '"' else {}
        token = super().scan_flow_scalar(style)
        self._seen_as = outside
        return token

    def scan_block_scalar(self, style: str) -> yaml.ScalarToken:
        outside, self._seen_as = self._seen_as, {}
        token = super().scan_block_scalar(style)
        self._seen_as = outside
        return token

    def fetch_flow_collection_start(self, token_class: type) -> None:
        """The scanner runs ahead of `compose_node`, in time that grows with the depth squared."""
        if self.flow_level >= MAX_DEPTH:
            raise _error(f"it nests deeper than {MAX_DEPTH} levels", None)
        super().fetch_flow_collection_start(token_class)

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._level += 1
        if self._level > MAX_DEPTH:
            raise _error(f"it nests deeper than {MAX_DEPTH} levels", parent)
        node = super().compose_node(parent, index)
        self._level -= 1
        return node

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        """JSON escapes a character beyond U+FFFF as two surrogates, which YAML leaves apart."""
        try:
            return (
                str(super().construct_scalar(node))
                .encode("utf-16", "surrogatepass")
                .decode("utf-16")
            )
        except UnicodeError:
            raise _error("it holds invalid Unicode", node) from None

    def construct_document(self, node: yaml.Node) -> object:
        """Walks the document first, as aliases can make a short one huge, or cyclic."""
        waiting = [(node, 1, "the value", self._is_argument)]
        for _ in range(_MAX_VALUES):
            if not waiting:
                return super().construct_document(node)
            item, level, name, is_argument = waiting.pop()
            if level > MAX_DEPTH:
                raise _error(f"it nests deeper than {MAX_DEPTH} levels", item)
            if item.tag == _TAG + "merge":  # `<<` means something only as a key.
                item.tag = _TAG + "str"
            if item.tag in self.yaml_constructors and item.tag not in _KINDS:
                raise _error(f"{name} must be a number, text, a list or a mapping", item)
            if isinstance(item, yaml.MappingNode):
                _check_keys([key for key, _ in item.value])
                waiting += [
                    (value, level + 1, key.value, is_argument or is_env_argument(key.value))
                    for key, value in item.value
                ]
            elif isinstance(item, yaml.SequenceNode):
                waiting += [(value, level + 1, name, is_argument) for value in item.value]
            elif isinstance(item, yaml.ScalarNode) and not item.style:
                self._check_plain(item, name, is_argument)
        raise _error(f"it holds more than {_MAX_VALUES:,} values", node)

    def _check_plain(self, node: yaml.ScalarNode, name: str, is_argument: bool) -> None:
        is_text = node.tag == _TAG + "str"
        shown = name if is_argument else f"{name} {node.value}"  # An argument may be a secret.
        for pattern, readings in (
            (_AMBIGUOUS_ARGUMENTS if is_argument else {}) | _AMBIGUOUS
        ).items():
            if not is_text and re.fullmatch(pattern, node.value):
                raise _error(f"{shown} could be {readings}", node)
        may_be_cut = is_argument and node.end_mark and (is_text or not node.value)
        if may_be_cut and _TEXT_OR_COMMENT.match(self._text, node.end_mark.index):
            raise _error(
                f"what follows the # could be a comment, or part of {name}. Put the value in "
                "quotes, or a space after the #",
                node,
            )


_Loader.yaml_implicit_resolvers = {
    first: [one for one in resolvers if one[0] not in (_TAG + "timestamp", _TAG + "value")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
for _kind, _pattern, _first in [
    ("float", r"[-+]?(\d[\d_]*(\.\d*)?|\.\d+)[eE][-+]?\d+$", "-+0123456789."),
    ("null", "None$", "N"),
]:
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(_pattern), list(_first))


def is_env_argument(key: str) -> bool:
    return key.partition(".")[0] in ("env_args", "wrappers")


def _check_keys(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _error("a key must be a name", key)
        if key.value in seen:
            raise _error(f"{key.value!r} is given twice", key)
        if key.tag == _TAG + "bool" and key.value.lower() not in ("true", "false"):
            key.tag = _TAG + "str"  # Such as `on` or `no`.
        seen.add(key.value)


def _load(text: str, source: str, *, is_flag: bool = False, is_argument: bool = False) -> object:
    if len(text) > _MAX_CHARACTERS:
        raise TfrlError(f"{source[:200]} is too long: the limit is {_MAX_CHARACTERS:,} bytes.")
    try:
        return _flag_value(text, is_argument) if is_flag else _Loader(text, False).get_single_data()
    except (yaml.YAMLError, ValueError, KeyError, IndexError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark and "\n" in text else ""
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        remedy = " For text, keep quotes from the shell: KEY=\"'text'\"." if is_flag else ""
        raise TfrlError(f"Cannot read {source}{line}: {problem}.{remedy}") from None


def _flag_value(text: str, is_argument: bool) -> object:
    bare = text.strip()
    if bare.startswith(("[", "{", '"', "'", "!!")):
        loader = _Loader(bare, is_argument)
        node = loader.get_single_node()
        if node is None or node.end_mark.index < len(bare):
            raise _error("there is more text after its closing bracket or quote", node)
        return loader.construct_document(node)
    loader = _Loader("", is_argument)
    tag = loader.resolve(yaml.ScalarNode, bare, (True, False))
    if tag in _KINDS - {_TAG + "str"} and bare not in ("", "~"):
        return loader.construct_document(yaml.ScalarNode(tag, bare))
    return loader.construct_document(yaml.ScalarNode(_TAG + "str", text if is_argument else bare))


def parse_value(text: str, source: str, *, is_argument: bool = False) -> object:
    """A flag's value: a number, a boolean, None, YAML in brackets or quotes, or else the text.

    `is_argument` says that it is for an environment.
    """
    return _load(text, source, is_flag=True, is_argument=is_argument)


def read_mapping(path: Path) -> dict[str, object]:
    with open_text(path) as file:
        text = file.read(_MAX_CHARACTERS + 1)
    tabbed = re.search(r"^\t[ \t]*[^\s#]", text, re.MULTILINE)
    is_json = re.match(r"(\s*//.*\n)*\s*\{", text)
    if is_json:  # No JSON string spans lines, so these are comments, as editors allow them.
        text = re.sub(r"^([ \t]*)//", r"\1##", text, flags=re.MULTILINE)
    if tabbed and not is_json and re.search(r"^ +[^\s#]", text, re.MULTILINE):
        line = text.count("\n", 0, tabbed.start()) + 1
        raise TfrlError(f"Cannot read {path}, line {line}: indent with spaces or tabs, not both.")
    values = _load(text, str(path)) or {}
    if not isinstance(values, dict) or not all(isinstance(key, str) for key in values):
        raise TfrlError(f"{path} must hold settings by name, one a line, such as 'gamma: 0.98'.")
    return values


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes a string wherever `_Loader` might read it as anything else."""
        is_plain = data[:1].isalpha() and data != "None"
        style = '"' if not data.isprintable() else None if is_plain else "'"
        return self.represent_scalar(_TAG + "str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(values: Mapping[str, object]) -> str:
    """YAML that `read_mapping` reads back as `values`. It refuses values beyond the limits."""
    try:
        text = yaml.dump(dict(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    except yaml.representer.RepresenterError as error:
        kind = type(error.args[-1]).__name__
        raise TfrlError(
            f"A config holds numbers, text, lists and mappings, and one value is a {kind}."
        ) from None
    _load(text, "the config that these settings make")
    return text
