"""What a checkpoint holds."""

from typing import Any, NotRequired, TypedDict


class CallbackState(TypedDict):
    attributes: dict[str, object]  # Of Keras's own callbacks.
    own: NotRequired[object]  # What its `get_state` returned.


class RunState(TypedDict):
    """All of one worker's state but the rows of its replay buffer."""

    terms: dict[str, Any]  # What must not change on resuming, as JSON.
    settings: dict[str, object]  # The agent's hyperparameters.
    overrides: list[str] | None  # Those of them that were passed to `for_env`.
    choices: dict[str, object]  # What was chosen for speed.
    env_args: dict[str, object] | None  # In their own types, where `terms` has them as JSON.
    total_steps: int | None  # What `fit` was asked for, if that is known.
    env_steps: int
    parts: dict[str, object]  # The agent, and each thread's actor, learner and collector.
    position: object  # Of the loop.
    epochs: list[tuple[int, dict[str, float]]]  # The logs of those that have ended.
    callbacks: dict[str, CallbackState]
