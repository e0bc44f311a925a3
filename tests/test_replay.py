"""The replay buffer: n-step returns, priorities, shared frames, and memory use."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import briefly_trained
from hypothesis import given
from hypothesis import strategies as st
from probes import Counter, Point, Sampler, collect, image

import tfrl
from tfrl import TfrlError
from tfrl.agents import DDPG, DQN
from tfrl.envs.layout import ObservationLayout
from tfrl.memory import storage
from tfrl.memory.priorities import Priorities
from tfrl.memory.replay import MemorySettings, Replay


def replay(space=Counter.observation_space, **settings):
    settings = MemorySettings(**{"gamma": 0.9, "buffer_size": 1000, **settings})
    return Replay(ObservationLayout(space), 1, settings, np.random.default_rng(0))


def sampled(memory, size=500):
    batch = memory.sample(1, size)
    states = batch.observation["observation"], batch.next_observation["observation"]
    return [np.squeeze(column) for column in (*states, batch.reward, batch.discount)]


@pytest.mark.parametrize(("terminates", "discount"), [(False, 0.9), (True, 0)])
def test_the_real_last_state_and_its_discount(terminates, discount):
    memory = replay(buffer_size=7)
    memory.add(collect(Counter(3, terminates), 20)[0])
    now, after, _, discounts = sampled(memory)
    assert (len(memory), after.max()) == (7, 3)
    np.testing.assert_array_equal(after, now + 1)
    np.testing.assert_allclose(discounts, np.where(after == 3, discount, 0.9))


@pytest.mark.parametrize(("terminates", "target"), [(False, 5.95), (True, 1.9)])
def test_three_steps_in_an_episode_of_two(terminates, target):
    memory = replay(n_step=3)
    memory.add(collect(Counter(2, terminates), 6)[0])
    now, after, reward, discount = sampled(memory)
    assert set(after) == {2}
    np.testing.assert_allclose((reward + discount * 5)[now == 0], target, rtol=1e-6)


@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    n=st.integers(2, 5),
    capacity=st.integers(2, 60),
    round_size=st.integers(1, 20),
)
def test_n_step_returns_across_environments_rounds_and_overflow(lengths, n, capacity, round_size):
    """Environment i pays i + 1 at each step, so a row shows which one each reward came from."""
    envs = (Counter(length, i % 2 == 1, i + 1) for i, length in enumerate(lengths))
    rows, _ = collect(lambda: next(envs), 30, len(lengths))
    rows.action[:, 0] = np.arange(len(rows))
    memory = replay(n_step=n, buffer_size=capacity)
    for start in range(0, len(rows), round_size):
        memory.add(rows[start : start + round_size])
    batch = memory.sample(1, 50)
    for i, row in enumerate(batch.action[0, :, 0].astype(int)):
        env, now = rows.env[row], int(rows.observation["observation"][row, 0])
        steps = min(n, lengths[env] - now, 30 - row // len(lengths))
        assert batch.next_observation["observation"][0, i, 0] == now + steps
        assert batch.reward[0, i] == pytest.approx((env + 1) * (1 - 0.9**steps) / 0.1)
        is_terminal = env % 2 == 1 and now + steps == lengths[env]
        assert batch.discount[0, i] == pytest.approx(0 if is_terminal else 0.9**steps)


@pytest.mark.parametrize(("recency", "share"), [(0, 0.25), (1, 0.5), (3, 0.5**0.5)])
def test_recency_favours_the_newest_quarter_and_leaves_no_row_out(recency, share):
    memory = replay(buffer_size=40, recency=recency)
    memory.add(collect(Counter(1000), 100)[0])
    now = sampled(memory, 20_000)[0]
    assert set(now) == set(range(60, 100))
    assert np.mean(now >= 90) == pytest.approx(share, abs=0.01)


def test_an_abandoned_episode_is_not_joined_to_the_next():
    memory = replay(n_step=3)
    for _ in range(2):
        memory.add(collect(Counter(9), 2)[0])
        memory.end_episodes()
    assert set(sampled(memory)[1]) == {2}


def test_rewards_are_clipped_one_by_one():
    memory = replay(n_step=2, clip_rewards=True)
    memory.add(collect(Counter(2, reward=30), 2)[0])
    assert sorted(set(sampled(memory)[2])) == pytest.approx([1, 1.9])


@given(st.integers(1, 3000), st.integers(0, 99))
def test_priorities_are_sampled_in_proportion(capacity, seed):
    rng, priorities = np.random.default_rng(seed), Priorities(capacity, exponent=0.5)
    slots = rng.choice(capacity, min(capacity, 4), replace=False)
    priorities.add(slots)
    priorities.update(slots, -(np.arange(1.0, len(slots) + 1) ** 2))
    counts = np.bincount(priorities.sample(4000, rng)[0], minlength=capacity)
    weights = np.arange(1, len(slots) + 1)
    assert counts[slots].sum() == 4000
    np.testing.assert_allclose(counts[slots] / 4000, weights / weights.sum(), atol=0.04)


def test_weights_undo_the_priorities_and_a_new_row_gets_the_highest():
    memory, rows = replay(prioritized=True, priority_exponent=1), collect(Counter(9), 3)[0]
    memory.add(rows[:2])
    memory.update_priorities(np.where(sampled(memory)[0] == 0, 1.0, 4.0))
    memory.add(rows[2:])
    batch = memory.sample(1, 9000, importance_exponent=0.5)
    state = batch.observation["observation"].ravel().astype(int)
    np.testing.assert_allclose(np.bincount(state) / 9000, [1 / 9, 4 / 9, 4 / 9], atol=0.02)
    np.testing.assert_allclose(batch.weight[0], np.where(state == 0, 1, 0.5), rtol=1e-5)


class Frames(Counter):
    """No two frames are the same. Each starts with its state."""

    def __init__(self, length, shape=(12, 10)):
        super().__init__(length)
        self.observation_space = image(*shape)

    def frame(self):
        frame = self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8)
        frame.flat[0] = self.state[0]
        return frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.frame(), {}

    def step(self, action):
        outcome = super().step(action)
        return self.frame(), *outcome[1:]


def stacked(length, axis=0, shape=(12, 10)):
    env = gym.wrappers.FrameStackObservation(Frames(length, shape), 4)
    space = image(*np.moveaxis(env.observation_space.low, 0, axis).shape)
    return gym.wrappers.TransformObservation(env, lambda x: np.moveaxis(x, 0, axis), space)


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize(
    ("env", "frame_bytes"),
    [
        (lambda: stacked(3), 120),
        (lambda: stacked(3, axis=-1), 120),
        (lambda: stacked(3, shape=(12, 10, 3)), 360),
        (lambda: Frames(3, (12, 10, 3)), 360),
        (lambda: Frames(3, (3, 12, 10)), 360),
    ],
)
def test_each_frame_is_stored_once_and_comes_back_whole(env, frame_bytes, on_disk, tmp_path):
    rows, _ = collect(env, 150, count=2)
    rows.action[:, 0] = np.arange(len(rows))
    directory = str(tmp_path) if on_disk else None
    memory = replay(env().observation_space, buffer_size=90, buffer_directory=directory)
    for start in range(0, len(rows), 4):
        memory.add(rows[start : start + 4])
    batch = memory.sample(1, 500)
    chosen = rows[batch.action[0, :, 0].astype(int)]  # State 3 is among them, never a reset's 0.
    np.testing.assert_equal({k: x[0] for k, x in batch.observation.items()}, chosen.observation)
    np.testing.assert_equal(
        {k: x[0] for k, x in batch.next_observation.items()}, chosen.next_observation
    )
    assert memory.nbytes < 90 * 50 + (120 + 16) * frame_bytes  # 30 episodes of 4 frames.
    assert not list(tmp_path.iterdir())


def test_a_million_atari_steps_take_under_seven_and_a_half_gigabytes():
    env = tfrl.make_env("ALE/Pong-v5")
    memory = replay(env.observation_space)
    memory.add(collect(env, 500)[0])
    assert 5000 < memory.nbytes / 500 < 7200


def test_a_buffer_that_cannot_fit_is_refused_before_any_step(monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "free_memory", lambda: 4 * 10**9)
    agent = DQN.for_env("ALE/Pong-v5", buffer_size=10**6, hidden_units=())
    with pytest.raises(TfrlError, match=r"needs 7\.1 GB.*4\.0 GB free.*below 4.*buffer_directory"):
        agent.fit("ALE/Pong-v5", verbose=0)
    assert agent.env_steps == 0
    with pytest.raises(TfrlError, match=r"needs 786,4\d\d\.\d GB"):
        replay(image(512, 512, 3), buffer_size=10**9, buffer_directory=str(tmp_path))


def test_channels_that_turn_out_to_be_no_stack_are_found_early(monkeypatch):
    monkeypatch.setattr(storage, "free_memory", lambda: 3 * 10**7)
    memory = replay(image(4, 12, 10), buffer_size=10**5)
    with pytest.raises(TfrlError, match="buffer_size below"):
        memory.add(collect(Sampler(image(4, 12, 10)), 1000)[0])


class Camera(gym.ObservationWrapper):
    """Point, seen through a 128 x 128 camera. Only the goals stay numbers."""

    def __init__(self):
        super().__init__(Point(length=10))
        self.observation_space = spaces.Dict(
            {**self.env.observation_space, "observation": image(128, 128, 3)}
        )

    def observation(self, observation):
        picture = np.zeros((128, 128, 3), np.uint8)
        x, y = ((observation["observation"] + 1) * 60).astype(int)
        picture[x : x + 8, y : y + 8] = 255
        return observation | {"observation": picture}


def test_hindsight_with_a_camera():
    agent = briefly_trained(DDPG, Camera, steps=40, buffer_size=100, prioritized=True)
    memory = agent._run.learners[0].memory
    assert agent.updates > 0
    assert memory.nbytes < 45 * 128 * 128 * 3
    seen = memory.sample(1, 20).observation
    for picture, position in zip(seen["observation"][0], seen["achieved_goal"][0], strict=True):
        assert picture[tuple(((position + 1) * 60).astype(int) + 4)].all()
