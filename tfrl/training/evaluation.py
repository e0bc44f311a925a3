"""Scoring a policy on whole episodes."""

import secrets
from collections.abc import Callable, Sequence

import numpy as np

from tfrl.envs.collector import Collector, Episode
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ActionLayout, ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.errors import warn
from tfrl.settings import whole_number

EVALUATION_ENVS = 5  # Enough to spread the cost of a call to the policy.
_STEP_LIMIT = 30_000  # For environments that declare none.


def episode_seed(seed: int | None) -> tuple[int, int]:
    """The root of an evaluation's episode seeds. Training and validation use other streams."""
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0), 0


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


def evaluate(
    policy: Callable[[Arrays], Arrays],
    group: EnvGroup,
    observations: ObservationLayout,
    actions: ActionLayout,
    episodes: int,
    seed: Sequence[int],
) -> dict[str, float]:
    """Each environment plays a fixed number of episodes, so short ones are not over-counted."""
    collector = Collector(group, observations, actions, seed)
    remaining = np.bincount(np.arange(episodes) % group.size, minlength=group.size)
    spec = getattr(group.example(), "spec", None)
    limit = max(_STEP_LIMIT, getattr(spec, "max_episode_steps", None) or 0)
    played: list[Episode] = []
    while remaining.any():
        collector.active = remaining > 0
        collector.play(policy(collector.observation))
        for row in np.flatnonzero(collector.lengths >= limit):
            warn(
                f"An episode had not ended after {limit:,} steps, and was scored as it stood. "
                "Give the environment a time limit, with gymnasium.wrappers.TimeLimit."
            )
            collector.end_episode(row, {})
            remaining[row] = 1  # It cannot start another.
        for episode in collector.take_episodes():
            remaining[episode.env] -= 1
            played.append(episode)
    return summarize(played, collector.reports_success)
