"""The examples learn, and a built wheel holds all that the package needs."""

import ast
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import python
from probes import ROOT

from examples import battery
from tfrl.agents.core.agent import Agent
from tfrl.export.saved_policy import SavedPolicy

FLOORS = {
    "custom_goal_env": ("success_rate", 0.9),
    "fetch_reach": ("success_rate", 0.9),
    "fetch_tighter_threshold": ("success_rate", 0.9),
    "new_agent": ("episode_return", 150),
    "own_networks": ("episode_return", -300),
    "scripted_demonstrations": ("episode_return", -20),
}


def run(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_no_example_is_left_out():
    names = {path.stem for path in (ROOT / "examples").glob("*.py")}
    assert names == {
        *FLOORS,
        "battery",
        "next_frame",
        "publish_for_serving",
        "control_loop",  # See test_client.
        "tank",  # See test_docs.
    }
    listed = (ROOT / "examples" / "README.md").read_text()
    assert all(f"({name}.py)" in listed for name in names)


@pytest.mark.parametrize("name", FLOORS)
def test_an_example_learns(name, tmp_path, monkeypatch, capsys):
    run(name, tmp_path, monkeypatch)
    key, floor = FLOORS[name]
    assert ast.literal_eval(capsys.readouterr().out.splitlines()[-1])[key] >= floor


def test_the_tighter_threshold_decides_success(tmp_path, monkeypatch):
    """Its learning is tested above, so the training is cut short."""
    fit = Agent.fit
    monkeypatch.setattr(Agent, "fit", lambda agent, env, **_: fit(agent, env, steps=50))
    example = run("fetch_tighter_threshold", tmp_path, monkeypatch)
    assert example["agent"].hyperparameters.hindsight
    reward = example["make_env"]().unwrapped.compute_reward
    reached = np.float32([[0.015, 0, 0], [0.03, 0, 0]])
    assert reward(reached, 0 * reached, {}).tolist() == [0, -1]


def test_the_battery_example_compares_four_policies_on_the_same_days(tmp_path, monkeypatch):
    """With next to no training, so only the other three have known places."""
    monkeypatch.chdir(tmp_path)
    results = battery.main(steps=100, days=5)
    assert [results.difference("optimum", name).wins for name in results] == [5, 5, 0, 5]
    assert results.difference("rule", "idle").low > 0
    env, day = battery.Battery(), results["optimum"].rows[0]
    env.reset(seed=day["seed"])
    assert day["episode_return"] == pytest.approx(env.best_day()[0])
    assert len((tmp_path / "battery.csv").read_text().splitlines()) == 1 + 4 * 5


def test_the_frame_predictor_beats_copying_and_uses_the_action(tmp_path, monkeypatch):
    errors = run("next_frame", tmp_path, monkeypatch)["errors"]
    assert errors["model"] < min(0.9 * errors["copying"], errors["model_with_wrong_actions"])


def test_the_serving_example_publishes_a_good_policy(tmp_path, monkeypatch):
    latest = run("publish_for_serving", tmp_path, monkeypatch)["publish"].versions[-1]
    assert SavedPolicy(latest).metadata["score"]["episode_return"] > 200


def test_a_wheel_works_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "tfrl", source / "tfrl")
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def files(root):
        paths = (root / "tfrl").rglob("*.*")
        return {path.relative_to(root) for path in paths if path.suffix != ".pyc"}

    assert files(tmp_path / "site") == files(ROOT)
    code = "import sys; sys.path.insert(0, sys.argv[1]); from tfrl import presets; "
    code += "presets.table(); print(presets.__file__)"
    assert python(code, tmp_path / "site").startswith(str(tmp_path))
