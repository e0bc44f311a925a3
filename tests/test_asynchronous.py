import functools
import itertools
import threading

import numpy as np
import pytest
from gymnasium import spaces
from helpers import fit, small
from probes import UNIT, Quiz, Sampler

from tfrl import TfrlWarning
from tfrl.agents import A3C, NStepDQN

pytestmark = pytest.mark.parametrize("agent_class", [A3C, NStepDQN])
CHOICE = functools.partial(Sampler, UNIT, spaces.Discrete(2))


def with_first(step):
    """A factory whose first environment calls `step` before each of its own."""
    numbers, made = itertools.count(), []

    def make():
        made.append(CHOICE())
        if next(numbers) == 0:
            made[0].step = lambda action, own=made[0].step: step() or own(action)
        return made[-1]

    return make, made


def test_no_worker_waits_for_another(agent_class):
    agent, seen = small(CHOICE, agent_class, async_workers=3), []

    def stall():
        for _ in range(600):
            if agent.updates < 20:
                threading.Event().wait(0.1)
        seen.append(agent.updates)

    make, made = with_first(stall)
    history = fit(agent, make, steps_per_epoch=300, validation_episodes=0)
    assert seen[0] >= 20
    assert history["env_steps"] == [sum(len(env.actions) for env in made)]
    assert 300 <= agent.env_steps < 303
    assert made[1].actions[:20] != made[2].actions[:20]


def test_an_error_in_one_worker_ends_the_run_with_that_error(agent_class):
    calls = itertools.count()

    def fail():
        if next(calls) == 25:
            raise KeyError("motor stalled")

    agent, threads = small(CHOICE, agent_class, async_workers=3), set(threading.enumerate())
    with pytest.raises(KeyError, match="motor stalled"):
        fit(agent, with_first(fail)[0], steps_per_epoch=10**7)
    assert set(threading.enumerate()) <= threads
    assert np.isfinite(fit(agent, CHOICE, steps_per_epoch=100)["loss"]).all()


def test_workers_learn_together(agent_class):
    env = functools.partial(Quiz, is_discrete=True)
    one_step = {"n_step": 1, "target_period": 5} if agent_class is NStepDQN else {}
    settings = {"num_envs": 4, "collect_steps": 20, "learning_rate": 0.01, "gamma": 0.5}
    agent = small(env, agent_class, async_workers=3, **settings, **one_step)
    fit(agent, env, steps_per_epoch=5000)
    assert agent.predict([2, 3]).tolist() == [-1, 1]
    assert agent.predict_value([0, 1]) == pytest.approx([1, 2], abs=0.35)


def test_one_instance_gives_one_worker_and_says_so(agent_class):
    with pytest.warns(TfrlWarning, match="one worker"):
        assert fit(small(CHOICE, agent_class, async_workers=2), CHOICE())["updates"] == [3]
