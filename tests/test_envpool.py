"""EnvPool's tasks, as `envpool:ID`."""

import contextlib
import json
import sys

import envpool
import minari
import numpy as np
import pytest
from helpers import small

import tfrl
from tfrl import presets
from tfrl.cli import main
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Collector, Transitions
from tfrl.envs.goals import GoalRules
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.envs.opening import open_envs
from tfrl.envs.trust import check_recipe
from tfrl.errors import TfrlError
from tfrl.reports.rendering import renderable
from tfrl.reports.video import frame


@contextlib.contextmanager
def collected(env, steps, seed=0):
    with contextlib.closing(open_envs(env, 2)) as envs:
        actions, rng = ActionLayout(envs.action_space), np.random.default_rng(0)
        collector = Collector(envs, ObservationLayout(envs.observation_space), actions, [seed])
        yield (
            envs,
            Transitions.of([collector.advance(actions.random(2, rng)) for _ in range(steps)]),
        )


def test_no_transition_spans_a_reset_and_a_seed_repeats_them():
    with collected("envpool:CartPole-v1", 100) as (_, rows):
        now, after = rows.observation["observation"], rows.next_observation["observation"]
    assert rows.terminated.sum() > 4
    assert (rows.reward == 1).all()
    assert after[:, 0] == pytest.approx(now[:, 0] + 0.02 * now[:, 1], abs=1e-6)  # One Euler step.
    for seed in (0, 1):
        with collected("envpool:CartPole-v1", 100, seed) as (_, again):
            assert np.array_equal(again.observation["observation"], now) == (seed == 0)


@pytest.mark.parametrize(
    ("task", "args"),
    [
        ("FetchReach-v4", {"distance_threshold": 0.15}),
        ("FetchPush-v4", {"reward_type": "dense"}),
        ("HandManipulateBlockRotateZ-v1", {"rotation_threshold": 1.5}),
        ("PointMaze_UMazeDense-v3", {}),
    ],
)
def test_hindsight_gets_the_rewards_that_the_pool_gives(task, args):
    with collected(EnvRecipe(f"envpool:{task}", args), 110) as (envs, rows):
        goals = [rows.next_observation[key] for key in ("achieved_goal", "desired_goal")]
        computed = GoalRules.of(envs.example()).reward(*goals, rows.info)
    assert len(set(rows.reward)) > 1
    assert computed == pytest.approx(rows.reward, abs=1e-6)


def test_spaces_are_unbounded_where_envpool_means_that():
    with tfrl.make_env("envpool:CartpoleBalance-v1") as env:
        seen, _ = env.reset(seed=0)
        assert (env.observation_space["velocity"].low == -np.inf).all()
        assert seen in env.observation_space
        assert (env.action_space.low, env.action_space.high) == (-1, 1)


@pytest.mark.parametrize(
    ("task", "original"), [("FetchPush-v4", "FetchPush-v4"), ("Pong-v5", "ALE/Pong-v5")]
)
def test_a_task_has_the_preset_and_the_spaces_of_its_original(task, original):
    with contextlib.ExitStack() as stack:
        ours, theirs = (
            stack.enter_context(contextlib.closing(open_envs(name, 1)))
            for name in (f"envpool:{task}", original)
        )
        assert presets.find(ours) == presets.find(theirs)
        ObservationLayout(ours.observation_space).check(theirs.observation_space)
        ActionLayout(ours.action_space).check(theirs.action_space)


def test_an_episode_depends_on_its_seed_alone():
    agent = small("envpool:Pendulum-v1")
    together = tfrl.evaluate(agent, "envpool:Pendulum-v1", seeds=range(7))["episode_return"]
    alone = tfrl.evaluate(agent, tfrl.make_env("envpool:Pendulum-v1"), seeds=range(7))
    assert together == pytest.approx(alone["episode_return"], rel=1e-4)


def test_a_run_learns_with_hindsight_and_its_export_succeeds_in_both_simulators(tmp_path, capsys):
    flags = "--steps 4000 --seed 0 --set validation_episodes=5"
    assert main(["train", "envpool:FetchReach-v4", *flags.split(), "--out", str(tmp_path)]) == 0
    for other in ([], ["--env", "FetchReach-v4"]):
        capsys.readouterr()
        export = str(tmp_path / "savedmodel" / "1")
        assert main(["evaluate", export, "--episodes", "10", "--json", *other]) == 0
        assert json.loads(capsys.readouterr().out)["success_rate"] >= 0.8


def test_a_recording_holds_the_episodes_that_were_played(tmp_path):
    returns = tfrl.record(lambda _: 0, "envpool:CartPole-v1", tmp_path / "left-v0", episodes=2)
    stored = minari.MinariDataset(tmp_path / "left-v0" / "data")
    assert [len(episode.actions) for episode in stored] == list(returns)


def test_a_video_is_made_or_refused_without_ending_the_process():
    with renderable(EnvRecipe("envpool:CartPole-v1")) as env:
        env.reset(seed=0)
        assert frame(env).std() > 0
    with (
        pytest.raises(TfrlError, match="in Gymnasium's version"),
        renderable(EnvRecipe("envpool:Hopper-v5")),
    ):
        pass


@pytest.mark.filterwarnings("ignore:EnvPool seeds are fixed", "ignore:.*precision lowered")
def test_a_pool_of_the_users_own_is_a_vector_env():
    pool = envpool.make_gymnasium("CartPole-v1", num_envs=4)
    agent = tfrl.agents.PPO.for_env(pool)
    logs = agent.fit(pool, steps=200, verbose=0).history
    assert logs["episode_return"] == logs["episode_length"] > [8]


@pytest.mark.parametrize(
    ("task", "args", "message"),
    [
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("CartPole-v1", {"num_envs": 3}, "give the agent num_envs"),
        ("CartPole-v1", {"gravity": 3}, "could not be made with the arguments.*gravity"),
    ],
)
def test_mistakes_are_named(task, args, message):
    with pytest.raises(TfrlError, match=message):
        tfrl.make_env(f"envpool:{task}", **args)


def test_a_missing_extra_is_named_and_not_looked_for_in_the_current_folder(monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    recipe, path = EnvRecipe("envpool:CartPole-v1"), list(sys.path)
    check_recipe(recipe, "A server", "--env", is_local=False)
    assert sys.path == path
    with pytest.raises(TfrlError, match='"envpool" extra'):
        recipe()
