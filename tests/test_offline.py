"""BC, TD3BC and IQL: their losses by hand, what they learn, and what every agent promises."""

import functools
import json
import math

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, known, serves, small
from logged import aiming, played
from partial_tasks import Doors
from probes import SMALL, UNIT, Aim, same_weights
from test_contract import NESTED, RICHEST_ACTIONS
from test_resuming import assert_resumes

import tfrl
from tfrl import TfrlError
from tfrl.agents import BC, IQL, SAC, TD3BC
from tfrl.callbacks import Checkpoint
from tfrl.cli import main
from tfrl.memory.replay import Batch

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")
each_agent = pytest.mark.parametrize("kind", [BC, TD3BC, IQL])
QUICK = {"hidden_units": (32,), "batch_size": 64, "learning_rate": 3e-3, "seed": 0, "xla": False}


def tiny(kind, data, *given_spaces, **settings):
    return kind.for_data(
        data, *given_spaces, **known(kind, SMALL) | {"seed": 0, "xla": False} | settings
    )


def linear(layer, kernel, bias=0.0):
    layer.kernel.assign(np.reshape(kernel, layer.kernel.shape))
    layer.bias.assign(np.broadcast_to(bias, layer.bias.shape))


def two_rows(action):
    """Observations 1 and 2, which lead to 2 and 4. The second ends its episode."""
    seen, floats = tf.constant([[1.0], [2.0]]), functools.partial(tf.constant, dtype=tf.float32)
    rest = floats([1, 3]), floats([0.5, 0]), {"observation": 2 * seen}, floats([1, 1])
    return Batch({"observation": seen}, floats(action), *rest, next_action=floats([[0.5], [0]]))


def test_bcs_loss_by_hand():
    agent = BC(UNIT, spaces.Tuple([UNIT, spaces.Discrete(2)]), hidden_units=(), initial_std=0.5)
    linear(agent.policy.actor.steps[-1], [0.25, 0, math.log(3)])  # The odds are 3, and then 9.
    logs = agent.train_step(two_rows([[0.75, 1], [0.5, 0]]))
    gaussian = math.log(0.5 * math.sqrt(2 * math.pi)) + (0.5 + 0) / 2
    assert float(logs["loss"]) == pytest.approx(gaussian - math.log(0.75 * 0.1) / 2)


def test_td3bcs_losses_by_hand():
    settings = {"hidden_units": (), "target_noise_std": 0, "normalize_observations": False}
    agent = TD3BC(UNIT, UNIT, q_weight=2, critic_penalty=4, **settings)
    for actor in (agent.policy.actor, agent.target_actor):
        linear(actor.steps[-1], 0, math.atanh(0.25))
    for critics in (agent.critics, agent.target_critics):  # s + 4a, and 3s + 4a.
        linear(critics.heads[0], [1, 4])
        linear(critics.heads[1], [3, 4])
    batch = two_rows([[0.75], [-0.25]])
    features = agent.encode(batch.observation, {})
    targets = agent.targets(batch, agent.encode(batch.next_observation, {}))
    assert targets[:, 0].numpy() == pytest.approx([1 + 0.5 * (3 - 4 * 0.25**2), 3])
    with tf.GradientTape() as tape:
        loss, _ = agent.actor_loss(features, batch.action)
    assert float(loss) == pytest.approx(0.25 - 2)
    slope = tape.gradient(loss, agent.policy.actor.steps[-1].bias)  # Mean |Q| is 2.5.
    assert float(slope[0]) == pytest.approx((0 - 2 * 4 / 2.5) * (1 - 0.25**2))


def test_iqls_losses_by_hand():
    settings = {"expectile": 0.9, "advantage_weight": 2, "max_weight": 5, "tau": 0.5}
    agent = IQL(UNIT, spaces.Discrete(2), hidden_units=(), **settings)
    linear(agent.policy.actor.steps[-1], [0, 0], [0, math.log(3)])
    linear(agent.state_value.steps[-1], 1)  # V = s.
    for critics in (agent.critics, agent.target_critics):
        linear(critics.heads[0], [1, 2, -1])  # Advantages of 2 and -1.
        linear(critics.heads[1], [1, 3, 0])
    assert agent.predict_q([[1.0], [2.0]]).tolist() == [[3, 0], [4, 1]]
    logs = {key: x.numpy() for key, x in agent.train_step(two_rows([[0], [1]])).items()}
    assert logs["value_loss"] == pytest.approx((0.9 * 4 + 0.1 * 1) / 2)
    assert logs["critic_loss"] == pytest.approx(((3 - 2) ** 2 + (4 - 2) ** 2 + 2**2 + 1**2) / 4)
    cloning = -5 * math.log(0.25) - math.exp(-2) * math.log(0.75)
    assert logs["actor_loss"] == pytest.approx(cloning / 2)
    now, target = (x.heads[0].kernel.numpy().ravel() for x in (agent.critics, agent.target_critics))
    assert target == pytest.approx(np.add(now, [1, 2, -1]) / 2)
    assert now.tolist() != [1, 2, -1]


class Fork(gym.Env):
    """Going left ends with 0.3. Going right three times pays 1, and left after a right nothing."""

    observation_space = spaces.Box(0, 3, (1,))

    def __init__(self, is_discrete=False):
        self.action_space = spaces.Discrete(2) if is_discrete else spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.float32([0]), {}

    def step(self, action):
        is_right = np.ravel(action)[0] > 0.5
        reward = float(self.place == 2) if is_right else 0.3 * (self.place == 0)
        self.place += 1
        return np.float32([self.place]), reward, not is_right or self.place == 3, False, {}


def mostly_left(env):
    rng = np.random.default_rng(0)

    def act(seen):
        if isinstance(env.action_space, spaces.Discrete):
            return int(rng.random() < 0.4)
        return np.float32([rng.random() ** 1.5])

    return played(env, act, 500)


@pytest.mark.parametrize(
    ("kind", "env", "score"),
    [(BC, Fork(True), 0.3), (IQL, Fork(True), 1), (IQL, Fork(), 1)],
)
def test_offline_rl_beats_the_data_and_cloning_follows_it(kind, env, score):
    data = mostly_left(env)
    agent = kind.for_data(data, **QUICK)
    logs = agent.fit(data, steps=1500, validation_env=env, validation_episodes=1, verbose=0).history
    assert logs["val_episode_return"] == [pytest.approx(score)]
    assert (agent.updates, agent.env_steps) == (1500, 0)
    if kind is BC:
        assert agent.predict_probabilities([[0.0]])[0] == pytest.approx([0.6, 0.4], abs=0.06)
        assert logs["val_action_error"] == [pytest.approx(0.4, abs=0.1)]
        assert logs["val_loss"] == [pytest.approx(0.673, abs=0.05)]  # The data's entropy.
    else:
        right = [1] if env.action_space.shape == () else [[0.9]]
        assert agent.predict_q([[2.0]], right) == pytest.approx([1], abs=0.15)


def test_td3bc_moves_from_the_datas_actions_to_the_best():
    data = aiming(500, noise=0.3, bias=0.3)
    scores = []
    for weight in (0, 8):
        agent = TD3BC.for_data(data, q_weight=weight, **QUICK)
        agent.fit(data, steps=1000, verbose=0)
        scores.append(agent.evaluate(Aim, episodes=50, seed=0)["episode_return"])
    assert scores[0] == pytest.approx(-2 * 0.3**2, abs=0.05)
    assert scores[1] > -0.05


@each_agent
def test_units_do_not_matter(kind):
    plain, actions = aiming(200, noise=0.3), []
    for unit in (2.0**-20, 2.0**20):
        data = {key: x if key == "terminals" else x * unit for key, x in plain.items()}
        agent = tiny(kind, data)
        agent.fit(data, steps=50, validation_split=0, verbose=0)
        actions.append(agent.predict(data["observations"][:9]) / unit)
    np.testing.assert_allclose(*actions, atol=1e-3)


@each_agent
def test_any_space_saves_resumes_and_exports(kind, tmp_path):
    actions = RICHEST_ACTIONS[serves(kind)]
    data = {"rewards": np.arange(40.0), "timeouts": np.arange(40) % 4 == 3}
    for key, space in (("observations", NESTED), ("actions", actions)):
        space.seed(0)
        batch = gym.vector.utils.create_empty_array(space, 40)
        data[key] = gym.vector.utils.concatenate(space, [space.sample() for _ in range(40)], batch)
    rate = {"start": 1e-3, "end": 1e-4, "steps": 100}
    make = functools.partial(tiny, kind, data, NESTED, actions, learning_rate=rate)
    agent, history = assert_resumes(make, data, tmp_path / "run", steps_per_epoch=51)
    assert history["updates"] == [51, 102, 153]
    assert len(set(history["val_loss"])) == 3
    assert float(agent.optimizer.learning_rate) == pytest.approx(1e-4)
    agent.save(tmp_path / "agent.keras")
    loaded, served = tfrl.load(tmp_path / "agent.keras"), tfrl.load(agent.publish(tmp_path / "out"))
    assert same_weights(agent, loaded)
    live = tf.nest.flatten(agent.predict(data["observations"]))
    for ours, theirs in zip(
        live, tf.nest.flatten(served.predict(data["observations"])), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_checkpoint_refuses_other_data_and_going_back(tmp_path):
    data, checkpoint = aiming(20), [Checkpoint(tmp_path)]
    agent = tiny(BC, data)
    agent.fit(data, steps=2, callbacks=checkpoint, verbose=0)
    with pytest.raises(TfrlError, match="cannot go on with other settings: data"):
        tiny(BC, data).fit(data | {"actions": data["actions"][::-1]}, steps=4, callbacks=checkpoint)
    agent.fit(data, steps=2, verbose=0)
    with pytest.raises(TfrlError, match="would take it back to 2"):
        agent.fit(data, steps=2, callbacks=checkpoint, verbose=0)


def test_early_stopping_sees_overfitting_on_held_out_episodes():
    rng = np.random.default_rng(0)
    data = {"observations": rng.normal(size=(100, 20)), "actions": rng.integers(2, size=100)}
    agent, stop = BC.for_data(data, **QUICK), keras.callbacks.EarlyStopping("val_loss", patience=3)
    logs = agent.fit(data, epochs=9, steps_per_epoch=50, callbacks=[stop], verbose=0).history
    assert len(logs["loss"]) == np.argmin(logs["val_loss"]) + 4 < 9
    assert logs["loss"][-1] < 0.1 < 0.7 < logs["val_loss"][-1]


@pytest.mark.parametrize("kind", [BC, IQL])
def test_masks_from_a_recording_are_obeyed(kind, tmp_path):
    def highest(observation, action_mask):
        return np.flatnonzero(action_mask)[-1]

    tfrl.record(highest, Doors, tmp_path / "doors", episodes=40, seed=0)
    agent = kind.for_data(tmp_path / "doors", action_masks=True, **QUICK)
    agent.fit(tmp_path / "doors", steps=200, verbose=0)
    masks = np.tri(3, 4, dtype=bool)
    assert agent.predict([0] * 3, action_mask=masks).tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", [TD3BC, IQL])
def test_only_critics_see_privileged_keys(kind):
    truth = np.random.default_rng(0).choice([-1.0, 1.0], (200, 1))
    data = aiming(200) | {"rewards": truth}
    data["observations"] = {"x": data["observations"], "truth": truth}
    agent = kind.for_data(data, critic_only=["truth"], **QUICK)
    agent.fit(data, steps=300, verbose=0)
    seen = [{"x": [0.0], "truth": [value]} for value in (-1, 1)]
    assert agent.predict_q(seen, [[0.5, -1]] * 2) == pytest.approx([-1, 1], abs=0.2)
    assert agent.act({"x": [0.0]}).shape == (2,)


def test_what_cannot_work_is_refused():
    data = aiming(20)
    plain = {key: data[key] for key in ("observations", "actions")}
    for call, message in [
        (lambda: tiny(IQL, plain), "has no rewards, which IQL needs"),
        (lambda: tiny(TD3BC, plain | {"rewards": data["rewards"]}), "no episode boundaries"),
        (lambda: tiny(IQL, data | {"terminals": None, "timeouts": [1] * 20}), "is not known"),
        (lambda: tiny(IQL, data, prioritized=True), "cannot learn from data with prioritized"),
        (lambda: tiny(BC, data, recurrent="gru"), "BC cannot train with recurrent"),
        (lambda: tiny(TD3BC, data | {"actions": [0, 1] * 10}), "support it: BC, IQL"),
        (lambda: tiny(BC, data).fit(Aim), "BC learns from data"),
        (lambda: tiny(BC, data).fit(data, validation_split=1), "validation_split must be"),
        (lambda: tiny(BC, data).evaluate(data), "estimate_return"),
        (lambda: SAC.for_env(data), "for_data"),
        (lambda: small(Aim, SAC).fit(data), "others take `demonstrations`"),
    ]:
        with pytest.raises(TfrlError, match=message):
            call()


def test_fitted_q_gives_each_policys_true_return():
    env = Fork(True)
    data, agent = mostly_left(env), BC(env.observation_space, env.action_space, hidden_units=())
    starts = np.flatnonzero(data["observations"][:, 0] == 0)
    own = (data["rewards"] * 0.9 ** data["observations"][:, 0]).sum() / len(starts)
    for slope, bias, expected in [(0, 1, 0.81), (-1, 0.5, 0)]:  # Always right; right, then left.
        linear(agent.policy.actor.steps[-1], [0, slope], [0, bias])
        result = tfrl.estimate_return(agent, data, gamma=0.9, steps=600)
        assert result["estimated_return"] == pytest.approx(expected, abs=0.03)
        assert result["data_return"] == pytest.approx(own)


def test_fitted_q_stops_at_the_time_limit_as_the_data_does():
    data = {"observations": np.zeros(400), "actions": np.linspace(-1, 1, 400)}
    data |= {"rewards": np.full(400, 1e4), "timeouts": np.arange(400) % 4 == 3}
    result = tfrl.estimate_return(tiny(BC, data), data, gamma=1, steps=1000)
    assert result == pytest.approx({"estimated_return": 4e4, "data_return": 4e4}, rel=0.03)


@each_agent
def test_going_online_starts_from_the_policy_and_does_not_collapse(kind, tmp_path):
    data = aiming(300, noise=0.1)  # Its actions span less than the task's.
    offline = kind.for_data(data, **QUICK)
    offline.fit(data, steps=500, verbose=0)
    before = offline.evaluate(Aim, episodes=20, seed=0)["episode_return"]
    agent = tfrl.warm_start(offline, Aim, seed=0, demonstrations=data, warmup_steps=64)
    assert type(agent) is (IQL if kind is BC else kind)
    assert agent.evaluate(Aim, episodes=20, seed=0)["episode_return"] == before > -0.02
    logs = fit(agent, epochs=4, steps_per_epoch=128, validation_episodes=20)
    assert min(logs["val_episode_return"]) > -0.02
    assert min(logs["episode_return"]) > -0.1  # Random actions get -0.87.
    assert agent.updates > 400
    agent.save(tmp_path / "agent.keras")
    with pytest.raises(TfrlError, match="passed in memory, and were not saved"):
        fit(tfrl.load(tmp_path / "agent.keras"))


def test_from_a_table_to_an_export_and_on_to_the_real_task(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = aiming(200, noise=0.1)
    columns = np.column_stack([np.arange(200), *list(data.values())[:3]])
    np.savetxt("log.csv", columns, delimiter=",", header="run,x,a,b,pay", comments="")
    flags = ["--data=log.csv", "--column=observations=x", "--column=actions=a,b"]
    flags += ["--column=reward=pay", "--column=episode=run"]
    quick = ["--set=hidden_units=32", "--set=batch_size=32", "--set=steps_per_epoch=200"]
    quick += ["--set=xla=false", "--set=learning_rate=0.003"]
    assert main(["train", *flags, *quick, "--steps=400"]) == 0
    printed = capsys.readouterr().out
    assert "Training IQL on" in printed
    assert "Data: 200 steps in 200 episodes" in printed
    assert "The data's own" in printed
    run = "runs/log-iql-seed0"
    assert main(["train", "--resume", f"--out={run}", "--steps=600"]) == 0
    assert main(["plot", run]) == 0
    assert "val_loss" in capsys.readouterr().out
    assert main(["evaluate", run, "--env=probes:Aim", "--json", "--episodes=10"]) == 0
    assert json.loads(capsys.readouterr().out)["episode_return"] > -0.03
    online = ["train", "probes:Aim", f"--init={run}", "--out=online", "--set=warmup_steps=64"]
    assert main([*online, "--steps=200"]) == 0
    assert main(["train", "--resume", "--out=online", "--steps=400"]) == 0
    agent = tfrl.load("online/agent.keras")
    assert agent.hyperparameters.demonstrations.actions == ("a", "b")
    assert agent.evaluate(Aim, episodes=10)["episode_return"] > -0.03


def test_the_command_clones_data_without_rewards_and_validates_it(tmp_path, capsys):
    data = aiming(200)
    np.savez(tmp_path / "shown", observations=data["observations"], actions=data["actions"])
    flags = [f"--data={tmp_path / 'shown.npz'}", "--steps=300", "--set=hidden_units=32"]
    assert main(["train", "probes:Aim", *flags, f"--out={tmp_path / 'run'}"]) == 0
    assert "Training BC on" in capsys.readouterr().out
    policy = tfrl.load(tmp_path / "run")
    assert policy.action_space == Aim.action_space
    assert policy.metadata["score"]["episode_return"] > -0.02
    assert main(["train", "probes:Aim", *flags, "--agent=sac"]) == 2
    assert "--set demonstrations=PATH" in capsys.readouterr().err
    assert main(["evaluate", str(tmp_path / "run"), flags[0]]) == 2
    assert "has no rewards" in capsys.readouterr().err
