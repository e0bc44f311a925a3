import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfrl.distribute.replicas import Replicas
from tfrl.networks.distributions import TanhGaussian
from tfrl.networks.normalizers import RunningNormalizer, vector_floor
from tfrl.networks.precision import HiddenDense, bfloat16_products
from tfrl.networks.statistics import RewardScale
from tfrl.ops import losses, targets

c = tf.constant


def test_a_truncated_step_bootstraps_and_a_terminated_one_does_not():
    target = targets.td_target(c([1.0, 1.0]), c([0.9, 0.0]), c([[5.0], [5.0]]))
    np.testing.assert_allclose(target, [[5.5], [1.0]])


def test_targets_get_no_gradient():
    value, other = tf.Variable([[2.0]]), tf.Variable([[5.0]])
    with tf.GradientTape() as tape:
        loss = losses.squared_error(value, other[:, 0])
        loss += losses.quantile_huber(value[..., None], other)
        loss += targets.td_target(c([1.0]), c([0.9]), other)
    gradients = tape.gradient(loss, [value, other])
    assert gradients[0].numpy() == pytest.approx(-6.5)
    assert gradients[1] is None


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (losses.squared_error, [(4, 1), (4, 1)]),
        (losses.squared_error, [(4,), (4,)]),
        (losses.squared_error, [(4, 1), (1,)]),
        (losses.quantile_huber, [(4, 2, 3), (4,)]),
        (targets.td_target, [(4, 1), (4,), (4, 1)]),
        (targets.td_target, [(4,), (4,), (4,)]),
    ],
)
def test_shapes_that_would_broadcast_fail_while_tracing(function, shapes):
    with pytest.raises(ValueError, match="to have shape"):
        tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))


def test_quantile_huber_by_hand():
    # Levels 1/4 and 3/4. Errors from 0: 0.5 and 3; from 1: -0.5 and 2.
    expected = (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 4
    quantiles = tf.Variable([[[0.0, 1.0]]])
    with tf.GradientTape() as tape:
        loss = losses.quantile_huber(quantiles, c([[0.5, 3.0]]))
    np.testing.assert_allclose(loss, [[expected]])
    np.testing.assert_allclose(tape.gradient(loss, quantiles), [[[-0.375 / 4, -0.625 / 4]]])


def test_top_quantiles_are_dropped_from_the_pool_not_from_each_critic():
    kept = targets.drop_top_quantiles(c([[[3.0, 1.0, 2.0], [9.0, 7.0, 8.0]]]), per_critic=1)
    np.testing.assert_array_equal(np.sort(kept), [[1, 2, 3, 7]])


@given(st.integers(0, 2**31), st.integers(1, 3), st.integers(0, 3))
def test_dropping_top_quantiles_agrees_with_sorting_despite_ties(seed, critics, dropped):
    quantiles = np.random.default_rng(seed).integers(0, 5, (3, critics, 4)).astype("float32")
    expected = np.sort(quantiles.reshape(3, -1))[:, : critics * (4 - dropped)]
    kept = targets.drop_top_quantiles(c(quantiles), dropped)
    np.testing.assert_array_equal(np.sort(kept), expected)


@pytest.mark.parametrize("xla", [False, True])
def test_quantile_huber_has_the_value_and_gradient_of_its_definition(xla):
    rng = np.random.default_rng(0)
    quantiles, draws = (c(rng.normal(0, 2, shape), tf.float32) for shape in [(5, 2, 3), (5, 4)])

    def defined(quantiles, draws, threshold):
        error = draws[:, None, None] - quantiles[..., None]
        size = tf.abs(error)
        huber = tf.where(size < threshold, error**2 / 2, threshold * (size - threshold / 2))
        weight = tf.abs(c([[1 / 6], [3 / 6], [5 / 6]]) - tf.cast(error < 0, tf.float32))
        return tf.reduce_mean(weight * huber, (2, 3))

    def with_gradient(function):
        with tf.GradientTape() as tape:
            tape.watch(quantiles)
            loss = function(quantiles, draws, 1.5)
            total = loss * c([1.0, -2.0])
        return loss, tape.gradient(total, quantiles)

    found = tf.function(with_gradient, jit_compile=xla)(losses.quantile_huber)
    for ours, expected in zip(found, with_gradient(defined), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("rewards", "bounds"),
    [((-1, 0), (-10, 0)), ((0, 1), (0, 10)), ((-3, -0.5), (-30, -0.5)), ((2, 4), (2, 40))],
)
@pytest.mark.parametrize("scaled", [False, True])
def test_clipping_follows_the_real_reward_range(rewards, bounds, scaled):
    scale = RewardScale(0.9, scaled)
    scale.update(np.float32(rewards), False, Replicas())
    np.testing.assert_allclose([scale.to_return(end) for end in scale.bounds()], bounds, atol=1e-5)


@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_scaled_rewards_give_the_same_targets(discount):
    scale = RewardScale(0.9, True)
    scale.update(np.float32([100, 104]), False, Replicas())
    scale.update(np.float32([95, 110]), False, Replicas())
    assert float(scale.scale) == 4  # A range that is a little wider leaves the units.
    target = scale.reward(102.0, discount) + discount * 0.7
    expected = 102 + discount * float(scale.to_return(0.7))
    assert float(scale.to_return(target)) == pytest.approx(expected)


def test_tanh_gaussian_far_in_the_tail():
    mean, log_std = tf.Variable([[0.0]]), tf.Variable([[0.0]])
    with tf.GradientTape() as tape:
        log_prob = TanhGaussian(mean, log_std).log_prob(c([[20.0]]))
    assert float(log_prob[0]) == pytest.approx(-162.305, abs=1e-3)
    np.testing.assert_allclose(tape.gradient(log_prob, [mean, log_std]), [[[20]], [[399]]])


def test_entropy_is_the_real_value():
    distribution = TanhGaussian(tf.zeros((20_000, 2)), tf.fill((20_000, 2), np.float32(-4)))
    expected = 2 * (0.5 * np.log(2 * np.pi * np.e) - 4)
    assert float(distribution.gaussian.entropy()[0]) == pytest.approx(expected)
    # So narrow a Gaussian is hardly changed by tanh.
    assert -np.mean(distribution.sample(c([1, 2]))[1]) == pytest.approx(expected, abs=0.03)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.sampled_from([1e-4, 1.0, 1e4]))
def test_running_statistics_do_not_depend_on_the_batches(sizes, unit):
    data = (np.random.default_rng(0).normal(3, 2, (sum(sizes) + 2, 2)) * unit).astype(np.float32)
    normalizer = RunningNormalizer(2, vector_floor(1e-8), 5.0)
    for part in np.split(data, np.cumsum(sizes)):
        normalizer.update(c(part), Replicas())
    expected = (data - data.mean(0)) / data.std(0)
    np.testing.assert_allclose(normalizer(data), np.clip(expected, -5, 5), atol=1e-4)


def test_bfloat16_holds_only_inside_its_scope():
    layer, x = HiddenDense(1, kernel_initializer=keras.initializers.Ones()), c([[1.001]])
    with bfloat16_products(True):
        inside = layer(x)
    assert (inside.dtype, layer.kernel.dtype) == (tf.float32, "float32")
    assert (float(inside[0, 0]), float(layer(x)[0, 0])) == (1.0, pytest.approx(1.001))


@pytest.mark.parametrize(
    ("rewards", "returns"), [((-1, 1), (-4, 4)), ((1, 2), (1, 8)), ((-2, -1), (-8, -1))]
)
def test_return_bounds_survive_the_graph_optimizer(rewards, returns):
    seen = tf.Variable(rewards, dtype=tf.float32)
    bounds = tf.function(
        lambda: tf.stack(targets.return_bounds(seen[0], seen[1], 0.75)), autograph=False
    )
    assert tuple(bounds().numpy()) == returns
