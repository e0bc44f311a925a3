"""Reading data, refusing bad data, and sampling from it."""

import tracemalloc

import h5py
import minari
import numpy as np
import pyarrow as pa
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from probes import Counter
from pyarrow import parquet

import tfrl
from tfrl import Table, TfrlError, TfrlWarning
from tfrl.data import sources
from tfrl.data.dataset import Dataset
from tfrl.data.inference import spaces_of
from tfrl.data.sampling import Sampler, split_episodes
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import from_config, to_config


def arrays(**changes):
    """An episode of three steps that terminates, and one of two that is cut off."""
    steps = {
        "observations": np.float32([[0, 5], [1, 5], [2, 5], [10, 5], [11, 5]]),
        "actions": np.float32([[-2], [0], [2], [1], [-1]]),
        "rewards": np.float32([1, 2, 4, 8, 16]),
        "terminals": [0, 0, 1, 0, 0],
        "timeouts": [0, 0, 0, 0, 1],
    }
    return {key: x for key, x in (steps | changes).items() if x is not None}


def dataset(data, *given_spaces, masks=None):
    log = sources.read(data)
    seen, actions = spaces_of(log, *given_spaces)
    return Dataset(log, ObservationLayout(seen, mask_size=masks), ActionLayout(actions))


def every_row(data, n_step=1, gamma=0.5):
    """By its observation: the action, reward, discount, next observation and next action."""
    episodes, rng = np.arange(len(data.ends)), np.random.default_rng(0)
    batch = Sampler(data, episodes, rng, gamma=gamma, n_step=n_step).sample(2, 200)
    first, after = (x["observation"][..., 0] for x in (batch.observation, batch.next_observation))
    columns = first, batch.action, batch.reward, batch.discount, after, batch.next_action
    rows = np.unique(np.stack([x.ravel() for x in columns], 1), axis=0)
    assert len(set(rows[:, 0])) == len(rows)
    return {row[0]: row[1:] for row in rows.tolist()}


def test_transitions_by_hand():
    ended = {0: [-1, 1, 0.5, 1, 0], 1: [0, 2, 0.5, 2, 1], 2: [1, 4, 0, 2, 1]}
    assert every_row(dataset(arrays())) == ended | {10: [0.5, 8, 0.5, 11, -0.5]}
    after = arrays()["observations"] + [1, 0]
    known = every_row(dataset(arrays(next_observations=after)), n_step=2)
    assert known == {
        **{0: [-1, 2, 0.25, 2, 1], 1: [0, 4, 0, 3, 1], 2: [1, 4, 0, 3, 1]},
        **{10: [0.5, 16, 0.25, 12, -0.5], 11: [-0.5, 16, 0.5, 12, -0.5]},
    }


@given(
    st.lists(st.tuples(st.integers(2, 6), st.booleans()), min_size=1, max_size=5), st.integers(1, 4)
)
def test_no_return_crosses_an_episodes_end(episodes, n_step):
    rows = [
        (100 * i + t, t == n - 1, ends) for i, (n, ends) in enumerate(episodes) for t in range(n)
    ]
    seen, last, ends = np.array(rows).T
    steps = {"observations": 1.0 * seen, "actions": 0.0 * seen, "rewards": np.ones(len(seen))}
    data = dataset(steps | {"terminals": last & ends, "timeouts": last & ~ends})
    for first, (_, reward, discount, after, _) in every_row(data, n_step, gamma=1).items():
        (length, terminates), time = episodes[int(first // 100)], first % 100
        assert reward == min(n_step, length - time - (not terminates))
        assert discount == (time + reward < length)
        assert after == first + reward or not discount


def test_held_out_episodes_are_never_sampled():
    own, held = split_episodes(20, 0.1)
    assert (len(held), sorted([*own, *held])) == (2, list(range(20)))
    assert [len(split_episodes(count, 0.1)[1]) for count in (1, 4, 5)] == [0, 0, 1]
    seen = np.arange(60.0)
    data = dataset({"observations": seen, "actions": seen, "episodes": seen // 3})
    batch = Sampler(data, own, np.random.default_rng(0), gamma=1, n_step=0).sample(1, 2000)
    assert (
        np.unique(batch.observation["observation"]).tolist()
        == seen.reshape(20, 3)[own].ravel().tolist()
    )


def test_a_row_that_does_not_lead_to_the_next_ends_its_episode():
    after = arrays()["observations"] + [1, 0]
    unmarked = arrays(next_observations=after, terminals=None, timeouts=None)
    assert sources.read(unmarked).ends.tolist() == [3, 5]
    with pytest.warns(TfrlWarning, match="most rows do not lead to the next"):
        assert len(sources.read(unmarked | {"next_observations": after + 7}).ends) == 5


@pytest.mark.parametrize(
    ("observations", "actions", "expected"),
    [
        ([0.5, 2], [-3.0, 7], (spaces.Box(-np.inf, np.inf, (1,)), spaces.Box(-3, 7, (1,)))),
        ([4, 1], [2, 1], (spaces.Discrete(5), spaces.Discrete(3))),
        (
            [[True], [False]],
            [[1, -1], [0, 1]],
            (spaces.MultiBinary(1), spaces.MultiDiscrete([2, 3], start=[0, -1])),
        ),
        (
            np.zeros((2, 9, 9), np.uint8),
            [[True, False]] * 2,
            (spaces.Box(0, 255, (9, 9), np.uint8), spaces.MultiBinary(2)),
        ),
        (
            {"a": ([1, 0],)},
            {"b": [0, 1]},
            (spaces.Dict(a=spaces.Tuple([spaces.Discrete(2)])), spaces.Dict(b=spaces.Discrete(2))),
        ),
    ],
)
def test_spaces_are_inferred(observations, actions, expected):
    assert spaces_of(sources.read({"observations": observations, "actions": actions})) == expected


def test_inferred_actions_suit_a_task_that_holds_them_and_given_ones_only_their_own():
    inferred = from_config(to_config(spaces_of(sources.read(arrays()))[1]))
    tasks = [spaces.Box(-2, 2, (1,)), spaces.Box(-9, 9, (1,)), spaces.Box(-1, 9, (1,))]
    tasks += [spaces.Box(-9, 9, (2,)), spaces.Box(-9, 9, (1,), int)]
    assert [ActionLayout(inferred).suits(x) for x in tasks] == [True, True, False, False, False]
    assert [ActionLayout(tasks[0]).suits(x) for x in tasks] == [True] + [False] * 4
    assert spaces_of(sources.read(arrays()), None, spaces.Box(-np.inf, np.inf, (1,)))[1] == inferred


def spoiled(key, place, value):
    array = np.array(arrays()[key], float)
    array[place] = value
    return {key: array}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (spoiled("observations", (3, 1), np.nan), "row 3, column 1 of observations: nan is no"),
        (spoiled("observations", (0, 0), 1e300), "row 0, column 0 of observations: 1e.300 is no"),
        (spoiled("rewards", 4, np.inf), "row 4, rewards: inf is no finite"),
        (spoiled("actions", 2, 2.1), r"row 2, column 0 of actions: 2.1 is outside .*Box\(-2"),
        (spoiled("terminals", 1, 0.5), "row 1, terminals: 0.5 is neither 0 nor 1"),
        ({"rewards": [1, 2]}, "rewards has 2 rows, and actions has 5"),
        ({"rewards": np.ones((5, 2))}, "rewards needs one value a row"),
        ({"actions": np.ones((5, 2))}, r"each row of actions has the shape \(2,\)"),
        ({"actions": None}, "has no 'actions'"),
        ({"actions": list("abcde")}, "actions must be numbers"),
        ({"observations": [[1], [1, 2], [3], [4], [5]]}, "the same shape in every row"),
        ({"terminals": None, "dones": [0] * 5}, "has the key 'dones'. Name it 'terminals'"),
        ({"next_observations": np.ones((5, 3))}, "needs the keys and shapes of observations"),
        ({"episodes": [7, 7, 8, 7, 7]}, "row 3, episodes: 7 comes again"),
        ({key: [] for key in arrays()}, "is empty"),
    ],
)
def test_bad_arrays_are_refused_by_row_and_column(changes, message):
    with pytest.raises(TfrlError, match=message):
        dataset(arrays(**changes), None, spaces.Box(-2, 2, (1,)))


def test_choices_and_masks_are_checked():
    steps = {"observations": [0, 1, 2], "actions": [0, 1, 1]}
    with pytest.raises(TfrlError, match="row 2, observations: 2 is not a value that Discrete"):
        dataset(steps, spaces.Discrete(2))
    with pytest.raises(TfrlError, match=r"row 1, actions: 0.5 is outside"):
        dataset(steps | {"actions": [0, 0.5, 1]}, None, spaces.Discrete(2))
    with pytest.raises(TfrlError, match="row 2, actions: 1 is an action that its mask forbids"):
        dataset(steps | {"action_masks": [[1, 1], [0, 1], [1, 0]]}, masks=2)


def test_files_hold_what_the_mapping_does(tmp_path):
    whole = arrays(observations={"arm": arrays()["observations"]})
    flat = arrays(observations=None) | {"observations/arm": arrays()["observations"]}
    np.savez(tmp_path / "steps.npz", **flat, infos=np.array([{}]))
    with h5py.File(tmp_path / "steps.hdf5", "w") as file:
        file.update(flat | {"metadata/name": "mine"})
    for name in ("steps.npz", "steps.hdf5"):
        assert sources.read(tmp_path / name).fingerprint == sources.read(whole).fingerprint
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
        with pytest.raises(TfrlError, match=f"{name} cannot be read"):
            sources.read(tmp_path / name)
    np.savez(tmp_path / "pickled.npz", **arrays(actions=np.array([{}] * 5)))
    with pytest.raises(TfrlError, match="no pickles"):
        sources.read(tmp_path / "pickled.npz")
    assert sources.read(arrays(rewards=[0] * 5)).fingerprint != sources.read(arrays()).fingerprint


def test_minari_as_a_directory_an_id_and_an_object(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    tfrl.record(lambda x: x / 4, Counter, tmp_path / "me" / "count-v0", episodes=3)
    whole = minari.load_dataset("me/count-v0")
    for source in (tmp_path / "me" / "count-v0", "me/count-v0", whole):
        assert sources.is_data(source)
        data = dataset(source)
        assert (data.ends.tolist(), data.log.spaces[1]) == ([3, 6, 9], Counter.action_space)
        assert every_row(data)[2] == [0.5, 1, 0.5, 3, 0.5]
    assert sources.read(whole.filter_episodes(lambda one: one.id == 1)).ends.tolist() == [3]
    (tmp_path / "me" / "count-v0").rename(tmp_path / "CartPole-v1")
    assert not any(map(sources.is_data, ["CartPole-v1", "ALE/Pong-v5", "my.module:make", Counter]))


def test_arrays_are_not_copied():
    seen, actions = np.ones((200_000, 17), np.float32), np.ones((200_000, 6), np.float32)
    steps = {"observations": seen, "actions": actions, "rewards": np.ones(200_000, np.float32)}
    steps["timeouts"] = np.arange(200_000) % 1000 == 999
    tracemalloc.start()
    dataset(steps)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.5 * sum(x.nbytes for x in steps.values())


COLUMNS = {
    "observations": ["level", "price"],
    "actions": "valve",
    "reward": "gain",
    "episode": "day",
}
CLEAN = """day,note,level,price,valve,gain,full
mon,,0.5,1200.25,-1.5,1,0
mon,"a, b",1.5,-3,0,2,1
tue,,2,1e-05,2,4,0
tue,,3,0,1,8,0
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def table(folder, text, **changes):
    path = folder / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return sources.read(Table(path, **COLUMNS | changes))


def test_a_table_by_hand(tmp_path):
    log = table(tmp_path, CLEAN)
    assert log.observations[()].tolist() == [[0.5, 1200.25], [1.5, -3], [2, 1e-5], [3, 0]]
    assert (log.actions[()].tolist(), log.rewards.tolist()) == (
        [[-1.5], [0], [2], [1]],
        [1, 2, 4, 8],
    )
    assert (log.ends.tolist(), log.terminated.tolist()) == ([2, 4], [True, True])
    assert table(tmp_path, CLEAN, terminal="full").terminated.tolist() == [True, False]
    assert spaces_of(table(tmp_path, CLEAN, actions="full"))[1] == spaces.Discrete(2)
    columns = {"day": [3, 3, 4, 4], "valve": [-1.5, 0, 2, 1], "gain": [1, 2, 4, 8]}
    columns |= dict(zip(("level", "price"), log.observations[()].T, strict=True))
    parquet.write_table(pa.table(columns), tmp_path / "log.parquet")
    assert sources.read(Table(tmp_path / "log.parquet", **COLUMNS)).fingerprint == log.fingerprint


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        "Plant 4,,,,,,\n\n" + CLEAN.replace("tue,,2", ",,,,,,\n\ntue,,2") + ",,,,,,\n\n",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("level,price", " Level ,PRICE").replace(",0.5,", ", 0.50 ,"),
        CLEAN.replace("-3", "\u22123").replace("1e-05", "1.00E-05").replace(",8,", ',"8.0",'),
        CLEAN.replace("a, b", "a\nb").rstrip(),
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    assert table(tmp_path, text).fingerprint == table(tmp_path, CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-3", ""), "line 3, column 'price': an empty cell is no number"),
        ("\n" + CLEAN.replace("tue,,3", "\n  \ntue,,#N/A"), "line 8, column 'level': '#N/A' is no"),
        (CLEAN.replace("-3", "NaN"), "line 3, column 'price': 'NaN' is no number"),
        (CLEAN.replace("-3", "1e999"), "line 3, column 'price': inf is no finite"),
        (CLEAN.replace("-3", "3%"), "line 3, column 'price': '3%'"),
        (CLEAN.replace("1200.25", '"1,200"'), "line 2, column 'price': '1,200'"),
        (SEMICOLONS.replace("1200,25", "1.200,25"), "line 2, column 'price': '1.200,25'"),
        (SEMICOLONS.replace("1200,25", "1.200"), "line 2, column 'price': '1.200'"),
        ("day;level;price;valve;gain\n1;1;1.200;1;1\n", "'1.200' could be in ones or in thousands"),
        (CLEAN.replace("-1.5", "-2.5"), "line 2, column 'valve': -2.5 is outside"),
        (CLEAN.replace('mon,"', ',"'), "line 3, column 'day': an empty cell names no episode"),
        (CLEAN + "mon,,1,1,1,1,0\n", "line 6, column 'day': mon comes again"),
        (CLEAN + "Total,,7,1197.25,1.5,15,1\n", "line 6, is a total"),
        (CLEAN.replace("gain", "gains"), "has no column 'gain'. Did you mean 'gains'"),
        (CLEAN.replace("note", "gain"), "has 2 columns named 'gain'"),
        (CLEAN + "wed,1\n", "Row #6: Expected 7 columns, got 2"),
        (CLEAN.encode("utf-16"), "not in UTF-8"),
        (CLEAN.splitlines()[0] + "\n", "no rows|cannot be read"),
    ],
)
def test_a_bad_table_is_refused_by_line_and_column(text, message, tmp_path):
    with pytest.raises(TfrlError, match=message):
        dataset(table(tmp_path, text), None, spaces.Box(-2, 2, (1,)))


def test_a_table_needs_sensible_columns(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN)
    with pytest.raises(TfrlError, match="is a table, so name its columns"):
        sources.read(tmp_path / "log.csv")
    with pytest.raises(TfrlError, match="'level' is an action and an observation"):
        Table("log.csv", **COLUMNS | {"actions": "level"})
    with pytest.raises(TfrlError, match="Did you mean 'reward'"):
        Table("log.csv", observations="a", actions="b", rewards="c")
