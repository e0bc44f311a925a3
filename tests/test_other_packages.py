"""Tasks from panda-gym, highway-env and MiniGrid, as installed from PyPI."""

import functools
import json

import numpy as np
import pytest
from helpers import fit, small

import tfrl
from tfrl.agents import DDPG, DQN
from tfrl.cli import main


def test_minigrid_is_learnt_through_its_wrapper(tmp_path, capsys):
    task = "minigrid:MiniGrid-Empty-5x5-v0"
    assert main(["train", task, "--out", str(tmp_path)]) == 2
    assert "minigrid.wrappers.ImgObsWrapper" in capsys.readouterr().err
    flags = "--agent ppo --steps 4000 --set steps_per_epoch=1000 --set xla=false"
    flags += " --set validation_episodes=1"
    command = f"train {task} --wrapper minigrid.wrappers.ImgObsWrapper {flags}"
    assert main([*command.split(), "--out", str(tmp_path)]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(tmp_path), "--episodes", "2", "--json"]) == 0
    # The task is deterministic, so a greedy policy that is still learning can walk in a circle.
    logs = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True)
    assert logs["episode_return"][-1] > 0.6  # Random actions get 0.2.
    score = json.loads(capsys.readouterr().out)["episode_return"]
    assert score == pytest.approx(logs["val_episode_return"].max(), abs=1e-4)


@pytest.mark.parametrize(
    ("task", "agent_class", "arguments"),
    [
        ("panda_gym:PandaReach-v3", DDPG, {"max_episode_steps": 10}),
        ("highway_env:parking-v0", DDPG, {"config": {"duration": 2}}),
        ("highway_env:highway-fast-v0", DQN, {"config": {"vehicles_count": 2, "duration": 10}}),
    ],
)
def test_slow_simulators_train(task, agent_class, arguments):
    """The first two have goals, which hindsight relabels with their own compute_reward."""
    if task.startswith("panda_gym"):
        pytest.importorskip("panda_gym", reason="PyBullet has no wheel, and takes long to build")
    make = functools.partial(tfrl.make_env, task, **arguments)
    with small(make, agent_class, warmup_steps=20, collect_steps=10) as agent:
        logs = fit(agent, make, steps_per_epoch=50, validation_episodes=1)
    assert logs["updates"][-1] > 0
    assert np.isfinite([logs["loss"], logs["val_episode_return"]]).all()
    assert ("val_success_rate" in logs) == (agent_class is DDPG)
    assert (agent.hyperparameters.hindsight is not None) == (agent_class is DDPG)
