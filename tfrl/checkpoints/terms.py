"""The terms of a run, which a checkpoint records so that the run goes on under the same ones."""

from collections.abc import Mapping
from typing import Any

from tfrl import settings
from tfrl.envs.credentials import filled_in, without_secrets
from tfrl.errors import warn


def refuse_changes(old: Mapping[str, Any], new: Mapping[str, Any], where: object) -> None:
    """As `settings.refuse_changes`, but a secret may be renewed, and is never quoted."""
    if "env_args" in old and "env_args" in new:
        first, second = (without_secrets(one["env_args"] or {}) for one in (old, new))
        old = {**old, "env_args": filled_in(first, second)}
        new = {**new, "env_args": filled_in(second, first)}
    settings.refuse_changes(old, new, where)


def warn_of_other_choices(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """For what is chosen for speed, which follows the machine and changes the rounding."""
    if changes := settings.differences(old, new):
        warn(
            "This machine, or its number of cores, leads to other choices for speed "
            f"({'; '.join(changes)}). The run goes on, but count it as no longer bit-identical "
            "to an unbroken one."
        )
