"""The policy in LiteRT: it equals the layer, and never acts with old weights."""

import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
import yaml
from gymnasium import spaces
from helpers import python, serves, small
from probes import Aim

import tfrl
from tfrl.cli import main
from tfrl.ops import changes
from tfrl.ops.litert import Inconvertible, LiteCall
from tfrl.policies.acting import make_behaviour

BOX, BATCH = spaces.Box(-1, 1, (2,)), 3
OBSERVATIONS = spaces.Dict(
    position=spaces.Box(-3, 3, (2, 2), np.float64),
    count=spaces.Box(0, 9, (1,), np.int64),
    gear=spaces.Discrete(3, start=1),
    rest=spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]),
)
ACTIONS = {
    "bounded Box": BOX,
    "Discrete": spaces.Discrete(5),
    "any": spaces.Tuple([BOX, spaces.MultiBinary(2), spaces.MultiDiscrete([3, 4])]),
}


class Repeats(np.random.Generator):
    """Gives the fast actor the numbers that TensorFlow's random operations gave the layer."""

    def __init__(self, monkeypatch):
        super().__init__(np.random.PCG64(0))
        self.drawn = []
        for name in ("stateless_normal", "stateless_uniform"):
            monkeypatch.setattr(tf.random, name, self._recording(getattr(tf.random, name)))

    def _recording(self, draw):
        def recording(*arguments):
            values = draw(*arguments)
            if tf.executing_eagerly():
                self.drawn.append(values.numpy())
            return values

        return recording

    def random(self, shape, dtype):
        assert self.drawn[0].shape == shape
        return self.drawn.pop(0)

    standard_normal = random


def shake(agent, rng):
    for weight in agent.policy.weights:
        low = 0.5 if weight.name in ("std", "option_epsilon") else -0.7
        weight.assign(rng.uniform(low, 0.7, weight.shape))


def assert_acts_like_the_layer(agent, monkeypatch):
    policy, rng, noise = agent.policy, np.random.default_rng(0), Repeats(monkeypatch)
    behaviour = make_behaviour(policy, BATCH, lagged=False, jit_compile=False)
    assert behaviour.runtime == "LiteRT"
    layout, state = policy.observations, policy.initial_state(BATCH)
    layout.space.seed(0)
    for step in range(4):
        shake(agent, rng)
        raw, masks = [layout.space.sample() for _ in range(BATCH)], None
        if layout.mask_format:
            masks = layout.mask_format.filled(rng.random((BATCH, layout.mask_format.size)) < 0.5)
        observation = layout.stack(raw, masks)
        inputs = tf.nest.map_structure(tf.constant, (layout.for_network(observation), state))
        noise.drawn.clear()
        expected = policy.explore(*inputs, tf.constant([step, 7]))
        action, after = behaviour(observation, state, noise)
        assert not noise.drawn
        for ours, theirs in zip(*map(tf.nest.flatten, [(action, after), expected]), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-5)
        if hasattr(policy, "distribution_at"):
            log_prob = policy.distribution_at(*inputs).log_prob
            np.testing.assert_allclose(log_prob(action), log_prob(expected[0]), 1e-4, 1e-4)
        first = {name: array[:1] for name, array in state.items()}
        alone = agent.step(raw[:1], first, action_mask=None if masks is None else masks[:1])
        together = agent.step(raw, state, action_mask=masks)  # This one is in TensorFlow.
        for ours, theirs in zip(*map(tf.nest.flatten, [alone, together]), strict=True):
            np.testing.assert_allclose(ours, theirs[:1], atol=2e-5)
        state = after


def test_every_agent_acts_like_its_layer(agent_class, monkeypatch):
    settings = {"normalize_observations": True, "hidden_units": [8], "seed": 0}
    if agent_class is tfrl.agents.GAIL:
        settings["demonstrations"] = "unread.npz"
    agent = agent_class(OBSERVATIONS, ACTIONS[serves(agent_class)], **settings)
    assert_acts_like_the_layer(agent, monkeypatch)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("PPO", {"recurrent": "lstm", "action_masks": True}),
        ("SAC", {"recurrent": "gru", "critic_only": ["count"], "activation": "elu"}),
        ("DQN", {"action_masks": True, "noisy": True, "normalization": "layer"}),
        ("TD3", {"normalize_observations": True, "observation_tails": "log"}),
    ],
)
def test_so_do_policies_with_memory_masks_and_noise(name, settings, monkeypatch):
    kind = getattr(tfrl.agents, name)
    actions = spaces.Tuple(ACTIONS["any"][1:]) if name == "PPO" else ACTIONS[serves(kind)]
    agent = kind(OBSERVATIONS, actions, hidden_units=[8], seed=0, **settings)
    assert_acts_like_the_layer(agent, monkeypatch)


def test_collected_actions_have_the_probabilities_that_training_assumes():
    actions = spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.MultiBinary(1), spaces.Discrete(3)])
    agent = tfrl.agents.PPO(BOX, actions, hidden_units=[], initial_std=0.5)
    agent.policy.actor.steps[-1].bias.assign([0.3, np.log(3), *np.log([1, 2, 5])])
    behaviour = make_behaviour(agent.policy, 20_000, lagged=False, jit_compile=False)
    assert behaviour.runtime == "LiteRT"
    drawn, _ = behaviour({"observation": np.zeros((20_000, 2))}, {}, np.random.default_rng(0))
    assert [drawn[:, 0].mean(), drawn[:, 0].std()] == pytest.approx([0.3, 0.5], abs=0.01)
    assert drawn[:, 1].mean() == pytest.approx(0.75, abs=0.01)
    shares = np.bincount(drawn[:, 2].astype(int)) / len(drawn)
    assert shares == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=0.01)


def test_the_most_extreme_noise_gives_no_illegal_action():
    class Extreme(np.random.Generator):
        def random(self, shape, dtype):
            return np.resize(np.float32([0, 1 - 2**-24, 1 - 2**-24]), shape)

    actions = spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3)])
    policy = tfrl.agents.PPO(BOX, actions, action_masks=True).policy
    behaviour = make_behaviour(policy, 1, lagged=False, jit_compile=False)
    observation = policy.observations.single(np.zeros(2), [1, 0, 0, 1, 1, 0, 0])
    assert behaviour(observation, {}, Extreme(np.random.PCG64()))[0].tolist() == [[0, 1, 0]]


def linear_agent(**settings):
    """Its action at the origin is tanh of the last bias."""
    agent = tfrl.agents.DDPG(BOX, BOX, hidden_units=[], seed=0, **settings)
    return agent, agent.policy.actor.steps[-1].bias


def test_act_follows_every_way_of_changing_a_weight(tmp_path):
    (agent, bias), origin = linear_agent(), np.zeros(2)
    agent.save_weights(tmp_path / "zero.weights.h5")
    stored, zeros = tf.train.Checkpoint(bias=bias.value), agent.get_weights()
    path = stored.write(tmp_path / "zero")
    in_a_graph = tf.function(lambda: bias.assign_add([0.25, 0.25]))
    for change, expected in [
        (lambda: bias.assign([1, 1]), 1),
        (lambda: agent.set_weights(zeros), 0),
        (lambda: bias.value.assign_sub([2, 2]), -2),
        (lambda: agent.load_weights(tmp_path / "zero.weights.h5"), 0),
        (lambda: keras.optimizers.SGD(0.5).apply([tf.ones(2)], [bias]), -0.5),
        (lambda: stored.read(path), 0),
        (in_a_graph, 0.25),
        (in_a_graph, 0.5),  # No Python runs for this one.
    ]:
        agent.act(origin)
        change()
        assert agent.act(origin) == pytest.approx([np.tanh(expected)] * 2, abs=1e-6)


def test_act_follows_a_graph_that_is_older_than_the_agent():
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    shift = tf.function(lambda: network.layers[0].bias.assign_add([1.0, 1.0]))
    shift()
    agent, seen = linear_agent(actor_network=network)[0], np.zeros(2)
    before = agent.act(seen)
    shift()
    assert agent.act(seen) == pytest.approx(agent.predict([seen, seen])[0], abs=1e-6)
    assert (agent.act(seen) != before).all()


def test_a_write_is_reported_after_it_is_done_too(monkeypatch):
    """Another thread may read the weights between the first report and the write."""
    (_, bias), seen = linear_agent(), []
    handle = bias.value.handle

    def report():
        seen.append(float(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)[0]))

    monkeypatch.setattr(changes, "report_write", report)
    bias.assign([3, 3])
    assert (seen[0], seen[-1]) == (0, 3)


@pytest.mark.parametrize("mode", [{"jit_compile": True}, {}, {"run_eagerly": True}])
def test_act_follows_training_and_stays_quick(mode, tmp_path):
    agent, differences = small(), []
    agent.compile(**{"jit_compile": False} | mode)
    seen, _ = Aim().reset(seed=0)

    def compare(batch, logs):
        ours, theirs = agent.act(seen), agent.predict([seen, seen])[0]
        differences.append(np.abs(ours - theirs).max())

    first, watch = agent.act(seen), keras.callbacks.LambdaCallback(on_train_batch_end=compare)
    agent.fit(Aim, steps=60, validation_episodes=0, verbose=0, callbacks=[watch])
    assert max(differences) < 1e-6 < np.abs(agent.act(seen) - first).max()
    if not mode:
        agent.export(tmp_path / "1")
    assert changes.are_tracked(weight.value for weight in agent.policy.weights)


@pytest.mark.parametrize("lagged", [False, True])
def test_a_behaviour_lags_only_if_it_should(lagged):
    agent, bias = linear_agent()
    behaviour = make_behaviour(agent.policy, 1, lagged=lagged, jit_compile=False)
    in_a_graph = tf.function(lambda: bias.assign_add([1.0, 1.0]))

    def acts_with():
        behaviour.begin_round()
        action, _ = behaviour({"observation": np.zeros((1, 2))}, {}, np.random.default_rng())
        return round(float(np.arctanh(action[0, 0])))

    for due in (1, 2):
        behaviour.sync_weights()
        assert acts_with() == due - 1
        in_a_graph()
        assert acts_with() == due - lagged


def test_threads_get_their_own_actions():
    agent, wrong = tfrl.agents.DDPG(BOX, BOX, hidden_units=[64], seed=0), []
    seen = np.random.default_rng(0).uniform(-1, 1, (4, 2))
    expected = agent.predict(seen)

    def act(row):
        for _ in range(300):
            wrong.append(np.abs(agent.act(seen[row]) - expected[row]).max() > 1e-6)

    threads = [threading.Thread(target=act, args=[row]) for row in range(4)]
    for method in (threading.Thread.start, threading.Thread.join):
        list(map(method, threads))
    assert wrong == [False] * 1200


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda seed, x, w: tf.numpy_function(np.sin, [x], tf.float32), "side effects"),
        (lambda seed, x, w: x + tf.random.normal([2]), "side effects"),
        (lambda seed, x, w: (w.assign(x), x)[1], "side effects"),
        (lambda seed, x, w, outside=[]: x + outside[0], "more than its inputs"),
        (lambda seed, x, w: x + tf.cast(seed, tf.float32), "neither normal nor uniform"),
        (lambda seed, x, w: tf.math.bessel_i0e(x), "LiteRT cannot run"),
    ],
)
def test_what_cannot_be_converted_says_why(function, reason, capfd):
    weight = keras.Variable(np.ones(2, np.float32))
    for default in function.__defaults__ or ():
        default.append(tf.Variable([1.0, 1.0]))
    with pytest.raises(Inconvertible, match=reason):
        LiteCall(lambda seed, x: [function(seed, x, weight)], [tf.TensorSpec([2])], [weight])
    assert capfd.readouterr() == ("", "")


def test_noise_from_a_fixed_seed_is_not_replaced():
    def function(seed, x):
        return [x + tf.random.stateless_normal([2], [1, 2])]

    with pytest.raises(Inconvertible, match="LiteRT cannot run"):
        LiteCall(function, [tf.TensorSpec([2])], [])


def test_an_inconvertible_policy_trains_and_acts_in_tensorflow():
    network = keras.Sequential([keras.layers.Lambda(lambda x: tf.math.bessel_i0e(x))])
    agent = small(agent_class=tfrl.agents.PPO, actor_network=network)
    agent.fit(Aim, steps=40, validation_episodes=0, verbose=0)
    assert agent.construction().acting == (
        "TensorFlow, as the policy has an operation that LiteRT cannot run"
    )
    seen, _ = Aim().reset(seed=0)
    assert agent.act(seen) == pytest.approx(agent.predict([seen, seen])[0], abs=1e-6)


@pytest.mark.parametrize(
    ("units", "acting"),
    [(8, "LiteRT"), (600, "TensorFlow, as the policy is too large to gain from LiteRT")],
)
def test_the_config_says_where_the_policy_acts(units, acting, tmp_path):
    settings = ["--set", f"hidden_units=[{units},{units}]", "--set", "validation_episodes=1"]
    arguments = ["CartPole-v1", "--agent", "dqn", "--steps", "16", "--out", str(tmp_path)]
    assert main(["train", *arguments, *settings]) == 0
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["made_with"]["acting"] == acting


def test_the_first_steps_wait_for_no_tensorflow_probability():
    code = """
import sys, tfrl
for kind in (tfrl.agents.PPO, tfrl.agents.SAC):
    kind.for_env("Pendulum-v1").fit("Pendulum-v1", steps=8, validation_episodes=0, verbose=0)
print("tensorflow_probability" in sys.modules)"""
    assert python(code) == "False"
