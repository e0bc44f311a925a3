"""Wrappers by name and `module:function`, from Python and through a run's whole life."""

import json
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import keras
import pytest
import yaml
from helpers import fit, small

import tfrl
from tfrl.cli import main
from tfrl.envs.making import EnvRecipe
from tfrl.envs.trust import check_env_id
from tfrl.envs.wrappers import merge_wrappers

LIMIT, TOKEN = "gymnasium.wrappers.TimeLimit", "s3cr3t-Value"
TASK = """
import gymnasium as gym
import numpy as np

class Line(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, False, {}

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)

def make(render_mode=None):
    env = Line()
    env.render_mode = render_mode
    return env

def erase():
    open("erased", "w").close()
"""
WRAPPERS = f"""
import gymnasium as gym
open("imported", "w").close()

class Bonus(gym.RewardWrapper):
    def __init__(self, env, amount=1, api_token=None):
        super().__init__(env)
        assert api_token == {TOKEN!r}
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount
"""
CONFIG = f"""
wrappers:
  - {LIMIT}:
      max_episode_steps: 4
  - gymnasium.wrappers.FrameStackObservation: {{stack_size: 3}}
"""
TRAIN = (
    "train line_task:make --config c.yaml --agent a2c --out run --set hidden_units=4 "
    "--set num_envs=1 --set validation_episodes=1 "
    f"--wrapper 'extras.Bonus: {{amount: 2, api_token: {TOKEN}}}'"
)


def forget():
    """As a new process would start."""
    for module in ("line_task", "extras"):
        sys.modules.pop(module, None)
    sys.path[:] = [one for one in sys.path if not Path(one, "extras.py").exists()]
    Path("imported").unlink(missing_ok=True)


def command(line):
    forget()
    return main(shlex.split(line))


def score(flags, capsys):
    capsys.readouterr()
    assert command(f"evaluate {flags} --episodes 1 --json") == 0
    return json.loads(capsys.readouterr().out)["episode_return"]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    root = tmp_path_factory.mktemp("wrapped")
    with pytest.MonkeyPatch.context() as patch:
        (root / "own").mkdir()
        patch.chdir(root / "own")
        patch.setattr(sys, "path", list(sys.path))
        for name, text in {"line_task.py": TASK, "extras.py": WRAPPERS, "c.yaml": CONFIG}.items():
            Path(name).write_text(text)
        assert command(f"{TRAIN} --steps 16") == 0
        shutil.copytree(root / "own", root / "download")
        yield root


@pytest.fixture
def own(places, monkeypatch):
    monkeypatch.chdir(places / "own")
    forget()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("run", 4 * 3),
        ("run/best.keras --env line_task:Line", 4 * 3),
        ("run/best.keras --wrapper 'extras:Bonus:{amount: 9}'", 4 * 10),
        (f"""run/best.keras --wrapper '{{"{LIMIT}": {{"max_episode_steps": 6}}}}'""", 6 * 3),
    ],
)
def test_evaluation_applies_the_stored_wrappers(flags, expected, own, capsys):
    assert score(flags, capsys) == expected


def test_so_do_play_record_and_resume(own, capsys):
    assert command("play run/best.keras --video a.gif --episodes 1") == 0
    assert command("record run/best.keras --out data --episodes 1") == 0
    assert command(f"{TRAIN} --resume --steps 16") == 0
    assert command("train --resume --out run --wrapper gymnasium.wrappers.Autoreset") == 2
    assert command("train --resume --out run --wrapper 'extras.Bonus: {amount: 3}'") == 2
    output = capsys.readouterr()
    assert output.err.count("cannot go on with other settings: wrappers") == 2
    assert TOKEN not in output.out + output.err


def test_only_the_private_config_holds_a_wrappers_secret(own, capsys):
    files = [path for path in Path().glob("[rd]*/**/*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == [
        Path("run/config.yaml")
    ]
    assert Path("run/config.yaml").stat().st_mode & 0o077 == 0
    assert TOKEN.encode() not in zipfile.ZipFile("run/best.keras").read("config.json")
    shutil.copy("run/best.keras", "alone.keras")
    assert command("evaluate alone.keras") == 2
    assert "--wrapper 'extras.Bonus: {api_token: VALUE}'" in capsys.readouterr().err
    assert score(f"alone.keras --wrapper 'extras.Bonus: {{api_token: {TOKEN}}}'", capsys) == 12


@pytest.mark.parametrize(
    "line",
    [
        "evaluate run/best.keras --env line_task:make",
        "train line_task:make --resume --out run",
        "train line_task:make --config run/config.yaml",
    ],
)
def test_a_download_imports_no_wrapper(line, places, monkeypatch, capsys):
    monkeypatch.chdir(places / "download")
    assert command(line) == 2
    assert "--wrapper extras.Bonus" in capsys.readouterr().err
    assert not Path("imported").exists()


@pytest.mark.parametrize("id", ["line_task:erase", "gymnasium:make"])
def test_a_file_cannot_call_other_functions_of_a_trusted_module(id, own):
    with pytest.raises(tfrl.TfrlError, match="would run the function"):
        check_env_id(id, "a file", "--env")
    assert not Path("erased").exists()


def test_an_argument_called_wrappers_goes_to_the_environment():
    with pytest.raises(tfrl.TfrlError, match="unexpected keyword argument 'wrappers'"):
        EnvRecipe("CartPole-v1", {"wrappers": ["extras.Bonus"]})()


def test_an_agent_stores_the_wrappers_of_make_env(tmp_path):
    wrappers = [{"gymnasium.wrappers.ReshapeObservation": {"shape": [3, 1]}}]

    def make():
        return tfrl.make_env("Pendulum-v1", wrappers=wrappers, max_episode_steps=3)

    agent = small(make)
    fit(agent, make, steps=2)
    agent.save(tmp_path / "a.keras")
    recipe = keras.saving.load_model(tmp_path / "a.keras").provenance.env
    assert recipe == EnvRecipe("Pendulum-v1", {"max_episode_steps": 3}, wrappers)
    assert recipe().reset()[0].shape == (3, 1)


def test_a_function_takes_a_time_limit():
    env = tfrl.make_env("gymnasium.envs.classic_control:PendulumEnv", g=2, max_episode_steps=1)
    env.reset()
    assert (env.unwrapped.g, env.step([0])[3]) == (2, True)


@pytest.mark.parametrize(
    ("id", "wrappers", "message"),
    [
        ("CartPole-v1", ["TimeLimit"], f"Did you mean '{LIMIT}'"),
        ("CartPole-v1", ["gymnasium.wrappers.TimeLimt"], "Did you mean 'TimeLimit'"),
        ("CartPole-v1", ["gymnasium.wrappers.FrameStack"], "FrameStackObservation"),
        ("CartPole-v1", ["no_such_module.W"], "Could not import the wrapper"),
        ("CartPole-v1", ["pathlib.Path"], "not a subclass of gymnasium.Wrapper"),
        ("CartPole-v1", [gym.wrappers.TimeLimit], "by its name"),
        ("CartPole-v1", [{LIMIT: {"steps": 3}}], "It takes max_episode_steps"),
        ("CartPole-v1", [{LIMIT: 3}], "arguments by name"),
        ("CartPole-v1", [{LIMIT: None, "max_episode_steps": 3}], "indent its keywords"),
        ("CartPole-v1", ["gymnasium.wrappers.ClipAction"], r"acts in Discrete\(2\)"),
        ("CartPole-v1", ["gymnasium.Wrapper"] * 51, "the limit is 50"),
        ("probes:Aimm", [], "no function 'Aimm'.* Did you mean 'Aim'"),
        ("builtins:dict", [], "must return one gymnasium.Env"),
        ("./task.py:make", [], "Could not import"),
    ],
)
def test_bad_input_is_refused_by_name(id, wrappers, message):
    with pytest.raises(tfrl.TfrlError, match=message):
        tfrl.make_env(id, wrappers=wrappers)


def test_flags_merge_into_stored_wrappers():
    stored = [{"a.A": {"x": 1, "y": 1}}, "a.B"]
    merged = merge_wrappers(stored, ["a.C", {"a.A": {"y": 2}}, "a.A"])
    assert merged == [{"a.A": {"x": 1, "y": 2}}, "a.B", "a.C", "a.A"]
    assert merge_wrappers(stored, ["none", "a.A"]) == ["a.A"]
    assert stored[0] == {"a.A": {"x": 1, "y": 1}}


def test_the_zoos_env_wrapper_translates(tmp_path, capsys):
    section = {"env_wrapper": [{"gym.wrappers.TimeLimit": {"max_episode_steps": 5}}, "a.b.Monitor"]}
    (tmp_path / "ppo.yml").write_text(yaml.safe_dump({"CartPole-v1": section}))
    assert main(["train", "CartPole-v1", "--config", str(tmp_path / "ppo.yml")]) == 2
    _, converted, notes = capsys.readouterr().err.split("\n\n")
    assert yaml.safe_load(converted)["wrappers"] == [{LIMIT: {"max_episode_steps": 5}}]
    assert "Leave out a.b.Monitor" in notes


def test_names_imported_only_for_type_checking_may_annotate_a_users_code(tmp_path, monkeypatch):
    source = """
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

class Pole(CartPoleEnv):
    def reset(self, *, seed=None, options: Absent = None):
        return super().reset(seed=seed)

class Shaped(gym.Wrapper):
    def __init__(self, env: Absent, shape: tuple[Absent, ...]):
        super().__init__(env)
        self.shape = shape

def make() -> Absent:
    return Shaped(Pole(), ())

def left(observation: Absent):
    return 0
"""
    (tmp_path / "annotated.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    env = tfrl.make_env("annotated:make", wrappers=[{"annotated.Shaped": {"shape": [1, 2]}}])
    assert env.get_wrapper_attr("shape") == (1, 2)
    scores = tfrl.evaluate(sys.modules["annotated"].left, "annotated:make", episodes=2)
    assert 8 <= scores["episode_return"] <= 11  # The pole falls as soon as it can.
