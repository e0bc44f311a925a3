"""The loop: counting, carrying on, validating and reporting."""

import functools
import warnings

import keras
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from helpers import fit, small
from keras import callbacks
from probes import Counter, Point, Sampler, same_weights

from tfrl import TfrlWarning
from tfrl.agents import DDPG, PPO, SAC

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("ratio", [0.05, 0.2, 2])
def test_steps_and_updates_are_exact(overlap, ratio):
    history = fit(small(overlap=overlap, updates_per_step=ratio), epochs=3, steps_per_epoch=60)
    assert history["env_steps"] == [60, 120, 180]
    assert history["updates"] == [(steps - 20) * ratio for steps in (60, 120, 180)]


def test_several_environments_are_exact_to_one_vector_step():
    agent = small()
    assert fit(agent, epochs=3, steps_per_epoch=10, num_envs=4)["env_steps"] == [12, 20, 32]
    assert fit(agent, steps=70, num_envs=1)["env_steps"] == [62, 92, 102]
    assert fit(agent, epochs=5, initial_epoch=3, num_envs=1)["env_steps"] == [132, 162]
    assert agent.history.epoch == [3, 4]


@pytest.mark.parametrize("overlap", [False, True])
def test_epochs_validation_and_calls_do_not_change_the_outcome(overlap):
    whole, split = (small(Point, SAC, overlap=overlap) for _ in range(2))
    fit(whole, Point, steps_per_epoch=120, validation_episodes=0)
    fit(split, Point, epochs=3, steps_per_epoch=15)
    split.evaluate(Point, episodes=2)
    split.act(Point().reset()[0], deterministic=False)
    fit(split, Point, epochs=3, steps_per_epoch=25)
    assert same_weights(whole, split)
    assert len(split.updater.steps.graphs) == 1


def test_with_overlap_the_policy_that_collects_lags_by_one_round():
    env, seen = Counter(length=1), []
    agent = small(env, overlap=True, noise_std=0, normalize_observations=False)
    env.step = lambda action, step=env.step: seen.append(action[0]) or step(action)
    policies = []
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: policies.append(agent.act([0])[0]))
    fit(agent, env, epochs=7, steps_per_epoch=10, callbacks=[watch])
    assert len(set(policies)) > 4
    np.testing.assert_allclose(seen[20::10], policies[:5], atol=1e-6)


def test_hindsight_waits_for_a_whole_episode():
    env = functools.partial(Point, length=50)
    history = fit(small(env, warmup_steps=10), env, epochs=5, steps_per_epoch=10)
    assert history["updates"] == [0, 0, 0, 0, 5]


def test_a_loaded_agent_refills_its_memory_with_its_own_policy(tmp_path):
    agent = small(Sampler, noise_std=0)
    fit(agent, Sampler, steps=40)
    agent.save(tmp_path / "agent.keras")
    loaded, env = keras.saving.load_model(tmp_path / "agent.keras"), Sampler()
    history = fit(loaded, env, epochs=2, steps_per_epoch=20)
    assert (history["env_steps"], history["updates"]) == ([60, 80], [20, 40])
    assert np.std(env.actions[:20]) < 0.1  # Random actions would give 0.58.


def test_log_keys_are_the_same_in_every_epoch_and_batches_in_warm_up_have_no_loss():
    has_loss = []
    watch = callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: has_loss.append("loss" in logs)
    )
    history = fit(
        small(Point, overlap=False), Point, epochs=4, steps_per_epoch=10, callbacks=[watch]
    )
    assert has_loss == [False, False, True, True]
    assert {len(values) for values in history.values()} == {4}
    scores = {"episode_return", "episode_length", "success_rate"}
    shared = {"loss", "env_steps", "updates", "steps_per_second"}
    assert scores | shared | {f"val_{key}" for key in scores} <= set(history)


def test_training_and_validation_scores_are_apart():
    history = fit(small(Counter), Counter, validation_env=lambda: Counter(7))
    assert (history["episode_return"], history["val_episode_return"]) == ([3], [7])


def test_a_live_instance_is_not_validated_and_a_vector_env_trains():
    env = SyncVectorEnv([Point] * 2)
    history = fit(small(env), env, steps=100)
    assert history["updates"][-1] > 0
    assert not any(key.startswith("val_") for key in history)
    assert not env.closed


def test_evaluate_changes_nothing():
    agent = small(Point)
    fit(agent, Point)
    before = agent.get_weights()
    scores = agent.evaluate(Point, episodes=3, seed=1)
    assert scores == agent.evaluate(Point, episodes=3, seed=1)
    assert set(scores) == {"episode_return", "episode_return_std", "episode_length", "success_rate"}
    assert all(map(np.array_equal, before, agent.get_weights(), strict=True))
    assert agent.env_steps == 30


def test_an_error_in_the_environment_comes_through_and_training_can_go_on():
    class Breaks(Counter):
        calls = 0

        def step(self, action):
            Breaks.calls += 1
            if Breaks.calls == 45:
                raise RuntimeError("motor stalled")
            return super().step(action)

    agent = small(Breaks)
    with pytest.raises(RuntimeError, match="motor stalled"):
        fit(agent, Breaks, steps=100, validation_episodes=0)
    assert fit(agent, Breaks, steps=20)["env_steps"] == [64]
    assert len(agent._run.learners[0].memory) == 64


@pytest.mark.parametrize("verbose", [1, 2])
def test_progress_shows_speed_time_left_and_success(verbose, capsys):
    fit(small(Point), Point, epochs=2, verbose=verbose)
    out = capsys.readouterr().out
    assert all(text in out for text in ("Epoch 2/2", "steps/s", " left", "| validation", "success"))
    assert ("%|" in out) == (verbose == 1)


def test_compile_takes_optimizers_and_a_saved_agent_keeps_them(tmp_path):
    agent, actor = small(agent_class=SAC, policy_delay=1), keras.optimizers.SGD(0.0)
    agent.compile("rmsprop", actor_optimizer=actor, run_eagerly=True)
    before = agent.policy.actor.get_weights()
    fit(agent)
    assert int(actor.iterations) == 10
    assert all(map(np.array_equal, before, agent.policy.actor.get_weights(), strict=True))
    agent.compile(jit_compile=False)
    agent.save(tmp_path / "agent.keras")
    loaded = keras.saving.load_model(tmp_path / "agent.keras").optimizer.optimizers
    kinds = [(type(one).__name__, int(one.iterations)) for one in loaded]
    assert kinds == [("RMSprop", 10), ("SGD", 10), ("RMSprop", 10)]


@pytest.mark.parametrize("agent_class", [DDPG, PPO])
def test_a_fit_that_made_no_update_says_so(agent_class, tmp_path):
    agent = small(agent_class=agent_class)
    with warnings.catch_warnings(action="error", category=TfrlWarning):
        fit(agent, steps=40)
    agent.save(tmp_path / "agent.keras")
    with pytest.warns(TfrlWarning, match="no update in these 9 steps"):
        fit(keras.saving.load_model(tmp_path / "agent.keras"), steps=9)
