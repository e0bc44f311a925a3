"""The errors and the warning that tfrl raises on purpose."""

import difflib
import warnings
from collections.abc import Iterable


class TfrlError(ValueError):
    """Input that tfrl cannot use. The message names the cause and the remedy."""


class ServingError(TfrlError):
    """A model server could not be reached in time, or refused a request."""


class WorkerLost(TfrlError):
    """Another worker has ended. The cause is in that worker's error."""


class TfrlWarning(UserWarning):
    """Something that lets a run go on, but slows it or keeps it from learning."""


def warn(message: str) -> None:
    warnings.warn(message, TfrlWarning, stacklevel=2)


def blame_environment(error: BaseException, where: str) -> None:
    """Marks `error` as raised by an environment's own code. Its type and traceback stay."""
    if not is_from_environment(error):
        vars(error)["_from_environment"] = True
        error.add_note(where)


def is_from_environment(error: BaseException) -> bool:
    return "_from_environment" in vars(error)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word nearest to `word`, or "" if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
