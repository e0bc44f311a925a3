"""Keys that only critics see, alone and together with memory, masks and hindsight."""

import keras
import numpy as np
import pytest
from gymnasium import spaces
from helpers import fit, known, small
from partial_tasks import Everything, Secret
from probes import UNIT, Sampler

import tfrl
from tfrl import TfrlError, agents


@pytest.mark.parametrize(
    ("kind", "steps"), [(agents.SAC, 1500), (agents.PPO, 4096), (agents.TRPO, 4096)]
)
def test_the_critic_knows_the_secret_and_the_actor_does_not(kind, steps):
    settings = known(kind, {"hidden_units": (32,), "warmup_steps": 200, "random_actions": 0.0})
    agent = kind.for_env(Secret, seed=0, critic_only="secret", learning_rate=3e-3, **settings)
    fit(agent, Secret, steps=steps, steps_per_epoch=steps, validation_episodes=0)
    both = {"seen": np.float32([[0.4], [0.4]]), "secret": np.float32([[99.5], [100.5]])}
    low, high = agent.predict_value(both)
    assert high - low == pytest.approx(1, abs=0.2)
    actions = agent.predict(both)
    assert actions[0] == actions[1] == agent.predict({"seen": both["seen"]})[0]
    assert actions[0, 0] == pytest.approx(0.4, abs=0.25)
    with pytest.raises(TfrlError, match="secret"):
        agent.predict_value({"seen": both["seen"]})


@pytest.mark.parametrize("kind", [agents.TD3, agents.CrossQ, agents.A2C, agents.VPG])
def test_both_encoders_are_trained(kind):
    picture = spaces.Box(0, 255, (8, 8, 1), np.uint8)

    def env():
        return Sampler(spaces.Dict(camera=picture, map=picture, position=UNIT))

    agent = small(env, kind, critic_only=["map", "position"])
    encoders = agent.policy.encoder, agent.critic_encoder
    before = [x.trainable_weights[0].numpy() for x in encoders]
    if "actor_critic" in kind.__module__:  # The actor's loss alone has to reach its encoder.
        agent.compile(critic_optimizer=keras.optimizers.SGD(0.0), jit_compile=False)
        fit(agent, env, steps=40, validation_episodes=0)
        assert [
            np.any(x.trainable_weights[0] != y) for x, y in zip(encoders, before, strict=True)
        ] == [True, False]
        agent.optimizer.learning_rate = 1e-3
    fit(agent, env, steps=40, validation_episodes=0)
    assert all(np.any(x.trainable_weights[0] != y) for x, y in zip(encoders, before, strict=True))


TOGETHER = {
    "SAC": {"critic_only": ["truth"], "prioritized": True},
    "DQN": {"action_masks": True, "n_step": 2},
    "PQN": {"action_masks": True},
    "PPO": {"action_masks": True, "critic_only": ["truth"]},
}


@pytest.mark.parametrize("name", TOGETHER)
def test_all_together_resume_exactly(name, tmp_path):
    """The off-policy agents use hindsight here too."""

    def env():
        return Everything(discrete=name != "SAC")

    def run(folder, epochs):
        memory = {"recurrent": "lstm", "recurrent_units": 8, "sequence_length": 4, "num_envs": 2}
        agent = small(env, getattr(agents, name), **memory, **TOGETHER[name])
        checkpoint = tfrl.callbacks.Checkpoint(tmp_path / folder)
        fit(agent, env, epochs=epochs, steps_per_epoch=44, callbacks=[checkpoint])
        return agent

    whole = run("whole", 2)
    first = run("parts", 1)
    resumed = run("parts", 2)
    assert resumed.updates == whole.updates > first.updates > 0
    for ours, theirs in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
