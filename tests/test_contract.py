"""What every agent promises: saving, loading, exporting, seeding, and the spaces it takes."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from helpers import briefly_trained, known, live_memory, serves, small
from probes import UNIT, Aim, Sampler, image, same_weights

import tfrl
from tfrl import TfrlError
from tfrl.agents import DDPG, DQN, PPO, QUOTA, REINFORCE, SAC, TD3, VPG, OptionCritic
from tfrl.envs.spaces import from_config, to_config
from tfrl.export.saved_policy import SavedPolicy
from tfrl.registry import AGENTS

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")


NESTED = spaces.Dict(
    {
        "Arm pose": spaces.Tuple([spaces.Box(-2, 2, (2, 3), np.float64), spaces.MultiBinary(3)]),
        "mode": spaces.Discrete(3, start=-1),
        "task": spaces.Dict(dials=spaces.MultiDiscrete([2, 4], start=[1, -2])),
    }
)
RICHEST_ACTIONS = {
    "bounded Box": spaces.Dict(arm=Aim.action_space, gear=spaces.Box(-2, 5, (1,), np.int32)),
    "Discrete": spaces.Discrete(3, start=-1),
    "any": spaces.Dict(
        arm=Aim.action_space,
        gear=spaces.Discrete(3, start=-1),
        rest=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[5, -1]), spaces.MultiBinary(2)]),
    ),
}


ONLINE = [getattr(tfrl.agents, name) for name, entry in AGENTS.items() if not entry.is_for_data]
# `test_spaces` has the first three, and subclasses stand for the others.
COVERED = ("SAC", "DQN", "PPO", "DDPG", "C51", "NStepDQN", "A2C")
# One of each family. That a seed decides the others' runs too shows in their exact resumes.
TWINNED = (TD3, QUOTA, VPG)


def check_round_trip(agent, folder):
    """The live, the reloaded and the exported policy agree, and stay inside the action space."""
    space = agent.observation_space
    space.seed(1)
    raw = [space.sample() for _ in range(5)]
    agent.save(folder / "agent.keras")
    path = agent.publish(folder)  # Compares the actions in the C++ runtime.
    loaded, served = keras.saving.load_model(folder / "agent.keras"), SavedPolicy(path)
    assert same_weights(agent, loaded)
    assert (loaded.observation_space, loaded.action_space) == (space, agent.action_space)
    live, batch = agent.predict(raw), concatenate(space, raw, create_empty_array(space, 5))
    for leaf in agent.policy.actions.leaves:
        for other in (loaded.predict(raw), agent.predict(batch), agent(batch), served.predict(raw)):
            np.testing.assert_allclose(leaf.pick(other), leaf.pick(live), atol=1e-5)
        np.testing.assert_allclose(leaf.pick(agent.act(raw[2])), leaf.pick(live)[2], atol=1e-5)
    assert agent.action_space.contains(agent.act(raw[0]))
    assert agent.action_space.contains(agent.act(raw[0], deterministic=False))
    if not isinstance(agent, REINFORCE):
        values = agent.predict_value(raw)
        np.testing.assert_allclose(loaded.predict_value(raw), values, atol=1e-5)
        assert agent.predict_value(raw[:1]) == pytest.approx(values[:1], abs=1e-4)
    return loaded, served._model


@pytest.mark.parametrize(
    "agent_class", [x for x in ONLINE if x in TWINNED or x.__name__ not in COVERED]
)
def test_fit_seed_save_load_and_export(agent_class, tmp_path):
    class Logged(agent_class):
        """The twin. Tracing is most of this test's time, so it tests subclassing too."""

        log_keys = ("first", *agent_class.log_keys, "last")

        def train_step(self, batch):
            return super().train_step(batch) | {"first": 1, "last": tf.constant(2, tf.float64)}

    observations = spaces.Dict(camera=image(2, 5, 6), **NESTED)
    envs = [Sampler(observations, RICHEST_ACTIONS[serves(agent_class)]) for _ in range(2)]
    settings = known(agent_class, {"precision": "bfloat16", "async_workers": 1, "cg_steps": 2})
    agent = briefly_trained(agent_class, envs[0], **settings)
    first = small(envs[0], agent_class, **settings)
    assert np.isfinite([agent.history.history[key] for key in agent.log_keys]).all()
    if agent_class in TWINNED:
        twin = briefly_trained(Logged, envs[1], **settings)
        np.testing.assert_equal(envs[0].actions, envs[1].actions)
        assert same_weights(agent, twin)
        assert twin.history.history["first"] + twin.history.history["last"] == pytest.approx([1, 2])
        other = small(envs[0], agent_class, seed=1, **settings)
        assert not same_weights(first.policy, other.policy)
    assert not np.array_equal(*(x.policy.encoder.cnns[0].get_weights()[0] for x in (first, agent)))

    loaded, export = check_round_trip(agent, tmp_path)
    assert type(loaded) is agent_class
    assert (loaded.env_steps, loaded.hyperparameters) == (60, agent.hyperparameters)
    assert loaded.updates == agent.updates > 0
    for ours, theirs in zip(agent.optimizer.variables, loaded.optimizer.variables, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    inputs = export.signatures["serving_default"].structured_input_signature[1]
    has_state = agent_class in (QUOTA, OptionCritic)
    assert {name: (spec.dtype.name, *spec.shape) for name, spec in inputs.items()} == {
        "Arm_pose_0": ("float32", None, 2, 3),
        "Arm_pose_1": ("int64", None, 3),
        "camera": ("uint8", None, 2, 5, 6),
        "mode": ("int64", None),
        "task_dials": ("int64", None, 2),
        **({"state_option": ("int64", None)} if has_state else {}),
    }
    is_stochastic = serves(agent_class) == "any" or issubclass(agent_class, SAC | QUOTA)
    assert ("sample" in export.signatures) == is_stochastic
    assert {variable.dtype for variable in export._all_variables} == {tf.float32}
    sizes = [
        sum(np.prod(v.shape) for v in x) for x in (export._all_variables, agent.policy.weights)
    ]
    assert sizes[0] <= sizes[1]


@pytest.mark.parametrize("agent_class", [SAC, DQN, PPO])
def test_another_seed_takes_other_actions(agent_class):
    envs = [Sampler(UNIT, RICHEST_ACTIONS[serves(agent_class)]) for _ in range(2)]
    for seed, env in enumerate(envs):
        briefly_trained(agent_class, env, steps=9, seed=seed)
    assert str(envs[0].actions) != str(envs[1].actions)


@pytest.mark.parametrize(
    ("agent_class", "observations", "actions", "inputs", "outputs"),
    [
        (DDPG, spaces.Box(0, 9, (2,), int), spaces.Box(-0.1, 0.1, (2, 2), np.float64), None, None),
        (DDPG, spaces.Box(0, 1, ()), spaces.Box(0, 1, ()), None, None),
        (DQN, image(4, 40, 50), spaces.Discrete(3, start=-1), None, None),
        (PPO, spaces.Discrete(3, start=-1), spaces.MultiDiscrete([[2, 3], [4, 2]]), None, None),
        (PPO, spaces.Box(0, 1, (16, 20, 3)), spaces.MultiBinary([2, 3]), None, None),
        (
            PPO,
            spaces.Tuple([UNIT, spaces.Dict({"if": UNIT})]),
            spaces.Tuple([spaces.Box(0, np.inf, (2,)), spaces.Discrete(2)]),
            {"observation_0", "observation_1_if"},
            {"action_0", "action_1"},
        ),
    ],
)
def test_spaces(agent_class, observations, actions, inputs, outputs, tmp_path):
    agent = briefly_trained(agent_class, Sampler(observations, actions))
    signature = check_round_trip(agent, tmp_path)[1].signatures["serving_default"]
    assert set(signature.structured_input_signature[1]) == (inputs or {"observation"})
    assert set(signature.structured_outputs) == (outputs or {"action"})
    assert (
        from_config(json.loads(json.dumps(to_config(observations), allow_nan=False)))
        == observations
    )


@pytest.mark.parametrize(
    ("shape", "channels"),
    [((4, 64, 84), 4), ((64, 84, 4), 4), ((5, 7, 4), 4), ((4, 40, 36, 3), 12), ((10, 12), 1)],
)
def test_images_of_any_size_and_order(shape, channels):
    agent = briefly_trained(DDPG, Sampler(image(*shape)), steps=10)
    assert agent.policy.encoder.weights[0].shape[2] == channels
    assert agent._run.learners[0].memory.sample(1, 2).observation["observation"].dtype == np.uint8


@pytest.mark.parametrize(
    ("space", "middle"),
    [(Aim.action_space, [0.5, -1]), (spaces.Box(-0.1, 0.3, (2,), np.float64), [0.1, 0.1])],
)
def test_actions_span_their_bounds(space, middle):
    agent = DDPG(UNIT, space, hidden_units=())
    for bias, expected in [(0, middle), (50, space.high), (-50, space.low)]:
        agent.policy.actor.set_weights([np.zeros((1, 2)), np.full(2, bias)])
        for action in (agent.act([0.0]), agent(np.zeros((1, 1))).numpy()[0]):
            np.testing.assert_allclose(action, expected, atol=1e-7)
            assert space.contains(action)


class Doubler(keras.layers.Layer):
    def call(self, inputs):
        return 2 * inputs


def test_own_networks_are_trained_copied_and_saved(tmp_path):
    features, action = keras.Input((5,)), keras.Input((1,))
    joined = keras.layers.Concatenate()([keras.layers.Dense(6)(features), action])
    networks = {
        "critic_network": keras.Model([features, action], keras.layers.Dense(7, "tanh")(joined)),
        "actor_network": keras.Sequential(
            [keras.Input((5,)), keras.layers.Dense(4), keras.layers.Dropout(0.1), Doubler()]
        ),
        "encoder": keras.Sequential([keras.Input((1,)), keras.layers.Dense(5)], trainable=False),
    }
    before = {name: networks[name].get_weights()[0] for name in ("critic_network", "encoder")}
    agent = briefly_trained(TD3, Sampler, **networks)
    assert np.array_equal(before["encoder"], networks["encoder"].get_weights()[0])
    assert not np.allclose(before["critic_network"], networks["critic_network"].get_weights()[0])
    assert not np.allclose(*(torso.get_weights()[0] for torso in agent.critics.torsos), atol=0.1)
    with keras.saving.custom_object_scope({"Doubler": Doubler}):
        check_round_trip(agent, tmp_path)


@pytest.mark.parametrize("agent_class", [SAC, DQN, PPO])
@pytest.mark.parametrize("trainable", [True, False])
def test_an_own_image_encoder_is_trained_or_left_frozen(agent_class, trainable):
    layers = [keras.layers.Conv2D(2, 3), keras.layers.BatchNormalization()]
    encoder = keras.Sequential([keras.Input((5, 6, 2)), *layers], trainable=trainable)
    before = encoder.get_weights()
    env = Sampler(image(2, 5, 6), RICHEST_ACTIONS[serves(agent_class)])
    briefly_trained(agent_class, env, encoder=encoder)
    assert all(map(np.array_equal, before, encoder.get_weights(), strict=True)) != trainable


def test_chosen_convolutions_are_used_saved_and_served(tmp_path):
    env = Sampler(image(2, 9, 11), spaces.Discrete(2))
    agent = briefly_trained(DQN, env, convolutions=[[4, 3, 2], [5, 4, 1]])
    for policy in (agent.target, check_round_trip(agent, tmp_path)[0].policy):
        kernels = policy.encoder.cnns[0].get_weights()[::2]
        assert [kernel.shape for kernel in kernels] == [(3, 3, 2, 4), (4, 4, 4, 5)]


@pytest.mark.parametrize(
    ("convolutions", "message"),
    [
        ([[4, 3, 2], [5, 4, 1]], "at least 9 x 9; got 8 x 11"),
        *((bad, "list of layers, such as") for bad in ([], [4, 3, 2], [[4, 3]], "4,3,2")),
        ([[4, 3, 0]], "greater than or equal to 1"),
    ],
)
def test_bad_convolutions_are_explained(convolutions, message):
    with pytest.raises(TfrlError, match=message):
        DQN(image(2, 8, 11), spaces.Discrete(2), convolutions=convolutions)


def test_saving_and_exporting_destroy_nothing_else(tmp_path):
    agent = DDPG(UNIT, UNIT, hidden_units=(4,))
    (tmp_path / "notes.keras").write_text("mine")
    with pytest.raises(TfrlError, match="exists"):
        agent.save(tmp_path / "notes.keras", overwrite=False)
    with pytest.raises(TfrlError, match="left alone"):
        agent.export(tmp_path)
    for _ in range(2):
        agent.export(tmp_path / "modèle 1")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["modèle 1", "notes.keras"]
    assert (tmp_path / "notes.keras").read_text() == "mine"


def test_acting_is_traced_once_and_its_memory_levels_off(monkeypatch):
    agent, traces = DDPG(UNIT, UNIT, hidden_units=(4,)), []
    best_action = agent.policy.best_action
    monkeypatch.setattr(agent.policy, "best_action", lambda *x: traces.append(1) or best_action(*x))

    def memory_after(calls):
        for i in range(calls):
            agent.predict(np.zeros((1 + i % 97, 1))) if i % 2 else agent.act([i])
        return live_memory()

    # A leak shows in every round. A cache that fills, or a table that doubles, shows in few.
    gains = np.diff([memory_after(2000) for _ in range(6)], axis=0)
    bytes_gained, objects_gained = np.median(gains, axis=0)
    assert bytes_gained < 50_000
    assert objects_gained < 500
    assert len(traces) == 2  # For one observation, and for any batch.


def test_step_passes_its_state_through():
    agent = DDPG(UNIT, UNIT, hidden_units=(4,))
    actions, state = agent.step(np.ones((3, 1)), agent.initial_state(3))
    assert state == {}
    np.testing.assert_array_equal(actions, agent.predict(np.ones((3, 1))))


def test_a_cnn_sees_what_moves_whatever_the_background(tmp_path):
    dots = np.zeros((4, 8, 10, 1), np.uint8)
    dots[range(4), range(4), 0] = 51
    background, features = np.random.default_rng(0).integers(200, size=(8, 10, 1)), []
    for frames in (dots, (dots + background).astype(np.uint8)):
        agent = DQN(image(8, 10, 1), spaces.Discrete(2), seed=0, normalize_images=True)
        agent.updater.observe({"observation": frames})
        agent.save(tmp_path / "agent.keras")
        agent = keras.saving.load_model(tmp_path / "agent.keras")
        features += [x.encoder({"observation": frames}) for x in (agent.policy, agent.target)]
    # A dot of 0.2 is 0.15 above its pixel's mean, whose deviation counts as the least, 0.1.
    expected = agent.policy.encoder.cnns[0](np.float32((dots - dots.mean(0)) / 255 / 0.1))
    for one in features:
        np.testing.assert_allclose(one, expected, atol=1e-3)
