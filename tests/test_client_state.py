"""Served policies with masks, memory and a privileged critic, over REST and gRPC."""

import contextlib
import json
import shutil

import numpy as np
import pytest
from gymnasium import spaces
from model_server import KINDS, Double, Real, export, post
from partial_tasks import Everything
from probes import UNIT

import tfrl
from tfrl import Client, Releases, TfrlError, TfrlWarning
from tfrl.agents import DQN, PPO
from tfrl.serving import episode_versions, rest
from tfrl.serving.model_config import write_config
from tfrl.serving.publish import check_publishable

ENV = Everything(discrete=True)
SETTINGS = {"recurrent": "lstm", "action_masks": True, "critic_only": ["truth"]}


@pytest.fixture(scope="module")
def agents():
    both = ENV.observation_space, ENV.action_space
    return {n: PPO(*both, seed=n, hidden_units=(4,), **SETTINGS) for n in (1, 2)}


@pytest.fixture(scope="module")
def exports(agents, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "m"
    for number, agent in agents.items():
        export(agent, folder / str(number))
    write_config(folder)
    return folder


@pytest.fixture(scope="module", params=KINDS)
def server(request, exports, tmp_path_factory):
    folders, is_real = {"m": exports}, request.param == "real"
    one = Real(folders, tmp_path_factory.mktemp("real")) if is_real else Double(folders)
    with contextlib.closing(one):
        yield one


@pytest.fixture(params=["rest", "grpc"])
def protocol(request):
    return request.param


def sensed(rows, seed=0):
    """Observations without the critic's key, and masks."""
    space = spaces.Dict({k: v for k, v in ENV.observation_space.items() if k != "truth"}, seed=seed)
    masks = np.random.default_rng(seed).permuted(np.tile([1, 1, 0, 0], (rows, 1)), axis=1)
    return [space.sample() for _ in range(rows)], masks


def assert_same(served, live):
    np.testing.assert_array_equal(served[0], live[0], strict=True)
    assert served[1].keys() == live[1].keys()
    for key, array in live[1].items():
        np.testing.assert_allclose(served[1][key], array, atol=1e-6, strict=True)


def test_an_episode_goes_as_with_the_agent(server, protocol, agents):
    with Client(server.address(protocol, "m")) as client:
        assert set(ENV.observation_space) - set(client.observation_space) == {"truth"}
        served = live = None, None
        for step in range(5):
            seen, masks = sensed(3, step)
            served = client.step(seen, served[1], action_mask=masks)
            live = agents[2].step(seen, live[1], action_mask=masks)
            assert_same(served, live)
            assert masks[range(3), served[0]].all()
        assert {array.dtype.name for array in served[1].values()} == {"float32"}
        full = [one | {"truth": [np.nan]} for one in seen]  # The server would refuse a NaN.
        drawn, _ = client.step(
            full * 20, None, action_mask=[[0, 1, 0, 1]] * 60, deterministic=False
        )
        assert set(drawn) == {1, 3}
        assert client.step([], client.initial_state(0), action_mask=[])[0].shape == (0,)
        results = tfrl.evaluate([client, agents[2]], lambda: Everything(True), episodes=2, seed=0)
    assert results["Client"].rows == results["PPO"].rows


def test_what_the_client_and_the_model_refuse(server):
    seen, masks = sensed(1)
    with Client(server.address("rest", "m")) as client:
        for call, message in [
            (lambda: client.act(seen[0], action_mask=masks[0]), "step"),
            (lambda: client.step(seen, None), "action_mask"),
            (lambda: client.step(seen, None, action_mask=[[0, 0, 0, 0]]), "allows no"),
            (lambda: client.step(seen, {}, action_mask=masks), "initial_state"),
        ]:
            with pytest.raises(TfrlError, match=message) as error:
                call()
            assert not isinstance(error.value, tfrl.ServingError)
        inputs = {f"state_{key}": x.tolist() for key, x in client.initial_state().items()}
    inputs |= {key: [value.tolist()] for key, value in seen[0].items()}
    for mask, status in [([True] * 4, 200), ([1] * 4, 400), ([False] * 4, 400), ([True], 400)]:
        assert post(server, "m", {"inputs": inputs | {"action_mask": [mask]}})[0] == status


def test_an_episode_finishes_on_its_own_version(protocol, agents, exports, tmp_path, monkeypatch):
    def rows(result, row):
        return result[0][row : row + 1], {key: x[row : row + 1] for key, x in result[1].items()}

    monkeypatch.setattr(rest, "POLL_SECONDS", 0)
    folder, (seen, masks) = shutil.copytree(exports, tmp_path / "m"), sensed(3)
    with (
        contextlib.closing(Double({"m": folder})) as server,
        Client(server.address(protocol, "m")) as client,
    ):
        _, state = client.step(seen, None, action_mask=masks)
        Releases(folder).rollback()
        state = json.loads(json.dumps({key: x.tolist() for key, x in state.items()}))
        for key, first in client.initial_state().items():
            state[key][1] = first[0]  # The second of the three starts a new episode.
        for _ in range(2):
            served = client.step(seen, state, action_mask=masks)
            for row, version in enumerate([2, 1, 2]):
                live = agents[version].step(seen, state, action_mask=masks)
                assert_same(rows(served, row), rows(live, row))
            state = served[1]

        Releases(folder).prune(1)
        with pytest.warns(TfrlWarning, match="Version 2 .* unloaded during an episode"):
            served = client.step(seen, state, action_mask=masks)
        assert_same(rows(served, 0), rows(agents[1].step(seen, None, action_mask=masks), 0))
        assert_same(rows(served, 1), rows(agents[1].step(seen, state, action_mask=masks), 1))


def test_only_the_latest_rows_of_state_are_remembered(monkeypatch):
    def state(*values):
        return {"memory": np.float32(values)[:, None]}

    monkeypatch.setattr(episode_versions, "_REMEMBERED_ROWS", 3)
    known = episode_versions.EpisodeVersions(state(0))
    for value, version in [(1, 7), (2, 7), (0, 7), (3, 8), (4, 8)]:
        known.note(state(value), version)
    assert known.rows_by_version(state(0, 1, 2, 3, 4)) == {None: [0, 1], 7: [2], 8: [3, 4]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action_masks": False}, "takes an action mask"),
        ({"recurrent": None}, "takes the state"),
        ({"critic_only": []}, "observation space"),
    ],
)
def test_other_inputs_are_not_published(change, message, exports):
    agent = PPO(ENV.observation_space, ENV.action_space, hidden_units=(4,), **SETTINGS | change)
    with pytest.raises(TfrlError, match=message):
        agent.publish(exports)


def test_another_privileged_key_changes_nothing_for_callers(exports):
    observations = spaces.Dict({**ENV.observation_space, "wind": UNIT})
    settings = SETTINGS | {"critic_only": ["truth", "wind"]}
    agent = PPO(observations, ENV.action_space, hidden_units=(4,), **settings)
    assert check_publishable(agent.policy, exports, agent.export_metadata()) == exports / "2"


def test_act_takes_a_mask_and_notices_a_version_without_one(protocol, tmp_path):
    both = UNIT, spaces.Discrete(3)
    export(DQN(*both, hidden_units=(4,), action_masks=True), tmp_path / "1")
    with (
        contextlib.closing(Double({"m": tmp_path})) as server,
        Client(server.address(protocol, "m")) as client,
    ):
        assert [client.act([0.3], action_mask=mask) for mask in np.eye(3, dtype=bool)] == [0, 1, 2]
        # Over REST, the server would ignore a mask that the model does not take.
        export(DQN(*both, hidden_units=(4,)), tmp_path / "2")
        with pytest.raises(tfrl.ServingError, match="other spaces or inputs"):
            client.act([0.3], action_mask=[0, 0, 1])
