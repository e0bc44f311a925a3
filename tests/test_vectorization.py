"""Environments in threads and in processes, and Atari."""

import os
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from helpers import fit, python, small
from probes import Counter, Point, collect

import tfrl
from tfrl import TfrlError
from tfrl.agents import DQN


@pytest.mark.parametrize("mode", ["threads", "processes"])
def test_the_mode_changes_nothing(mode):
    length = 7
    runs = [collect(lambda: Point(length=length), 30, 3, one) for one in ("serial", mode)]
    np.testing.assert_equal(vars(runs[0][0]), vars(runs[1][0]))
    assert runs[0][1] == runs[1][1]


def test_training_and_validation_in_processes_leave_none_behind():
    before = set(psutil.Process().children())
    agent = small(Point, vectorization="processes", num_envs=3)
    history = fit(agent, Point, steps_per_epoch=120, validation_episodes=7)
    assert history["updates"][0] > 0
    assert history["val_episode_length"] == [20]
    agent.close()
    assert set(psutil.Process().children()) <= before


def test_a_script_needs_no_guard_and_its_environment_may_print():
    code = """
import gymnasium as gym, sys
sys.path.append(sys.argv[1])
from probes import Counter, collect
class Chatty(Counter):
    def step(self, action):
        print("stepping", flush=True)
        return super().step(action)
gym.register("Chatty-v0", Chatty)
print(len(collect("Chatty-v0", 5, 2, "processes")[0]), "tensorflow" in sys.modules)
"""
    assert python(code, os.path.dirname(__file__)) == "10 False"


def failing(how):
    class Failing(Counter):
        def step(self, action):
            if self.state[0] == 2 and how == "raises":
                raise KeyError("motor stalled")
            if self.state[0] == 2:
                if how == "forks and dies" and not os.fork():
                    time.sleep(20)
                os._exit(7)
            return super().step(action)

    return lambda: Failing(9)


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("raises", RuntimeError, "KeyError: 'motor stalled'"),
        ("dies", TfrlError, "died, with status 7"),
        ("forks and dies", TfrlError, "died, with status 7"),
    ],
)
def test_a_worker_that_fails_gives_an_error(how, error, message):
    started = time.monotonic()
    with pytest.raises(error, match=message):
        collect(failing(how), 5, 2, "processes")
    assert time.monotonic() - started < 18


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("how", "error"), [("raises", KeyError), ("dies", TfrlError)])
def test_an_async_vector_env_worker_that_fails_gives_an_error(how, error):
    factories = [lambda: Counter(9), failing(how)]
    with pytest.raises(error, match=r"motor stalled|died"):
        collect(lambda: AsyncVectorEnv(factories, context="spawn"), 5)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_gymnasiums_subprocesses_in_every_autoreset_mode(mode):
    def fresh():  # SAME_STEP itself keeps the array that it is given.
        return gym.wrappers.TransformObservation(Counter(3), np.copy, None)

    rows, _ = collect(lambda: AsyncVectorEnv([fresh] * 2, context="spawn", autoreset_mode=mode), 8)
    np.testing.assert_array_equal(
        rows.next_observation["observation"], rows.observation["observation"] + 1
    )
    assert rows.truncated.sum() == 4


@pytest.mark.parametrize(
    ("id", "sticky"),
    [
        ("ALE/Pong-v5", 0.25),
        ("PongNoFrameskip-v4", 0),
        ("ALE/AirRaid-v5", 0.25),  # Its screen is 250 pixels high, not 210.
        ("ALE/Backgammon-v5", 0.25),  # It has no action that does nothing.
    ],
)
def test_atari_is_preprocessed_and_skips_four_frames_in_either_spelling(id, sticky):
    env = tfrl.make_env(id)
    _, before = env.reset(seed=0)
    observation, *_, after = env.step(0)
    assert (observation.shape, observation.dtype) == ((4, 84, 84), np.uint8)
    assert observation.any()
    assert after["episode_frame_number"] - before["episode_frame_number"] == 4
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == sticky


def test_atari_scores_are_whole_games_and_only_learning_clips():
    id = "ALE/SpaceInvaders-v5"  # Three lives, and 5 to 30 points a hit.
    agent = DQN.for_env(id, seed=0, num_envs=1, buffer_size=2000, hidden_units=())
    history = agent.fit(id, steps=1200, validation_episodes=0, verbose=0).history
    assert history["episode_return"][0] >= 30
    assert history["episode_length"][0] > 250
    agent._run.learners[0].memory.sample(1, 1000)
    assert agent._run.learners[0].memory.sampled_rewards.max() == 1
    assert tfrl.make_env(id, obs_type="ram").observation_space.shape == (128,)
