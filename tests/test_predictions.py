"""Action probabilities and Q(s, a), against numbers set by hand."""

import numpy as np
import pytest
from gymnasium import spaces
from probes import UNIT

from tfrl import TfrlError, agents

WIDE = spaces.Box(10, 30, (1,))


def constant(layer, outputs):
    layer.set_weights([0 * layer.kernel.numpy(), np.float32(outputs)])


def test_probabilities_of_discrete_actions():
    agent = agents.PPO(UNIT, spaces.MultiDiscrete([2, 3], start=[5, 0]), hidden_units=())
    constant(agent.policy.actor.steps[-1], np.log([1, 3, 2, 3, 5]))
    seen = np.zeros((2, 1))
    np.testing.assert_allclose(
        agent.predict_probabilities(seen), [[0.25, 0.75, 0.2, 0.3, 0.5]] * 2, 1e-5
    )
    np.testing.assert_allclose(
        agent.predict_probabilities(seen, [[5, 2], [6, 0]]), [0.125, 0.15], 1e-5
    )
    for wrong, message in (
        ([[5, 0]], "Pass 2 actions"),
        ([[0, 0]] * 2, "outside"),
        ([[5.5, 0]] * 2, "outside"),
    ):
        with pytest.raises(TfrlError, match=message):
            agent.predict_probabilities(seen, wrong)
    with pytest.raises(TfrlError, match="predict_value"):
        agent.predict_q(seen)


@pytest.mark.parametrize("kind", [agents.PPO, agents.SAC, agents.OptionCritic])
def test_densities_are_in_the_units_of_the_environment(kind):
    settings = {} if kind is agents.SAC else {"initial_std": 0.2}
    agent = kind(UNIT, WIDE, hidden_units=(), seed=0, **settings)
    actions = np.linspace(10, 30, 2001)[:, None]
    density = agent.predict_probabilities(np.zeros((2001, 1)), actions)
    assert np.trapezoid(density, actions[:, 0]) == pytest.approx(1, abs=0.01)
    with pytest.raises(TfrlError, match="Pass `actions`"):
        agent.predict_probabilities(np.zeros((1, 1)))


def test_q_values_are_in_the_units_of_the_rewards():
    agent = agents.DQN(UNIT, spaces.Discrete(3, start=-1), hidden_units=())
    constant(agent.policy.values.head, [1, 3, 2])
    agent.rewards.scale.assign(10)
    np.testing.assert_allclose(agent.predict_q([[0.0]]), [[10, 30, 20]])
    np.testing.assert_allclose(agent.predict_q([[0.0], [1.0]], [1, -1]), [20, 10])
    with pytest.raises(TfrlError, match="deterministic"):
        agent.predict_probabilities([[0.0]])

    agent = agents.TD3(UNIT, WIDE, hidden_units=())
    for head, slope in zip(agent.critics.heads, (2, 4), strict=True):
        head.set_weights([np.float32([[1], [slope]]), np.zeros(1)])
    np.testing.assert_allclose(agent.predict_q([[0.5], [0.0]], [[25], [10]]), [1.5, -4])
