"""The terms of a run, which a checkpoint records so that the run goes on under the same ones."""

from collections.abc import Mapping
from typing import Any

from tfrl import settings
from tfrl.envs.credentials import filled_in, without_secrets
from tfrl.errors import warn

_BESIDE_SETTINGS = (
    *("agent", "workers", "env", "env_args", "seed", "optimizers", "weight_shapes"),
    *("validation_episodes", "steps_per_epoch", "initial_epoch"),
)


def stored_settings(state: Mapping[str, Any]) -> dict[str, Any]:
    """The agent's hyperparameters. The first release kept them only among the terms."""
    terms = {name: x for name, x in state["terms"].items() if name not in _BESIDE_SETTINGS}
    return dict(state.get("settings", terms))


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
