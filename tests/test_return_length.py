"""The length of n-step returns that rewards allow."""

import types

import numpy as np
import pytest
from helpers import briefly_trained
from hypothesis import given
from hypothesis import strategies as st
from probes import Counter
from scipy.signal import lfilter

from tfrl.agents import SAC
from tfrl.training.return_length import ReturnLength


def judged(*parts, repeats=1, length=np.inf):
    judge = ReturnLength()
    for rewards in parts:
        steps = np.arange(len(rewards))
        ends = (steps + 1) % length == 0
        rows = {"env": 0 * steps, "action": steps[:, None] // repeats, "reward": rewards}
        judge.add(types.SimpleNamespace(**rows, terminated=ends, truncated=ends & False))
    return judge.steps


def correlated(correlation, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=3000))


@given(st.floats(0, 0.9), st.sampled_from([1e-6, 1, 1e6]), st.integers(0, 99))
def test_it_is_half_the_correlation_time_in_any_units(correlation, unit, seed):
    rewards = unit * (100 + correlated(correlation, seed))
    assert judged(rewards) == pytest.approx(0.5 / (1 - correlation), rel=0.3)


def test_repeated_actions_do_not_make_rewards_seem_smooth():
    assert judged(np.repeat(correlated(0), 5), repeats=5) == pytest.approx(0.5, rel=0.1)


def test_terminal_rewards_do_not_make_them_seem_rough():
    rewards = correlated(0.9)
    rewards[99::100] = -1000
    assert judged(rewards, length=100) == pytest.approx(5, rel=0.3)


def test_constant_rewards_set_no_limit_and_late_ones_change_nothing():
    assert judged(np.zeros(3000), correlated(0)) == np.inf


class Paid(Counter):
    """For the action itself, or for the time that has passed."""

    def __init__(self, for_action, length):
        super().__init__(length)
        self.for_action = for_action

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float((action if self.for_action else observation)[0]), *rest


@pytest.mark.parametrize(
    ("task", "settings", "steps"),
    [
        ((True, 1000), {}, 1),
        ((False, 1000), {}, 3),
        ((False, 60), {}, 1),
        ((True, 60), {"n_step": 2}, 2),
    ],
)
def test_sac_s_defaults_follow_it_unless_a_length_is_set(task, settings, steps):
    settings = settings | {"warmup_steps": 190, "random_hold": 0.0, "cut_at_random_actions": False}
    agent = briefly_trained(SAC, lambda: Paid(*task), 200, **settings)
    (learner,) = agent._run.learners
    assert learner.memory.sample(1, 50).discount.min() == pytest.approx(0.99**steps)
