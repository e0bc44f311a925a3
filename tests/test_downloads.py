"""A file alone never causes an import. The user's own runs need no flag."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import keras
import pytest
from helpers import fit
from probes import ROOT
from test_run_directory import QUICK, tfrl

from tfrl.callbacks import Video

MODULE = """
import gymnasium as gym
open("imported", "w").close()
gym.register("Plant-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=5)
"""


def forget():
    """As a new process would start."""
    sys.modules.pop("plant", None)
    gym.registry.pop("Plant-v0", None)
    sys.path[:] = [one for one in sys.path if not Path(one, "plant.py").exists()]
    Path("imported").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """The user's project with a run in it, and a download that looks just the same."""
    root = tmp_path_factory.mktemp("places")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(root / "state"))
        (root / "own").mkdir()
        (root / "own" / "plant.py").write_text(MODULE)
        patch.chdir(root / "own")
        flags = "--out run --steps 32 --env-arg max_episode_steps=7"
        assert tfrl("train plant:Plant-v0", flags, QUICK) == 0
        forget()
        shutil.copytree(root / "own", root / "download")
        yield root


@pytest.fixture
def download(places, monkeypatch):
    monkeypatch.chdir(places / "download")
    yield
    forget()


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("evaluate run", "--env"),
        ("play run/best.keras --video a.gif", "--env"),
        ("record run/savedmodel --out data", "--env"),
        ("train --resume --out run", "tfrl train"),
        ("train --config run/config.yaml", "tfrl train"),
        ("train --config run/config.yaml --seeds 1 2", "tfrl train"),
    ],
)
def test_a_download_is_refused_with_the_flag(command, flag, download, capsys):
    assert tfrl(command) == 2
    assert f"{flag} plant:Plant-v0" in capsys.readouterr().err
    assert not Path("imported").exists()


def test_a_downloaded_checkpoint_causes_no_import_either(download, tmp_path):
    shutil.copytree("run", tmp_path / "run", ignore=shutil.ignore_patterns("config.yaml"))
    assert tfrl(f"train --resume --out {tmp_path / 'run'}") == 2
    assert not Path("imported").exists()


def test_naming_the_module_keeps_the_stored_arguments(download, capsys):
    assert tfrl("evaluate run --env plant:Plant-v0 --episodes 2 --json") == 0
    assert json.loads(capsys.readouterr().out)["episode_length"] == 7
    forget()
    assert tfrl("evaluate run") == 2


@pytest.mark.parametrize("command", ["evaluate run/best.keras", "train --resume --out run"])
def test_the_users_own_run_needs_no_flag(command, places, download, monkeypatch):
    monkeypatch.chdir(places / "own")
    assert tfrl(command) == 0
    assert Path("imported").exists()


def test_video_renders_the_environment_of_fit_and_not_of_the_file(download, tmp_path):
    agent = keras.saving.load_model("run/best.keras")
    fit(agent, "CartPole-v1", callbacks=[Video(tmp_path / "a.gif")])
    assert not Path("imported").exists()


def test_keras_imports_no_module_that_a_file_names(download, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(".")
    with (
        zipfile.ZipFile("run/best.keras") as old,
        zipfile.ZipFile(tmp_path / "a.keras", "w") as new,
    ):
        for name in old.namelist():
            data = old.read(name).replace(b'"keras.optimizers"', b'"plant"')
            assert name != "config.json" or b'"module": "plant"' in data
            new.writestr(name, data)
    assert tfrl(f"evaluate {tmp_path / 'a.keras'} --env CartPole-v1") == 2
    assert not Path("imported").exists()


def test_no_optional_import_finds_a_file_in_the_current_directory(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "run-1", tmp_path / "run")
    for name in ("jax", "torch", "pandas", "yaml", "ale_py", "keras_hub", "optree"):
        (tmp_path / f"{name}.py").write_text(MODULE)
    command = [sys.executable, "-m", "tfrl", "evaluate", "run", "--episodes", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert not (tmp_path / "imported").exists()
