"""Dropped agents are freed, and the private parts of TensorFlow and Keras still mean the same."""

import functools
import gc
import platform
import re
import threading
import weakref

import keras
import numpy as np
import psutil
import pytest
import tensorflow as tf
from helpers import live_memory
from probes import ROOT, UNIT
from tensorflow.python.eager import context

import tfrl
from benchmarks import many_agents, pages
from tfrl.agents import TQC
from tfrl.ops import calling, internals, xla


def compiled(constant=1.0):
    flat = calling.flat_call(lambda x: [tf.tanh(x) + constant], [tf.TensorSpec([])], True)

    def call(x):
        return flat([x])[0]

    assert call(0.0) == constant
    return call


@pytest.fixture
def clearings(monkeypatch):
    """Starts the count of compiled functions afresh, and lists each time the cache is cleared."""
    done, clear = [], internals.clear_xla_cache
    monkeypatch.setattr(xla, "_cache", xla._Cache())
    monkeypatch.setattr(internals, "clear_xla_cache", lambda: done.append(clear()))
    return done


def test_dropped_agents_leave_little_behind(clearings):
    def after_one_more(seed):
        many_agents.fit_and_drop("SAC", seed)
        return live_memory()[0], many_agents.code_mappings()

    gains = np.diff([after_one_more(seed) for seed in range(3)], axis=0)
    bytes_gained, mappings_gained = gains[-1]
    assert bytes_gained < 1e6
    assert mappings_gained < 5  # Neighbours merge and split. Code that is kept leaves dozens.


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is asked to.")
def test_compiling_gives_freed_memory_back_to_the_system():
    compiled()
    blocks = [bytes(bytearray(50_000)) for _ in range(8000)]
    kept = blocks[::20]  # They stand between the holes, so the heap cannot simply shrink.
    del blocks
    before = psutil.Process().memory_info().rss
    compiled(2.0)
    assert before - psutil.Process().memory_info().rss > 10 * sum(map(len, kept))


def test_agents_give_their_variables_the_same_names():
    first, second = (TQC(UNIT, UNIT, hidden_units=(2,), num_critics=2) for _ in range(2))
    names = [
        [x.value.name for x in (*a.variables, *a.optimizer.variables)] for a in (first, second)
    ]
    assert names[0] == names[1]


def test_the_manual_shows_the_measured_figures():
    assert many_agents.PAGE.read_text() == pages.filled(many_agents.PAGE, many_agents.blocks())


def test_clearing_the_cache_unmaps_code_and_live_functions_go_on():
    call = compiled()
    before = many_agents.code_mappings()
    internals.clear_xla_cache()
    assert many_agents.code_mappings() < before
    assert call(0.0) == 1


def test_the_cache_is_cleared_once_as_much_is_dropped_as_is_kept(clearings):
    kept = [compiled(), compiled()]
    for expected in (0, 1):
        compiled()
        xla._cache.free()
        assert len(clearings) == expected
    assert [call(0.0) for call in kept] == [1, 1]


def test_the_cache_is_left_alone_while_another_thread_could_be_using_it(clearings):
    has_begun, may_end = threading.Event(), threading.Event()

    def wait():
        has_begun.set()
        return may_end.wait(60)

    compiled()
    thread = threading.Thread(target=tf.function(lambda: tf.numpy_function(wait, [], tf.bool)))
    thread.start()
    has_begun.wait(60)
    xla._cache.free()
    assert not clearings
    may_end.set()
    thread.join()
    xla._cache.free()
    assert clearings


def test_threads_can_drop_functions_while_others_run(clearings):
    call, is_done, results = compiled(), threading.Event(), set()

    def run():
        while not is_done.wait(0.001):
            results.add(float(call(0.0)))

    thread = threading.Thread(target=run)
    thread.start()
    for constant in range(10):
        compiled(float(constant))
    is_done.set()
    thread.join()
    assert results == {1}
    assert clearings


def test_a_custom_gradient_does_not_keep_its_graph_alive():
    @tf.custom_gradient
    def straight_through(x):
        return tf.round(x), lambda upstream: upstream

    def trace():
        weight = tf.Variable(1.0)

        def body(x):
            return [straight_through(x + weight)]

        calling.traced(lambda x: tf.while_loop(lambda x: x < 3, body, [x]), tf.TensorSpec([]))
        return weakref.ref(weight.handle)

    handle = trace()
    gc.collect()
    gc.collect()
    assert handle() is None


def test_variables_are_read_together_into_arrays_of_their_own():
    variables = [tf.Variable([1.0, 2.0]), tf.Variable(3, dtype=tf.int64)]
    assert {type(x) for x in variables} == {internals.ResourceVariable}
    read = internals.reader(variables)
    before = read()
    variables[0].assign_add([1.0, 1.0])
    assert [x.tolist() for x in (*before, *read())] == [[1, 2], 3, [2, 3], 3]
    assert internals.reader([])() == []


def test_a_tape_tells_what_it_recorded():
    weight = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        inside = 2 * weight
    outside = 3 * weight
    with internals.recording(tape) as is_recorded:
        assert (is_recorded(inside), is_recorded(outside)) == (True, False)
        total = inside + 5 * weight
    assert tape.gradient(total, weight) == 7


def test_layers_show_their_parts_and_their_calls():
    calls, readings = [], []
    inner = keras.layers.Lambda(lambda x: calls.append(internals.outermost_call()) or x, (2,))
    norm = keras.layers.BatchNormalization()
    model = keras.layers.Pipeline([keras.layers.Pipeline([inner, inner]), norm])
    for _ in range(2):
        model(tf.zeros((1, 2)))
    assert calls[-1] is calls[-2] is not calls[-3]
    assert internals.outermost_call() is None
    assert (len(internals.all_layers(model)), len(internals.sublayers(model))) == (4, 2)
    names = [[x.name for x in kind] for kind in internals.own_variables(norm)]
    assert names == [["gamma", "beta"], ["moving_mean", "moving_variance"]]
    internals.on_reading_losses(model, lambda: readings.append(1))
    assert (model.losses, readings) == ([], [1])


def test_optimizers_show_their_parts():
    optimizer, weights = keras.optimizers.Adam(0.1), [keras.Variable(1.0), keras.Variable(2.0)]
    optimizer.exclude_from_weight_decay(weights[1:])
    optimizer.apply([tf.constant(0.0), tf.constant(2.0)], weights)
    assert [internals.is_excluded_from_decay(optimizer, x) for x in weights] == [False, True]
    assert list(map(id, internals.optimized_variables(optimizer))) == list(map(id, weights))
    assert internals.given_rate(optimizer) is optimizer.learning_rate
    np.testing.assert_allclose(internals.adam_moments(optimizer, weights[1]), [0.2, 0.004], 1e-4)


def test_private_modules_are_imported_in_one_place():
    private = re.compile(r"^\s*(from|import) (keras\.src|tensorflow\.python)", re.MULTILINE)
    users = {path.name for path in ROOT.glob("tfrl/**/*.py") if private.search(path.read_text())}
    assert users == {"internals.py", "runtime.py"}  # That one must load without TensorFlow.


def test_a_plain_graph_reads_each_variable_before_it_writes_it():
    """IQL reads weights that reach no gradient of theirs, so only control edges order them."""
    data = {"observations": [0.0, 1, 2], "actions": [0.0, 1, 0], "rewards": [0, 1, 0]}
    data["terminals"] = [0, 0, 1]
    agent = tfrl.agents.IQL.for_data(data, hidden_units=(4,), xla=False)
    context.enable_run_metadata()
    try:
        agent.fit(data, steps=1, verbose=0)
        functions = context.export_run_metadata().function_graphs
    finally:
        context.disable_run_metadata()
    graph = max((x for one in functions for x in one.partition_graphs), key=lambda x: len(x.node))
    inputs = {x.name: [name.lstrip("^").partition(":")[0] for name in x.input] for x in graph.node}

    @functools.cache
    def earlier(name):
        return set(inputs[name]).union(*map(earlier, inputs[name]))

    pairs = [
        (read.name, write.name)
        for write in graph.node
        if write.op in ("ResourceApplyAdam", "AssignVariableOp")
        for read in graph.node
        if read.op == "ReadVariableOp" and read.input[0] == write.input[0]
    ]
    assert len(pairs) > 50
    assert [x for x in pairs if x[0] not in earlier(x[1]) and x[1] not in earlier(x[0])] == []
