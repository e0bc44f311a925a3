"""A resumed run must be the unbroken run, bit for bit."""

import functools
import os
import resource
import shutil
import signal

import gymnasium as gym
import keras
import numpy as np
import pytest
from helpers import fit, serves, small
from keras import callbacks
from probes import Aim, Bits, Point, same_weights

import tfrl
from tfrl.agents import A2C, A3C, DDPG, DQN, PPO, SAC, TD3
from tfrl.callbacks import Checkpoint
from tfrl.checkpoints import archive
from tfrl.files import lock_directory
from tfrl.settings import differences


def run(make, env, folder, extra=(), **arguments):
    agent = make()
    arguments = {"epochs": 3, "steps_per_epoch": 33, "validation_episodes": 0} | arguments
    history = fit(agent, env, **arguments, callbacks=[Checkpoint(folder), *extra])
    del history["steps_per_second"]
    return agent, history


def assert_same_run(a, b):
    assert same_weights(a[0], b[0])
    assert all(map(np.array_equal, a[0].optimizer.variables, b[0].optimizer.variables, strict=True))
    np.testing.assert_equal(a[1], b[1])


def states(folder):
    return sorted(folder.glob("*/state-*"))


def assert_resumes(make, env, folder, extra=list, **arguments):
    """The run is whole; then its last checkpoint is taken away, and it is run again."""
    unbroken = run(make, env, folder, extra(), **arguments)
    states(folder)[-1].unlink()
    epochs = []
    counter = callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epochs.append(epoch))
    assert_same_run(unbroken, run(make, env, folder, [*extra(), counter], **arguments))
    assert len(epochs) == 1
    assert unbroken[1]["updates"][-1] > unbroken[1]["updates"][-2]
    return unbroken


def a2c(**settings):
    return lambda: small(Aim, A2C, **{"hidden_units": ()} | settings)


def test_every_agent(agent_class, tmp_path):
    """In mid-episode and mid-round, with a replay that has wrapped around."""
    env = "CartPole-v1" if serves(agent_class) != "bounded Box" else "Pendulum-v1"
    env = functools.partial(gym.make, env, max_episode_steps=13)
    settings = {"num_envs": 2, "learning_rate": {"start": 1e-2, "end": 1e-3, "steps": 100}}
    if "prioritized" in agent_class.Hyperparameters.model_fields:
        settings |= {"prioritized": True, "n_step": 3, "buffer_size": 50, "random_hold": 0.5}
    if agent_class is A3C:
        settings["async_workers"] = 1
    assert_resumes(lambda: small(env, agent_class, **settings), env, tmp_path)


SHORT_PONG = functools.partial(tfrl.make_env, "ALE/Pong-v5", max_episode_steps=120)


@pytest.mark.parametrize(
    ("env", "agent_class", "settings"),
    [
        ("Hopper-v5", PPO, {"num_envs": 2, "vectorization": "processes"}),
        ("Swimmer-v5", SAC, {"n_step": 3, "longest_noise_hold": 16, "random_actions": 0.0}),
        ("FetchPush-v4", TD3, {"noise": "ornstein_uhlenbeck", "collect_steps": 5}),
        (Bits, DQN, {"buffer_size": 40, "n_step": 2}),
        (SHORT_PONG, DQN, {"buffer_size": 40, "batch_size": 2, "collect_steps": 8}),
    ],
    ids=["MuJoCo", "held noise", "Fetch", "goals that end episodes", "Atari"],
)
def test_each_kind_of_environment(env, agent_class, settings, tmp_path):
    assert_resumes(lambda: small(env, agent_class, **settings), env, tmp_path)


class Tally(callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.count = 0

    def on_epoch_end(self, epoch, logs=None):
        self.count += 1
        logs["tally"] = logs["worse"] = self.count

    def get_state(self):
        return {"count": self.count}

    def set_state(self, state):
        self.count = state["count"]


@pytest.mark.parametrize("append", [False, True])
def test_callbacks_go_on_and_a_run_that_stopped_early_stays_finished(append, tmp_path):
    def extra():
        watch = {"monitor": "worse", "mode": "min"}
        return [
            Tally(),
            callbacks.EarlyStopping(**watch, patience=4, restore_best_weights=True),
            callbacks.ReduceLROnPlateau(**watch, patience=2),
            callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras", **watch, save_best_only=True),
            callbacks.CSVLogger(tmp_path / "log.csv", append=append),
        ]

    whole = assert_resumes(a2c(), Aim, tmp_path, extra, epochs=9)
    assert whole[1]["tally"] == [1, 2, 3, 4, 5]
    assert_same_run(whole, run(a2c(), Aim, tmp_path, extra(), epochs=20))
    (best,) = tmp_path.glob("*.keras")
    assert same_weights(keras.saving.load_model(best), whole[0])
    rows = (tmp_path / "log.csv").read_text().splitlines()
    assert [row.split(",")[0] for row in rows] == ["epoch", "0", "1", "2", "3", "4"]


def test_more_steps_train_on_and_a_drawn_seed_is_kept(tmp_path):
    for steps in (25, 25, 30, 80):
        agent, history = run(a2c(seed=None), Aim, tmp_path / "a", epochs=None, steps=steps)
    assert history["env_steps"] == [25, 30, 33, 66, 80]
    unbroken = run(a2c(seed=agent.seed), Aim, tmp_path / "b", epochs=None, steps=80)
    assert same_weights(agent, unbroken[0])
    assert len(states(tmp_path / "a")) == 2


class Signalling(Point):
    def __init__(self, countdown, number):
        super().__init__()
        self.countdown, self.number = countdown, number

    def step(self, action):
        if self.countdown and self.countdown.pop():
            os.kill(os.getpid(), self.number)
        return super().step(action)


def test_a_signal_saves_in_mid_round_and_in_validation(tmp_path):
    countdown, number = [], [signal.SIGINT]
    halving = callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    arguments = {"validation_episodes": 1, "extra": [halving]}

    def attempt(folder):
        return run(
            lambda: small(Point), lambda: Signalling(countdown, number[0]), folder, **arguments
        )

    unbroken = attempt(tmp_path / "unbroken")
    countdown += [True] + [False] * 36  # The first epoch has 33 steps.
    with pytest.raises(KeyboardInterrupt):
        attempt(tmp_path)
    number[0] = signal.SIGTERM
    countdown += [True] + [False] * 46
    with pytest.raises(SystemExit, match="143"):
        attempt(tmp_path)
    saved = archive.read(states(tmp_path)[-1])["state"]
    assert (saved["env_steps"], saved["position"]["epoch"]) == (47, 1)
    assert_same_run(unbroken, attempt(tmp_path))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


class Unrepeatable(Point):
    def reset(self, *, seed=None, options=None):
        return super().reset()


@pytest.mark.parametrize("env", [Unrepeatable, lambda: gym.vector.SyncVectorEnv([Point])])
def test_an_environment_that_does_not_repeat_goes_on_afresh_and_says_so(env, tmp_path):
    run(lambda: small(env), env, tmp_path, epochs=1)
    with pytest.warns(tfrl.TfrlWarning, match="goes on from fresh episodes"):
        agent, history = run(lambda: small(env), env, tmp_path, epochs=2, steps_per_epoch=33)
    assert history["env_steps"] == [33, 66]
    assert history["episode_length"] == [20, 20]
    assert len(agent._run.learners[0].memory) == 33 + 20


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


def test_damage_costs_an_epoch_and_is_never_trained_on(tmp_path):
    make, whole = lambda: small(Aim, DDPG, hidden_units=()), tmp_path / "whole"
    unbroken = run(make, Aim, whole)
    damages = [
        lambda folder: flip_a_bit(states(folder)[-1]),
        lambda folder: os.truncate(max(folder.glob("*/rows-*")), 100),
    ]
    for number, damage in enumerate(damages):
        folder = shutil.copytree(whole, tmp_path / str(number))
        damage(folder)
        with pytest.warns(tfrl.TfrlWarning, match="is damaged.*from the checkpoint before"):
            assert_same_run(unbroken, run(make, Aim, folder))
    min(whole.glob("*/rows-*")).unlink()
    with pytest.raises(tfrl.TfrlError, match=r"No checkpoint .* can be used.*rows-0"):
        run(make, Aim, whole)
    assert len(states(whole)) == 2


def test_what_cannot_go_on_is_refused_by_name(tmp_path, monkeypatch):
    run(a2c(), Aim, tmp_path, epochs=1)
    for make, arguments, message in [
        (a2c(gamma=0.5), {}, "gamma: 0.99, then 0.5"),
        (a2c(seed=1), {}, "seed: 0, then 1"),
        (a2c(), {"steps_per_epoch": 5}, "steps_per_epoch: 33, then 5"),
        (lambda: small(Aim, PPO), {}, "agent: 'A2C', then 'PPO'"),
    ]:
        with pytest.raises(tfrl.TfrlError, match=message):
            run(make, Aim, tmp_path, **arguments)
    with lock_directory(tmp_path / "worker-0"), pytest.raises(tfrl.TfrlError, match="Another run"):
        run(a2c(), Aim, tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 9)
        archive.write(tmp_path / "worker-0" / "state-000002.npz", {})
    with pytest.raises(tfrl.TfrlError, match=r"state-000002\.npz has format version 9"):
        run(a2c(), Aim, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, {"added": 1}, []),
        ({"group": {"kept": 1}}, {"group": {"kept": 1, "added": 0}}, []),
        ({"group": {"kept": 1}}, {"group": {"kept": 2, "added": 0}}, ["group.kept: 1, then 2"]),
        ({"group": None}, {"group": {"kept": 1}}, ["group: None, then {'kept': 1}"]),
        ({"env_args": {}}, {"env_args": {"g": 3}}, ["env_args.g: None, then 3"]),
        ({"env_args": {"a": {"b": 3}}}, {"env_args": {"a": {}}}, ["env_args.a.b: 3, then None"]),
    ],
)
def test_a_later_releases_setting_is_no_change_but_another_env_arg_is(old, new, expected):
    assert differences(old, new) == expected


def test_a_write_that_fails_leaves_the_last_checkpoint(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(epoch, logs):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]) if epoch else limits)

    try:
        with pytest.raises(tfrl.TfrlError, match=r"could not be written.*earlier one is intact"):
            run(a2c(), Aim, tmp_path, [callbacks.LambdaCallback(on_epoch_end=fill_disk)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name for path in tmp_path.glob("*/*")} == {".lock", "state-000001.npz"}
    assert run(a2c(), Aim, tmp_path)[1]["env_steps"] == [33, 66, 99]


def test_a_directory_that_is_moved_or_emptied_leaves_no_broken_checkpoint(tmp_path):
    def at_second_epoch(act):
        return [callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epoch == 1 and act())]

    make, first, moved = lambda: small(hidden_units=()), tmp_path / "first", tmp_path / "moved"
    with pytest.raises(tfrl.TfrlError, match="first was moved"):
        run(make, Aim, first, at_second_epoch(lambda: first.rename(moved)))
    assert not first.exists()
    whole = run(make, Aim, moved, at_second_epoch(min(moved.glob("*/rows-*")).unlink))
    assert whole[1]["env_steps"] == [33, 66, 99]
    assert_same_run(whole, run(make, Aim, moved))


def test_rows_are_written_once_and_dropped_when_no_checkpoint_needs_them(tmp_path):
    seen = set()
    note = callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: seen.update(tmp_path.glob("*/rows-*"))
    )
    run(
        lambda: small(buffer_size=40, warmup_steps=999),
        Aim,
        tmp_path,
        [note],
        epochs=6,
        steps_per_epoch=20,
    )

    def starts(paths):
        return sorted(int(path.name.split("-")[1]) for path in paths)

    assert starts(seen) == [0, 20, 40, 60, 80]
    assert starts(tmp_path.glob("*/rows-*")) == [60, 80, 100]
