"""The score of the battery task, which is in examples/battery.py."""

import numpy as np

from examples.battery import Battery


def share_of_saving(mean_return: float, seeds: list[int]) -> float:
    """On the days with these seeds: 0 for doing nothing, and 1 for the best schedule."""
    env, ends = Battery(), []
    for seed in seeds:
        env.reset(seed=seed)
        ends.append([env.best_day(power=0)[0], env.best_day()[0]])
    nothing, best = np.mean(ends, axis=0)
    return float((mean_return - nothing) / (best - nothing))
