"""The horizon that episodes call for."""

import functools
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probes import Counter

from tfrl.agents import SAC
from tfrl.training.horizon import Horizon, HorizonRule

RULE = HorizonRule(start=10, fraction=0.5, needs_evidence=True)
STEADY, SPENDING = np.full(100, 0.1), np.linspace(1, 0, 100)
LAST = np.r_[np.full(99, -0.01), 5]


def rows(rewards, terminated=False, env=0):
    ends = np.arange(len(rewards)) == len(rewards) - 1
    columns = {"terminated": ends & terminated, "truncated": ends & (not terminated)}
    return types.SimpleNamespace(env=np.full(len(ends), env), reward=rewards, **columns)


def after(episodes, rule=RULE, terminated=False):
    horizon = Horizon(rule)
    for rewards in episodes:
        horizon.add(rows(rewards, terminated))
    return horizon.steps()


@pytest.mark.parametrize(
    ("episodes", "steps"),
    [
        ([STEADY] * 20, 10),
        ([SPENDING[::-1]] * 20, 10),
        ([SPENDING] * 20, 10 * 1.04**20),
        ([LAST] * 20, 10 * 1.04**20),
        ([STEADY] * 9 + [SPENDING] * 5 + [STEADY], 10 * 1.04**3),
        ([SPENDING] * 20_000, 50),
        ([STEADY] + [SPENDING[:19]] * 20, 10),  # These end too soon to tell.
    ],
)
def test_it_grows_with_episodes_that_pay_early_or_at_their_end(episodes, steps):
    assert after(episodes) == pytest.approx(steps)


@given(st.sampled_from([1e-6, 1, 1e6]), st.integers(0, 1000))
def test_chance_does_not_lengthen_it_in_any_units(unit, seed):
    episodes = np.random.default_rng(seed).normal(1, 1, (40, 100))
    assert after(unit * episodes) == after(episodes) < 20


def test_a_deadline_is_covered_twice():
    assert after([STEADY] * 9, terminated=True) == 10
    assert after([STEADY] * 10, terminated=True) == 200
    assert after([np.ones(400)] * 10, terminated=True) == 500
    assert after([STEADY[:99]] + [STEADY] * 20, terminated=True) == 10


def test_without_the_need_for_evidence_it_is_a_share_of_the_longest_episode():
    assert after([STEADY, STEADY[:5]], HorizonRule(10, 0.2, False)) == 20


def test_environments_are_kept_apart():
    horizon, both = Horizon(RULE), [vars(rows(SPENDING + 9 * env, env=env)) for env in (0, 1)]
    mixed = {key: np.stack([x[key] for x in both], 1).ravel() for key in both[0]}
    for part in (slice(7), slice(7, None)):
        horizon.add(types.SimpleNamespace(**{key: x[part] for key, x in mixed.items()}))
    assert horizon.steps() == pytest.approx(10 * 1.04**2)


class Spending(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -float(observation[0]), *rest


@pytest.mark.parametrize(("kind", "steps"), [(Counter, 100), (Spending, 100 * 1.04**4)])
def test_sac_s_defaults_follow_it(kind, steps):
    env = functools.partial(kind, 300)
    agent = SAC.for_env(env, seed=0, num_envs=1, warmup_steps=2000, hidden_units=[4])
    with pytest.warns(match="no update"):
        agent.fit(env, steps=1300, validation_episodes=0, verbose=0)
    assert 1 / (1 - agent.rewards.read_gamma()) == pytest.approx(steps, rel=1e-4)
