"""Looking up an agent by the name that a flag or a config gives it."""

from typing import TYPE_CHECKING

from tfrl.errors import TfrlError, did_you_mean
from tfrl.registry import AGENTS

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent


def agent_name(name: object) -> str:
    """The class name for an agent's name in any letter case."""
    by_lower_case = {known.lower(): known for known in AGENTS}
    if (key := str(name).strip().lower()) not in by_lower_case:
        hint = did_you_mean(str(name), by_lower_case)
        raise TfrlError(f"Unknown agent {name!r}.{hint} There are: {', '.join(by_lower_case)}.")
    return by_lower_case[key]


def agent_class(name: str) -> "type[Agent]":
    """The class itself. This loads TensorFlow, unless the name is unknown."""
    class_name = agent_name(name)
    from tfrl import agents

    kind: type[Agent] = getattr(agents, class_name)
    return kind
