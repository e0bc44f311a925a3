"""Keras's own callbacks."""

import csv
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import fit, small
from keras import callbacks
from probes import Aim, Counter, same_weights

from tfrl import TfrlError
from tfrl.agents import SAC

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")


def test_early_stopping_restores_the_best_weights_but_not_the_counters():
    agent, weights = small(Counter), []  # The return is 3 in every epoch.
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: weights.append(agent.get_weights()))
    stop = callbacks.EarlyStopping("val_episode_return", patience=2, restore_best_weights=True)
    assert fit(agent, Counter, epochs=9, callbacks=[watch, stop])["env_steps"] == [30, 60, 90]
    assert all(map(np.array_equal, weights[0], agent.get_weights(), strict=True))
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


def test_terminate_on_nan_lets_fit_return_and_nothing_broken_is_stored(tmp_path):
    def spoil(epoch, logs):
        agent.set_weights(
            [w * np.nan if epoch and w.shape == (16, 1) else w for w in agent.get_weights()]
        )

    agent = small(overlap=False)
    agent.compile(jit_compile=True)
    saver = callbacks.ModelCheckpoint(tmp_path / "agent.keras")
    used = [callbacks.LambdaCallback(on_epoch_begin=spoil), callbacks.TerminateOnNaN(), saver]
    with pytest.warns(UserWarning, match="At step 40, the loss became nan"):
        assert fit(agent, epochs=3, callbacks=used)["env_steps"] == [30]
    assert keras.saving.load_model(tmp_path / "agent.keras").env_steps == 30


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


def test_a_schedule_sets_the_rate_until_a_callback_or_compile_takes_over(tmp_path):
    agent = small(Counter, learning_rate={"start": 0.01, "end": 0.0, "steps": 100})
    fit(agent, Counter)
    agent.save(tmp_path / "agent.keras")
    assert float(agent.optimizer.learning_rate) == pytest.approx(0.007)
    fit(agent, Counter, callbacks=[callbacks.LearningRateScheduler(lambda _: 0.5)])
    assert float(agent.optimizer.learning_rate) == 0.5

    loaded = keras.saving.load_model(tmp_path / "agent.keras")
    loaded.compile(actor_optimizer=keras.optimizers.SGD(0.01), jit_compile=False)
    fit(loaded, Counter, steps=10)
    rates = [float(one.learning_rate) for one in loaded.optimizer.optimizers]
    assert rates == pytest.approx([0.006, 0.01])
