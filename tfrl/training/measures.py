"""`info_keys` across episodes: their means, and the refusal of a key that never appears."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from tfrl.envs import stepping
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Collector, Episode
from tfrl.envs.groups import EnvGroup
from tfrl.envs.info_keys import InfoKeys
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.errors import TfrlError, did_you_mean
from tfrl.training.baselines import Baseline

EPISODES_TO_APPEAR = 10
_MAX_NAMES_SHOWN = 20


def info_values(episode: Episode, keys: InfoKeys) -> dict[str, float]:
    """By log key. Where an episode never reported a key, its sum is 0, and the others are NaN."""
    return {
        f"info_{key}": episode.info.get(key, 0.0 if how == "sum" else math.nan)
        for key, how in keys.items()
    }


def info_means(episodes: Sequence[Episode], keys: InfoKeys) -> dict[str, float]:
    """Over the episodes that have a value; NaN if none has."""
    rows, means = [info_values(episode, keys) for episode in episodes], {}
    for name in (f"info_{key}" for key in keys):
        known = [row[name] for row in rows if not math.isnan(row[name])]
        means[name] = sum(known) / len(known) if known else math.nan
    return means


def require_info_keys(keys: Collection[str], seen: Collection[str], episodes: int) -> None:
    for key in keys:
        if key not in seen:
            names = ", ".join(map(repr, sorted(seen)[:_MAX_NAMES_SHOWN])) or "no keys"
            raise TfrlError(
                f"info_keys names {key!r}, but in {max(episodes, 1)} episodes no `step` had that "
                f"in its info, which had {names}.{did_you_mean(key, seen)} If it marks a rare "
                "event, report it at every step, as 0 where nothing happened."
            )


def probe_info_keys(
    group: EnvGroup, observations: ObservationLayout, actions: ActionLayout, keys: InfoKeys
) -> None:
    """Takes random actions until all of `keys` have appeared, which is mostly at the first step."""
    if not keys:
        return
    policy, episodes = Baseline(observations, actions, np.random.default_rng(0)), 0
    with seeded_global_rngs([0]):
        collector = Collector(group, observations, actions, [0], info_keys=keys)
        for _ in range(stepping.step_limit(group.wrapper_stack())):
            collector.step_envs(policy._respond(collector.observation, {}, True)[0])
            episodes += len(collector.take_episodes())
            if episodes >= EPISODES_TO_APPEAR or collector.info_names.issuperset(keys):
                break
    require_info_keys(keys, collector.info_names, episodes)
