"""Files that earlier releases wrote must open whole. Never regenerate one: add another."""

import json
import shutil
import zipfile

import keras
import numpy as np
import pytest
import stored_cases
from first_release_noise import first_release_noise
from helpers import fit, python
from logged import read_episodes
from probes import ROOT, Counter, Point, layouts
from test_replay import stacked

from tfrl import TfrlError, presets
from tfrl.agents import PPO, SAC, TD3
from tfrl.callbacks import Checkpoint
from tfrl.cli import main
from tfrl.export.saved_policy import SavedPolicy

STORED = ROOT / "tests" / "stored"
CHECKPOINTS = {
    "hindsight": (TD3, Point),
    "frames": (SAC, lambda: stacked(7)),
    "rollouts": (PPO, Point),
}


@pytest.mark.parametrize("imports", ["keras, tfrl", "tfrl, tensorflow, keras"])
def test_importing_tfrl_is_enough_for_load_model(imports):
    code = f"import sys, {imports}; print(type(keras.saving.load_model(sys.argv[1])).__name__)"
    assert python(code, STORED / "ddpg-1.keras") == "DDPG"


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.keras")))
def test_stored_agents_open_whole(name):
    expected = json.loads((STORED / "expected.json").read_text())
    agent = keras.saving.load_model(STORED / f"{name}.keras")
    np.testing.assert_allclose(
        agent.act(expected["observation"]), expected[name]["action"], atol=1e-5
    )
    if "value" in expected[name]:
        value = agent.predict_value([expected["observation"]])
        assert value == pytest.approx(expected[name]["value"], abs=1e-4)
    counters = [agent.env_steps, agent.updates, int(agent.optimizer.iterations)]
    assert counters == expected[name]["counters"]


def test_a_stored_export_opens():
    expected = json.loads((STORED / "expected.json").read_text())
    policy = SavedPolicy(STORED / "export-1")
    action = policy.act(expected["observation"])
    np.testing.assert_allclose(action, expected["ddpg-1"]["action"], atol=1e-5)


def test_a_file_from_a_newer_version_is_refused(tmp_path):
    with (
        zipfile.ZipFile(STORED / "ddpg-1.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 1', b'"format_version": 9')
            )
    with pytest.raises(TfrlError, match=r"format version 9.*Upgrade"):
        keras.saving.load_model(tmp_path / "new.keras")


def resumed(name, folder):
    """The summed size of the weights, and the history, after a second epoch."""
    kind, env = CHECKPOINTS[name]
    stored = json.loads((STORED / "checkpoints-1" / "settings.json").read_text())[name]
    agent = kind(env().observation_space, env().action_space, seed=0, **stored)
    agent.compile(jit_compile=False)
    stopper = keras.callbacks.EarlyStopping("val_episode_return", patience=5)
    history = fit(agent, env, epochs=2, steps_per_epoch=45, callbacks=[stopper, Checkpoint(folder)])
    return [
        sum(np.abs(x).sum() for x in agent.get_weights()),
        *history["loss"],
        *history["updates"],
    ]


@pytest.mark.parametrize("name", CHECKPOINTS)
@first_release_noise()
def test_stored_checkpoints_go_on_as_they_would_have(name, tmp_path):
    shutil.copytree(STORED / "checkpoints-1" / name, tmp_path / name)
    expected = json.loads((STORED / "checkpoints-1" / "expected.json").read_text())[name]
    assert resumed(name, tmp_path / name) == pytest.approx(expected, rel=1e-3)


# The copies of Sampler share one space, whose draws then depend on the order of the threads.
THREADS = pytest.param(
    "a3c-threads", marks=pytest.mark.filterwarnings("ignore:The environment did")
)


@pytest.mark.parametrize("name", [THREADS if x == "a3c-threads" else x for x in stored_cases.CASES])
@first_release_noise()
def test_every_stored_variable_is_loaded_and_resumed(name, tmp_path):
    folder = shutil.copytree(STORED / "cases-1" / name, tmp_path / name)
    agent = keras.saving.load_model(folder / "agent.keras")
    stored_cases.check_saved(agent, name)
    if name == "sac-workers":  # test_workers.py resumes it.
        return
    agent = stored_cases.trained(stored_cases.made(name), name, folder / "checkpoints", epochs=1)
    stored_cases.check_saved(agent, name)
    agent = stored_cases.trained(stored_cases.made(name), name, folder / "checkpoints", epochs=2)
    if name == "a3c-threads":  # The order of its updates is left to chance.
        assert 64 <= agent.env_steps <= 68
    else:
        stored_cases.check_resumed(agent, name)


def test_a_stored_run_trains_on_without_what_its_preset_has_gained(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(presets.table()["defaults"]["any"]["all"], "normalize_images", True)
    run = shutil.copytree(STORED / "run-1", tmp_path / "run")
    before = (run / "progress.csv").read_text()
    assert main(["train", "--resume", f"--out={run}", "--steps=128"]) == 0
    assert "Epoch 2/2: 128 steps" in capsys.readouterr().out
    assert (run / "progress.csv").read_text().startswith(before)
    agent = keras.saving.load_model(run / "agent.keras")
    assert (agent.updates, agent.hyperparameters.normalize_images) == (2, False)


def test_a_stored_recording_opens():
    (episode,) = read_episodes(str(STORED / "recording-1"), *layouts(Counter()))
    assert episode.next_observation["observation"].ravel().tolist() == [1, 2, 3]
    assert episode.action.ravel().tolist() == [0.5] * 3
    assert [info["is_success"] for info in episode.info] == [False, False, True]
