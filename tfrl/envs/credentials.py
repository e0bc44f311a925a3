"""Keeping the secrets among an environment's arguments out of shared files and out of messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

WITHHELD = "<withheld>"  # Stands in a file where a secret was.

_PASSWORDS = ("password", "passwd", "passphrase", "passcode")
_ENDINGS = (
    *_PASSWORDS,
    *("token", "secret", "secrets", "credential", "credentials", "creds", "auth"),
    *("authorization", "bearer", "cookie", "cookies", "apikey", "accesskey", "secretkey", "jwt"),
)
_WORDS = ("pass", "pw", "pwd", "sig", "signature", "dsn", "webhook")  # As the last word.
_KINDS_OF_KEY = {"api", "access", "private", "license", "licence", "account", "client", "app"}
# As the last word, these describe a secret and are none: token_file, auth_mode.
_ABOUT = {"file", "path", "dir", "url", "name", "type", "mode", "length", "size", "limit", "count"}
_IN_TEXT = re.compile(
    r"://[^/\s@]+@"  # A login in an address.
    r"|\bBearer \S{8}|-----BEGIN [A-Z ]*PRIVATE KEY|\beyJ[\w-]{8,}\.[\w-]{8,}\."
    r"|\b(sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza)(?=[\w-]{0,99}[A-Z\d])[\w-]{16}"
)
_PAIR = re.compile(r"(?<![\w.-])([\w.-]+)(?:=|\"?: \"?)(?=([^&;,\s\"]{1,512}))")  # token=...
_SHORTEST_IN_MESSAGES = 6  # Anything shorter also turns up by chance.

_seen: set[str] = set()


class Secret(str):
    """Text that is a secret whatever its name, and that no file holds."""

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(WITHHELD)


def _has_secret_name(name: str, value: object) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if not words or words[-1] in _ABOUT or value is None or isinstance(value, bool | float):
        return False
    if any(word.endswith(_PASSWORDS) for word in words):
        return True
    if words[-1] == "pin":  # A short one is on a circuit board, as in motor_pin=17.
        return re.fullmatch(r"\d{4,}", str(value)) is not None
    if isinstance(value, int) and abs(value) < 100_000:  # As in pad_token=0.
        return False
    if words[-1] == "key":  # Most are keys of a dictionary, as in goal_key=desired_goal.
        is_name = isinstance(value, str) and re.fullmatch(r"[a-z_/.]{1,30}\d{0,2}", value)
        if not is_name or _KINDS_OF_KEY.intersection(words):
            return True
    return words[-1] in _WORDS or any(word.endswith(_ENDINGS) for word in words)


def _is_secret(name: str, value: object) -> bool:
    if isinstance(value, Secret) or _has_secret_name(name, value):
        return True
    return isinstance(value, str) and bool(
        value == WITHHELD
        or _IN_TEXT.search(value)
        or any(_has_secret_name(*pair) for pair in _PAIR.findall(value))
    )


def find_secrets(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The dotted name and the value of each secret, withheld ones too. A list counts as one."""
    for name, value in arguments.items():
        if isinstance(value, Mapping) and not _has_secret_name(str(name), value):
            yield from ((f"{name}.{inner}", x) for inner, x in find_secrets(value))
        elif _holds_secret(str(name), value):
            yield name, value


def _holds_secret(name: str, value: object) -> bool:
    if _is_secret(name, value):
        return True
    if isinstance(value, Mapping):
        return any(_holds_secret(str(key), item) for key, item in value.items())
    return isinstance(value, list | tuple) and any(_holds_secret("", item) for item in value)


def without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of keyword arguments that is fit to share: each secret is replaced by `WITHHELD`.

    A secret is known by its name, such as `api_token`, or by its form, such as an address with a
    password in it.
    """
    shared = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, Mapping) and not _has_secret_name(str(name), value):
            shared[name] = without_secrets(value)
        elif _holds_secret(str(name), value):
            shared[name] = WITHHELD
    return shared


def for_own_use(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy for the user's own config, from which only each `Secret` is withheld."""
    kept = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            kept[name] = for_own_use(value)
        elif isinstance(value, Secret):
            kept[name] = WITHHELD
    return kept


def withheld_names(arguments: Mapping[str, Any]) -> list[str]:
    """The dotted names of the arguments that a file left out."""
    return [name for name, x in find_secrets(arguments) if isinstance(x, str) and x == WITHHELD]


def filled_in(arguments: Mapping[str, Any], source: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments`, with the values that `source` has for the withheld ones."""
    filled = dict(arguments)
    for name in arguments.keys() & source.keys():
        if isinstance(arguments[name], Mapping) and isinstance(source[name], Mapping):
            filled[name] = filled_in(arguments[name], source[name])
        elif arguments[name] == WITHHELD:
            filled[name] = source[name]
    return filled


def note_secrets(arguments: Mapping[str, Any]) -> None:
    """From now on, `redact` takes the secrets among these out of any text."""
    for _, value in find_secrets(arguments):
        _seen.update(x for x in _texts(value) if len(x) >= _SHORTEST_IN_MESSAGES)


def note_typed_secrets(words: Iterable[str]) -> None:
    """The same for a command line, before it is parsed: an error may quote any part of it."""
    for word in words:
        name, _, value = word.removeprefix("--env-arg=").partition("=")
        note_secrets({name: value} if value else {"": word})


def _texts(value: object) -> Iterator[str]:
    """The ways in which a message may quote a secret: whole, escaped, or its secret part."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif (text := str(value)) != WITHHELD:
        yield from (text, repr(text)[1:-1], *re.findall(r"://[^/\s:@]*:([^/\s@]+)@", text))
        yield from (x for name, x in _PAIR.findall(text) if _has_secret_name(name, x))


def redact(text: str) -> str:
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, WITHHELD)
    return text
