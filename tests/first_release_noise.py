"""The random numbers with which 0.1.0 acted, so that a run of it can be continued step for step.

A stored run goes on with other noise than it would have had. Given the same noise, it must reach
the weights that 0.1.0 reached, which shows that all of its state was restored.
"""

import contextlib

import pytest

from tfrl.networks import distributions
from tfrl.ops import litert
from tfrl.policies import acting, exploration


@contextlib.contextmanager
def first_release_noise():
    in_litert = acting._InLiteRT.__call__

    def after_drawing_a_seed(self, observation, state, rng):
        acting.draw_seed(rng)
        return in_litert(self, observation, state, rng)

    def sample(self, seed):
        return self.distribution().sample(seed=seed)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(litert, "_DRAWS", {})  # So only deterministic policies are converted.
        patch.setattr(acting._InLiteRT, "__call__", after_drawing_a_seed)
        patch.setattr(exploration.Exploration, "_choose", exploration.Exploration._choose_or_hold)
        for kind in (distributions._Normal, distributions._Bernoulli, distributions._Categorical):
            patch.setattr(kind, "draw", sample)
        yield
