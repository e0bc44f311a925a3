"""Every way to run a policy gives it masks and state, whatever `tfrl.load` opened it from."""

import csv
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import python
from logged import read_episodes
from PIL import Image

import tfrl
from tfrl.cli import main
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import open_envs
from tfrl.export.interface import Acts
from tfrl.training.baselines import Baseline
from tfrl.training.evaluation import run_episodes


class Strict(gym.Env):
    """Raises at an illegal action. Action 0 never is legal. Only a critic may see `secret`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Dict(seen=spaces.Box(-9, 9, (2,)), secret=spaces.Box(-9, 9, (1,)))
    action_space = spaces.Discrete(6)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, self.np_random.integers(4, 9)
        return self.observe()

    def observe(self):
        self.mask = np.isin(range(6), self.np_random.choice(range(1, 6), 3, replace=False))
        values = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        return {"seen": values[:2], "secret": values[2:]}, {"action_mask": self.mask, "tick": 1}

    def step(self, action):
        assert self.mask[action]
        self.time += 1
        observation, info = self.observe()
        return observation, float(action * self.time), self.time == self.length, False, info

    def render(self):
        return np.full((8, 8, 3), 20 * self.time, np.uint8)


def by_hand(policy, seed):
    env, state, total, ended = Strict(), policy.initial_state(), 0, False
    observation, info = env.reset(seed=seed)
    while not ended:
        actions, state = policy.step([observation], state, action_mask=[info["action_mask"]])
        observation, reward, ended, _, info = env.step(actions[0])
        total += reward
    return total


def test_baselines_choose_among_the_legal_values_of_each_component():
    actions = ActionLayout(spaces.MultiDiscrete([4, 3], start=[-2, 1]))
    layouts = ObservationLayout(spaces.Discrete(1), mask_size=[4, 3]), actions
    inputs = [0] * 600, None
    mask = [[1, 0, 0, 1, 0, 1, 1]] * 600
    assert Baseline(*layouts).step(*inputs, action_mask=mask)[0][0].tolist() == [1, 2]
    drawn = Baseline(*layouts, np.random.default_rng(0)).step(*inputs, action_mask=mask)[0]
    values, counts = np.unique(drawn, axis=0, return_counts=True)
    assert values.tolist() == [[-2, 2], [-2, 3], [1, 2], [1, 3]]
    assert counts == pytest.approx(150, abs=35)


def test_a_random_action_is_legal_and_is_what_a_recurrent_policy_remembers():
    class FirstLegal(Acts):
        def initial_state(self, n=1):
            return {"hidden": np.zeros((n, 1)), "previous_action": np.zeros((n, 1))}

        def _layouts(self):
            observations = ObservationLayout(Strict.observation_space, mask_size=6)
            return observations, ActionLayout(Strict.action_space)

        def _respond(self, observation, state, deterministic):
            remembered.append(state["previous_action"].item())
            action = observation["action_mask"].argmax(axis=1)[:, None]
            return self._layouts()[1].scale(action), state | {"previous_action": action}

    remembered, taken = [], []
    env = gym.wrappers.TransformAction(Strict(), lambda x: taken.append(x) or x, None)
    run_episodes(FirstLegal(), open_envs(env, 1), 1, [0], epsilon=1)
    assert remembered == [0, *taken[:-1]]


class Asked(Strict):
    """Gives its mask only when asked."""

    def observe(self):
        return super().observe()[0], {}

    def action_masks(self):
        return self.mask


@pytest.mark.parametrize("env", [Strict, Asked])
def test_demonstrations_keep_their_masks(env, tmp_path):
    def first_legal(observation, action_mask):
        masks.append(action_mask.tolist())
        return action_mask.argmax()

    masks, space = [], Strict.observation_space
    layouts = ObservationLayout(space, mask_size=6), ActionLayout(Strict.action_space)
    tfrl.record(first_legal, env, tmp_path / "a", episodes=1)
    (episode,) = read_episodes(str(tmp_path / "a"), *layouts)
    assert episode.observation["action_mask"].tolist() == masks
    assert episode.next_observation["action_mask"][:-1].tolist() == masks[1:]


def test_demonstrations_without_masks_are_refused(tmp_path):
    env = gym.make("CartPole-v1")
    tfrl.record(lambda _: 0, env, tmp_path / "a", episodes=1)
    layouts = ObservationLayout(env.observation_space, mask_size=2), ActionLayout(env.action_space)
    with pytest.raises(tfrl.TfrlError, match="lacks the masks"):
        read_episodes(str(tmp_path / "a"), *layouts)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its validation and its final report's baselines have played `Strict` too."""
    folder = tmp_path_factory.mktemp("playing") / "run"
    gym.register("Strict-v0", Strict)
    settings = "recurrent=gru action_masks=true critic_only=[secret] hidden_units=8 xla=false"
    settings += " recurrent_units=8 num_envs=2 collect_steps=64 validation_episodes=3"
    flags = [f"--set={one}" for one in settings.split()]
    flags += ["--agent=a2c", "--steps=64", "--info-key=tick=sum", f"--out={folder}"]
    assert main(["train", "Strict-v0", *flags]) == 0
    tfrl.load(folder / "best.keras").export(folder / "policy.onnx")
    yield folder
    del gym.registry["Strict-v0"]


@pytest.mark.parametrize("part", ["", "best.keras", "policy.onnx"])
def test_evaluate_play_and_record_agree_with_stepping_by_hand(run, part, tmp_path, capsys):
    def printed(command, *flags):
        assert main([command, str(run / part), "--episodes=4", *map(str, flags)]) == 0
        return capsys.readouterr().out

    scores = json.loads(printed("evaluate", "--json", "--table", tmp_path / "a.csv"))
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    with tfrl.load(run / part) as policy:
        returns = [by_hand(policy, int(row["seed"])) for row in rows]
        assert tfrl.record(policy, Strict, tmp_path / "data", episodes=4, seed=0) == returns
    assert [float(row["episode_return"]) for row in rows] == returns
    assert scores["info_tick"] == scores["episode_length"]  # A key from the run's config.
    played = printed("play", "--video", tmp_path / "a.gif").splitlines()[:4]
    assert played == [f"Return {one:.4g}" for one in returns]
    assert Image.open(tmp_path / "a.gif").n_frames == 4 * scores["episode_length"] + 4


def test_a_runs_measures_reach_its_log_and_its_plot(run, capsys):
    (row,) = csv.DictReader((run / "progress.csv").read_text().splitlines())
    assert float(row["info_tick"]) == pytest.approx(float(row["episode_length"]))
    assert main(["plot", str(run), "--metric=val_info_tick"]) == 0
    assert f"{float(row['val_episode_length']):.4g}" in capsys.readouterr().out


def test_a_file_is_loaded_and_evaluated_without_tensorflow(run):
    code = "import sys, tfrl, tfrl.cli.evaluate, gymnasium.spaces as spaces\n"
    code += "policy, _ = tfrl.load(sys.argv[1]), tfrl.evaluate\n"
    code += "action, _ = policy.step([{'seen': [0, 0]}], None, action_mask=[[0, 0, 0, 0, 1, 0]])\n"
    code += "print(action, {'tensorflow', 'keras'} & set(sys.modules))"
    assert python(code, run / "policy.onnx") == "[4] set()"


@pytest.mark.parametrize(("path", "message"), [(None, "takes a path"), ("no.onnx", "not exist")])
def test_load_refuses(path, message):
    with pytest.raises(tfrl.TfrlError, match=message):
        tfrl.load(path)
