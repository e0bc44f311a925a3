"""`agent.envs`: callbacks reach the training environments, and a resumed run repeats their work."""

import contextlib
import functools
import os
import signal
import threading

import gymnasium as gym
import keras
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from helpers import fit, small
from hypothesis import given
from hypothesis import strategies as st
from probes import same_weights

import tfrl
from tfrl.agents import A2C, A3C, DDPG
from tfrl.callbacks import Checkpoint
from tfrl.envs import attributes
from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access
from tfrl.envs.collector import Collector
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import open_envs


def hill():
    class Hill(gym.Env):
        """`start` matters at `reset`, and `slope` at each step. It works on one thread only."""

        observation_space, action_space = gym.spaces.Box(-1e6, 1e6, (1,)), gym.spaces.Box(-1, 1)

        def __init__(self):
            self.start, self.slope, self.thread = 0.0, 0.0, threading.get_ident()

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.height, self.left = self.start, self.np_random.integers(3, 8)
            return np.float32([self.height]), {}

        def step(self, action):
            self.height, self.left = self.height + self.slope, self.left - 1
            return np.float32([self.height]), self.slope, False, not self.left, {}

        def steepen(self, by):
            assert self.thread == threading.get_ident() or os.getpid() != PID
            self.slope += by

    env = gym.Wrapper(Hill())
    env.label = "outer"
    return gym.Wrapper(env)


PID = os.getpid()
hill.__qualname__ = "<locals>.hill"  # Sent by value, so that no subprocess imports TensorFlow.


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("agent_class", "settings", "vector"),
    [
        (DDPG, {"num_envs": 2, "overlap": True, "vectorization": "threads"}, None),
        (A2C, {"num_envs": 2, "vectorization": "processes"}, None),
        (A3C, {"num_envs": 1, "async_workers": 2}, None),
        (A2C, {}, SyncVectorEnv),
        (A2C, {}, AsyncVectorEnv),
    ],
)
def test_callbacks_reach_every_environment(agent_class, settings, vector):
    def change(batch, logs):
        if batch:
            return
        with pytest.raises(tfrl.TfrlError, match="Did you mean 'slope'"):
            agent.envs.set_attr("slop", 1)
        agent.envs.set_attr("slope", [1.0, 2.0])
        agent.envs.set_attr("label", "new")
        assert agent.envs.call("steepen", by=10) == (None, None)

    env = functools.partial(vector, [hill] * 2) if vector else hill
    with small(hill, agent_class, **settings) as agent:
        callback = keras.callbacks.LambdaCallback(on_train_batch_end=change)
        logs = fit(agent, env, epochs=2, steps_per_epoch=60, callbacks=[callback])
        assert agent.envs.get_attr("slope") == (11, 12)
        assert agent.envs.get_attr("label") == ("new", "new")
        assert 11 <= logs["episode_return"][1] / logs["episode_length"][1] <= 12
        with pytest.raises(tfrl.TfrlError, match="3 values for 2 environments"):
            agent.envs.set_attr("slope", [1, 2, 3])
        with pytest.raises(tfrl.TfrlError, match="would break the episodes"):
            agent.envs.call("reset")
    with pytest.raises(tfrl.TfrlError, match="no training environments"):
        agent.envs.get_attr("slope")


@contextlib.contextmanager
def collecting(env=hill):
    with contextlib.closing(open_envs(env, 3)) as group:
        layouts = ObservationLayout(group.observation_space), ActionLayout(group.action_space)
        yield Collector(group, *layouts, [0])


def test_a_native_vector_env_has_one_value_for_all():
    with collecting(lambda: gym.make_vec("CartPole-v1", 2)) as collector:
        collector.access(Access("set_attr", "gravity", (3.0, 3.0)))
        assert collector.access(Access("get_attr", "gravity")) == [3.0, 3.0]
        with pytest.raises(tfrl.TfrlError, match="one 'gravity' for all"):
            collector.access(Access("set_attr", "gravity", (3.0, 4.0)))


@given(st.lists(st.sampled_from(["step"] * 4 + ["start", "slope", "steepen", "abandon"])))
def test_a_restored_collector_is_where_the_first_was(events):
    with collecting() as first, collecting() as second, collecting() as third:
        for number, event in enumerate(["step"] * 2 + events):
            if event == "step":
                first.step(np.zeros((3, 1)))
            elif event == "abandon":
                first.abandon_episodes()
            elif event == "steepen":
                first.access(Access("call", event, (number,)))
            else:
                first.access(Access("set_attr", event, (number, -number, 0.5)))
        second.set_state(first.get_state())
        third.set_state(second.get_state())
        assert third.has_reproduced_episodes
        for name in ("start", "slope", "height"):
            assert third.access(Access("get_attr", name)) == first.access(Access("get_attr", name))


@pytest.mark.parametrize(
    "change", [Access("set_attr", "label", (print,) * 3), Access("call", "steepen", (1,))]
)
def test_what_a_checkpoint_cannot_hold_is_named_on_resuming(change, monkeypatch):
    monkeypatch.setattr(attributes, "MAX_CHANGES", 4)
    with collecting() as first, collecting() as second:
        for value in range(20):
            first.access(Access("set_attr", "start", (value,) * 3))
            first.access(change)
        with pytest.warns(tfrl.TfrlWarning, match=f"done to {change.name} through"):
            second.set_state(first.get_state())
        assert len(first.changes.changes) <= 4
        assert second.access(Access("get_attr", "start")) == [19] * 3


class Curriculum(keras.callbacks.Callback):
    def __init__(self, interrupt_at=None):
        super().__init__()
        self.interrupt_at = interrupt_at

    def on_train_begin(self, logs=None):
        self.model.envs.set_attr("start", 1.0)

    def on_epoch_begin(self, epoch, logs=None):
        self.model.envs.call("steepen", 1.0)

    def on_train_batch_end(self, batch, logs=None):
        self.model.envs.set_attr("start", float(self.model.env_steps))
        if self.interrupt_at and self.model.env_steps >= self.interrupt_at:
            signal.raise_signal(signal.SIGINT)


def test_a_curriculum_resumes_exactly(tmp_path):
    whole, cut, resumed = (small(hill, A2C, num_envs=2, collect_steps=4) for _ in range(3))
    length = {"epochs": 3, "steps_per_epoch": 24}
    fit(whole, hill, callbacks=[Curriculum()], **length)
    with pytest.raises(KeyboardInterrupt):
        fit(cut, hill, callbacks=[Curriculum(32), Checkpoint(tmp_path)], **length)
    fit(resumed, hill, callbacks=[Curriculum(), Checkpoint(tmp_path)], **length)
    assert 24 < cut.env_steps < 48
    assert resumed.envs.get_attr("slope") == (3, 3)
    assert same_weights(whole, resumed)


def test_ctrl_c_without_a_checkpoint_waits_for_the_round_and_fit_goes_on():
    def interrupt(batch, logs):
        if batch == 1:
            signal.raise_signal(signal.SIGINT)
        begun.append(batch)

    agent, begun = small(hill, A2C, num_envs=1, collect_steps=4), []
    callback = keras.callbacks.LambdaCallback(on_train_batch_begin=interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(agent, hill, steps=100, callbacks=[callback])
    assert (begun, agent.env_steps, agent.updates) == ([0, 1], 5, 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    fit(agent, hill, steps=8)
    assert agent.env_steps == 13
    assert agent.updates >= 3
