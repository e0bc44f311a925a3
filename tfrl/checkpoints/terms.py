"""Checking that a run resumes with the settings that its checkpoint recorded."""

from collections.abc import Mapping

from tfrl import settings
from tfrl.envs.credentials import filled_in, without_secrets
from tfrl.envs.wrappers import shared_wrappers
from tfrl.errors import warn


def refuse_changes(old: Mapping[str, object], new: Mapping[str, object], where: object) -> None:
    """Like `settings.refuse_changes`, but a secret may change, and is never quoted."""
    if "env_args" in old and "env_args" in new:
        first, second = _env_args(old), _env_args(new)
        old = {**old, "env_args": filled_in(first, second)}
        new = {**new, "env_args": filled_in(second, first)}
    if "env" in old and "wrappers" in new:  # A run that lists none had none.
        old, new = (
            {**terms, "wrappers": shared_wrappers(terms.get("wrappers"))} for terms in (old, new)
        )
    settings.refuse_changes(old, new, where)


def _env_args(terms: Mapping[str, object]) -> dict[str, object]:
    arguments = terms["env_args"]
    return without_secrets(arguments) if isinstance(arguments, Mapping) else {}


def warn_of_other_choices(old: Mapping[str, object], new: Mapping[str, object]) -> None:
    """Warns if the automatic speed options, which affect rounding, differ on this machine."""
    if changes := settings.differences(old, new):
        warn(
            "This machine, or its number of cores, leads to other choices for speed "
            f"({'; '.join(changes)}). The run continues, but treat it as no longer bit-identical "
            "to an uninterrupted one."
        )
