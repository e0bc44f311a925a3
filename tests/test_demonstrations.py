"""Recording in Minari's format, and learning from what was recorded."""

import json
import sys

import gymnasium as gym
import minari
import numpy as np
import pytest
import tensorflow as tf
from full_disk import files_limited_to
from gymnasium import spaces
from helpers import fit, small
from logged import read_episodes
from probes import ROOT, Aim, Point, Sampler, image, layouts
from test_resuming import assert_resumes

import tfrl
from tfrl import TfrlError
from tfrl.agents import DDPG, DQN, SAC
from tfrl.agents.actor_critic.base import Features
from tfrl.cli import main


def straight(seen):
    return np.clip(seen["desired_goal"] - seen["achieved_goal"], -0.2, 0.2)


def test_minari_itself_reads_a_recording_and_its_seeds_replay_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    command = ["record", str(ROOT / "savedmodels" / "FetchReach-v4"), "--episodes=2"]
    command += ["--env-arg=distance_threshold=0.03", f"--out={tmp_path / 'me' / 'reach-v0'}"]
    assert (main(command), main(command)) == (0, 2)
    assert list(minari.list_local_datasets()) == ["me/reach-v0"]
    dataset = minari.load_dataset("me/reach-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (2, 100)
    env, episode = dataset.recover_environment(), dataset[1]
    env.reset(seed=int(next(iter(dataset.storage.get_episode_metadata([1])))["seed"]))
    seen = [env.step(action)[0]["observation"] for action in episode.actions]
    np.testing.assert_array_equal(seen, episode.observations["observation"][1:])
    assert env.unwrapped.distance_threshold == 0.03
    assert episode.infos["is_success"][-1] == 1
    assert len(read_episodes("me/reach-v0", *layouts(env))) == 2


def test_nested_spaces_and_images_come_back_exactly(tmp_path):
    seen = spaces.Dict(
        camera=image(40, 40, 3), parts=spaces.Tuple([spaces.Discrete(3), Aim.action_space])
    )
    env = Sampler(seen, spaces.Dict(a=Aim.action_space, b=spaces.Discrete(3, start=-1)))
    observations, actions = layouts(env)
    log = []
    tfrl.record(
        lambda x: log.append(x) or env.action_space.sample(), env, tmp_path / "é 1", episodes=1
    )
    (episode,) = read_episodes(str(tmp_path / "é 1"), observations, actions)
    np.testing.assert_equal(episode.observation, observations.stack(log))
    for ours, theirs in zip(actions.split(actions.scale(episode.action)), env.actions, strict=True):
        np.testing.assert_allclose([*ours["a"], ours["b"]], [*theirs["a"], theirs["b"]], atol=1e-6)
    assert episode.truncated.tolist() == [False] * 4 + [True]


def test_demonstrations_are_in_each_batch_are_relabelled_and_resume(tmp_path):
    tfrl.record(lambda _: np.array([0.1, 0.0]), Point, tmp_path / "shown", episodes=3, seed=0)
    settings = {"demonstrations": tmp_path / "shown", "buffer_size": 20, "prioritized": True}
    agent, _ = assert_resumes(
        lambda: small(Point, SAC, cloning_weight=1, **settings), Point, tmp_path
    )
    batches = agent._run.learners[0]._sample()
    is_shown = (batches.action == [0.5, 0]).all(-1)
    assert is_shown.tolist() == [[False] * 12 + [True] * 4] * 5
    assert len(np.unique(batches.observation["desired_goal"][is_shown], axis=0)) > 3


def test_the_cloning_loss_by_hand():
    agent = small(
        Aim,
        DDPG,
        hidden_units=(),
        batch_size=4,
        demonstration_fraction=0.5,
        demonstrations="unread",
        cloning_weight=3,
    )
    agent.critics.heads[0].kernel.assign([[0], [1], [0]])  # Q is the action's first entry.
    ours = tf.constant([[0.0, 0], [0, 0], [0, 0], [0.5, 0]])
    taken = tf.constant([[1.0, 1], [1, 1], [0.3, 0.4], [0.4, 1]])  # Only the third counts.
    features = Features(tf.zeros((4, 1)), tf.zeros((4, 1)))
    assert float(agent.cloning_cost(features, ours, taken)) == pytest.approx(3 * 0.25 / 2)


class Needle(Sampler):
    """Only 1 action in 5,000 pays, so the few steps that an agent gets here will not find it."""

    def __init__(self):
        super().__init__(spaces.Discrete(1), spaces.Discrete(5000))

    def step(self, action):
        return 0, float(action == 123), True, False, {}


def test_an_agent_learns_what_only_the_demonstrations_show(tmp_path):
    tfrl.record(lambda _: 123, Needle, tmp_path / "shown", episodes=2)
    for source, score in [(None, 0), (tmp_path / "shown", 1)]:
        agent = small(Needle, DQN, demonstrations=source, learning_rate=0.01)
        assert fit(agent, Needle, steps_per_epoch=100)["val_episode_return"] == [score]


def test_a_bad_dataset_is_named(tmp_path, monkeypatch):
    tfrl.record(straight, Point, tmp_path / "shown", episodes=1)
    folder = tmp_path / "shown" / "data"
    notes = json.loads((folder / "metadata.json").read_text())

    def refusal(env=Point, source=folder.parent):
        with pytest.raises(TfrlError) as caught:
            read_episodes(str(source), *layouts(env()))
        return str(caught.value)

    assert "nowhere/data/metadata.json is missing" in refusal(source=tmp_path / "nowhere")
    assert "minari[hf]" in refusal(source="D4RL/door/human-v2")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "shown is from another environment" in refusal(Aim)
    for text, message in [
        ("{", "metadata.json cannot be read"),
        (json.dumps(notes | {"total_episodes": 0}), "is empty"),
        (json.dumps(notes | {"tfrl_format_version": 2}), "format version 2"),
        (json.dumps(notes | {"data_format": "arrow"}), "needs a package that is missing: pyarrow"),
        (json.dumps({"env_spec": "{}"}), "states no spaces"),
    ]:
        (folder / "metadata.json").write_text(text)
        assert message in refusal()
    (folder / "metadata.json").write_text(json.dumps(notes))
    (folder / "main_data.hdf5").write_bytes((folder / "main_data.hdf5").read_bytes()[:3000])
    assert "main_data.hdf5 cannot be read" in refusal()


class Keyed(gym.Env):
    """Under each key, the observation and the info count up from the key's place."""

    def __init__(self, keys, api_token=None):
        self.keys = keys
        parts = {key: spaces.Box(0, 99, (1,)) for key in keys}
        self.observation_space = spaces.Dict({"in/side": spaces.Dict(parts)})
        self.action_space = spaces.Dict({key: spaces.Box(-1, 1, (1,)) for key in keys})

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self._seen()

    def step(self, action):
        self.steps += 1
        observation, info = self._seen()
        return observation, 1.0, self.steps == 2, False, info

    def _seen(self):
        counts = {key: np.float32([i + self.steps]) for i, key in enumerate(self.keys)}
        return {"in/side": counts}, {"reward/parts": counts}


@pytest.mark.parametrize(
    "keys", [["arm", "arm/angle", "arm%2Fangle", "/root", "é 1", "50%"], ["", "a\0b"], [".", "b/"]]
)
def test_any_text_is_a_key(keys, tmp_path):
    action = {key: np.float32([i / 8]) for i, key in enumerate(keys)}
    tfrl.record(lambda _: action, Keyed(keys), tmp_path / "keyed", episodes=1)
    observations, actions = layouts(Keyed(keys))
    (episode,) = read_episodes(str(tmp_path / "keyed"), observations, actions)
    for leaf in observations.leaves:
        start = keys.index(leaf.path[1])
        assert episode.observation[leaf.name].tolist() == [[start], [start + 1]]
    np.testing.assert_equal(actions.split(actions.scale(episode.action)), [action] * 2)
    parts = {key: [i + 2] for i, key in enumerate(keys)}
    np.testing.assert_equal(episode.info[-1], {"reward/parts": parts})
    theirs = minari.MinariDataset(tmp_path / "keyed" / "data")[0]
    assert len(theirs.observations["in%2Fside"]) == len(keys)
    np.testing.assert_equal(theirs.infos["reward%2Fparts"], theirs.observations["in%2Fside"])


def test_a_recording_with_unescaped_slashes_opens():
    env = Keyed(["arm/angle", "arm/speed"])
    observations, actions = layouts(env)
    source = str(ROOT / "tests" / "stored" / "recording-slashes-1")
    (episode,) = read_episodes(source, observations, actions)
    assert [x.tolist() for x in episode.observation.values()] == [[[0], [1]], [[1], [2]]]
    assert episode.action.tolist() == [[0.25, 0.5]] * 2


class Reporting(gym.Wrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env, address):
        gym.utils.RecordConstructorArgs.__init__(self, address=address)
        super().__init__(env)


def test_a_recording_holds_no_secret(tmp_path):
    spec = gym.envs.registration.EnvSpec("Keyed-v0", f"{__name__}:Keyed")
    env = Reporting(gym.make(spec, keys=["a"], api_token="MADEUP-1"), "db://me:MADEUP-2@rig")
    tfrl.record(lambda _: {"a": np.float32([0])}, env, tmp_path / "shown", episodes=1)
    assert not any(b"MADEUP" in path.read_bytes() for path in tmp_path.rglob("*.*"))
    stored = minari.MinariDataset(tmp_path / "shown" / "data").env_spec
    assert stored.kwargs == {"keys": ["a"], "api_token": "<withheld>"}
    assert env.spec.kwargs["api_token"] == "MADEUP-1"


@pytest.mark.parametrize("room", [100, 5000, 30_000])
def test_a_full_disk_leaves_no_recording(room, tmp_path):
    env = Sampler(image(40, 40, 3), Aim.action_space)
    with pytest.raises(TfrlError, match=r"Cannot write to .*shown"), files_limited_to(room):
        tfrl.record(lambda _: env.action_space.sample(), env, tmp_path / "shown", episodes=3)
    assert not list(tmp_path.iterdir())


def test_an_empty_box_is_recorded(tmp_path):
    seen = spaces.Dict(none=spaces.Box(0, 1, (0,)), some=spaces.Box(0, 1, (2,)))
    env = Sampler(seen, Aim.action_space)
    tfrl.record(lambda _: env.action_space.sample(), env, tmp_path / "shown", episodes=1)
    (episode,) = read_episodes(str(tmp_path / "shown"), *layouts(env))
    assert episode.observation["some"].shape == (5, 2)
