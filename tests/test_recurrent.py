"""Recurrent policies: the cell, the sequences that train it, and what they learn."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, small
from partial_tasks import Everything, Recall
from probes import UNIT

from tfrl import TfrlError, agents
from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import MemorySettings
from tfrl.memory.sequences import SequenceReplay
from tfrl.networks.recurrent import RecurrentCell

SHORT = {"recurrent_units": 8, "sequence_length": 4}


def cell_and_inputs(kind):
    rng, cell = np.random.default_rng(0), RecurrentCell(kind, 3)
    inputs = tf.constant(rng.normal(size=(2, 6, 4)), tf.float32)
    cell(inputs[:, 0])
    cell.bias.assign(rng.normal(size=cell.bias.shape))
    stored = {k: tf.constant(rng.normal(size=(2, 6, 3)), tf.float32) for k in ("hidden", "cell")}
    return cell, inputs, stored


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_unrolling_equals_stepping_with_the_cells_of_keras(kind):
    cell, inputs, stored = cell_and_inputs(kind)
    theirs = {"gru": keras.layers.GRUCell, "lstm": keras.layers.LSTMCell}[kind](3)
    theirs.build((2, 4))
    kernel, recurrent, bias = cell.get_weights()
    theirs.set_weights([kernel, recurrent, bias if kind == "lstm" else np.stack([bias, 0 * bias])])
    restarts = np.zeros((2, 6), bool)
    restarts[0, 3] = restarts[1, 1] = True
    unrolled = cell.unroll(cell(inputs), stored, tf.constant(restarts), burn_in=2)
    names = ["hidden", "cell"][: len(unrolled)]
    state = [stored[name][:, 0] for name in names]
    for t in range(6):
        pairs = zip(names, state, strict=True)
        state = [tf.where(restarts[:, t, None], stored[k][:, t], x) for k, x in pairs]
        state = theirs(inputs[:, t], state)[1]
        np.testing.assert_allclose([unrolled[k][:, t] for k in names], state, atol=1e-6)


def test_no_gradient_crosses_a_restart_or_enters_the_burn_in():
    cell, inputs, stored = cell_and_inputs("lstm")
    restarts = tf.constant([[0, 0, 0, 0, 1, 0], [0] * 6]) > 0
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        last = cell.unroll(cell(inputs), stored, restarts, burn_in=2)["hidden"][:, -1]
    reached = np.abs(tape.gradient(last, inputs)).sum(2) > 0
    assert reached.tolist() == [[False] * 4 + [True] * 2, [False] * 2 + [True] * 4]


def numbered_replay(capacity, seed, **settings):
    """Three environments, in which environment e observes 1000 * e + its own count of steps."""
    settings = MemorySettings(recurrent="gru", buffer_size=capacity, gamma=0.5, **SHORT, **settings)
    rng = np.random.default_rng(seed)
    memory = SequenceReplay(ObservationLayout(UNIT), 1, settings, rng)
    clocks, starts = np.zeros(3), {0, 1000, 2000}
    for turn in range(40):
        env = np.concatenate([np.flatnonzero(rng.random(3) < 0.8) for _ in range(3)])
        now = np.zeros((len(env), 1), np.float32)
        for row, e in enumerate(env):
            now[row], clocks[e] = 1000 * e + clocks[e], clocks[e] + 1
        ends, cut = rng.random((2, len(env))) < 0.1
        starts |= set(now[ends | cut, 0] + 1)
        state = {"hidden": np.repeat(now, 8, 1), "previous_action": -now}
        sides = {"observation": now}, now / 2, now[:, 0] * 0 + 1, {"observation": now + 0.5}
        memory.add(Transitions(env, *sides, ends, cut, np.full(len(env), {}), state))
        if turn == 30:
            memory.end_episodes()
            starts |= set(1000 * np.arange(3) + clocks)
    return memory, starts


@pytest.mark.parametrize(
    ("capacity", "n_step", "burn_in"), [(1000, 1, 0), (50, 3, 2), (1000, 4, 3)]
)
def test_sequences_follow_one_environment_and_restart_with_each_episode(capacity, n_step, burn_in):
    memory, starts = numbered_replay(capacity, n_step, n_step=n_step, burn_in=burn_in)
    batch = memory.sample(2, 200)
    history = batch.history
    seen = history.observation["observation"].reshape(2, 50, -1)
    assert seen.shape[2] == burn_in + 4 + n_step - 1
    rows = seen[..., burn_in : burn_in + 4].reshape(2, 200)
    np.testing.assert_array_equal(batch.observation["observation"][..., 0], rows)
    np.testing.assert_array_equal(history.state["hidden"][..., 0], seen.reshape(2, -1))
    steps = np.diff(seen)
    assert set(steps.ravel()) <= {0, 1}
    expected = (steps == 0) | np.isin(seen[..., 1:], list(starts))
    np.testing.assert_array_equal(history.restarts[..., 1:], expected)
    last = np.take_along_axis(seen.reshape(2, -1), history.last_step, 1)
    np.testing.assert_array_equal(batch.next_observation["observation"][..., 0], last + 0.5)
    np.testing.assert_array_equal(history.last_action[..., 0], last / 2)
    np.testing.assert_allclose(batch.reward, 2 - 0.5 ** (last - rows))
    assert (last - rows).max() == n_step - 1


def test_first_steps_of_episodes_are_trained_on_as_often_as_others():
    memory, starts = numbered_replay(1000, 0)
    seen = memory.sample(1, 200_000).observation["observation"].ravel()
    numbers, counts = np.unique(seen, return_counts=True)
    inner = (numbers % 1000 > 4) & (numbers % 1000 < 80)
    is_start = np.isin(numbers, list(starts))
    assert counts[inner & is_start].mean() == pytest.approx(counts[inner & ~is_start].mean(), 0.03)


def test_a_sequence_is_prioritised_by_its_largest_and_its_mean_error():
    memory, _ = numbered_replay(1000, 0, prioritized=True, priority_exponent=1.0)
    end = memory.sample(1, 4).observation["observation"][0, -1, 0]
    memory.update_priorities(np.array([[0, -400, 0, 0]]))
    batch = memory.sample(1, 8000)
    ends = batch.observation["observation"][0, 3::4, 0]
    assert np.mean(ends == end) == pytest.approx(370 / (370 + len(memory) - 1), abs=0.04)
    np.testing.assert_allclose(
        batch.weight[0], np.repeat(np.where(ends == end, 1 / 370, 1), 4), 1e-4
    )


def first_batch(agent, env, steps):
    """What the first update would be given, while the weights are still those that acted."""
    given = []

    def keep(batches):
        given.append(tf.nest.map_structure(lambda x: tf.constant(x[0]), batches))
        return dict.fromkeys(agent.log_keys, 0.0), np.zeros(batches.weight.shape)

    agent.updater.train_on_batches = keep
    fit(agent, env, steps=steps, steps_per_epoch=steps, validation_episodes=0)
    return given[0]


def test_a_rollout_unrolls_to_the_states_and_probabilities_that_acted():
    def env():
        return Recall(length=5)

    agent = small(env, agents.PPO, recurrent="lstm", num_envs=3, collect_steps=33, **SHORT)
    agent.updater.observe = lambda _: None
    rollout = first_batch(agent, env, 33)
    features = agent.encode(rollout)
    assert np.abs(rollout.next_state["hidden"]).max() > 0.01
    np.testing.assert_allclose(features[:, -8:], rollout.next_state["hidden"], atol=1e-6)
    log_prob = agent.action_distribution(features, rollout).log_prob(rollout.action)
    np.testing.assert_allclose(log_prob, rollout.old["log_prob"], atol=1e-6)


def test_replayed_states_are_those_that_acted_whatever_the_goal_is_relabelled_to():
    """It is all warm-up, whose actions are not the policy's."""
    settings = {"n_step": 2, "n_step_fraction": None, "normalize_observations": False}
    agent = small(Everything, agents.TD3, recurrent="gru", num_envs=2, **SHORT, **settings)
    batch = first_batch(agent, Everything, 40)
    history, encoder = batch.history, agent.policy.encoder
    after, before_next = agent.recall(encoder, batch)
    stored = {k: tf.reshape(x, [4, 9, -1]) for k, x in history.state.items()}
    now = {k: tf.reshape(x[:, 4:8], [16, -1]) for k, x in stored.items()}
    stepped = encoder.step(batch.observation, now)[1]["hidden"]
    np.testing.assert_allclose(after["hidden"], stepped, atol=1e-6)
    goals = tf.reshape(history.observation["desired_goal"], [4, 9, 2])[:, 4:8]
    assert np.any(tf.reshape(goals, [16, 2]) != batch.observation["desired_goal"])

    goes_on = ~history.restarts.numpy()[:, 5:8]
    taken = batch.action.numpy().reshape(4, 4, 2)[:, :3]
    np.testing.assert_array_equal(stored["previous_action"][:, 5:8][goes_on], taken[goes_on])
    following = (history.last_step.numpy() + 1) % 36
    known = (following % 9 > 0) & ~np.ravel(history.restarts)[following]
    assert known.sum() > 4
    for name, state in before_next.items():
        np.testing.assert_allclose(
            state[known], history.state[name].numpy()[following][known], atol=1e-6
        )


@pytest.mark.parametrize(
    ("kind", "cell", "steps"),
    [(agents.PPO, "gru", 3000), (agents.DQN, "lstm", 4000), (agents.SAC, "gru", 1600)],
)
def test_it_learns_what_only_memory_can_tell(kind, cell, steps, tmp_path):
    def env():
        return Recall(continuous=kind is agents.SAC)

    settings = {"hidden_units": (32,), "recurrent_units": 16, "sequence_length": 4, "gamma": 0.9}
    if kind is not agents.PPO:
        settings |= {"warmup_steps": 200, "batch_size": 32, "burn_in": 1}
    agent = kind.for_env(env, seed=0, recurrent=cell, **settings)
    fit(agent, env, steps=steps, steps_per_epoch=steps, validation_episodes=0)
    agent.save(tmp_path / "agent.keras")
    agent = keras.saving.load_model(tmp_path / "agent.keras")
    assert agent.evaluate(env, episodes=20, seed=0)["episode_return"] == 1
    if kind is agents.DQN:
        state = agent.initial_state(2)
        for seen in ([[-1, 0], [1, 0]], [[0, 0]] * 2):
            state = agent.step(np.float32(seen), state)[1]
        values = agent.predict_q(np.float32([[0, 1]] * 2), state=state)
        np.testing.assert_allclose(values, [[1, 0], [0, 1]], atol=0.05)
    with pytest.raises(TfrlError, match=r"recurrent.*initial_state.*step"):
        agent.act(np.zeros(2))
    with pytest.raises(TfrlError, match="state="):
        agent.predict_value(np.zeros((1, 2)))


def test_what_cannot_work_is_refused_by_name():
    class Own(agents.DQN):
        def train_step(self, batch):
            return super().train_step(batch)

    class Able(Own):
        supports = ("recurrent",)

    two = spaces.Discrete(2)
    for kind in (agents.TRPO, agents.VPG, agents.REINFORCE, agents.OptionCritic, agents.QUOTA):
        with pytest.raises(
            TfrlError, match=f"{kind.__name__} cannot train with recurrent. Use PPO"
        ):
            kind(UNIT, two, recurrent="gru")
    for kind in (agents.DQN, agents.REINFORCE, agents.OptionCritic):
        with pytest.raises(TfrlError, match="cannot train with critic_only"):
            kind(spaces.Dict(a=UNIT, b=UNIT), two, critic_only=["a"])
    with pytest.raises(TfrlError, match="action_masks needs discrete actions"):
        agents.PPO(UNIT, UNIT, action_masks=True)
    with pytest.raises(TfrlError, match="recurrent cannot be used with demonstrations"):
        agents.DQN(UNIT, two, recurrent="gru", demonstrations="somewhere")
    with pytest.raises(TfrlError, match=r"train_step of its own.*supports = \('recurrent',\)"):
        Own(UNIT, two, recurrent="gru")
    with pytest.raises(TfrlError, match="cannot train with action_masks"):
        Able(UNIT, two, action_masks=True)
    assert Able(UNIT, two, recurrent="gru", hidden_units=()).is_recurrent
