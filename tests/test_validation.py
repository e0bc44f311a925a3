"""Validation as callbacks reach it, and the score that it leaves on exports."""

import keras
import pytest
from helpers import fit, small
from probes import Counter

from tfrl import TfrlWarning
from tfrl.agents import A2C
from tfrl.callbacks import Checkpoint
from tfrl.export.saved_policy import SavedPolicy


def exported_score(agent):
    return agent.export_metadata()["score"]


class Probe(keras.callbacks.Callback):
    def __init__(self, look):
        super().__init__()
        self.look, self.seen = look, []

    def on_epoch_end(self, epoch, logs=None):
        self.seen.append(self.look(self.params["validation"]))


def test_a_callback_scores_any_policy_on_the_validation_episodes(tmp_path):
    agent = small()
    agent.export(tmp_path / "first")
    saved = SavedPolicy(tmp_path / "first")
    probe = Probe(lambda one: (one.score(), one.score(saved), exported_score(agent)))
    logs = fit(agent, epochs=3, callbacks=[probe])
    own, served, notes = zip(*probe.seen, strict=True)
    assert [one["episode_return"] for one in own] == logs["val_episode_return"]
    assert served[0] == served[2] != own[2]
    assert notes == (None,) * 3
    assert exported_score(agent) == own[2] | {"validation_episodes": 2, "env_steps": 90}

    probe = Probe(lambda one: one)
    fit(agent, callbacks=[probe], validation_episodes=0)
    assert probe.seen == [None]


@pytest.mark.parametrize("settings", [{"restore_best_weights": True, "patience": 9}, {}])
def test_weights_that_validation_chose_are_scored_on_other_episodes(settings):
    agent = small()
    stopper = keras.callbacks.EarlyStopping("val_episode_return", min_delta=99, **settings)
    logs = fit(agent, epochs=3, callbacks=[stopper])
    score = exported_score(agent)["episode_return"]
    assert score not in logs["val_episode_return"]
    validation = stopper.params["validation"]  # It outlasts `fit`.
    assert validation.score()["episode_return"] in logs["val_episode_return"]
    assert validation.score_afresh()["episode_return"] == score


def test_a_resumed_run_remembers_that_episodes_never_end(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrl.envs.stepping.STEP_LIMIT", 1100)
    steps = []

    class Endless(Counter):
        def step(self, action):
            steps.append(action)
            return *super().step(action)[:2], False, False, {}

    for epochs, cost in [(1, 1100 + 1000), (2, 1000)]:
        steps.clear()
        arguments = {"validation_env": Endless, "validation_episodes": 1, "steps_per_epoch": 5}
        with pytest.warns(TfrlWarning, match="after 1,000 steps"):
            fit(
                small(Counter, A2C),
                Counter,
                epochs=epochs,
                callbacks=[Checkpoint(tmp_path)],
                **arguments,
            )
        assert len(steps) == cost
