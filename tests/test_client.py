"""The client, against the test double and, if it is on PATH, against tensorflow_model_server."""

import ast
import contextlib
import json
import shutil
import time
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import python
from model_server import Code, Double, Real
from probes import ROOT, UNIT, Aim, image

import tfrl
from tfrl import Client, ServingError, TfrlError
from tfrl.agents import DDPG, OptionCritic
from tfrl.cli import main

KINDS = ["double", *(["real"] if shutil.which("tensorflow_model_server") else [])]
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
    }
    agents["options"].publish(root / "options")
    for name in ("aim/1", "aim/2"):
        agents[name].export(root / name)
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
    for client, name in zip(clients, ["aim/2", "aim/1", "aim/1"], strict=True):
        with client:
            assert client.act([0.7]) == pytest.approx(models[0][name].act([0.7]), abs=1e-7)


def test_fetch_push_scores_the_same_as_locally(server, capsys):
    scores = []
    for path in (PUSH, server.address("rest", "push"), server.address("grpc", "push")):
        assert main(["evaluate", str(path), "--episodes", "5", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out))
    assert scores[0] == scores[1] == scores[2]
    assert scores[0]["success_rate"] >= 0.8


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
    with pytest.raises(TfrlError, match="is no model's address"):
        tfrl.Client(address)


def test_the_control_loop_example_runs_without_tensorflow(double):
    code = """
import runpy, sys
sys.modules.update(tensorflow=None, keras=None, grpc=None)  # Importing one now fails.
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0])
"""
    line = python(code, ROOT / "examples" / "control_loop.py", double.address("rest", "push"))
    assert ast.literal_eval(line)["episode_return"] > -30
