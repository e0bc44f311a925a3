"""The client, against the test double and, if it is on PATH, against tensorflow_model_server."""

import ast
import concurrent.futures
import contextlib
import json
import shutil
import socket
import time
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import python
from model_server import KINDS, Code, Double, Real, RefusedError, RestHandler, export, post
from probes import ROOT, UNIT, Aim, image

import tfrl
from tfrl import Client, ServingError, TfrlError
from tfrl.agents import DDPG, OptionCritic
from tfrl.cli import main
from tfrl.export.saved_policy import SavedPolicy
from tfrl.serving import rest
from tfrl.serving.model_config import write_config

PUSH = ROOT / "savedmodels" / "FetchPush-v4"
OBSERVATIONS = spaces.Dict(camera=image(5, 6, 3), mode=spaces.Discrete(3), pose=UNIT)
ACTIONS = spaces.Dict(arm=Aim.action_space, gear=spaces.Discrete(3, start=-1))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    agents = {
        "options": OptionCritic(OBSERVATIONS, ACTIONS, seed=0, hidden_units=(4,)),
        "aim/1": DDPG(UNIT, UNIT, seed=1, hidden_units=(4,)),
        "aim/2": DDPG(UNIT, UNIT, seed=2, hidden_units=(4,)),
        "wide": DDPG(UNIT, spaces.Box(2, 5.1, (2,), np.float64), seed=0, hidden_units=(4,)),
    }
    agents["options"].publish(root / "options")
    for name in ("aim/1", "aim/2"):
        export(agents[name], root / name)
    for name in ("labelled", "plain"):
        shutil.copytree(root / "aim", root / name)
    for name in ("aim", "labelled"):
        write_config(root / name)
    config = root / "labelled" / "models.config"
    label = 'version_labels { key: "stable" value: 1 } model_platform'
    config.write_text(config.read_text().replace("model_platform", label))
    export(agents["wide"], root / "wide" / "1")
    other = tf.Module()
    other.call = tf.function(lambda x: x + 1, input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(other, root / "other" / "1")
    return agents, {path.name: path for path in root.iterdir()} | {"push": PUSH}


@pytest.fixture(scope="module", params=KINDS)
def server(request, models, tmp_path_factory):
    folders = models[1]
    one = (
        Real(folders, tmp_path_factory.mktemp("real"))
        if request.param == "real"
        else Double(folders)
    )
    with contextlib.closing(one):
        yield one


@pytest.fixture
def double(models):
    with contextlib.closing(Double(models[1])) as one:
        yield one


@pytest.fixture(params=["rest", "grpc"])
def protocol(request):
    return request.param


def test_it_acts_as_the_agent_does(server, protocol, models):
    agent = models[0]["options"]
    OBSERVATIONS.seed(0)
    raw = [OBSERVATIONS.sample() for _ in range(3)]
    with Client(server.address(protocol, "options")) as client:
        assert (client.observation_space, client.action_space) == (OBSERVATIONS, ACTIONS)
        np.testing.assert_equal(client.initial_state(3), agent.initial_state(3))
        state = {"option": np.array([-1, 2, 5])}
        pairs = (tf.nest.flatten(one.step(raw, state)) for one in (client, agent))
        for served, live in zip(*pairs, strict=True):
            np.testing.assert_allclose(served, live, atol=1e-5, strict=True)
        assert ACTIONS.contains(client.act(raw[0]))
        drawn = client.predict(raw[:1] * 50, deterministic=False)
        assert set(drawn["gear"]) == {-1, 0, 1}


def test_the_latest_version_or_a_pinned_one(server, protocol, models):
    address = server.address(protocol, "aim")
    clients = Client(address), Client(address, version=1), Client(f"{address}/versions/1")
    clients += (Client(server.address(protocol, "labelled/labels/stable")),)
    for client, name in zip(clients, ["aim/2", "aim/1", "aim/1", "aim/1"], strict=True):
        with client:
            assert client.act([0.7]) == pytest.approx(models[0][name].act([0.7]), abs=1e-7)


def test_fetch_push_scores_the_same_as_locally(server, capsys):
    scores = []
    for path in (PUSH, server.address("rest", "push"), server.address("grpc", "push")):
        assert main(["evaluate", str(path), "--episodes", "5", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out))
    assert scores[0] == scores[1] == scores[2]
    assert scores[0]["success_rate"] >= 0.8


ROW = {"camera": np.zeros((5, 6, 3), int).tolist(), "mode": 0, "pose": [0.5], "state_option": -1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pose": [[0.5, 0.5]]}, "not compatible with expected shape"),
        ({"pose": [0.5]}, "not compatible with expected shape"),
        ({"camera": np.zeros((1, 3, 5, 6), int).tolist()}, "not compatible with expected shape"),
        ({"state_option": [-1, -1]}, "same number of rows"),
        ({"mode": [3]}, "mode holds a value outside its Discrete"),
        ({"mode": [-1]}, "mode holds a value outside its Discrete"),
        ({"pose": [[np.nan]]}, "pose holds NaN"),
        ({"mode": [True]}, "not of expected type"),
        ({"mode": [1.0]}, "not of expected type"),
    ],
)
def test_the_model_itself_refuses_a_request_that_does_not_fit(server, change, message):
    inputs = {key: [value] for key, value in ROW.items()} | change
    status, answer = post(server, "options", {"inputs": inputs})
    assert (status, message in answer["error"]) == (400, True), answer


@pytest.mark.parametrize(
    ("id", "shape"), [("Pendulum-v1", (1, 6)), ("ALE-Pong-v5", (1, 84, 84, 4))]
)
def test_a_shipped_policy_refuses_a_shape_that_it_could_reshape(id, shape):
    with contextlib.closing(Double({"m": PUSH.parent / id})) as server:
        status, answer = post(server, "m", {"inputs": np.zeros(shape, int).tolist()})
    assert (status, "expected shape" in answer["error"]) == (400, True)


def test_what_the_server_takes_and_prints(server):
    _, answer = post(server, "options", {"instances": [ROW, ROW]})
    inputs = {key: [value] for key, value in ROW.items()} | {"extra": [1]}
    outputs = post(server, "options", {"inputs": inputs})[1]["outputs"]
    assert answer["predictions"][1]["action_gear"] == outputs["action_gear"][0]
    assert post(server, "other", {"inputs": [[0.5]]}) == (200, {"outputs": [[1.5]]})
    assert post(server, "other", {"inputs": [0.1, 1 / 3]})[1]["outputs"] == [1.1, 1.33333337]


@contextlib.contextmanager
def client_of(folder, protocol, **flags):
    with (
        contextlib.closing(Double({"m": folder}, **flags)) as server,
        Client(server.address(protocol, "m")) as client,
    ):
        yield client


def test_large_batches(models):
    with client_of(models[1]["aim"], "grpc") as client:
        assert client.predict(np.zeros((1_100_000, 1))).shape == (1_100_000, 1)
    with client_of(models[1]["aim"], "rest", enable_batching=True) as client:
        assert len(client.predict(np.zeros((1000, 1)))) == 1000
        with pytest.raises(ServingError, match="Task size 1001"):
            client.predict(np.zeros((1001, 1)))


def test_float64_actions_equal_the_exports(server, protocol, models):
    seen = np.linspace(-1, 1, 50)[:, None]
    with Client(server.address(protocol, "wide")) as client:
        local = SavedPolicy(models[1]["wide"] / "1").predict(seen)
        np.testing.assert_array_equal(client.predict(seen), local, strict=True)


def test_no_rows_give_no_actions(server, protocol, models):
    agent, local = models[0]["options"], SavedPolicy(models[1]["options"] / "1")
    one = agent.step([OBSERVATIONS.sample()], None)
    batch = {key: np.empty((0, *part.shape), part.dtype) for key, part in OBSERVATIONS.items()}
    with Client(server.address(protocol, "options")) as client:
        for policy in (client, agent, local):
            for nothing in ([], batch):
                result = policy.step(nothing, policy.initial_state(0))
                for got, full in zip(*map(tf.nest.flatten, (result, one)), strict=True):
                    np.testing.assert_array_equal(got, full[:0], strict=True)


@pytest.mark.parametrize(
    ("old", "new"), [("aim", "wide"), ("wide", "aim"), ("aim", "narrow"), ("aim", "options")]
)
def test_a_new_version_with_other_spaces_is_noticed(old, new, protocol, models, others, tmp_path):
    """The actions of "narrow" fit the old space, so only its version gives it away."""
    folders = models[1] | others
    shutil.copytree(folders[old] / "1", tmp_path / "1")
    with client_of(tmp_path, protocol) as client:
        shutil.copytree(folders[new] / "1", tmp_path / "2")
        for _ in range(2):
            with pytest.raises(ServingError, match="other spaces or inputs"):
                client.predict([[0.5], [0.1]])


@pytest.mark.parametrize("new", ["wide", "bounds", "choice"])
def test_behind_a_gateway_that_only_predicts_the_reply_itself_is_checked(
    new, models, others, tmp_path, monkeypatch
):
    def forbid(_):
        raise RefusedError("Not allowed", Code.NOT_FOUND)

    monkeypatch.setattr(RestHandler, "metadata", forbid)
    shutil.copytree(models[1]["aim"] / "1", tmp_path / "1")
    with client_of(tmp_path, "rest") as client:
        assert client.act([0.7]) == pytest.approx(models[0]["aim/1"].act([0.7]), abs=1e-7)
        assert client.version is None
        shutil.copytree((models[1] | others)[new] / "1", tmp_path / "2")
        with pytest.raises(ServingError, match="has other spaces"):
            client.predict([[0.5], [0.1]])


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    root = tmp_path_factory.mktemp("others")
    export(DDPG(UNIT, spaces.Box(2, 5, (1,)), hidden_units=(4,)), root / "bounds" / "1")
    export(DDPG(UNIT, spaces.Box(-0.5, 0.5, (1,)), hidden_units=(4,)), root / "narrow" / "1")
    export(DDPG(UNIT, spaces.Box(-1, 1, (1,), int), hidden_units=(4,)), root / "choice" / "1")
    return {path.name: path for path in root.iterdir()}


def test_a_client_follows_new_versions_unless_it_is_pinned(protocol, models, tmp_path, monkeypatch):
    monkeypatch.setattr(rest, "POLL_SECONDS", 0)
    agents, folders = models
    shutil.copytree(folders["aim"] / "1", tmp_path / "1")
    write_config(tmp_path)
    with contextlib.closing(Double({"m": tmp_path})) as server:
        address = server.address(protocol, "m")
        with Client(address) as latest, Client(address, version=1) as pinned:
            shutil.copytree(folders["aim"] / "2", tmp_path / "2")
            for client, name in ((latest, "aim/2"), (pinned, "aim/1")):
                assert client.act([0.7]) == pytest.approx(agents[name].act([0.7]), abs=1e-7)
                assert client.version == int(name[-1])
                assert client.metadata == SavedPolicy(folders["aim"] / name[-1]).metadata


def test_rest_stays_on_its_version_between_polls_unless_that_is_unloaded(
    models, tmp_path, monkeypatch
):
    monkeypatch.setattr(rest, "POLL_SECONDS", 1000)
    agents, folders = models
    shutil.copytree(folders["aim"] / "1", tmp_path / "1")
    write_config(tmp_path)
    with (
        contextlib.closing(Double({"m": tmp_path})) as server,
        Client(server.address("rest", "m"), retries=0) as client,
    ):
        shutil.copytree(folders["aim"] / "2", tmp_path / "2")
        assert client.act([0.7]) == pytest.approx(agents["aim/1"].act([0.7]), abs=1e-7)
        shutil.rmtree(tmp_path / "1")
        assert client.act([0.7]) == pytest.approx(agents["aim/2"].act([0.7]), abs=1e-7)


def test_an_export_of_the_first_release_can_be_called(protocol, tmp_path):
    expected = json.loads((ROOT / "tests" / "stored" / "expected.json").read_text())
    shutil.copytree(ROOT / "tests" / "stored" / "export-1", tmp_path / "1")
    with client_of(tmp_path, protocol) as client:
        action = client.act(expected["observation"])
    np.testing.assert_allclose(action, expected["ddpg-1"]["action"], atol=1e-5)


def test_the_sample_request_is_answered(server, models):
    body = (models[1]["options"] / "request.json").read_bytes()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(server.address("rest", "options") + ":predict", body) as response:
        assert set(json.load(response)["outputs"]) == {"action_arm", "action_gear", "state_option"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("nobody", r"Servable not found for request: Latest\(nobody\)"),
        ("aim/versions/9", r"Specific\(aim, 9\)"),
        ("plain/versions/1", r"Specific\(plain, 1\).*model_version_policy"),
        ("aim/labels/none", "Unrecognized servable version label: none"),
        ("other", "Only tfrl's exports"),
    ],
)
def test_a_refusal_shows_the_servers_own_text(server, protocol, model, message):
    with pytest.raises(ServingError, match=message):
        Client(server.address(protocol, model))


def test_bad_observations_never_reach_the_server(double):
    good = OBSERVATIONS.sample()
    with Client(double.address("rest", "options")) as client:
        for observation, message in [
            (good | {"pose": [0, 0]}, r"'pose' must have shape \(1,\)"),
            ({"pose": [0]}, "no entry 'camera'"),
            (good | {"pose": [np.nan]}, "'pose' holds NaN"),
            (good | {"mode": 99}, "mode"),
            (good | {"camera": np.full((5, 6, 3), 300)}, "camera"),
            (good | {"camera": np.full((5, 6, 3), 0.5)}, "camera"),
        ]:
            with pytest.raises(TfrlError, match=message):
                client.act(observation)
    assert double.requests == 1
    with Client(double.address("rest", "aim")) as client, pytest.raises(TfrlError, match="sample"):
        client.act([0.0], deterministic=False)


def test_retries_are_bounded_and_only_for_what_may_pass(double, protocol):
    with Client(double.address(protocol, "aim"), retries=2) as client:
        double.faults = [Code.UNAVAILABLE] * 2
        assert UNIT.contains(client.act([0.0]))
        for code, requests in [(Code.UNAVAILABLE, 3), (Code.INVALID_ARGUMENT, 1)]:
            double.faults, double.requests = [code] * 9, 0
            with pytest.raises(ServingError, match="Try later"):
                client.act([0.0])
            assert double.requests == requests


def test_a_deadline_holds_and_a_late_answer_is_never_used(double, protocol, models):
    Client(double.address(protocol, "aim")).close()  # Loads the model.
    with Client(double.address(protocol, "aim"), timeout=1.5) as client:
        double.faults, started = [2.5], time.monotonic()
        with pytest.raises(ServingError, match=r"no answer within timeout=1\.5"):
            client.act([-1.0])
        assert time.monotonic() - started < 2.4
        assert client.act([1.0]) == pytest.approx(models[0]["aim/2"].act([1.0]), abs=1e-7)


def test_the_servers_own_deadline_is_not_retried(double, protocol):
    with Client(double.address(protocol, "aim")) as client:
        double.faults, double.requests = [Code.DEADLINE_EXCEEDED] * 9, 0
        with pytest.raises(ServingError, match=r"missed its deadline.*of the server"):
            client.act([0.0])
    assert double.requests == 1


def test_one_stalled_request_holds_up_no_other_thread(double, protocol):
    Client(double.address(protocol, "aim")).close()  # Loads the model.
    with (
        Client(double.address(protocol, "aim"), timeout=1.5) as client,
        concurrent.futures.ThreadPoolExecutor(8) as pool,
    ):
        client.act([0.0])
        double.faults = [2.5]
        calls = [pool.submit(client.act, [0.0]) for _ in range(8)]
        assert sum(call.exception() is not None for call in calls) == 1


def test_an_answer_that_trickles_in_misses_the_deadline():
    def trickle():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 30\r\n\r\n")
            for _ in range(30):
                time.sleep(0.1)
                connection.sendall(b" ")

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        concurrent.futures.ThreadPoolExecutor(1) as pool,
    ):
        pool.submit(trickle)
        with pytest.raises(ServingError, match=r"no answer within timeout=0\.5"):
            Client(f"http://127.0.0.1:{listener.getsockname()[1]}/v1/models/m", timeout=0.5)


def test_a_dead_server(double, protocol, capsys):
    address = double.address(protocol, "aim")
    with Client(address) as client:
        double.close()
        with pytest.raises(ServingError, match="could not be reached in 4 tries"):
            client.act([0.0])
    assert main(["evaluate", address]) == 2
    assert "Check that the server runs" in capsys.readouterr().err


@pytest.mark.parametrize(
    "address", ["host:8501", "http://host:8501", "ftp://host/a", "http://h:x/a"]
)
def test_an_address_without_a_model_or_a_protocol(address):
    with pytest.raises(TfrlError, match="is not a model's address"):
        tfrl.Client(address)


@pytest.mark.parametrize("id", ["Pendulum-v1", "FetchReach-v4"])
def test_the_control_loop_example_plays_as_the_export_does_without_tensorflow(id):
    code = """
import runpy, sys
sys.modules.update(tensorflow=None, keras=None, grpc=None)  # Importing one now fails.
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0])
"""
    with contextlib.closing(Double({"m": PUSH.parent / id})) as server:
        line = python(code, ROOT / "examples" / "control_loop.py", server.address("rest", "m"))
    policy, env, total = tfrl.load(PUSH.parent / id), tfrl.make_env(id), 0.0
    observation, _ = env.reset(seed=0)
    for _ in range(env.spec.max_episode_steps):
        observation, reward, *_ = env.step(policy.act(observation))
        total += float(reward)
    assert ast.literal_eval(line)["episode_return"] == pytest.approx(total, rel=1e-3)
