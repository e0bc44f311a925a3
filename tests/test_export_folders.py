"""What `export` and `publish` do to a folder that already holds something."""

import contextlib
import json
import os
import resource
import shlex
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, small
from model_server import Double
from probes import ROOT, UNIT

import tfrl
from tfrl import TfrlError
from tfrl.agents import DDPG, OptionCritic
from tfrl.export.saved_policy import SavedPolicy
from tfrl.serving import launch, model_config

RELEASED_CONFIG = """# Written by tfrl at each export. To keep your own changes, remove this line.
model_config_list {
  config { name: "m" base_path: "/models/m" model_platform: "tensorflow" }
}
"""


@pytest.fixture(scope="module")
def agent():
    return DDPG(UNIT, UNIT, seed=0, hidden_units=(4,))


@pytest.fixture(scope="module")
def published(agent, tmp_path_factory):
    return agent.publish(tmp_path_factory.mktemp("published") / "m").parent


@pytest.fixture
def folder(published, tmp_path):
    return shutil.copytree(published, tmp_path / "m")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextlib.contextmanager
def refused(message, folder):
    before = contents(folder)
    with pytest.raises(TfrlError, match=message):
        yield
    assert contents(folder) == before


def test_another_programs_model_is_left_alone(agent, tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path / "1"))
    with refused("not a tfrl export", tmp_path):
        agent.export(tmp_path / "1")
    with refused("tfrl did not export", tmp_path):
        agent.publish(tmp_path)


@pytest.mark.parametrize("name", ["NOTES.txt", "assets.extra/card.md", "variables/old", ".git"])
def test_a_users_file_inside_an_export_is_left_alone(agent, published, name, tmp_path):
    path = shutil.copytree(published / "1", tmp_path / "export")
    (path / name).write_text("mine")
    with refused(f"holds {name}, which tfrl did not write", tmp_path):
        agent.export(path)


def test_a_version_that_is_served_is_never_replaced(agent, folder, tmp_path):
    with refused(r"never reloads a version\. Use `publish", folder):
        agent.export(folder / "1")
    (folder / "models.config").rename(tmp_path / "models.config")  # As in savedmodels/.
    with refused("Use `publish", folder):
        agent.export(folder / "1")
    (tmp_path / "models.config").unlink()
    with pytest.warns(UserWarning, match="never reloads"):
        agent.export(folder / "1")
    assert sorted(path.name for path in folder.glob("[!.]*")) == [
        "1",
        "compose.yaml",
        "request.json",
    ]


def test_an_empty_version_is_noticed(agent, published, folder):
    with contextlib.closing(Double({"m": folder})) as server:
        tfrl.Client(server.address("rest", "m")).close()
        (folder / "2").mkdir()
        for call in (agent.publish, tfrl.callbacks.Publish):
            with refused("2 is named like a version but is empty", folder):
                call(folder)
        shutil.copytree(published / "1", folder / "3")
        with pytest.raises(tfrl.ServingError, match="not found"):
            tfrl.Client(server.address("rest", "m"), version=3)


@pytest.mark.parametrize(
    ("agent_class", "observations", "actions", "message"),
    [
        (DDPG, UNIT, spaces.Box(2, 5, (1,)), "action space"),
        (DDPG, UNIT, spaces.Box(-1, 1.000001, (1,)), "action space"),
        (DDPG, spaces.Box(-1, 1, (2,)), UNIT, "observation space"),
        (DDPG, spaces.Dict(observation=UNIT), UNIT, "observation space"),
        (OptionCritic, UNIT, UNIT, "takes the state"),
    ],
)
def test_other_spaces_are_not_published(agent_class, observations, actions, message, folder):
    (folder / "1").rename(folder / "001")
    with refused(message, folder):
        agent_class(observations, actions, hidden_units=(4,)).publish(folder)


def test_the_callback_refuses_other_spaces_before_any_training(folder):
    other = small()
    with refused("action space", folder):
        fit(other, callbacks=[tfrl.callbacks.Publish(folder)])
    assert other.env_steps == 0


def test_a_users_request_and_config_are_kept_and_the_commands_follow_them(agent, folder):
    config = folder / "models.config"
    edited = config.read_text().replace('"m"', '"arm"').replace("/models/m", "/srv/arm")
    config.write_text(edited)
    (folder / "request.json").write_text("mine")
    docker, curl, _ = map(shlex.split, launch.commands(agent.publish(folder)))
    assert (config.read_text(), (folder / "request.json").read_text()) == (edited, "mine")
    assert "--model_config_file=/srv/arm/models.config" in docker
    assert curl[-1].endswith("/models/arm:predict")
    assert set(json.loads(Path(curl[2][1:]).read_text())["inputs"]) == {"observation"}


def test_the_first_releases_config_is_updated_only_if_unedited(published, folder):
    config = folder / "models.config"
    edited = RELEASED_CONFIG.replace('"m"', '"arm"')
    for before, after in [
        (RELEASED_CONFIG, (published / "models.config").read_text()),
        (edited, edited),
    ]:
        config.write_text(before)
        model_config.write_config(folder)
        assert config.read_text() == after


@pytest.mark.parametrize("most_bytes", [100, 5000])  # Stops Python's write, and TensorFlow's.
def test_a_full_disk_is_named_and_nothing_is_lost(agent, folder, most_bytes, capfd):
    (folder / "1").rename(folder / "earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for call, path, message in [
        (agent.export, folder / "earlier", "The earlier export is kept"),
        (agent.publish, folder, "Nothing was published"),
    ]:
        with refused(f"Cannot write to .*: File too large. {message}", folder):
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
            try:
                call(path)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_an_interrupt_between_the_renames_keeps_the_earlier_export(agent, folder, monkeypatch):
    def rename(path, target):
        if path.name == target.name:
            raise KeyboardInterrupt
        return real_rename(path, target)

    real_rename, path = Path.rename, (folder / "1").rename(folder / "earlier")
    before = contents(folder)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        agent.export(path)
    assert contents(folder) == before


def test_any_path_works(agent, tmp_path):
    folder = tmp_path / "lr[0.1] *?\\%s" / os.fsdecode(b"caf\xe9")
    agent.export(folder / "1")
    for path in (folder / "1", agent.publish(folder)):
        assert SavedPolicy(path).act([0.3]) == pytest.approx(agent.act([0.3]), abs=1e-6)


def test_the_shipped_config_keeps_pinned_versions():
    text = (ROOT / "savedmodels" / "models.config").read_text()
    assert text.count("model_version_policy { all {} }") == text.count("base_path")
