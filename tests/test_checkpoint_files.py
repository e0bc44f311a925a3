"""Checkpoint files round-trip, and restored replay buffers match a simple reference model."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from probes import collect
from test_hindsight import episode, line_buffer, sampled
from test_replay import replay, stacked

from tfrl.checkpoints import archive
from tfrl.checkpoints.state import capture, restore
from tfrl.checkpoints.store import Store

NUMERIC = st.one_of(arrays.floating_dtypes(), arrays.integer_dtypes(), arrays.boolean_dtypes())
VALUES = st.recursive(
    st.one_of(
        *(st.none(), st.booleans(), st.integers(), st.floats(), st.text()),
        arrays.arrays(NUMERIC, arrays.array_shapes(min_dims=0, min_side=0, max_side=12)),
        arrays.from_dtype(np.dtype(np.float32)),
    ),
    lambda inner: st.one_of(
        st.lists(inner), st.tuples(inner), st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(VALUES)
def test_any_plain_value_comes_back_as_it_was(value):
    with tempfile.TemporaryDirectory() as folder:
        assert not archive.write(Path(folder, "a.npz"), value)
        assert repr(archive.read(Path(folder, "a.npz"))) == repr(value)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_objects_are_neither_pickled_nor_unpickled(tmp_path):
    file, trap = tmp_path / "a.npz", Trap(tmp_path / "ran")
    assert archive.write(file, {"info": trap}) == {"Trap"}
    assert archive.read(file) == {"info": None}
    np.savez(file, json=np.array([trap]))
    with pytest.raises(archive.CorruptCheckpoint):
        archive.read(file)
    assert not trap.path.exists()


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    file, value = tmp_path / "a.npz", {"weights": np.arange(100.0), "step": 7}
    archive.write(file, value)
    whole = file.read_bytes()
    for place in range(len(whole)):
        file.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        )
        try:
            np.testing.assert_equal(archive.read(file), value)  # Zip ignores some bytes.
        except archive.CorruptCheckpoint:
            continue


def reopened(memory, store, make):
    """A new replay buffer and a new store, from a checkpoint of `memory`."""
    store.write(capture(memory), memory.ring)
    store.prune()
    fresh, again = make(), Store(store.folder)
    saved = again.choose(store.number)
    again.fill(fresh.ring)
    return restore(fresh, saved), again


ROWS = collect(lambda: stacked(4), 60, count=2)[0]
ROWS.action[:, 0] = np.arange(len(ROWS))
STEPS = st.lists(st.tuples(st.integers(1, 15), st.booleans()), min_size=1, max_size=8)


@given(STEPS, st.integers(1, 40), st.integers(1, 3), st.booleans())
def test_a_replay_is_a_list_of_the_last_rows(steps, capacity, n, prioritized):
    def make():
        space = stacked(4).observation_space
        return replay(space, buffer_size=capacity, n_step=n, prioritized=prioritized)

    memory, twin, added = make(), make(), 0
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        for count, is_saved in steps:
            for one in (memory, twin):
                one.add(ROWS[added : added + count])
            added += count
            if is_saved:
                memory, store = reopened(memory, store, make)
            batch = memory.sample(1, 30)
            np.testing.assert_equal(batch, twin.sample(1, 30))
            for one in (memory, twin):
                one.update_priorities(batch.action)
            for i, row in enumerate(batch.action[0, :, 0].astype(int)):
                assert added - capacity <= row < added
                later = list(range(row, added, 2))[: min(n, 4 - row // 2 % 4)]
                assert batch.reward[0, i] == pytest.approx(sum(0.9 ** np.arange(len(later))))
                for side, source in [("observation", row), ("next_observation", later[-1])]:
                    expected = getattr(ROWS, side)["observation"][source]
                    assert np.array_equal(getattr(batch, side)["observation"][0, i], expected)
            assert memory.nbytes <= twin.nbytes


@given(STEPS, st.integers(15, 40))
def test_hindsight_is_a_list_of_the_last_episodes(steps, capacity):
    def make():
        return line_buffer(capacity=capacity, moved_fraction=0.5)

    memory, twin, futures = make(), make(), []
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        for number, (length, is_saved) in enumerate(steps):
            states = [100 * number + i for i in range(length + 1)]
            futures += [(state, states[i + 1 :]) for i, state in enumerate(states[:-1])]
            for part in (slice(1), slice(1, None)) if length > 1 else (slice(1),):
                if is_saved:  # Also in mid-episode.
                    memory, store = reopened(memory, store, make)
                for one in (memory, twin):
                    one.add(episode(states)[part])
            batch = sampled(memory, 30)
            np.testing.assert_equal(batch, sampled(twin, 30))
            for state, after, goal, reward, _ in zip(*batch, strict=True):
                assert goal in dict(futures[-capacity:])[state]
                assert (after, reward) == (state + 1, -(goal != after).astype(int))
