"""`summary` shows the shapes that the networks really have, and changes nothing."""

import re

import keras
import numpy as np
from gymnasium import spaces
from helpers import serves
from probes import UNIT, image

from tfrl.agents import DDPG, DQN, PPO


def rows(agent, **arguments):
    lines = []
    agent.summary(print_fn=lines.append, **arguments)
    return [re.split(r"\s{2,}", line.strip()) for line in lines if not line.startswith("-")]


def test_every_row_of_a_small_agent():
    agent = DDPG(spaces.Box(0, 1, (3,)), spaces.Box(0, 1, (2,)), hidden_units=(4,))
    assert rows(agent)[2:] == [
        ["observation (input, float32)", "(None, 3)"],
        ["policy (TanhPolicy)", "(None, 2)", "26"],
        ["encoder (Encoder)", "(None, 3)", "0"],
        ["actor (Stack)", "(None, 2)", "26"],
        ["hidden_dense (Dense)", "(None, 4)", "(3, 4), (4,)", "16"],
        ["activation (Activation)", "(None, 4)", "0"],
        ["dense (Dense)", "(None, 2)", "(4, 2), (2,)", "10"],
        ["critics (Critics)", "(None, 1, 1)", "29"],
        ["torsos[0] (Stack)", "(None, 4)", "24"],
        ["hidden_dense_1 (Dense)", "(None, 4)", "(5, 4), (4,)", "24"],
        ["activation_1 (Activation)", "(None, 4)", "0"],
        ["heads[0] (Dense)", "(None, 1)", "(4, 1), (1,)", "5"],
        ["rewards (RewardScale)", "(2,), (), ()", "4"],
        ["target_critics (Critics, frozen)", "29"],
        ["target_actor (Stack, frozen)", "26"],
        ["Total params: 114"],
        ["Trainable params: 55"],
        ["Non-trainable params: 59"],
        ["Policy params: 26"],
    ]
    assert len(rows(agent, expand_nested=False)) == len(rows(agent)) - 9


def test_an_own_encoder_is_shown_and_left_as_it_was():
    layers = [keras.layers.Conv2D(2, 3, name="edges"), keras.layers.BatchNormalization()]
    agent = DQN(image(5, 6, 1), spaces.Discrete(2), encoder=keras.Sequential(layers))
    before, attributes = agent.get_weights(), dict(vars(layers[0]))
    assert ["edges (Conv2D)", "(None, 3, 4, 2)", "(3, 3, 1, 2), (2,)", "20"] in rows(agent)
    np.testing.assert_equal(agent.get_weights(), before)
    assert vars(layers[0]).get("call") is attributes.get("call")


def test_memory_masks_and_the_critic_s_own_inputs_are_shown():
    seen = spaces.Dict(own=UNIT, hidden=spaces.Box(0, 1, (3,)))
    features = {"recurrent": "gru", "action_masks": True, "critic_only": ["hidden"]}
    table = rows(PPO(seen, spaces.Discrete(2), hidden_units=(4,), **features))
    inputs = [row[0].split()[0] for row in table if "(input," in row[0]]
    assert inputs[:3] == ["hidden", "own", "action_mask"]
    assert all(name.startswith("state_") for name in inputs[3:])
    assert ["critic_encoder (Encoder)", "(None, 3)"] in [row[:2] for row in table]
    assert all(row[1].startswith("(None, ") for row in table if row[0].endswith("(Dense)"))


def test_each_trained_layer_of_every_agent_has_its_shapes(agent_class):
    actions = UNIT if serves(agent_class) == "bounded Box" else spaces.Discrete(2)
    agent = agent_class(UNIT, actions, hidden_units=(7,))
    dense = [row for row in rows(agent) if row[0].endswith("Dense)")]
    assert len(dense) == sum(x.name == "kernel" for x in agent.trainable_weights)
    for _, output, weights, _ in dense:
        assert output == re.sub(r"\(\d+, (\d+)\).*", r"(None, \1)", weights)
