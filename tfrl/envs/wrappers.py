"""Wrappers by name: a list of dotted names, each alone or as `{name: {keyword: value}}`."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import gymnasium as gym

from tfrl.envs.credentials import redact, register_secrets, withheld_names, without_secrets
from tfrl.envs.groups import Env, snapshot
from tfrl.errors import TfrlError, did_you_mean
from tfrl.settings import signature_of

WrapperEntry = str | Mapping[str, Mapping[str, object]]
_WrapperClass = type[gym.Wrapper[Any, Any, Any, Any]]

NO_WRAPPERS = "none"  # As a flag's value, it drops the wrappers that came before.
_MAX_WRAPPERS = 50  # Each adds to the depth of every call.
_EXAMPLE = "{gymnasium.wrappers.TimeLimit: {max_episode_steps: 200}}"


class _Named(NamedTuple):
    name: str
    keywords: dict[str, object]

    @property
    def entry(self) -> WrapperEntry:
        return {self.name: self.keywords} if self.keywords else self.name


def check_wrappers(value: object) -> list[WrapperEntry]:
    """`value` as a new list in one spelling. It may be None, or one entry. Nothing is imported."""
    return [one.entry for one in _parse(value)]


def wrapper_names(wrappers: object) -> list[str]:
    return [one.name for one in _parse(wrappers)]


def shared_wrappers(wrappers: object) -> list[WrapperEntry]:
    """A copy that is safe to share: each secret among the keywords is withheld."""
    return [_Named(x.name, without_secrets(x.keywords)).entry for x in _parse(wrappers)]


def wrapper_keywords(wrappers: object) -> dict[str, object]:
    """All keywords by the wrapper's position, in the form that `find_secrets` takes."""
    return {f"wrappers[{i}]": one.keywords for i, one in enumerate(_parse(wrappers))}


def merge_wrappers(stored: object, given: Sequence[WrapperEntry]) -> list[WrapperEntry]:
    """`stored`, then the new ones of `given`. One that both name keeps its place and keywords.

    Keywords in `given` win, and `NO_WRAPPERS` drops all that precede it.
    """
    merged, matched = _parse(stored), set[int]()
    for entry in given:
        if entry == NO_WRAPPERS:
            merged, matched = [], set()
            continue
        (one,) = _parse([entry])
        same = (i for i, old in enumerate(merged) if old.name == one.name and i not in matched)
        if (place := next(same, len(merged))) == len(merged):
            merged.append(one)
        merged[place].keywords.update(one.keywords)
        matched.add(place)
    return [one.entry for one in merged]


def _parse(value: object) -> list[_Named]:
    entries = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if len(entries) > _MAX_WRAPPERS:
        raise TfrlError(f"There are {len(entries):,} wrappers, and the limit is {_MAX_WRAPPERS}.")
    return list(map(_parse_entry, entries))


def _parse_entry(entry: object) -> _Named:
    name, keywords = entry, None
    if isinstance(entry, Mapping):
        if len(entry) != 1:
            raise TfrlError(
                f"Each wrapper is one name with its keywords, as in {_EXAMPLE}; got the keys "
                f"{list(entry)}. In YAML, begin each wrapper with a dash, and indent its keywords "
                "further than its name."
            )
        ((name, keywords),) = entry.items()
    if isinstance(name, type):
        raise TfrlError(
            f"Give a wrapper by its name, as in '{name.__module__}.{name.__name__}', or apply it "
            "yourself in a function that makes the environment."
        )
    parts = name.strip().replace(":", ".", 1).split(".") if isinstance(name, str) else []
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        known = [f"gymnasium.wrappers.{one}" for one in gym.wrappers.__all__]
        hint = did_you_mean(f"gymnasium.wrappers.{name}", known) if parts[:1] == [name] else ""
        shown = repr(redact(name)) if isinstance(name, str) else f"a {type(name).__name__}"
        raise TfrlError(
            "A wrapper is the dotted name of its class, with its module, or that name with its "
            f"keywords, as in {_EXAMPLE}; got {shown}.{hint}"
        )
    keywords = {} if keywords is None else keywords
    if not isinstance(keywords, Mapping) or not all(str(key).isidentifier() for key in keywords):
        raise TfrlError(
            f"The wrapper {name} needs its arguments by name, with a space after each colon, as "
            f"in {_EXAMPLE}."
        )
    register_secrets(keywords)
    return _Named(".".join(parts), dict(keywords))


def wrapping(wrappers: object) -> Callable[[Env], Env]:
    """Imports the wrappers. The result applies them, and closes the environment if one fails."""
    found = [(one, _find_class(one)) for one in _parse(wrappers)]

    def wrap(env: Env) -> Env:
        for one, wrapper in found:
            try:
                env = _apply(one, wrapper, env)
            except BaseException:
                env.close()
                raise
        return env

    return wrap


def _find_class(one: _Named) -> _WrapperClass:
    if missing := withheld_names(one.keywords):
        raise TfrlError(
            f"The wrapper {one.name} was made with a secret that was not stored: "
            f"{', '.join(missing)}. Pass it with --wrapper '{one.name}: {{{missing[0]}: VALUE}}'."
        )
    path, _, name = one.name.rpartition(".")
    try:
        module = importlib.import_module(path)
    except ImportError as error:
        raise TfrlError(
            f"Could not import the wrapper {one.name}: {error}. Check the name, and that its "
            "module is installed or on Python's path."
        ) from error
    try:
        found = getattr(module, name)
    except (AttributeError, gym.error.Error) as error:  # Gymnasium says what it has renamed.
        classes = [key for key, value in vars(module).items() if _is_wrapper(value)]
        remedy = did_you_mean(name, classes) or f" It has: {', '.join(classes) or 'none'}."
        renamed = f" {error}" if "renamed" in str(error) else ""
        raise TfrlError(f"{path} has no wrapper {name!r}.{renamed or remedy}") from None
    if not _is_wrapper(found):
        raise TfrlError(
            f"{one.name} is not a subclass of gymnasium.Wrapper, so it cannot be named as a "
            "wrapper. Apply it in a function that makes the environment: module:function."
        )
    return found


def _is_wrapper(value: object) -> TypeGuard[_WrapperClass]:
    return isinstance(value, type) and issubclass(value, gym.Wrapper)


def _apply(one: _Named, wrapper: _WrapperClass, env: Env) -> Env:
    parameters = signature_of(wrapper.__init__).parameters
    keywords = snapshot(one.keywords)  # Each environment gets its own lists and dictionaries.
    for key, value in keywords.items():  # YAML and JSON have no tuples, which some shapes must be.
        if isinstance(value, list) and key in parameters:
            is_tuple = "tuple" in str(parameters[key].annotation).lower()
            keywords[key] = tuple(value) if is_tuple else value
    try:
        return wrapper(env, **keywords)
    except (TypeError, ValueError, AssertionError, gym.error.Error) as error:
        shown = without_secrets(one.keywords)
        takes = ", ".join(list(parameters)[2:]) or "no keywords"
        raise TfrlError(
            f"The wrapper {one.name} could not be applied with the keywords {shown}: "
            f"{redact(str(error)) or type(error).__name__}. It takes {takes}, and got an "
            f"environment that observes {env.observation_space} and acts in {env.action_space}."
        ) from (None if withheld_names(shown) else error)
