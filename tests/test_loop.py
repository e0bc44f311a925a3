"""The loop needs no environment: here its rounds come from a fixed dataset."""

import keras
import numpy as np
import pytest
from gymnasium import spaces
from probes import UNIT, same_weights

from tfrl.agents import DQN
from tfrl.distribute.replicas import Replicas
from tfrl.memory.replay import Batch
from tfrl.training.health import Diagnostics
from tfrl.training.keras_callbacks import Callbacks
from tfrl.training.loop import Loop
from tfrl.training.plan import Epochs
from tfrl.training.progress import progress_callbacks
from tfrl.training.resuming import Resumption
from tfrl.training.rounds import Report


class Dataset:
    """Episodes of one step, in which action 0 pays -1 and action 1 pays 2."""

    stateful = ("rng",)
    clock, reports_success = "updates", False

    def __init__(self, updater):
        self.updater, self.rng = updater, np.random.default_rng(0)

    def run_round(self, until_step, helper):
        action = self.rng.integers(2, size=(10, 8, 1)).astype(np.float32)
        seen, ones = {"observation": 0 * action}, np.ones((10, 8), np.float32)
        batches = Batch(seen, action, 3 * action[..., 0] - 1, 0 * ones, seen, ones)
        return Report([self.updater.train_on_batches(batches)[0]], [])

    def stop(self):
        return True

    def flush(self):
        return Report([], [])


def trained(folder, epochs, *callbacks):
    agent = DQN(UNIT, spaces.Discrete(2), seed=0, hidden_units=(), learning_rate=0.05, xla=False)
    updater, plan = agent.updater, Epochs.of(epochs, 100, None, 0)
    rounds, glue = Dataset(updater), Callbacks(agent, [*progress_callbacks(2), *callbacks], 2)
    glue.prepare(plan, rounds.clock, None, Replicas())
    resumption = Resumption(folder, agent, {"agent": "DQN", "seed": 0}, plan, Replicas())
    with resumption.claimed(updater.counters):
        resumption.track({"agent": updater.state_parts(), "data": rounds}, None, None, lambda: True)
        Loop(rounds, updater, glue, None, resumption, Diagnostics(0.99, "", list)).run(plan)
    return agent


def test_epochs_callbacks_and_checkpoints_work_without_an_environment(tmp_path, capsys):
    agent = trained(tmp_path / "whole", 3, keras.callbacks.CSVLogger(tmp_path / "log.csv"))
    assert agent.predict_value([[0.0]]) == pytest.approx([2], abs=0.01)
    assert (agent.history.history["updates"], agent.env_steps) == ([100, 200, 300], 0)
    assert "episode" not in (tmp_path / "log.csv").read_text()
    assert "Epoch 3/3: 300 steps" in capsys.readouterr().out
    trained(tmp_path / "parts", 1)
    assert same_weights(trained(tmp_path / "parts", 3), agent)
