"""What makes training fast must change no result, and must be chosen by the stated rules."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit
from probes import UNIT, Sampler
from test_actor_critics import random_batches
from test_resuming import assert_resumes

from tfrl.agents import DDPG, DQN, PPO, SAC, TD3, TRPO
from tfrl.agents.core import fast_path
from tfrl.memory.replay import Batch
from tfrl.ops import calling, internals
from tfrl.training.optimizers import fuse


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"beta_1": 0.5, "beta_2": 0.8, "epsilon": 0.1, "weight_decay": 0.3, "clipnorm": 0.5},
        {"amsgrad": True, "beta_2": 0.5},
    ],
)
def test_fused_adam_is_keras_adam(settings, xla):
    def trained(is_fused):
        optimizer, weight = keras.optimizers.Adam(0.1, **settings), keras.Variable(tf.ones((3, 2)))
        optimizer.build([weight])
        if is_fused:
            fuse(optimizer)
        step = tf.function(lambda g: optimizer.apply([g], [weight]), jit_compile=xla)
        for gradient in np.random.default_rng(0).normal(size=(6, 3, 2)).astype("f"):
            step(gradient)
        return np.concatenate([np.ravel(x) for x in (weight, *optimizer.variables)])

    np.testing.assert_allclose(trained(True), trained(False), rtol=2e-5, atol=1e-6)


def test_adam_takes_one_kernel_a_variable():
    agent = DDPG(UNIT, UNIT, hidden_units=(4,))
    batch = tf.nest.map_structure(lambda x: tf.constant(x[0]), random_batches(1, 4))
    graph = tf.function(agent.train_step, autograph=False).get_concrete_function(batch).graph
    kinds = [operation.type for operation in graph.get_operations()]
    assert kinds.count("ResourceApplyAdam") == len(agent.trainable_variables) == 8


@pytest.mark.parametrize("xla", [False, True])
def test_calls_see_variables_and_return_arrays_of_their_own(xla):
    weight = tf.Variable([1.0, 2.0])
    call = calling.flat_call(lambda x: [x + weight, tf.identity(weight)], [tf.TensorSpec([2])], xla)
    first = call([np.array([10, 20])])
    first[1][:] = 0
    weight.assign_add([1.0, 1.0])
    assert first[0].tolist() == [11, 22]
    assert call([np.zeros(2)])[0].tolist() == [2, 3]


def test_a_direct_call_keeps_the_graph_optimisers_and_soft_placement():
    """An operation that names a missing device runs only if the call's options are passed on."""

    def elsewhere(x):
        with tf.device("/GPU:99"):
            return [x + 1]

    concrete = tf.function(elsewhere, autograph=False).get_concrete_function(tf.TensorSpec([]))
    assert internals.direct_call(concrete, [np.float32])([1.0]) == [2]


@pytest.fixture
def machine(monkeypatch):
    """Sets what the rules see of the machine, and lists the thread counts that they ask for."""

    def pretend(cores=2, onednn=True, bfloat16=False, gpu=False):
        asked = []
        monkeypatch.setattr(fast_path, "usable_cores", lambda: cores)
        monkeypatch.setattr(fast_path, "has_onednn", lambda: onednn)
        monkeypatch.setattr(fast_path, "has_fast_bfloat16", lambda: bfloat16)
        monkeypatch.setattr(fast_path, "_has_gpu", lambda: gpu)
        monkeypatch.setattr(fast_path, "limit_threads_per_op", asked.append)
        return asked

    return pretend


@pytest.mark.parametrize(
    ("kind", "width", "features", "settings", "expected"),
    [
        (SAC, 256, {}, {}, (False, "float32", 1)),
        (SAC, 256, {"bfloat16": True}, {}, (False, "bfloat16", 1)),
        (SAC, 256, {"onednn": False}, {}, (True, "float32", 2)),
        (SAC, 256, {"cores": 1}, {}, (True, "float32", 1)),
        (SAC, 256, {"gpu": True, "bfloat16": True}, {}, (True, "float32", 2)),
        (SAC, 256, {}, {"xla": True}, (True, "float32", 2)),
        (SAC, 512, {"cores": 16}, {}, (False, "float32", 2)),
        (SAC, 128, {"bfloat16": True}, {}, (True, "bfloat16", 1)),
        (SAC, 128, {"bfloat16": True}, {"precision": "float32"}, (True, "float32", 1)),
        (SAC, 64, {"bfloat16": True}, {}, (True, "float32", 1)),
        (DDPG, 256, {"cores": 16}, {}, (True, "float32", 2)),
        (DDPG, 64, {}, {"xla": False}, (False, "float32", 1)),
    ],
)
def test_automatic_choices(kind, width, features, settings, expected, machine):
    threads = machine(**features)
    choices = kind(UNIT, UNIT, hidden_units=(width,), **settings).construction().choices
    assert (choices["xla_updates"], choices["precision"], *threads) == expected


PICTURES, TWO = spaces.Box(0, 255, (12, 12, 1), np.uint8), spaces.Discrete(2)


@pytest.mark.parametrize(
    ("kind", "features", "settings", "expected"),
    [
        (DQN, {"onednn": False}, dict, (True, True, False)),
        (DQN, {}, dict, (True, False, True)),
        (DQN, {}, lambda: {"xla": True}, (True, True, False)),
        (DQN, {"gpu": True}, dict, (True, True, True)),
        (PPO, {"onednn": False}, dict, (True, False, True)),
        (DQN, {}, lambda: {"encoder": keras.layers.DepthwiseConv2D(3)}, (False, False, True)),
    ],
)
def test_automatic_choices_with_convolutions(kind, features, settings, expected, machine):
    machine(**features)
    execution = kind(PICTURES, TWO, hidden_units=(4,), **settings()).updater.execution
    assert (execution.xla, execution.xla_updates, execution.loops) == expected


def test_steps_taken_one_a_call_equal_those_in_a_loop(machine):
    machine(onednn=False)
    rng, ones = np.random.default_rng(0), np.ones((3, 4), "f")
    now, after = ({"observation": x} for x in rng.integers(0, 256, (2, 3, 4, 12, 12, 1), np.uint8))
    batches = Batch(now, ones[..., None], rng.random((3, 4), "f"), 0.9 * ones, after, ones)
    single, looped = (DQN(PICTURES, TWO, seed=0, hidden_units=(4,), xla=x) for x in (None, False))
    (logs, errors), expected = (x.updater.train_on_batches(batches) for x in (single, looped))
    assert list(single.updater.steps.graphs) == [(1, 4)]
    assert single.updates == looped.updates == 3
    assert logs == pytest.approx(expected[0], abs=1e-5)
    np.testing.assert_allclose(errors, expected[1], atol=1e-5)


def dense(*widths):
    return keras.Sequential([keras.layers.Dense(width, "relu") for width in widths])


class LateWeights(keras.layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight((shape[-1], 300))

    def call(self, inputs):
        return inputs @ self.kernel


@pytest.mark.parametrize(
    ("kind", "networks", "hidden", "expected"),
    [
        (DDPG, lambda: {"actor_network": dense(8, 2048)}, 64, (True, "float32", 16)),
        (DDPG, lambda: {"encoder": dense(512)}, 64, (True, "float32", 4)),
        (SAC, lambda: {"critic_network": dense(1024)}, 64, (False, "float32", 4)),
        (SAC, lambda: {"critic_network": dense(8)}, 256, (True, "bfloat16", 2)),
        (
            SAC,
            lambda: {"critic_network": dense(8), "actor_network": dense(8)},
            512,
            (True, "float32", 1),
        ),
        (DDPG, lambda: {"actor_network": LateWeights()}, 64, (False, "float32")),  # No limit.
    ],
)
def test_automatic_choices_follow_the_user_s_networks(kind, networks, hidden, expected, machine):
    threads = machine(cores=32, bfloat16=True)
    choices = kind(UNIT, UNIT, hidden_units=(hidden,), **networks()).construction().choices
    assert (choices["xla_updates"], choices["precision"], *threads) == expected


@pytest.mark.parametrize("kind", [PPO, TRPO])
def test_the_probability_ratio_starts_at_one_with_bfloat16(kind, machine):
    class Watched(kind):
        log_keys = (*kind.log_keys, "gap")

        def train_step(self, rollout):
            distribution = self.policy.distribution(self.policy.encoder(rollout.observation))
            gap = tf.abs(distribution.log_prob(rollout.action) - rollout.old["log_prob"])
            return dict.fromkeys(self.log_keys, tf.reduce_max(gap))

    machine(bfloat16=True)
    agent = Watched(UNIT, UNIT, seed=0, hidden_units=(128, 128), collect_steps=32)
    output = agent.policy.actor.steps[-1].kernel
    output.assign(100 * output)  # As after some training.
    assert agent.updater.execution.bfloat16
    assert fit(agent, Sampler, steps_per_epoch=32, validation_episodes=0)["gap"][0] < 1e-5


def test_each_way_of_updating_gives_the_same_weights(machine):
    machine()
    batches, changes = random_batches(4, 8), []
    for xla, size in [(None, 4), (None, 1), (True, 4)]:
        # Without noise, which XLA draws differently.
        agent = TD3(UNIT, UNIT, seed=0, hidden_units=(256,), xla=xla, target_noise_std=0)
        before = np.concatenate([w.ravel() for w in agent.get_weights()])
        for k in range(0, 4, size):
            rows = slice(k, k + size)
            agent.updater.train_on_batches(tf.nest.map_structure(lambda x, r=rows: x[r], batches))
        changes.append(np.concatenate([w.ravel() for w in agent.get_weights()]) - before)
    np.testing.assert_allclose(changes[0], changes[1], atol=1e-6)
    assert np.linalg.norm(changes[0] - changes[2]) < 0.02 * np.linalg.norm(changes[0])


def test_critics_side_by_side_resume_exactly(machine, tmp_path):
    machine()
    settings = {
        "hidden_units": (256, 256),
        "batch_size": 64,
        "warmup_steps": 20,
        "collect_steps": 4,
    }
    assert_resumes(lambda: SAC.for_env("Pendulum-v1", seed=0, **settings), "Pendulum-v1", tmp_path)
