"""Environments that train without complaint, and yet give scores that are not the true ones."""

from collections.abc import Iterator
from typing import Any

from tfrl.envs.groups import EnvGroup
from tfrl.errors import warn


def warn_of_traps(*groups: EnvGroup) -> None:
    for text in dict.fromkeys(text for group in groups for text in traps(group.layers())):
        warn(text)


def traps(layers: list[Any]) -> Iterator[str]:
    for layer in layers:
        name = type(layer).__name__
        if type(layer).__module__.startswith("ale_py.") and hasattr(layer, "num_envs"):
            yield from _ale_vector(getattr(layer.spec, "kwargs", {}))
        if layer is layer.unwrapped or not getattr(layer, "_update_running_mean", True):
            continue
        statistics = [key for key, value in vars(layer).items() if _is_running(value)]
        if any("ret" in key or "rew" in key for key in statistics):
            yield (
                f"The wrapper {name} scales rewards by running statistics of its own, so scores "
                "are not the task's, and cannot be compared. Remove it, and set "
                "normalize_rewards=True, or for an agent with a replay scale_rewards=True."
            )
        elif statistics:
            yield (
                f"The wrapper {name} keeps running statistics, which start anew in each copy of "
                "the environment and are in no saved agent or export. So validation, `evaluate` "
                "and a server show the policy other inputs than training did. Remove it, and set "
                "normalize_observations=True."
            )


def _is_running(value: Any) -> bool:
    """Gymnasium's RunningMeanStd and the copies of it that other libraries have."""
    if isinstance(value, dict):
        return any(hasattr(one, "mean") and _is_running(one) for one in value.values())
    return all(hasattr(value, name) for name in ("mean", "var", "update"))


def _ale_vector(arguments: dict[str, Any]) -> Iterator[str]:
    if arguments.get("reward_clipping", True):
        yield (
            "ALE's VectorEnv clips rewards by default, so returns are not the game's score. Pass "
            "the game's id, or reward_clipping=False to gymnasium.make_vec. The setting "
            "clip_rewards clips them for learning alone."
        )
    if arguments.get("episodic_life"):
        yield "With episodic_life=True, a return is the score of one life, not of the game."
