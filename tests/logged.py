"""Small data sets whose right answers are known."""

import numpy as np

from tfrl.data import sources
from tfrl.data.dataset import Dataset


def read_episodes(source, observations, actions):
    return list(Dataset(sources.read(source, with_infos=True), observations, actions).episodes())


def aiming(count, noise=0.0, bias=0.0):
    """Steps of `probes.Aim`, around its best action."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (count, 1)).astype(np.float32)
    best = [0.5, -1] + x * [0.3, 2]
    actions = np.clip(best + rng.normal(bias, noise, (count, 2)) * [0.5, 4], [0, -5], [1, 3])
    rewards = -(((actions - best) / [0.5, 4]) ** 2).sum(1)
    return {"observations": x, "actions": actions, "rewards": rewards, "terminals": np.ones(count)}


def played(env, act, episodes):
    """D4RL's arrays, with `next_observations`."""
    steps = []
    for seed in range(episodes):
        (seen, _), is_over = env.reset(seed=seed), False
        while not is_over:
            before, action = np.array(seen), act(seen)
            seen, reward, terminated, truncated, _ = env.step(action)
            steps.append((before, action, reward, np.array(seen), terminated, truncated))
            is_over = terminated or truncated
    keys = "observations", "actions", "rewards", "next_observations", "terminals", "timeouts"
    return dict(zip(keys, map(np.array, zip(*steps, strict=True)), strict=True))
