"""Environments that can be open once, that fail or hang, and closing an agent."""

import functools
import gc
import itertools
import threading
import time
import warnings
import weakref

import keras
import psutil
import pytest
from helpers import fit, small
from probes import Counter, collect

from tfrl import TfrlError, TfrlWarning
from tfrl.agents import A2C, A3C, DDPG
from tfrl.callbacks import Checkpoint
from tfrl.envs import watchdog
from tfrl.envs.opening import open_for_evaluation
from tfrl.errors import is_from_environment


def rig(most):
    """An environment of which at most `most` can be open, and the set of those that are."""
    opened = set()

    class Rig(Counter):
        def __init__(self):
            if len(opened) == most:
                raise OSError("in use")
            super().__init__(4)
            opened.add(self)

        def close(self):
            opened.remove(self)

    return Rig, opened


def test_scoring_opens_no_more_than_training_had():
    sizes = [open_for_evaluation(Counter, 10, count).size for count in (None, 1, 3, 16)]
    assert sizes == [1, 1, 3, 5]
    assert open_for_evaluation("CartPole-v1", 10, 1).size == 5
    env, _ = rig(2)
    agent = small(env, A2C, num_envs=8)
    assert fit(agent, env, num_envs=1, steps_per_epoch=8)["val_episode_return"] == [4]
    assert agent.evaluate(env, episodes=7)["episode_return"] == 4
    assert agent.export_metadata()["num_envs"] == 1


@pytest.mark.parametrize("kind", [A2C, DDPG])
def test_a_rig_that_opens_once_is_trained_validated_and_evaluated(kind):
    env, opened = rig(1)
    with small(env, kind) as agent:
        for _ in range(2):
            with pytest.warns(TfrlWarning, match="takes turns"):
                logs = fit(agent, env, epochs=2, steps_per_epoch=15)
            assert logs["episode_return"] == logs["val_episode_return"] == [4, 4]
            assert agent.evaluate(env, episodes=3)["episode_return"] == 4
        assert agent.updates
    assert not opened


def test_evaluating_in_the_training_instance_never_cuts_into_an_episode():
    one = Counter(4)
    agent, env = small(Counter, A2C), lambda: one
    for _ in range(2):
        assert fit(agent, env, steps_per_epoch=6, validation_episodes=0)["episode_length"] == [4]
        agent.evaluate(env, episodes=1)
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: agent.evaluate(one))
    with pytest.raises(TfrlError, match="of its own"):
        fit(agent, one, callbacks=[callback])


def breaking(at, error=BrokenPipeError):
    calls = itertools.count(1)

    class Breaking(Counter):
        def step(self, action):
            if next(calls) == at:
                raise error("the simulator has gone")
            return super().step(action)

    return Breaking


@pytest.mark.parametrize(
    ("kind", "settings", "at"),
    [
        (DDPG, {}, 48),
        (DDPG, {"overlap": True}, 48),
        (DDPG, {}, 33),  # In the first validation.
        (A2C, {"num_envs": 2, "vectorization": "threads"}, 48),
        (A3C, {"async_workers": 2}, 48),
    ],
)
def test_an_environments_error_keeps_the_steps_up_to_it(tmp_path, kind, settings, at):
    def run(env, *callbacks):
        agents.append(small(Counter, kind, **settings))
        return fit(agents[-1], env, epochs=2, callbacks=[*callbacks, Checkpoint(tmp_path)])

    agents, begun = [], []
    with pytest.raises(BrokenPipeError, match="has gone") as caught:
        run(breaking(at))
    steps, notes = agents[0].env_steps, " ".join(caught.value.__notes__)
    assert steps == 30 if at == 33 else steps > 30
    assert is_from_environment(caught.value)
    assert caught.traceback[-1].name == "step"
    assert all(x in notes for x in ("`step` of environment", f"at step {steps}.", "resume"))

    watch = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: begun.append(agents[-1].env_steps)
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*did not repeat")
        logs = run(Counter, watch)
    assert begun[0] == steps
    assert logs["episode_return"] == [3, 3]


def test_an_environment_that_fails_to_close_does_not_hide_its_first_error():
    class Dead(breaking(5, ConnectionResetError)):
        def close(self):
            raise BrokenPipeError

    agent = small(Counter, A2C)
    with pytest.warns(TfrlWarning, match="`close`"), pytest.raises(ConnectionResetError):
        fit(agent, Dead, validation_episodes=0)
    assert fit(agent, Counter, steps_per_epoch=6)["env_steps"] == [10]


def test_a_step_that_hangs_is_warned_of_with_its_place(monkeypatch):
    monkeypatch.setattr(watchdog, "HANG_SECONDS", 1)
    monkeypatch.setattr("tfrl.envs.opening.usable_cores", lambda: 2)

    def hanging(numbers):
        class Hanging(Counter):
            def __init__(self):
                super().__init__()
                self.seconds = 4 * next(numbers)

            def step(self, action):
                time.sleep(self.seconds)
                return super().step(action)

        return Hanging

    cases = [([1], 1, "serial"), ([0, 1], 2, "threads"), ([0, 1], 1, "processes")]
    threads = [
        threading.Thread(target=functools.partial(collect, hanging(iter(numbers)), 1, count, mode))
        for numbers, count, mode in cases
    ]
    with warnings.catch_warnings(record=True, action="always", category=TfrlWarning) as said:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    texts = sorted(text for one in said if (text := str(one.message)).startswith("`step`"))
    assert [text.split(" has")[0][:23] for text in texts[1:]] == [
        f"`step` of environment {number}" for number in (0, 1)
    ]
    assert texts[0].startswith("`step` in process")
    assert all(text.endswith("time.sleep(self.seconds)") for text in texts[1:])


def test_close_frees_processes_and_the_replay_and_leaves_the_agent_usable(tmp_path):
    before, checkpoint = set(psutil.Process().children()), Checkpoint(tmp_path)
    with small(Counter, vectorization="processes") as agent:
        fit(agent, Counter, validation_episodes=0, callbacks=[checkpoint])
        memory, action = weakref.ref(agent._run.learners[0].memory), agent.act([1.0])
        assert set(psutil.Process().children()) - before
    gc.collect()
    assert memory() is None
    assert set(psutil.Process().children()) <= before
    assert agent.act([1.0]) == action
    agent.close()
    updates = agent.updates
    assert fit(agent, Counter(), steps_per_epoch=40)["updates"][0] > updates
    closer = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: agent.close())
    with pytest.raises(TfrlError, match="stop_training"):
        fit(agent, Counter(), callbacks=[closer])
