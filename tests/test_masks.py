"""Action masks: no illegal action is sent, and none counts in a loss."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from helpers import fit, serves, small
from partial_tasks import Doors

from tfrl import TfrlError, agents
from tfrl.envs.actions import ActionLayout
from tfrl.memory.replay import Batch
from tfrl.networks.distributions import ActionDistribution
from tfrl.registry import AGENTS

EVERY = [getattr(agents, name) for name, entry in AGENTS.items() if not entry.is_for_data]
MIXED = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,)), spaces.MultiBinary(2)])


def test_illegal_choices_have_no_probability_entropy_or_gradient():
    outputs = tf.Variable([[np.log(3), 50, 0, 0.5, 9, 0]], dtype=tf.float32)
    mask = tf.constant([[1, 0, 1, 1, 0, 1, 1]]) > 0
    with tf.GradientTape() as tape:
        ours = ActionDistribution(ActionLayout(MIXED), outputs, tf.zeros(1), mask)
        other = ActionDistribution(ActionLayout(MIXED), 0 * outputs, tf.zeros(1), mask)
        entropy, kl = ours.entropy(), ours.kl_divergence(other)
        log_prob = ours.log_prob(tf.constant([[2, 0.5, 0, 1]]))
        total = entropy + kl + log_prob
    np.testing.assert_allclose(ours.probabilities(), [[0.75, 0, 0.25, 1, 0, 0.5, 0.5]], atol=1e-6)
    assert ours.mode().numpy().tolist() == [[0, 0.5, 0, 0]]
    choice, normal = -0.75 * np.log(0.75) - 0.25 * np.log(0.25), np.log(2 * np.pi) / 2
    np.testing.assert_allclose(entropy, choice + normal + 0.5 + np.log(2), 1e-5)
    np.testing.assert_allclose(kl, np.log(2) - choice + 0.125, 1e-5)
    np.testing.assert_allclose(log_prob, np.log(0.25 * 0.5) - normal, 1e-5)
    gradient = tape.gradient(total, outputs).numpy()[0]
    assert np.isfinite(gradient).all()
    assert gradient[[1, 4]].tolist() == [0, 0]


def test_random_actions_are_uniform_among_the_legal_ones():
    layout, rng = ActionLayout(MIXED), np.random.default_rng(0)
    drawn = layout.random(20_000, rng)
    legal = layout.make_legal(drawn, np.tile([1, 0, 1, 0, 1, 1, 1], (20_000, 1)) > 0, rng)
    np.testing.assert_allclose(np.bincount(legal[:, 0].astype(int)), [10_000, 0, 10_000], 0.03)
    assert (legal[:, 2] == 1).all()
    np.testing.assert_array_equal(legal[:, [1, 3]], drawn[:, [1, 3]])


@pytest.mark.parametrize(("double", "best"), [(False, 5), (True, 2)])
def test_the_target_is_of_the_best_legal_action(double, best):
    agent = agents.DQN(
        spaces.Discrete(3), spaces.Discrete(4), action_masks=True, double=double, hidden_units=()
    )
    for network, bias in ((agent.policy, [7, 0, 9, 9]), (agent.target, [2, 5, 100, 100])):
        network.values.head.set_weights([np.zeros((3, 4)), np.float32(bias)])
    seen = {"observation": tf.zeros(1, tf.int64), "action_mask": tf.constant([[1, 1, 0, 0]]) > 0}
    first = seen | {"action_mask": tf.ones((1, 4), bool)}
    one = tf.ones(1)
    logs = agent.train_step(Batch(first, tf.ones((1, 1)), one, one / 2, seen, one))
    assert float(logs["errors"][0]) == pytest.approx(1 + best / 2)


CASES = [(kind, spaces.Discrete(4)) for kind in EVERY if serves(kind) != "bounded Box"]
CASES += [(agents.PPO, spaces.MultiDiscrete([3, 4])), (agents.A2C, spaces.MultiBinary(2))]


@pytest.mark.parametrize(
    ("kind", "space"), CASES, ids=lambda x: getattr(x, "__name__", type(x).__name__)
)
def test_no_agent_sends_an_illegal_action(kind, space):
    """Doors raises if one does, in the warm-up, exploration or validation."""

    def env():
        return Doors(space)

    more = {"evaluation_epsilon": 0.5, "random_hold": 0.9} if serves(kind) == "Discrete" else {}
    agent = small(env, kind, action_masks=True, **more)
    assert np.isfinite(fit(agent, env, steps=60, steps_per_epoch=60)["loss"]).all()
    doors = env()
    for seed in range(10):
        observation, info = doors.reset(seed=seed)
        doors.step(agent.act(observation, action_mask=info["action_mask"], deterministic=False))
    with pytest.raises(TfrlError, match="action_mask="):
        agent.act(0)


def test_values_and_probabilities_are_those_of_the_legal_doors():
    """The best open door is 0, 1 or 2, equally often, so the second step is worth 1."""
    agent = agents.DQN.for_env(
        Doors, seed=0, action_masks=True, gamma=1.0, n_step=1, hidden_units=(32,)
    )
    fit(agent, Doors, steps=4000, steps_per_epoch=4000, validation_episodes=0)
    np.testing.assert_allclose(agent.predict_q([0, 1])[:, :3], [[1, 2, 3], [0, 1, 2]], atol=0.2)
    assert agent.predict_value([1], action_mask=[[1, 1, 0, 0]]) == pytest.approx(1, abs=0.2)

    agent = agents.PPO.for_env(Doors, seed=0, action_masks=True, learning_rate=0.01)
    fit(agent, Doors, steps=2048, steps_per_epoch=2048, validation_episodes=0)
    chances = agent.predict_probabilities([0, 1], action_mask=[[1, 1, 1, 0], [1, 1, 0, 0]])
    np.testing.assert_allclose(chances, [[0, 0, 1, 0], [0, 1, 0, 0]], atol=0.25)
    assert not chances[:, 3].any()


def test_a_mask_in_the_observation_is_used_without_being_asked():
    def env():
        doors = Doors()
        space = spaces.Dict(step=doors.observation_space, action_mask=spaces.MultiBinary(4))
        return TransformObservation(
            doors, lambda x: {"step": x, "action_mask": doors.open[0]}, space
        )

    agent = small(env, agents.DQN)
    fit(agent, env, steps=60)
    assert [agent.act({"step": 0, "action_mask": np.eye(4)[i]}) for i in range(4)] == [0, 1, 2, 3]
    assert not small(env, agents.DQN, action_masks=False).needs_action_mask
