"""`tfrl train --init` and `tfrl.warm_start`."""

import csv
import shutil
from pathlib import Path
from unittest import mock

import gymnasium as gym
import keras
import numpy as np
import pytest
import yaml
from gymnasium import spaces
from helpers import small
from probes import ROOT, UNIT, Quiz, Sampler, image, same_weights

import tfrl
from tfrl.agents import DQN, PPO, SAC
from tfrl.cli import main
from tfrl.runs.fine_tuning.spaces import refuse_other_spaces

STATES = np.linspace(-1, 1, 9, dtype=np.float32)[:, None]


class Dial(gym.Env):
    """One step, in which the best action is 0.5 x + offset."""

    observation_space = UNIT
    played = []  # noqa: RUF012  Each step's miss from 0.5 x, over all instances.

    def __init__(self, offset=0.0, pay=1.0, limit=1.0):
        self.offset, self.pay = offset, pay
        self.action_space = spaces.Box(-limit, limit, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        self.played.append(miss := float(action[0] - self.x[0] / 2))
        return self.x, -self.pay * (miss - self.offset) ** 2, True, False, {}


gym.register("Dial-v0", Dial)


def train(*flags):
    with mock.patch("tfrl.runs.best_export.export_best", return_value=None):  # It takes seconds.
        return main(["train", *map(str, flags)])


def error(agent, offset):
    return np.abs(agent.predict(STATES) - STATES / 2 - offset).mean()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "source"
    settings = {"hidden_units": [32], "batch_size": 32, "warmup_steps": 100, "collect_steps": 20}
    settings |= {"xla": False, "learning_rate": 5e-3, "noise_std": 0.15, "random_actions": 0.0}
    settings |= {"steps": 600, "steps_per_epoch": 300, "env_args": {"pay": 2.0}}
    (config := folder.with_name("config.yaml")).write_text(yaml.safe_dump(settings))
    assert train("Dial-v0", "--agent", "ddpg", "--config", config, "--out", folder) == 0
    return folder


def test_a_run_starts_as_the_old_policy_learns_the_new_task_and_resumes(source, tmp_path, capsys):
    old = keras.saving.load_model(source / "best.keras")
    assert error(old, 0.0) < 0.1
    copy = Path(shutil.copytree(source, tmp_path / "copy"))
    flags = ["--init", copy, "--env-arg", "offset=0.3", "--set", "gamma=0.9"]
    Dial.played.clear()
    assert train(*flags, "--steps", 300, "--out", tmp_path / "cut") == 0
    assert np.abs(Dial.played[:110]).max() < 0.6  # Random actions would miss by up to 1.5.
    validation = float(capsys.readouterr().out.split("validates at episode_return ")[1].split()[0])
    assert validation == pytest.approx(-2 * 0.3**2, abs=0.1)
    assert train(*flags, "--out", tmp_path / "whole") == 0
    shutil.rmtree(copy)
    assert train(*flags, "--steps", 600, "--out", tmp_path / "cut", "--resume") == 0

    whole, cut = (keras.saving.load_model(tmp_path / x / "agent.keras") for x in ("whole", "cut"))
    assert same_weights(whole, cut)
    assert error(whole, 0.3) < 0.1
    assert whole.provenance.env.args == {"pay": 2.0, "offset": 0.3}
    changed = {"gamma": 0.9, "extend_horizon": False}
    assert dict(whole.hyperparameters) == dict(old.hyperparameters) | changed
    rows = csv.DictReader((tmp_path / "whole" / "progress.csv").read_text().splitlines())
    assert [(row["env_steps"], row["updates"]) for row in rows] == [("300", "200"), ("600", "500")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("Pendulum-v1", "observation space had the shape (1,), and has (3,)"),
        ("--env-arg limit=2", "bounds -1 to 1 at index [0], and has -2 to 2"),
        ("--agent sac", "holds a DDPG, whose weights do not fit SAC"),
        ("--set hidden_units=64", "hidden_units: [32], then [64]"),
        ("--set activation=tanh", "activation: 'relu', then 'tanh'"),
    ],
)
def test_what_does_not_fit_is_refused(flags, message, source, tmp_path, capsys):
    assert train(*flags.split(), "--init", source, "--out", tmp_path / "new") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_other_sources_are_refused(source, tmp_path, capsys):
    (tmp_path / "cut.keras").write_bytes((source / "best.keras").read_bytes()[:999])
    for path, message in (
        (tmp_path / "cut.keras", "is damaged"),
        (ROOT / "savedmodels" / "FetchPush-v4", "is an export"),
        (tmp_path / "none", "does not exist"),
    ):
        assert train("Dial-v0", "--init", path, "--out", tmp_path / "new") == 2
        assert message in capsys.readouterr().err
    assert train("--init", source, "--out", source, "--resume") == 2
    assert "did not start from --init" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ({"a": UNIT, "b": UNIT}, {"a": UNIT, "c": UNIT}, r"\['b'\] is missing; .*\['c'\] is new"),
        (spaces.Discrete(3), spaces.Discrete(4), r"was Discrete\(3\), and is Discrete\(4\)"),
        (UNIT, {"a": UNIT}, "was Box.*, and is Dict"),
        ({"a": UNIT}, UNIT, "was Dict.*, and is Box"),
        (UNIT, spaces.Box(-1, 1, (1,), np.int64), "dtype float32, and has int64"),
        (image(9, 9, 3), spaces.Box(0, 1, (9, 9, 3), np.uint8), "bounds 0 to 255"),
    ],
)
def test_how_spaces_differ(old, new, message):
    old, new = (spaces.Dict(one) if isinstance(one, dict) else one for one in (old, new))
    with pytest.raises(tfrl.TfrlError, match=message):
        refuse_other_spaces((old, UNIT), (new, UNIT), "it")
    refuse_other_spaces((UNIT, UNIT), (spaces.Box(-9, 9, (1,)), UNIT), "it")


def test_rewards_in_other_units(source):
    old = keras.saving.load_model(source / "best.keras")
    kept = tfrl.warm_start(old, Dial, seed=1)
    assert same_weights(kept, old)
    assert (kept.env_steps, kept.updates) == (0, 0)
    assert [int(x.iterations) for x in kept.optimizer.optimizers] == [0, 0]

    def task():
        return Dial(offset=0.3, pay=1e-4)

    agent = tfrl.warm_start(source, task, seed=1, reset_reward_scale=True)
    np.testing.assert_array_equal(agent.predict(STATES), old.predict(STATES))
    agent.fit(task, steps=600, validation_episodes=0, verbose=0)
    assert error(agent, 0.3) < 0.1


@pytest.mark.parametrize(
    ("kind", "overrides"),
    [(SAC, {"temperature": 0.1}), (DQN, {"gamma": 0.5}), (PPO, {"learning_rate": 1e-5})],
)
def test_overrides_that_leave_the_policy_as_it_is(kind, overrides, tmp_path):
    def task():
        return Quiz(is_discrete=kind is DQN)

    name = "critic_network" if kind is DQN else "actor_network"
    old = small(task, kind, **{name: keras.Sequential([keras.layers.Dense(5, "tanh")])})
    rng = np.random.default_rng(0)
    for weight in old.trainable_weights:
        weight.assign(rng.normal(size=weight.shape))
    new = tfrl.warm_start(old, task, **overrides)
    assert same_weights(new.policy, old.policy)
    assert not set(map(id, new.weights)) & set(map(id, old.weights))
    assert dict(new.hyperparameters).items() >= overrides.items()
    with pytest.raises(tfrl.TfrlError, match="The task's spaces differ"):
        tfrl.warm_start(old, lambda: Sampler(UNIT, UNIT))
