"""`tfrl check`, and what a run says when it goes wrong."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import fit, small
from keras import callbacks
from probes import Aim, Counter, Point

from tfrl import TfrlError, TfrlWarning
from tfrl.agents import A2C, DDPG
from tfrl.callbacks import Checkpoint
from tfrl.cli import main
from tfrl.envs.checking import examine
from tfrl.training.health import Diagnostics


class Changed(Point):
    """From its 35th step on, `change` alters what `step` returns."""

    def __init__(self, change):
        super().__init__()
        self.change, self.steps = change, 0

    def step(self, action):
        self.steps += 1
        observation, reward, *rest = super().step(action)
        return *(
            self.change(observation, reward) if self.steps >= 35 else (observation, reward)
        ), *rest


def nan_goal(observation, reward):
    return observation | {"desired_goal": np.array([0, np.nan])}, reward


class Unseeded(Point):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class Stuck(Point):
    def step(self, action):
        return super().step(0 * action)


class Narrow(Aim):
    observation_space = gym.spaces.Box(0, 1, (1,))


class Unbatched(Point):
    def distance(self, achieved, desired):
        return np.linalg.norm(achieved - desired)


@pytest.mark.parametrize(
    ("env", "level", "topic", "words"),
    [
        (Narrow, "problem", "Values", "'observation' is outside Box(0.0, 1.0"),
        (Narrow, "note", "Time limit", "a good policy's might not"),
        (lambda: Changed(nan_goal), "problem", "Values", "'desired_goal' holds NaN"),
        (lambda: Changed(lambda x, reward: (x, 5.0)), "problem", "Goals", "gave the reward 5"),
        (lambda: Changed(lambda x, reward: 1 / 0), "problem", "Stepping", "ZeroDivisionError"),
        (Counter, "note", "Arrays", "share one array"),
        (lambda: Counter(length=1e9), "problem", "Time limit", "No episode ended"),
        (Unseeded, "problem", "Seeding", "super().reset(seed=seed)"),
        (Unseeded, "note", "Gymnasium's checks", "AssertionError"),
        (Stuck, "note", "Goals", "never moved"),
        (Unbatched, "note", "Goals", "row by row"),
    ],
)
def test_check_finds(env, level, topic, words):
    assert any(one[:2] == (level, topic) and words in one.text for one in examine(env))


def test_check_passes_a_sound_environment_and_fails_a_faulty_one(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert main(["check", "CartPole-v1"]) == 0
    report = capsys.readouterr().out
    assert {line.split()[0] for line in report.splitlines()[:-2]} == {"ok"}
    assert "100,000 steps takes about 0.00 GB, at 45 bytes" in report
    assert "dqn" in report
    assert "sac" not in report
    spec = gym.envs.registration.EnvSpec("Narrow-v0", Narrow)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert main(["check", spec.id]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (nan_goal, r"At step 35, the environment gave nan in 'desired_goal', at index \[1\]"),
        (lambda x, reward: (x, -np.inf), "At step 35, the environment gave -inf in the reward"),
        (lambda x, reward: (x, 1e30), r"At step 40, the loss became inf \(in loss, critic_loss"),
    ],
)
def test_what_is_not_finite_stops_the_run_before_it_is_stored(change, message, tmp_path):
    agent = small(Point, A2C, hidden_units=(), normalize_rewards=False)
    with pytest.raises(TfrlError, match=message):
        fit(agent, Changed(change), epochs=2, callbacks=[Checkpoint(tmp_path)])
    assert [path.name for path in tmp_path.glob("*/state-*")] == ["state-000001.npz"]


def test_weights_that_the_last_update_broke_are_not_stored(tmp_path):
    agent = small(Aim, A2C, hidden_units=())
    spoiler = callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: agent.policy.log_std.assign([0, np.inf])
    )
    with pytest.raises(TfrlError, match="log_std' stopped being finite"):
        fit(agent, steps_per_epoch=10, callbacks=[spoiler, Checkpoint(tmp_path)])
    assert not list(tmp_path.glob("*/state-*"))


def test_goals_that_never_move_get_one_warning():
    env = Stuck(length=1)
    with pytest.warns(TfrlWarning, match="achieved_goal has never") as caught:
        fit(small(env, warmup_steps=480), env, steps_per_epoch=500)
    assert len(caught) == 1


def test_exploding_values_get_one_warning():
    agent = small(Aim, DDPG, tau=1e-9, clip_targets=False)
    agent.critics.heads[0].bias.assign([1e5])
    with pytest.warns(TfrlWarning, match="values are exploding") as caught:
        fit(agent, epochs=3)
    assert len(caught) == 1
    sound = Diagnostics(0.99, "", list)
    sound.observe_rewards(np.array([-2000.0]))
    sound.after_epoch({"q_value": -1e5})  # A warning here would be an error.
