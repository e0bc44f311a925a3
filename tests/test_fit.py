"""The loop: counting, carrying on, validating, reporting, and Keras's own callbacks."""

import csv
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.vector import SyncVectorEnv
from keras import callbacks

from probes import SMALL, Aim, Counter, Point, Sampler, same_weights
from tfrl import TfrlError
from tfrl.agents import DDPG, SAC

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")


def small(env=Aim, agent_class=DDPG, **settings):
    agent = agent_class.for_env(env, **{"seed": 0, **SMALL, **settings})
    agent.compile(jit_compile=False)
    return agent


def fit(agent, env=Aim, **arguments):
    defaults = {"steps_per_epoch": 30, "validation_episodes": 2, "verbose": 0}
    return agent.fit(env, **defaults | arguments).history


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("ratio", [0.05, 0.25, 2])
def test_steps_and_updates_are_exact(overlap, ratio):
    history = fit(small(overlap=overlap, updates_per_step=ratio), epochs=3, steps_per_epoch=60)
    assert history["env_steps"] == [60, 120, 180]
    assert history["updates"] == [(steps - 20) * ratio for steps in (60, 120, 180)]


def test_several_environments_are_exact_to_one_vector_step():
    agent = small()
    assert fit(agent, epochs=3, steps_per_epoch=10, num_envs=4)["env_steps"] == [12, 20, 32]
    assert fit(agent, steps=70, num_envs=1)["env_steps"] == [62, 92, 102]
    assert fit(agent, epochs=5, initial_epoch=3, num_envs=1)["env_steps"] == [132, 162]
    assert agent.history.epoch == [3, 4]


@pytest.mark.parametrize("overlap", [False, True])
def test_epochs_validation_and_calls_do_not_change_the_outcome(overlap):
    whole, split = (small(Point, SAC, overlap=overlap) for _ in range(2))
    fit(whole, Point, steps_per_epoch=120, validation_episodes=0)
    fit(split, Point, epochs=3, steps_per_epoch=15)
    split.evaluate(Point, episodes=2)
    split.act(Point().reset()[0], deterministic=False)
    fit(split, Point, epochs=3, steps_per_epoch=25)
    assert same_weights(whole, split)
    assert split._steps.function.experimental_get_tracing_count() == 1


def test_with_overlap_the_policy_that_collects_lags_by_one_round():
    env, seen = Counter(length=1), []
    agent = small(env, overlap=True, noise_std=0, normalize_observations=False)
    env.step = lambda action, step=env.step: seen.append(action[0]) or step(action)
    policies = []
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: policies.append(agent.act([0])[0]))
    fit(agent, env, epochs=7, steps_per_epoch=10, callbacks=[watch])
    assert len(set(policies)) > 4
    np.testing.assert_allclose(seen[20::10], policies[:5], atol=1e-6)


def test_hindsight_waits_for_a_whole_episode():
    env = functools.partial(Point, length=50)
    history = fit(small(env, warmup_steps=10), env, epochs=5, steps_per_epoch=10)
    assert history["updates"] == [0, 0, 0, 0, 5]


def test_a_loaded_agent_refills_its_memory_with_its_own_policy(tmp_path):
    agent = small(Sampler, noise_std=0)
    fit(agent, Sampler, steps=40)
    agent.save(tmp_path / "agent.keras")
    loaded, env = keras.saving.load_model(tmp_path / "agent.keras"), Sampler()
    history = fit(loaded, env, epochs=2, steps_per_epoch=20)
    assert (history["env_steps"], history["updates"]) == ([60, 80], [20, 40])
    assert np.std(env.actions[:20]) < 0.1  # Random actions would give 0.58.


def test_log_keys_are_the_same_in_every_epoch_and_batches_in_warm_up_have_no_loss():
    has_loss = []
    watch = callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: has_loss.append("loss" in logs)
    )
    history = fit(
        small(Point, overlap=False), Point, epochs=4, steps_per_epoch=10, callbacks=[watch]
    )
    assert has_loss == [False, False, True, True]
    assert {len(values) for values in history.values()} == {4}
    scores = {"episode_return", "episode_length", "success_rate"}
    shared = {"loss", "env_steps", "updates", "steps_per_second"}
    assert scores | shared | {f"val_{key}" for key in scores} <= set(history)


def test_training_and_validation_scores_are_apart():
    history = fit(small(Counter), Counter, validation_env=lambda: Counter(7))
    assert (history["episode_return"], history["val_episode_return"]) == ([3], [7])


def test_a_live_instance_is_not_validated_and_a_vector_env_trains():
    env = SyncVectorEnv([Point] * 2)
    history = fit(small(env), env, steps=100)
    assert history["updates"][-1] > 0
    assert not any(key.startswith("val_") for key in history)
    assert not env.closed


def test_evaluate_changes_nothing():
    agent = small(Point)
    fit(agent, Point)
    before = agent.get_weights()
    scores = agent.evaluate(Point, episodes=3, seed=1)
    assert scores == agent.evaluate(Point, episodes=3, seed=1)
    assert set(scores) == {"episode_return", "episode_return_std", "episode_length", "success_rate"}
    assert all(map(np.array_equal, before, agent.get_weights()))
    assert agent.env_steps == 30


def test_an_error_in_the_environment_comes_through_and_training_can_go_on():
    class Breaks(Counter):
        calls = 0

        def step(self, action):
            Breaks.calls += 1
            if Breaks.calls == 45:
                raise RuntimeError("motor stalled")
            return super().step(action)

    agent = small(Breaks)
    with pytest.raises(RuntimeError, match="motor stalled"):
        fit(agent, Breaks, steps=100, validation_episodes=0)
    assert fit(agent, Breaks, steps=20)["env_steps"] == [64]
    assert len(agent._learner.memory) == 64


@pytest.mark.parametrize("verbose", [1, 2])
def test_progress_shows_speed_time_left_and_success(verbose, capsys):
    fit(small(Point), Point, epochs=2, verbose=verbose)
    out = capsys.readouterr().out
    assert all(text in out for text in ("Epoch 2/2", "steps/s", " left", "| validation", "success"))
    assert ("%|" in out) == (verbose == 1)


def test_compile_takes_optimizers_and_a_saved_agent_keeps_them(tmp_path):
    agent, actor = small(agent_class=SAC), keras.optimizers.SGD(0.0)
    agent.compile("rmsprop", actor_optimizer=actor, run_eagerly=True)
    before = agent.policy.actor.get_weights()
    fit(agent)
    assert int(actor.iterations) == 10
    assert all(map(np.array_equal, before, agent.policy.actor.get_weights()))
    agent.compile(jit_compile=False)
    agent.save(tmp_path / "agent.keras")
    loaded = keras.saving.load_model(tmp_path / "agent.keras").optimizer.optimizers
    kinds = [(type(one).__name__, int(one.iterations)) for one in loaded]
    assert kinds == [("RMSprop", 10), ("SGD", 10), ("RMSprop", 10)]


def test_early_stopping_restores_the_best_weights_but_not_the_counters():
    agent, weights = small(Counter), []  # The return is 3 in every epoch.
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: weights.append(agent.get_weights()))
    stop = callbacks.EarlyStopping("val_episode_return", patience=2, restore_best_weights=True)
    assert fit(agent, Counter, epochs=9, callbacks=[watch, stop])["env_steps"] == [30, 60, 90]
    assert all(map(np.array_equal, weights[0], agent.get_weights()))
    assert (agent.env_steps, agent.updates) == (90, 70)


def test_model_checkpoint_is_not_stuck_on_the_nan_of_a_warm_up_epoch(tmp_path):
    agent = small()
    checkpoints = [
        callbacks.ModelCheckpoint(tmp_path / "best.keras", "loss", save_best_only=True),
        callbacks.ModelCheckpoint(tmp_path / "{epoch}.weights.h5", save_weights_only=True),
    ]
    history = fit(agent, epochs=4, steps_per_epoch=20, callbacks=checkpoints)
    best = keras.saving.load_model(tmp_path / "best.keras")
    assert np.isnan(history["loss"][0])
    assert best.env_steps == history["env_steps"][np.nanargmin(history["loss"])]
    agent.load_weights(tmp_path / f"{best.env_steps // 20}.weights.h5")
    assert same_weights(agent, best)
    agent.load_weights(tmp_path / "1.weights.h5")
    assert agent.env_steps == 80


def test_tensorboard(tmp_path):
    board = callbacks.TensorBoard(tmp_path, histogram_freq=1)
    history = fit(small(), epochs=2, callbacks=[board])
    for folder, key in [("train", "episode_return"), ("validation", "val_episode_return")]:
        (file,) = (tmp_path / folder).glob("events.*")
        events = tf.compat.v1.train.summary_iterator(str(file))
        values = [v for e in events for v in e.summary.value if v.tag == "epoch_episode_return"]
        assert [tf.make_ndarray(v.tensor) for v in values] == pytest.approx(history[key])


def test_csv_logger_has_the_loss_although_the_first_epoch_had_none(tmp_path):
    history = fit(
        small(), epochs=2, steps_per_epoch=20, callbacks=[callbacks.CSVLogger(tmp_path / "log.csv")]
    )
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert set(rows[0]) == {"epoch", *history}
    assert float(rows[1]["loss"]) == history["loss"][1]


def test_learning_rate_scheduler_reaches_the_compiled_update():
    agent, weights = small(normalize_observations=False), []
    agent.compile(jit_compile=True)
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: weights.append(agent.act([0.5])))
    schedule = callbacks.LearningRateScheduler(lambda epoch: [0.01, 0.0, 0.01][epoch])
    fit(agent, epochs=3, callbacks=[schedule, watch])
    assert np.array_equal(weights[0], weights[1])
    assert not np.array_equal(weights[1], weights[2])


def test_reduce_lr_on_plateau_lowers_every_rate():
    agent = small(Counter, SAC, learning_rate=0.01)
    reduce = callbacks.ReduceLROnPlateau("val_episode_return", factor=0.5, patience=1)
    fit(agent, Counter, epochs=3, callbacks=[reduce])
    rates = [float(one.learning_rate) for one in agent.optimizer.optimizers]
    assert rates == pytest.approx([0.0025] * 3)


def test_terminate_on_nan():
    env = Counter(reward=np.nan)
    agent = small(env, overlap=False, clip_targets=True)
    agent.compile(jit_compile=True)
    history = fit(agent, env, epochs=3, steps_per_epoch=100, callbacks=[callbacks.TerminateOnNaN()])
    assert history["env_steps"] == [30]


def test_backup_and_restore_carries_on_from_its_epoch(tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    backup = functools.partial(callbacks.BackupAndRestore, str(tmp_path / "backup"))
    with pytest.raises(KeyboardInterrupt):
        fit(small(), epochs=4, callbacks=[backup(), callbacks.LambdaCallback(on_epoch_begin=crash)])
    assert fit(small(), epochs=4, callbacks=[backup()])["env_steps"] == [90, 120]


def test_a_monitor_that_is_never_logged_is_refused():
    with pytest.raises(TfrlError, match=r"'val_loss'.*val_episode_return"):
        fit(small(), callbacks=[callbacks.EarlyStopping()])
    with pytest.raises(TfrlError, match="does not validate"):
        fit(small(), Aim(), callbacks=[callbacks.EarlyStopping("val_episode_return")])
