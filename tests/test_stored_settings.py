"""What a run has stored beats today's preset, and no checkpoint takes an agent back in silence."""

import keras
import pytest
from helpers import fit, small
from probes import Aim, Point, same_weights
from test_resuming import a2c, assert_same_run, run, states

import tfrl
from tfrl import presets
from tfrl.agents import A2C, DDPG, SAC
from tfrl.callbacks import Checkpoint
from tfrl.checkpoints import archive


def change_preset(monkeypatch, **settings):
    for name, value in settings.items():
        monkeypatch.setitem(presets.table()["defaults"]["any"]["all"], name, value)


def rewrite(path, change):
    content = archive.read(path)
    change(content["state"])
    archive.write(path, content)


@pytest.mark.parametrize(("kind", "env"), [(A2C, Aim), (DDPG, Point), (SAC, Aim)])
def test_a_script_resumes_with_its_stored_settings(kind, env, tmp_path, monkeypatch):
    def make():
        agent = small(env, kind)
        if kind is SAC:
            agent.compile(critic_optimizer=keras.optimizers.SGD(0.01), jit_compile=False)
        return agent

    def predate(state):
        del state["terms"]["weight_decay"], state["settings"]["weight_decay"]

    for layer, section in [("untuned", "sac"), ("untuned_goals", "actor_critic")]:
        monkeypatch.delitem(presets.table()["defaults"][layer][section], "weight_decay")
    unbroken = run(make, env, tmp_path)
    states(tmp_path)[-1].unlink()
    rewrite(states(tmp_path)[-1], predate)
    change_preset(monkeypatch, weight_decay=0.5, average="weights", clip_rewards=True)
    assert make().hyperparameters.weight_decay == 0.5
    resumed = run(make, env, tmp_path)
    assert resumed[0].hyperparameters == unbroken[0].hyperparameters
    assert_same_run(unbroken, resumed)
    resumed[0].save(tmp_path / "agent.keras")
    assert same_weights(keras.saving.load_model(tmp_path / "agent.keras"), unbroken[0])


def test_what_the_user_changes_is_still_refused(tmp_path):
    def predate(state):
        del state["terms"]["weight_decay"], state["settings"]["weight_decay"]

    run(a2c(gamma=0.5), Aim, tmp_path, epochs=1)
    rewrite(states(tmp_path)[-1], predate)
    with pytest.raises(tfrl.TfrlError, match=r"gamma: 0\.5, then 0\.99"):
        run(a2c(), Aim, tmp_path)
    with pytest.raises(tfrl.TfrlError, match=r"weight_decay: 0\.0, then 0\.1"):
        run(a2c(gamma=0.5, weight_decay=0.1), Aim, tmp_path)


def test_a_checkpoint_takes_back_only_its_own_unsaved_steps(tmp_path):
    def fail(epoch, logs):
        if epoch == 1:
            raise ZeroDivisionError

    agent, failing = a2c()(), keras.callbacks.LambdaCallback(on_epoch_end=fail)
    with pytest.raises(ZeroDivisionError):
        fit(agent, epochs=2, callbacks=[failing, Checkpoint(tmp_path)])
    assert fit(agent, epochs=2, callbacks=[Checkpoint(tmp_path)])["env_steps"] == [30, 60]
    fit(agent)
    agent.save(tmp_path / "later.keras")
    for later in (agent, agent, keras.saving.load_model(tmp_path / "later.keras")):
        with pytest.raises(tfrl.TfrlError, match=r"90 steps.*back to 60"):
            fit(later, epochs=2, callbacks=[Checkpoint(tmp_path)])
        assert later.env_steps == 90


def test_two_checkpoints_are_refused(tmp_path):
    with pytest.raises(tfrl.TfrlError, match="2 Checkpoint callbacks"):
        fit(a2c()(), callbacks=[Checkpoint(tmp_path / "a"), Checkpoint(tmp_path / "b")])
    assert not list(tmp_path.iterdir())


def test_other_choices_for_speed_are_named(tmp_path):
    run(a2c(), Aim, tmp_path, epochs=1)
    rewrite(states(tmp_path)[-1], lambda state: state["choices"].update(xla_updates=True))
    with pytest.warns(tfrl.TfrlWarning, match="xla_updates: True, then False.*no longer bit-id"):
        run(a2c(), Aim, tmp_path, epochs=2)
