"""The agents in stored/cases-1: each a `.keras` file and a checkpoint after one epoch."""

import functools
import json

import keras
import numpy as np
from gymnasium import spaces
from probes import ROOT, UNIT, Sampler, image

from tfrl.agents import A3C, DQN, PPO, QUOTA, REINFORCE, SAC, TQC, TRPO, OptionCritic, Rainbow
from tfrl.callbacks import Checkpoint

STORED = ROOT / "tests" / "stored"
CHOICE = spaces.Discrete(3)
MIXED = spaces.Dict(
    board=spaces.Box(0, 1, (4, 4, 2), bool),
    count=spaces.Box(0, 2**26, (1,), np.int64),
    mode=CHOICE,
    still=spaces.Box(0, 0, (1,)),
)


def _own_networks():
    def dense(seed):
        start = keras.initializers.GlorotUniform(seed)
        return keras.Sequential([keras.layers.Dense(4, "tanh", kernel_initializer=start)])

    return {"actor_network": dense(1), "critic_network": dense(2), "encoder": dense(3)}


def _sampler(observations, actions):
    return functools.partial(Sampler, observations, actions)


_TINY = {"convolutions": [[2, 4, 4]]}
# The agent, its environment, a function that makes its networks, and what `for_env` was told.
CASES = {
    "dqn-codes": (DQN, _sampler(image(7, 7, 3), CHOICE), dict, {"dueling": True} | _TINY),
    "dqn-mixed": (DQN, _sampler(MIXED, CHOICE), dict, {"prioritized": True}),
    "ppo-signals": (
        PPO,
        _sampler(spaces.Box(-9, 9, (16, 16, 1)), spaces.Box(5, np.inf, (1,))),
        dict,
        _TINY,
    ),
    "sac-networks": (SAC, _sampler(UNIT, UNIT), _own_networks, {}),
    "optioncritic": (OptionCritic, _sampler(UNIT, CHOICE), dict, {}),
    "quota": (QUOTA, _sampler(UNIT, CHOICE), dict, {"num_quantiles": 4, "num_options": 2}),
    "rainbow": (Rainbow, _sampler(UNIT, CHOICE), dict, {"num_atoms": 5}),
    "reinforce": (REINFORCE, _sampler(UNIT, CHOICE), dict, {}),
    "tqc-delayed": (TQC, _sampler(UNIT, UNIT), dict, {"num_quantiles": 4, "policy_delay": 3}),
    "trpo": (TRPO, _sampler(UNIT, UNIT), dict, {"collect_steps": 24}),
    "a3c-threads": (A3C, _sampler(UNIT, CHOICE), dict, {"async_workers": 2}),
    "sac-workers": (SAC, _sampler(UNIT, UNIT), dict, {}),  # Written by two ranks.
}


def made(name):
    kind, env, networks, _ = CASES[name]
    settings = json.loads((STORED / "cases-1" / name / "settings.json").read_text())
    return kind(env().observation_space, env().action_space, seed=0, **networks(), **settings)


def trained(agent, name, folder, epochs):
    length = {"epochs": epochs, "steps_per_epoch": 32, "validation_episodes": 0}
    agent.fit(CASES[name][1], **length, callbacks=[Checkpoint(folder)], verbose=0)
    return agent


def observations(name):
    space = CASES[name][1]().observation_space
    space.seed(0)
    return [space.sample() for _ in range(8)]


def state(agent, name):
    """Each variable by itself, and what the agent makes of some observations."""
    groups = {"weight": agent.weights, "optimizer": agent.optimizer.variables}
    arrays = {f"{key} {i}": x.numpy() for key in groups for i, x in enumerate(groups[key])}
    seen = observations(name)
    values = {} if isinstance(agent, REINFORCE) else {"values": agent.predict_value(seen)}
    return arrays | {"actions": agent.predict(seen)} | values


def _check(agent, name, file, **tolerance):
    found = state(agent, name)
    with np.load(STORED / "cases-1" / name / file) as expected:
        assert set(found) == set(expected)
        for key, array in found.items():
            is_kept = array != np.float32(1e30)  # An update marks a constant input with this.
            np.testing.assert_allclose(
                array[is_kept], expected[key][is_kept], err_msg=key, **tolerance
            )


def check_saved(agent, name):
    _check(agent, name, "saved.npz", atol=1e-5)


def check_resumed(agent, name):
    _check(agent, name, "resumed.npz", rtol=1e-3, atol=2e-4)
