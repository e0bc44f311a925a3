"""Scoring a policy on whole episodes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfrl.envs.collector import Collector, Episode
from tfrl.envs.groups import EnvGroup
from tfrl.envs.playing import step_limit
from tfrl.envs.spaces import replace_rows
from tfrl.errors import warn
from tfrl.serving.interface import Acts
from tfrl.training import interrupts

EVALUATION_ENVS = 5  # Enough to spread the cost of a call to the policy.


def merit(logs: dict[str, float]) -> tuple[float, float]:
    """What the best epoch is chosen by: validation success, then validation return."""
    return logs.get("val_success_rate", 0.0), logs.get("val_episode_return", 0.0)


def summarize(episodes: Sequence[Episode], with_success: bool) -> dict[str, float]:
    """Means over the episodes; NaN where there are none."""
    returns = [episode.episode_return for episode in episodes] or [np.nan]
    scores = {
        "episode_return": np.mean(returns),
        "episode_return_std": np.std(returns),
        "episode_length": np.mean([episode.length for episode in episodes] or np.nan),
    }
    if with_success:
        scores["success_rate"] = np.mean([episode.success for episode in episodes] or np.nan)
    return {key: float(value) for key, value in scores.items()}


def pooled(everyone: Iterable[list[dict[str, Any]]]) -> list[Episode]:
    """The episodes of all workers, each of which has sent its own as dictionaries."""
    return [Episode(**fields) for theirs in everyone for fields in theirs]


def evaluate(
    policy: Acts, group: EnvGroup, episodes: int, seed: Sequence[int], epsilon: float = 0.0
) -> dict[str, float]:
    return summarize(*play(policy, group, episodes, seed, epsilon))


def play(
    policy: Acts,
    group: EnvGroup,
    episodes: int,
    seed: Sequence[int],
    epsilon: float,
    share: tuple[int, int] | None = None,
) -> tuple[list[Episode], bool]:
    """The episodes, and whether they report success.

    Each environment plays a fixed number of episodes, so short ones are not over-counted.

    With probability `epsilon`, a step takes a random action instead of the policy's. With `share`
    (r, n), this is worker r's part of a validation, which a signal cuts short.
    """
    observations, layout = policy._layouts()
    rank, workers = share or (0, 1)
    episodes = len(range(rank, episodes, workers))
    collector = Collector(group, observations, layout, seed, (rank, workers))
    state = first_state = policy.initial_state(group.size)
    rng = np.random.default_rng([*seed, 0, rank] if rank else seed)
    remaining = np.bincount(np.arange(episodes) % group.size, minlength=group.size)
    limit = step_limit(group.example())
    played: list[Episode] = []
    while remaining.any() and not (share and interrupts.pending()):
        collector.active = remaining > 0
        state = replace_rows(state, first_state, collector.lengths == 0)
        actions, state = policy._respond(collector.observation, state, True)
        if epsilon:
            random = layout.scale(layout.random(group.size, rng))
            actions = replace_rows(actions, random, rng.random(group.size) < epsilon)
        collector.play(actions)
        for row in np.flatnonzero(collector.lengths >= limit).tolist():
            warn(
                f"An episode had not ended after {limit:,} steps, and was scored as it stood. "
                "Give the environment a time limit, with gymnasium.wrappers.TimeLimit."
            )
            collector.end_episode(row, {})
            remaining[row] = 1  # It cannot start another.
        for episode in collector.take_episodes():
            remaining[episode.env] -= 1
            played.append(episode)
    return played, collector.reports_success
