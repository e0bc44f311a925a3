"""tfrl's exception and warning classes."""

import difflib
import warnings
from collections.abc import Iterable


class TfrlError(ValueError):
    """Raised for input that tfrl cannot use. The message names the cause and the remedy.

    Examples are an unknown or invalid setting, a space that the agent does not support, an
    observation of the wrong shape, and a damaged file. It is a subclass of `ValueError`.

    An exception from an environment's own code is not converted to this. It keeps its type, and
    gets a note that says which call raised it. From a subprocess (`vectorization="processes"`),
    it arrives as a `RuntimeError` that holds the original traceback.
    """


class ServingError(TfrlError):
    """Raised by `Client` when a call to a model server fails.

    The server could not be reached, missed the deadline, rejected the request, or sent a reply
    that does not fit the model's spaces. The message includes the server's own error text, if any.

    It is a subclass of `TfrlError`. An invalid observation raises a plain `TfrlError` before
    anything is sent, so catch `ServingError` to handle only the server's failures.
    """


class WorkerLost(TfrlError):
    """Another worker has exited. The cause is in that worker's error."""


class TfrlWarning(UserWarning):
    """Warns of a problem that does not stop a run, but slows it or makes its results misleading.

    Examples are a `compute_reward` that cannot take batches, a wrapper that distorts scores, and a
    resumed run that will not match an uninterrupted one. With several workers, only rank 0 warns.

    It is a subclass of `UserWarning`, so Python's filters apply:
    `warnings.simplefilter("error", tfrl.TfrlWarning)` turns these warnings into exceptions.
    """


def warn(message: str) -> None:
    warnings.warn(message, TfrlWarning, stacklevel=2)


def mark_as_environment_error(error: BaseException, where: str) -> None:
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
