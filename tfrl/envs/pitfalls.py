"""Warnings for wrappers and options that silently distort scores or the policy's inputs."""

from collections.abc import Iterator, Mapping, Sequence

from tfrl.envs.groups import EnvGroup, SingleOrVectorEnv
from tfrl.errors import warn


def warn_of_pitfalls(*groups: EnvGroup) -> None:
    for text in dict.fromkeys(
        text for group in groups for text in find_pitfalls(group.wrapper_stack())
    ):
        warn(text)


def find_pitfalls(layers: Sequence[SingleOrVectorEnv]) -> Iterator[str]:
    for layer in layers:
        name = type(layer).__name__
        if type(layer).__module__.startswith("ale_py.") and hasattr(layer, "num_envs"):
            yield from _ale_vector(getattr(layer.spec, "kwargs", {}))
        if layer is layer.unwrapped or not getattr(layer, "_update_running_mean", True):
            continue
        statistics = [key for key, value in vars(layer).items() if _is_running_statistics(value)]
        if any("ret" in key or "rew" in key for key in statistics):
            yield (
                f"The wrapper {name} scales rewards by running statistics of its own, so scores "
                "are not the task's, and cannot be compared. Remove it, and set "
                "normalize_rewards=True, or scale_rewards=True for an agent with a replay buffer."
            )
        elif statistics:
            yield (
                f"The wrapper {name} keeps running statistics, which restart in each copy of "
                "the environment and are not saved with the agent or its export. So the policy "
                "gets different inputs in validation, `evaluate` and serving than in training. "
                "Remove it, and set normalize_observations=True."
            )


def _is_running_statistics(value: object) -> bool:
    """Whether `value` is Gymnasium's RunningMeanStd, or another library's equivalent."""
    if isinstance(value, dict):
        return any(hasattr(one, "mean") and _is_running_statistics(one) for one in value.values())
    return all(hasattr(value, name) for name in ("mean", "var", "update"))


def _ale_vector(arguments: Mapping[str, object]) -> Iterator[str]:
    if arguments.get("reward_clipping", True):
        yield (
            "ALE's VectorEnv clips rewards by default, so returns are not the game's score. Pass "
            "the game's id, or reward_clipping=False to gymnasium.make_vec. The setting "
            "clip_rewards clips them for learning alone."
        )
    if arguments.get("episodic_life"):
        yield "With episodic_life=True, a return is the score of one life, not of the game."
