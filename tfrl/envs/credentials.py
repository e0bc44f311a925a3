"""Keeping the secrets among an environment's arguments out of shared files and out of messages."""

import re
from collections.abc import Iterable, Iterator, Mapping

WITHHELD = "<withheld>"  # The placeholder for a secret in files and messages.

_PASSWORDS = ("password", "passwd", "passphrase", "passcode")
_ENDINGS = (
    *_PASSWORDS,
    *("token", "secret", "secrets", "credential", "credentials", "creds", "auth"),
    *("authorization", "bearer", "cookie", "cookies", "apikey", "accesskey", "secretkey", "jwt"),
)
_WORDS = ("pass", "pw", "pwd", "sig", "signature", "dsn", "webhook")  # As the last word.
_KINDS_OF_KEY = {"api", "access", "private", "license", "licence", "account", "client", "app"}
# A name that ends in one of these describes a secret but is not one: token_file, auth_mode.
_ABOUT = {"file", "path", "dir", "url", "name", "type", "mode", "length", "size", "limit", "count"}
_IN_TEXT = re.compile(
    r"://[^/\s@]+@"  # Credentials in a URL.
    r"|\bBearer \S{8}|-----BEGIN [A-Z ]*PRIVATE KEY|\beyJ[\w-]{8,}\.[\w-]{8,}\."
    r"|\b(sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza)(?=[\w-]{0,99}[A-Z\d])[\w-]{16}"
)
_PAIR = re.compile(r"(?<![\w.-])([\w.-]+)(?:=|\"?: \"?)(?=([^&;,\s\"]{1,512}))")  # token=...
_SHORTEST_IN_MESSAGES = 6  # Shorter text would also match by chance.

_seen: set[str] = set()


class Secret(str):
    """A string that is treated as a secret whatever its name, and is never written to a file."""

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(WITHHELD)


def _has_secret_name(name: str, value: object) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if not words or words[-1] in _ABOUT or value is None or isinstance(value, bool | float):
        return False
    if any(word.endswith(_PASSWORDS) for word in words):
        return True
    if words[-1] == "pin":  # A short number is a GPIO pin, as in motor_pin=17.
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


def find_secrets(arguments: Mapping[str, object]) -> Iterator[tuple[str, object]]:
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


def without_secrets(arguments: Mapping[str, object]) -> dict[str, object]:
    """A copy of keyword arguments that is safe to share: each secret is replaced by `WITHHELD`.

    A secret is recognised by its name, such as `api_token`, or by its form, such as a URL with a
    password in it.
    """
    shared = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, Mapping) and not _has_secret_name(str(name), value):
            shared[name] = without_secrets(value)
        elif _holds_secret(str(name), value):
            shared[name] = WITHHELD
    return shared


def for_own_use(arguments: Mapping[str, object]) -> dict[str, object]:
    """A copy for the user's own config, from which only each `Secret` is withheld."""
    kept = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            kept[name] = for_own_use(value)
        elif isinstance(value, Secret):
            kept[name] = WITHHELD
    return kept


def withheld_names(arguments: Mapping[str, object]) -> list[str]:
    """The dotted names of the arguments whose values are `WITHHELD`."""
    return [name for name, x in find_secrets(arguments) if isinstance(x, str) and x == WITHHELD]


def filled_in(arguments: Mapping[str, object], source: Mapping[str, object]) -> dict[str, object]:
    """`arguments`, with the values that `source` has for the withheld ones."""
    filled = dict(arguments)
    for name in arguments.keys() & source.keys():
        value, known = arguments[name], source[name]
        if isinstance(value, Mapping) and isinstance(known, Mapping):
            filled[name] = filled_in(value, known)
        elif value == WITHHELD:
            filled[name] = known
    return filled


def register_secrets(arguments: Mapping[str, object]) -> None:
    """Registers the secrets among `arguments`, so that `redact` removes them from any text."""
    for _, value in find_secrets(arguments):
        _seen.update(x for x in _texts(value) if len(x) >= _SHORTEST_IN_MESSAGES)


def register_argv_secrets(words: Iterable[str]) -> None:
    """Registers the secrets in an unparsed command line, which an error message may quote."""
    for word in words:
        name, _, value = word.removeprefix("--env-arg=").partition("=")
        register_secrets({name: value} if value else {"": word})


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
