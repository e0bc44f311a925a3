"""`info_keys`, from `fit` to the logs."""

import signal

import gymnasium as gym
import keras
import numpy as np
import pytest
from gymnasium import spaces
from helpers import fit, small

from tfrl import TfrlError
from tfrl.agents import DQN
from tfrl.callbacks import Checkpoint

KEYS = {"cost": "sum", "distance": "last", "speed": "mean", "crash": "sum"}


class Trip(gym.Env):
    """Four steps. An odd seed crashes, and only then reports it. `noise` makes costs differ."""

    observation_space = spaces.Box(0, 4, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, noise=0.0):
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.crashes = 0, seed % 2
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        info = {"cost": 0.5 + self.noise * self.np_random.random(), "speed": self.time}
        if ends := self.time == 4:
            info |= {"distance": 7} | ({"crash": True} if self.crashes else {})
        return np.float32([self.time]), float(ends and self.crashes), ends, False, info


def test_the_logs_have_each_measure():
    agent = small(Trip, DQN, num_envs=2, warmup_steps=200)
    history = fit(agent, Trip, steps_per_epoch=40, epochs=2, validation_episodes=6, info_keys=KEYS)
    scores = agent.evaluate(Trip, episodes=6, seed=0, info_keys=KEYS)
    for prefix in ("", "val_"):
        means = [history[f"{prefix}info_{key}"] for key in ("cost", "distance", "speed")]
        assert means == [[2, 2], [7, 7], [2.5, 2.5]]
        assert history[f"{prefix}info_crash"] == history[f"{prefix}episode_return"]
    assert 0 < scores["info_crash"] == scores["episode_return"] < 1
    assert not [key for key in fit(agent, Trip) if "info" in key]


def test_they_do_not_change_what_is_learned():
    first, second = small(Trip, DQN), small(Trip, DQN)
    fit(first, Trip, validation_episodes=0)
    fit(second, Trip, validation_episodes=0, info_keys=KEYS)
    assert first.updates > 0
    assert all(map(np.array_equal, first.get_weights(), second.get_weights(), strict=True))


def without_info():
    env = Trip()
    env.step = lambda action: (*Trip.step(env, action)[:4], {})
    return env


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        (Trip, {"info_keys": {"cots": "sum"}}, "Did you mean 'cost'"),
        (Trip(), {"info_keys": {"cots": "sum"}}, "Did you mean 'cost'"),
        (Trip, {"info_keys": KEYS, "validation_env": without_info}, "had no keys"),
        (Trip, {"info_keys": ["cost"]}, "how to reduce"),
    ],
)
def test_a_bad_key_is_refused_before_training(env, arguments, message):
    agent = small(Trip, DQN)
    with pytest.raises(TfrlError, match=message):
        fit(agent, env, **arguments)
    assert agent.env_steps == 0


def test_resuming_within_an_epoch_and_an_episode(tmp_path):
    def run(folder, *callbacks, keys=KEYS):
        given = [*callbacks, Checkpoint(tmp_path / folder)]
        agent = small(Trip, DQN, warmup_steps=100)
        history = fit(agent, lambda: Trip(1), epochs=2, callbacks=given, info_keys=keys)
        return {key: values for key, values in history.items() if "info" in key}

    def interrupt(batch, logs):
        if logs["env_steps"] > 41:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run("cut", keras.callbacks.LambdaCallback(on_train_batch_end=interrupt))
    with pytest.raises(TfrlError, match=r"info_keys\.speed"):
        run("cut", keys={"cost": "sum"})
    assert run("cut") == run("whole")


def test_keras_callbacks_can_monitor_a_measure():
    agent, stopping = small(Trip, DQN), keras.callbacks.EarlyStopping
    with pytest.raises(TfrlError, match="should rise or fall"):
        fit(agent, Trip, callbacks=[stopping("val_info_cost")], info_keys=KEYS)
    callbacks, length = [stopping("val_info_cost", mode="min")], {"steps_per_epoch": 4, "epochs": 4}
    assert fit(agent, Trip, callbacks=callbacks, info_keys=KEYS, **length)["env_steps"] == [4, 8]
