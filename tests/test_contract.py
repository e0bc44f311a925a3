"""What every agent promises: saving, loading, exporting, seeding, and the spaces it takes."""

import gc
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import psutil
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

import tfrl
from probes import SMALL, UNIT, Aim, Point, Sampler, same_weights
from tfrl import TfrlError
from tfrl.agents import DDPG, SAC, TD3
from tfrl.envs.spaces import from_config, to_config
from tfrl.serving.saved_policy import SavedPolicy

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")
STORED = Path(__file__).parent / "stored"


def briefly_trained(agent_class, env, steps=60, **settings):
    agent = agent_class.for_env(env, **{"seed": 0, **SMALL, **settings})
    agent.compile(jit_compile=False)
    agent.fit(env, steps=steps, validation_episodes=0, verbose=0)
    return agent


def check_round_trip(agent, folder):
    """The live, the reloaded and the exported policy agree, and stay inside the action space."""
    space = agent.observation_space
    space.seed(1)
    raw = [space.sample() for _ in range(5)]
    agent.save(folder / "agent.keras")
    agent.export(folder / "1")
    loaded, served = keras.saving.load_model(folder / "agent.keras"), SavedPolicy(folder / "1")
    assert same_weights(agent, loaded)
    assert (loaded.observation_space, loaded.action_space) == (space, agent.action_space)
    live, batch = agent.predict(raw), concatenate(space, raw, create_empty_array(space, 5))
    outputs = served(served.observations.stack(raw))
    for leaf in served.actions.leaves:
        for other in (loaded.predict(raw), agent.predict(batch), agent(batch)):
            np.testing.assert_allclose(leaf.pick(other), leaf.pick(live), atol=1e-5)
        np.testing.assert_allclose(outputs[leaf.name], leaf.pick(live), atol=1e-5)
        np.testing.assert_allclose(leaf.pick(agent.act(raw[2])), leaf.pick(live)[2], atol=1e-5)
    assert agent.action_space.contains(agent.act(raw[0]))
    assert agent.action_space.contains(agent.act(raw[0], deterministic=False))
    np.testing.assert_allclose(loaded.predict_value(raw), agent.predict_value(raw), atol=1e-5)
    assert agent.predict_value(raw[:1]) == pytest.approx(agent.predict_value(raw)[:1], abs=1e-4)
    return loaded, tf.saved_model.load(folder / "1")


def test_everything_is_saved_and_the_export_agrees(agent_class, tmp_path):
    agent = briefly_trained(agent_class, lambda: Point(origin=3), precision="bfloat16")
    loaded, export = check_round_trip(agent, tmp_path)
    assert isinstance(loaded, agent_class)
    assert (loaded.env_steps, loaded.updates, loaded.hyperparameters) == (
        60,
        20,
        agent.hyperparameters,
    )
    for ours, theirs in zip(agent.optimizer.variables, loaded.optimizer.variables, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    inputs = export.signatures["serving_default"].structured_input_signature[1]
    assert inputs == {
        key: tf.TensorSpec((None, 2), tf.float32, key) for key in agent.observation_space
    }
    assert ("sample" in export.signatures) == issubclass(agent_class, SAC)
    graph = (tmp_path / "1" / "saved_model.pb").read_bytes()
    assert not any(word in graph for word in (b"Xla", b"PyFunc", b"critic"))
    assert {variable.dtype for variable in export._all_variables} == {tf.float32}


def test_the_same_seed_gives_the_same_run_and_another_seed_another(agent_class):
    envs = [Sampler() for _ in range(3)]
    runs = [briefly_trained(agent_class, env, seed=i // 2) for i, env in enumerate(envs)]
    np.testing.assert_array_equal(envs[0].actions, envs[1].actions)
    assert envs[0].actions[0] != envs[2].actions[0]
    assert same_weights(runs[0], runs[1])
    assert not same_weights(runs[0], runs[2])


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


NESTED = spaces.Dict(
    {
        "Arm pose": spaces.Tuple([spaces.Box(-2, 2, (2, 3), np.float64), spaces.MultiBinary(3)]),
        "mode": spaces.Discrete(3, start=-1),
        "task": spaces.Dict(dials=spaces.MultiDiscrete([2, 4], start=[1, -2])),
    }
)


@pytest.mark.parametrize(
    ("observations", "actions", "inputs", "outputs"),
    [
        (spaces.Box(0, 9, (2,), int), spaces.Box(-0.1, 0.1, (2, 2), np.float64), None, None),
        (spaces.Discrete(3, start=-1), spaces.Box(-2, 5, (3,), np.int32), None, None),
        (spaces.Box(0, 1, ()), spaces.Box(0, 1, ()), None, None),
        (image(4, 40, 50), UNIT, None, None),
        (
            NESTED,
            spaces.Dict(arm=UNIT, hand=spaces.Tuple([spaces.Box(3, 4, (2,))])),
            {"Arm_pose_0", "Arm_pose_1", "mode", "task_dials"},
            {"action_arm", "action_hand_0"},
        ),
        (spaces.Tuple([UNIT, image(9, 9)]), UNIT, {"0", "1"}, None),
    ],
)
def test_spaces(observations, actions, inputs, outputs, tmp_path):
    agent = briefly_trained(DDPG, Sampler(observations, actions))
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
    assert agent._learner.memory.draw(1, 2).observation["observation"].dtype == np.uint8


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
            [keras.layers.Dense(4), keras.layers.Dropout(0.1), Doubler()]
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


def python(code, *arguments):
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def test_an_export_runs_without_tfrl_and_does_not_replay_its_samples(tmp_path):
    tf.random.set_seed(1)
    agent = SAC(UNIT, UNIT, hidden_units=(4,))
    agent.export(tmp_path / "1")
    tf.random.set_seed(None)
    code = """
import sys, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
assert not {"tfrl", "tensorflow_probability"} & set(sys.modules)
names, x = ("serving_default", "sample"), tf.ones((1, 1))
print([float(model.signatures[name](observation=x)["action"][0, 0]) for name in names])
"""
    first, second = (json.loads(python(code, tmp_path / "1")) for _ in range(2))
    assert first[0] == second[0] == pytest.approx(agent.act([1.0])[0], abs=1e-5)
    assert first[1] != second[1]


@pytest.mark.parametrize("imports", ["keras, tfrl", "tfrl, keras", "tfrl, tensorflow, keras"])
def test_importing_tfrl_is_enough_for_load_model(imports):
    code = f"import sys, {imports}; print(type(keras.saving.load_model(sys.argv[1])).__name__)"
    assert python(code, STORED / "ddpg-1.keras") == "DDPG"


@pytest.mark.parametrize("name", [f"{name.lower()}-1" for name in tfrl.agents.__all__])
def test_stored_agents_open_whole(name):
    expected = json.loads((STORED / "expected.json").read_text())
    agent = keras.saving.load_model(STORED / f"{name}.keras")
    np.testing.assert_allclose(
        agent.act(expected["observation"]), expected[name]["action"], atol=1e-5
    )
    assert agent.predict_value([expected["observation"]]) == pytest.approx(
        expected[name]["value"], abs=1e-4
    )
    assert (agent.env_steps, agent.updates, int(agent.optimizer.iterations)) == (100, 40, 40)


def test_a_stored_export_opens():
    expected = json.loads((STORED / "expected.json").read_text())
    policy = SavedPolicy(STORED / "export-1")
    action = policy(policy.observations.stack([expected["observation"]]))["action"][0]
    np.testing.assert_allclose(action, expected["ddpg-1"]["action"], atol=1e-5)


def test_a_file_from_a_newer_version_is_refused(tmp_path):
    with (
        zipfile.ZipFile(STORED / "ddpg-1.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 1', b'"format_version": 9')
            )
    with pytest.raises(TfrlError, match=r"format version 9.*Upgrade"):
        keras.saving.load_model(tmp_path / "new.keras")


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
    monkeypatch.setattr(agent.policy, "best_action", lambda x: traces.append(1) or best_action(x))

    def memory_after(calls):
        for i in range(calls):
            agent.predict(np.zeros((1 + i % 97, 1))) if i % 2 else agent.act([i])
        gc.collect()
        return psutil.Process().memory_info().rss

    settled = memory_after(1000)
    assert memory_after(9000) - settled < 5e6
    assert len(traces) == 1


def test_step_passes_its_state_through_and_summary_counts_the_weights(capsys):
    agent = DDPG(UNIT, UNIT, hidden_units=(4,))
    actions, state = agent.step(np.ones((3, 1)), agent.initial_state(3))
    assert state == {}
    np.testing.assert_array_equal(actions, agent.predict(np.ones((3, 1))))
    agent.summary()
    assert "Trainable params: 30 " in capsys.readouterr().out  # 13 in the actor, 17 in the critic.
