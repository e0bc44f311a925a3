"""The roles of an observation's leaves: for the policy, for critics alone, or the action mask."""

import pickle

import numpy as np
import pytest
from gymnasium import spaces

from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError

BOX = spaces.Box(-1, 1, (2,))
BOTH = spaces.Dict(seen=BOX, truth=spaces.Dict(a=BOX, b=spaces.Discrete(3)))
X = np.zeros(2, np.float32)


def test_acting_does_without_the_critics_keys():
    layout = pickle.loads(pickle.dumps(ObservationLayout(BOTH, ["truth"], 3)))
    assert [(leaf.name, leaf.role, leaf.dtype) for leaf in layout.leaves] == [
        ("seen", "policy", "float32"),
        ("truth_a", "critic", "float32"),
        ("truth_b", "critic", "int64"),
        ("action_mask", "mask", "bool"),
    ]
    acting = layout.acting
    assert acting.acting is acting
    for space in (BOTH, spaces.Dict(seen=BOX)):
        acting.check(space)
        assert list(acting.single(space.sample(), [1, 0, 1])) == ["seen", "action_mask"]
    with pytest.raises(TfrlError, match="was built for"):
        layout.check(spaces.Dict(seen=BOX))
    with pytest.raises(TfrlError, match="was built for"):
        acting.check(spaces.Dict(seen=BOX, other=BOX))


@pytest.mark.parametrize(
    ("space", "keys", "message"),
    [
        (BOTH, ["truht"], "Did you mean 'truth'"),
        (BOTH, ["seen", "truth"], "nothing for the policy"),
        (BOTH, "truth", "must be a list"),
        (BOX, ["truth"], "keys of a Dict"),
        (spaces.Dict(x=BOX, action_mask=spaces.MultiBinary(3)), ["action_mask"], "needs"),
        (spaces.Dict(x=BOX, action_mask=spaces.MultiBinary(4)), [], r"shape \(3,\)"),
    ],
)
def test_roles_that_cannot_work_are_refused(space, keys, message):
    with pytest.raises(TfrlError, match=message):
        ObservationLayout(space, keys, 3)


FLAT = np.array([[1, 0, 0, 1, 1], [0, 1, 1, 0, 0]], np.int8)
ROWS = [(row[:2], row[2:]) for row in FLAT]


@pytest.mark.parametrize(
    "mask",
    [FLAT, FLAT > 0, FLAT * 1.0, FLAT.tolist(), tuple(FLAT), ROWS, (FLAT[:, :2], FLAT[:, 2:])],
)
@pytest.mark.parametrize("size", [5, (2, 3)])
def test_every_form_of_a_mask_gives_the_same_leaf(mask, size):
    got = ObservationLayout(BOX, mask_size=size).batch(np.zeros((2, 2)), mask)["action_mask"]
    assert got.dtype == bool
    assert got.tolist() == (FLAT > 0).tolist()
    assert not np.shares_memory(got, mask if isinstance(mask, np.ndarray) else FLAT)


@pytest.mark.parametrize(
    ("size", "mask", "message"),
    [
        (None, [1, 0], "built without action masks"),
        (2, None, "needs `action_mask=`"),
        (2, [0, 0], "allows no action"),
        ((2, 2), [1, 1, 0, 0], "no choice for component 1"),
        (2, [1, 0, 1], r"shape \(2,\).*got \(3,\)"),
        (2, np.ones((1, 2)), r"got \(1, 2\)"),
        ((1, 3), ([1, 1], [1, 1]), r"lengths \(1, 3\)"),
        (2, [0, -np.inf], "got -inf"),
        (2, [0, 2], "got 2"),
        (2, ["a", "b"], "got 'a'"),
        (2, True, "shape"),
    ],
)
def test_a_bad_mask_is_refused(size, mask, message):
    with pytest.raises(TfrlError, match=message):
        ObservationLayout(BOX, mask_size=size).single(X, mask)


def test_a_batch_needs_a_mask_for_each_row():
    layout = ObservationLayout(BOX, mask_size=2)
    with pytest.raises(TfrlError, match="same number of rows"):
        layout.batch([X, X, X], np.ones((2, 2)))
    with pytest.raises(TfrlError, match="a row for each"):
        layout.batch([X, X], np.ones(2))


def test_the_observations_own_mask_is_used_unless_one_is_passed():
    parts = spaces.Tuple([spaces.MultiBinary(1), spaces.MultiBinary(2)])
    space = spaces.Dict(action=spaces.Dict(mask=BOX), action_mask=parts)
    layout = ObservationLayout(space, mask_size=(1, 2))
    observation = {"action": {"mask": X}, "action_mask": (np.array([1]), np.array([0, 1]))}
    assert len({leaf.name for leaf in layout.leaves}) == 2
    assert layout.single(observation)["action_mask"].tolist() == [[True, False, True]]
    assert layout.single(observation, [1, 1, 0])["action_mask"].tolist() == [[True, True, False]]
