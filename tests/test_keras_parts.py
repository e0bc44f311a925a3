"""Users' networks, optimizers and train steps behave as they do in Keras, or are refused."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, serves, small
from keras import layers, optimizers
from probes import UNIT, Counter, Sampler, same_weights
from test_actor_critics import random_batches

import tfrl
from tfrl import TfrlError
from tfrl.agents import DDPG, DQN, PPO, QUOTA, SAC, TD3

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")
TWO = spaces.Discrete(2)
FALLING = tfrl.Linear(start=0.01, end=0.0, steps=100)


def tiny(kind=DDPG, **settings):
    return kind(UNIT, UNIT, **{"seed": 0, "hidden_units": (4,), "xla": False} | settings)


def stepped(agent, steps=1):
    agent.updater.train_on_batches(random_batches(steps, 4))
    return np.concatenate([np.ravel(x) for x in agent.trainable_variables])


def reloaded(agent, folder, **keywords):
    agent.save(folder / "agent.keras")
    return keras.saving.load_model(folder / "agent.keras", **keywords)


def rates(agent):
    return [float(one.learning_rate) for one in agent.optimizer.optimizers]


def pretrained(inputs, *, built, mean=50):
    scaler, frozen, batch = layers.Normalization(), layers.Dense(3), layers.BatchNormalization()
    scaler.adapt(np.float32([[mean - 10] * inputs, [mean + 10] * inputs]))
    frozen.build((None, inputs))
    frozen.trainable = False
    batch.build((None, 3))
    batch.moving_mean.assign([1, 2, 3])
    return keras.Sequential(
        [keras.Input((inputs,))] * built + [scaler, frozen, batch, layers.Dense(4, name="free")]
    )


def fixed_part(network, inputs):
    outputs = np.full((1, inputs), 45, np.float32)
    for layer in network.layers[:3]:
        outputs = layer(outputs)
    return outputs


@pytest.mark.parametrize("built", [False, True])
def test_twins_and_targets_have_the_fixed_state_of_their_network(built, tmp_path):
    network = pretrained(2, built=built)
    expected, agent = fixed_part(network, 2), tiny(TD3, critic_network=network)
    other = tiny(TD3, critic_network=pretrained(2, built=built, mean=0))
    other.predict_value([[0.5]])  # Traced with its own statistics.
    other.set_weights(agent.get_weights())
    assert other.predict_value([[0.5]]) == agent.predict_value([[0.5]])
    for one in (agent, reloaded(agent, tmp_path), other):
        for copy in (*one.critics.torsos, *one.target_critics.torsos):
            np.testing.assert_allclose(fixed_part(copy, 2), expected, rtol=1e-6)
    assert not same_weights(*(torso.get_layer("free") for torso in agent.critics.torsos))


def test_encoders_and_option_values_have_it_too(tmp_path):
    networks = {"encoder": pretrained(1, built=False), "critic_network": pretrained(4, built=True)}
    agent = QUOTA(UNIT, TWO, num_quantiles=2, num_options=2, **networks)
    for name, inputs, copy in [
        ("encoder", 1, agent.target.encoder.network),
        ("critic_network", 4, agent.policy.option_values.steps[0]),
        ("critic_network", 4, agent.target.option_values.steps[0]),
    ]:
        np.testing.assert_equal(*(np.array(fixed_part(x, inputs)) for x in (copy, networks[name])))
    agent.publish(tmp_path)  # It checks the export against the agent.


def test_a_copy_has_an_adapted_vocabulary(tmp_path):
    lookup = layers.IntegerLookup(output_mode="multi_hot")
    lookup.adapt(np.array([7, 7, 9]))
    agent = DQN(UNIT, TWO, encoder=keras.Sequential([lookup, layers.Dense(2)]))
    for one in (agent, reloaded(agent, tmp_path)):
        assert one.target.encoder.network.layers[0].get_vocabulary() == [-1, 7, 9]


class Inherits(keras.Model):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.base, self.top = layers.Dense(3), layers.Dense(2)

    def call(self, inputs):
        return self.top(self.base(inputs))


def test_a_layer_frozen_outside_the_config_is_frozen_in_the_twin():
    network = Inherits()
    network.base.trainable = False
    agent = tiny(TD3, critic_network=network)
    stepped(agent)
    assert same_weights(*(torso.base for torso in agent.critics.torsos))


SETTERS = {
    "optimizer": lambda agent: setattr(agent.optimizer, "learning_rate", 1e-6),
    "agent": lambda agent: setattr(agent, "learning_rate", 1e-6),
    "assign": lambda agent: agent.optimizer.learning_rate.assign(1e-6),
    "each": lambda agent: [setattr(x, "learning_rate", 1e-6) for x in agent.optimizer.optimizers],
}


@pytest.mark.parametrize("setter", SETTERS)
def test_the_rate_given_last_beats_a_schedule(setter, tmp_path):
    agent = tiny(learning_rate=FALLING)
    agent.updater.counters.add_env_steps(30)
    agent.updater.advance_schedules()
    new, loaded = tiny(learning_rate=FALLING), reloaded(agent, tmp_path)
    for one in (new, loaded, agent):
        SETTERS[setter](one)
    for one in (new, loaded, reloaded(agent, tmp_path), agent):
        one.updater.counters.add_env_steps(20)
        one.updater.advance_schedules()
        assert rates(one) == pytest.approx([1e-6] * 2)


def test_loading_neither_ends_a_schedule_nor_replaces_a_rate(tmp_path):
    agent = tiny(learning_rate=FALLING)
    agent.updater.counters.add_env_steps(30)
    agent.updater.advance_schedules()
    loaded = [reloaded(agent, tmp_path, compile=x) for x in (True, False)]
    scheduled, constant = tiny(learning_rate=FALLING), tiny(learning_rate=1e-6)
    for one in (scheduled, constant):
        one.load_weights(tmp_path / "agent.keras")
    for one, rate in [*((x, 0.005) for x in (*loaded, scheduled)), (constant, 1e-6)]:
        one.updater.counters.add_env_steps(20)
        one.updater.advance_schedules()
        assert rates(one) == pytest.approx([rate] * 2)


def test_a_keras_schedule_reaches_an_update_that_is_already_traced():
    agent = tiny(learning_rate=FALLING)
    before = stepped(agent)
    agent.learning_rate = optimizers.schedules.PiecewiseConstantDecay([9], [0.0, 0.0])
    agent.updater.advance_schedules()
    np.testing.assert_array_equal(stepped(agent), before)


def test_no_setting_is_accepted_and_ignored(agent_class):
    actions = TWO if serves(agent_class) == "Discrete" else UNIT
    agent = agent_class(UNIT, actions, hidden_units=())
    names = {*agent_class.Hyperparameters.model_fields, *agent_class.network_names}
    for name in names - {"learning_rate", "optimizer"} | {"hyperparameters"}:
        with pytest.raises(TfrlError, match=f"{name} cannot change.*for_env.*set_weights"):
            setattr(agent, name, 0.123)
    agent.gamma, agent.note = 0.99, "mine"


@pytest.mark.parametrize(
    ("assign", "message"),
    [
        (lambda x: setattr(x, "optimizer", optimizers.SGD()), "agent.compile"),
        (lambda x: setattr(x.optimizer, "weight_decay", 0.1), "each of agent.optimizer.optim"),
        (lambda x: setattr(x, "learning_rate", -1), "at least 0"),
        (lambda x: setattr(x, "learning_rate", FALLING), "when you make the agent"),
        (lambda x: setattr(x.hyperparameters, "gamma", 0.9), r"for_env\(env, gamma="),
        (lambda x: setattr(x.hyperparameters, "learning_rate", 0.9), "agent.learning_rate ="),
        (lambda x: setattr(x, "learning_starts", 5), "warmup_steps"),
    ],
)
def test_other_assignments_say_what_to_do(assign, message):
    with pytest.raises(TfrlError, match=message):
        assign(tiny())


def test_run_eagerly_can_be_assigned():
    agent = tiny(xla=True)
    agent.run_eagerly = True
    assert (agent.run_eagerly, agent.jit_compile, agent.updater.execution.eager) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize("xla", [False, True])
def test_loss_scaling_takes_the_steps_of_the_plain_optimizer(xla, tmp_path):
    def trained(optimizer, **others):
        agent = tiny(max_grad_norm=0.1, weight_decay=0.5, xla=xla)
        agent.compile(optimizer, **others)
        return agent, stepped(agent, 3)

    expected = trained(optimizers.SGD(0.1))[1]
    dynamic = optimizers.LossScaleOptimizer(optimizers.SGD(0.1), dynamic_growth_steps=2)
    agent, weights = trained(dynamic, actor_optimizer=optimizers.SGD(0.1, loss_scale_factor=8.0))
    np.testing.assert_allclose(weights, expected, atol=1e-6)
    if not xla:
        np.testing.assert_allclose(stepped(reloaded(agent, tmp_path)), stepped(agent), atol=1e-6)


@pytest.mark.parametrize("how", ["optimizer", "critic_optimizer"])
@pytest.mark.parametrize("by_name", [False, True])
def test_an_optimizer_s_own_exclusions_from_decay_hold(how, by_name, tmp_path):
    class Still(DDPG):
        log_keys = ("loss",)

        def train_step(self, batch):
            with tf.GradientTape() as tape:
                loss = 0 * self.critics.heads[0].bias[0]
            self.descend(tape, loss, "critic")
            return {"loss": loss}

    agent, optimizer = tiny(Still), optimizers.AdamW(0.1, weight_decay=0.5)
    head = agent.critics.heads[0]
    head.set_weights([np.ones((4, 1)), np.ones(1)])
    optimizer.exclude_from_weight_decay(*([None, ["kernel"]] if by_name else [[head.kernel]]))
    agent.compile(**{how: optimizer})
    for one in (reloaded(agent, tmp_path, custom_objects={"Still": Still}), agent):
        stepped(one)
        kernel, bias = one.critics.heads[0].get_weights()
        assert (kernel[0, 0], bias[0]) == pytest.approx((1, 1 - 0.1 * 0.5))


@pytest.mark.parametrize("wrap", [lambda x: x, optimizers.LossScaleOptimizer])
def test_fit_ends_with_the_moving_averages(wrap):
    agent, seen = small(Counter, collect_steps=1, overlap=False), []
    agent.compile(wrap(optimizers.SGD(0.1, use_ema=True, ema_momentum=0.5)), jit_compile=False)
    bias = agent.critics.heads[0].bias
    bias.assign([3])
    fit(agent, Counter, steps=20)
    assert float(bias[0]) == 3  # Before the first update, the averages are 0.
    watch = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: seen.append(bias[0]))
    fit(agent, Counter, steps=3, callbacks=[watch])
    assert float(bias[0]) == pytest.approx(np.dot(seen, [0.25, 0.25, 0.5]))


def test_freezing_a_layer_or_changing_an_optimizer_reaches_the_next_fit():
    agent = small(Counter)
    fit(agent, Counter)
    agent.policy.actor.trainable = False
    agent.optimizer.optimizers[0].clipvalue = 1e-30
    agent.optimizer.optimizers[0].beta_1 = 0.0
    before = [x.get_weights() for x in (agent.policy.actor, agent.critics)]
    fit(agent, Counter)
    for network, weights in zip((agent.policy.actor, agent.critics), before, strict=True):
        assert all(map(np.allclose, network.get_weights(), weights, strict=True))


def test_unfreezing_a_layer_needs_a_new_optimizer():
    encoder = layers.Dense(2, trainable=False)
    agent = tiny(encoder=encoder)
    encoder.trainable, before = True, encoder.get_weights()[0]
    with pytest.raises(TfrlError, match=r"kernel was frozen.*compile\(optimizer="):
        stepped(agent)
    agent.compile("adam")
    stepped(agent)
    assert not np.allclose(encoder.get_weights()[0], before)


@pytest.mark.parametrize("when", ["between fits", "between epochs", "as fit begins"])
def test_overlapped_acting_takes_new_weights_at_once(when, tmp_path):
    env, settings = Sampler(), {"noise_std": 0, "random_actions": 0, "warmup_steps": 0}
    source, agent = (small(Sampler, overlap=True, **settings) for _ in range(2))
    source.policy.actor.steps[-1].bias.assign([50])
    source.save_weights(path := tmp_path / "source.weights.h5")

    def load(*_):
        agent.load_weights(path)
        env.actions.clear()

    def factory():
        return env

    hooks = {"between epochs": "on_epoch_begin", "as fit begins": "on_train_begin"}
    callbacks = [keras.callbacks.LambdaCallback(**{hooks[when]: load})] if when in hooks else []
    if when != "as fit begins":
        fit(agent, factory, validation_episodes=0)
    if not callbacks:
        load()
    fit(agent, factory, validation_episodes=0, callbacks=callbacks)
    assert np.ravel(env.actions).tolist() == [1] * 30


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({"loss": 0.0}, 'prioritized=True needs train_step to return "errors"'),
        ({"loss": 0.0, "errors": np.zeros((4, 1))}, r"'errors' of shape \(4, 1\), not \(4,\)"),
        ({"loss": np.zeros(4), "errors": np.zeros(4)}, "Logs are scalars"),
        ({"errors": np.zeros(4)}, "log_keys names loss"),
        (None, "must return a dictionary"),
    ],
)
def test_what_a_train_step_returns_is_checked(returned, message):
    class Own(SAC):
        log_keys = ("loss",)

        def train_step(self, batch):
            return returned

    with pytest.raises(TfrlError, match=message):
        stepped(tiny(Own, prioritized=True), 2)


def test_descend_names_the_optimizers():
    with pytest.raises(TfrlError, match=r"\['actor', 'critic'\]; got \['policy'\]"):
        tiny(PPO).descend(tf.GradientTape(), tf.zeros(()), "policy")
