"""Files that earlier releases wrote must open whole. Never regenerate one: add another."""

import json
import zipfile

import keras
import numpy as np
import pytest
from helpers import python
from probes import ROOT

import tfrl
from tfrl import TfrlError
from tfrl.serving.saved_policy import SavedPolicy

STORED = ROOT / "tests" / "stored"


@pytest.mark.parametrize("imports", ["keras, tfrl", "tfrl, tensorflow, keras"])
def test_importing_tfrl_is_enough_for_load_model(imports):
    code = f"import sys, {imports}; print(type(keras.saving.load_model(sys.argv[1])).__name__)"
    assert python(code, STORED / "ddpg-1.keras") == "DDPG"


@pytest.mark.parametrize("name", [f"{name.lower()}-1" for name in tfrl.agents.__all__])
def test_stored_agents_open_whole(name):
    expected = json.loads((STORED / "expected.json").read_text())
    agent = keras.saving.load_model(STORED / f"{name}.keras")
    np.testing.assert_allclose(
        agent.act(expected["observation"]), expected[name]["action"], atol=1e-5
    )
    if "value" in expected[name]:
        value = agent.predict_value([expected["observation"]])
        assert value == pytest.approx(expected[name]["value"], abs=1e-4)
    counters = [agent.env_steps, agent.updates, int(agent.optimizer.iterations)]
    assert counters == expected[name]["counters"]


def test_a_stored_export_opens():
    expected = json.loads((STORED / "expected.json").read_text())
    policy = SavedPolicy(STORED / "export-1")
    action = policy.act(expected["observation"])
    np.testing.assert_allclose(action, expected["ddpg-1"]["action"], atol=1e-5)


def test_a_file_from_a_newer_version_is_refused(tmp_path):
    with (
        zipfile.ZipFile(STORED / "ddpg-1.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 1', b'"format_version": 9')
            )
    with pytest.raises(TfrlError, match=r"format version 9.*Upgrade"):
        keras.saving.load_model(tmp_path / "new.keras")
