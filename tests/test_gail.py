"""GAIL: its reward and loss by hand, and that it imitates whether the expert ends early or late."""

import math
import types

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, small
from logged import aiming, played
from probes import UNIT, Aim
from test_contract import check_round_trip
from test_offline import linear
from test_resuming import assert_resumes

from tfrl import TfrlError
from tfrl.agents import GAIL
from tfrl.memory.rollouts import Rollout


def by_hand(**settings):
    """The logit of a step is its observation, and that of an ending twice its action."""
    data = {"observations": [0.0, 0.0], "actions": [0.0, 0.0], "terminals": [0, 1]}
    agent = GAIL(UNIT, UNIT, hidden_units=(), gamma=0.75, demonstrations=data, **settings)
    linear(agent.discriminator.steps[-1], [[1, 0], [0, 2]])
    return agent


def test_the_reward_by_hand_and_that_a_constant_does_not_change_it():
    agent = by_hand(max_logit=4)
    agent.make_actor_learner(None, 0)
    seen, action = {"observation": np.float32([[1], [2], [9]])}, np.float32([[0], [-1], [0]])
    rows = types.SimpleNamespace(observation=seen, action=action, terminated=np.array([0, 1, 0]))
    mean = (1 + 2 + 3 * -2 + 4) / 6  # An ending counts 0.75 / 0.25 times.
    expected = [1 - mean, 2 - mean + 3 * (-2 - mean), 4 - mean]
    assert agent.learning_rewards(rows) == pytest.approx(expected)
    seen["observation"][2] = 4
    agent.discriminator.steps[-1].bias.assign([-1.5, -1.5])
    assert agent.learning_rewards(rows) == pytest.approx(expected)


def test_the_discriminators_loss_by_hand():
    def softplus(x):
        return math.log1p(math.exp(x))

    old = {"occupancy": [[0.25, 0.75]], "shown_occupancy": [[1.0, 0.5]]}
    old |= {"shown/observation": [[3.0]], "shown_action": [[0.25]]}
    old = {key: tf.constant(value) for key, value in old.items()}
    seen, action = {"observation": tf.constant([[1.0]])}, tf.constant([[-1.0]])
    rollout = Rollout(seen, action, {}, {}, tf.zeros(1), old, tf.ones(1))
    expected = 0.25 * softplus(1) + 0.75 * softplus(-2) + softplus(-3) + 0.5 * softplus(-0.5)
    loss = by_hand(gradient_penalty=7).discriminator_loss(rollout)
    assert float(loss) == pytest.approx(expected + 7 * 1**2)


class Exit(gym.Env):
    """Action 1 ends the episode. It pays nothing, so only the demonstrations can teach."""

    observation_space, action_space = spaces.Box(0, 12, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.time]), 0.0, action == 1, self.time == 12, {}


@pytest.mark.parametrize("length", [2, 12])
def test_it_ends_when_the_expert_does(length):
    """A reward that is always positive would stay for ever, and a negative one leave at once."""
    data = played(Exit(), lambda seen: int(seen[0] == length - 1 < 11), 5)
    del data["rewards"]
    settings = {"collect_steps": 256, "batch_size": 64, "learning_rate": 2e-3, "gamma": 0.9}
    agent = GAIL.for_env(Exit, demonstrations=data, cloning_weight=0, seed=0, **settings)
    logs = fit(agent, Exit, epochs=2, steps_per_epoch=4000)
    assert logs["val_episode_length"][-1] == length
    assert logs["episode_length"][-1] == pytest.approx(length, rel=0.2)


def test_it_resumes_saves_and_exports(tmp_path):
    np.savez(tmp_path / "shown", **aiming(20))
    agent, _ = assert_resumes(
        lambda: small(Aim, GAIL, demonstrations=tmp_path / "shown.npz"), Aim, tmp_path / "run"
    )
    loaded, _ = check_round_trip(agent, tmp_path)
    assert fit(loaded)["updates"][-1] > agent.updates


def test_it_needs_whole_demonstrations():
    with pytest.raises(TfrlError, match="needs the setting `demonstrations`"):
        fit(small(Aim, GAIL))
    with pytest.raises(TfrlError, match="no episode boundaries, which GAIL needs"):
        fit(small(Aim, GAIL, demonstrations=aiming(5) | {"terminals": None}))
