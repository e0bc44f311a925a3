"""Settings as people type and save them give what the clean form gives, or a clear refusal."""

import time

import pytest

from tfrl import TfrlError
from tfrl.agents import DDPG, DQN, PPO, SAC
from tfrl.cli import main, runs
from tfrl.cli.values import parse_number, parse_pairs, read_config

CLEAN = DQN.Hyperparameters(
    learning_rate=0.001, buffer_size=5_000_000, double=True, hidden_units=(256, 256)
)
FORMS = [
    ("1e-3", "5e6", "True", "[256, 256]"),
    ("1E-3", "5_000_000", "yes", "256,256"),
    (".001", "!!float 5e6", "ON", "256, 256"),
    ("'1e-3'", '"5e6"', "'true'", "(256, 256)"),
]
KEYS = ("learning_rate", "buffer_size", "double", "hidden_units")


def read(tmp_path, text):
    path = tmp_path / "réglages 1.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_config(path)


@pytest.mark.parametrize("values", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_forms_of_one_setting(values, encoding, tmp_path):
    pairs = list(zip(KEYS, values, strict=True))
    text = "# été\r\n" + "".join(f"{key}: {value} \t\r\n" for key, value in pairs)
    assert DQN.Hyperparameters(**read(tmp_path, text.encode(encoding))) == CLEAN
    assert DQN.Hyperparameters(**parse_pairs(list(map("=".join, pairs)), "--set")) == CLEAN


def test_json_with_tabs_and_numbers_in_flags(tmp_path):
    text = '{\n\t"learning_rate":1e-3,\n\t"buffer_size": 5e6, "double": true,'
    text += '"hidden_units": [256,256]}'
    assert DQN.Hyperparameters(**read(tmp_path, text)) == CLEAN
    texts = ("1e1", "1_0", "010", "!!float 1e1")
    assert {parse_number("steps", text, 1) for text in texts} == {10}


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 40}]\n" for i in range(5)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma: 0.9\ntau: 1\ngamma: 0.8", "line 3: 'gamma' is given twice"),
        ("hindsight: final\nhindsight.strategy: future", "hindsight.strategy is given twice"),
        ("seed: 010", "seed 010 could be octal or decimal"),
        ("hidden_units: [1,024]", "hidden_units 024 could be"),
        ("hidden_units: 1,024", "could be one width or two"),
        ("buffer_size: 100.000", "in ones or in thousands"),
        ("buffer_size: 1:30", "base 60"),
        ("gamma: 0,98", "gamma='0,98' is not valid"),
        ("Gamma: 0.9", "Did you mean 'gamma'"),
        ("gamma: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("a: " + "[" * 30_000, "deeper than 8 levels"),
        ("a: &a [*a]", "deeper than 8 levels"),
        ("a." * 400 + "a: 1", "deeper than 8 levels"),
        (LAUGHS, "more than 10,000 values"),
        ("#" * 100_000, "65,536 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_what_would_be_a_guess_or_is_too_large_is_refused_quickly(text, message, tmp_path):
    started = time.process_time()
    with pytest.raises(TfrlError, match=message):
        DQN.Hyperparameters(**read(tmp_path, text))
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("agent", "theirs", "ours"),
    [
        (DDPG, {"n_sampled_goal": 4}, "hindsight.relabel_fraction=0.8."),
        (DDPG, {"replay_k": 3}, "hindsight.relabel_fraction=0.75."),
        (DDPG, {"replay_k": "many"}, "hindsight.relabel_fraction."),
        (DDPG, {"polyak": 0.95}, "tau=0.05."),
        (DDPG, {"policy_kwargs": {"net_arch": [64, 32]}}, "hidden_units=[64, 32]."),
        (SAC, {"ent_coef": "auto"}, "temperature=null."),
        (SAC, {"n_steps": 3}, "n_step=3."),
        (PPO, {"ent_coef": 0.01}, "entropy_bonus=0.01."),
        (PPO, {"n_steps": 128}, "collect_steps=128 * num_envs."),
    ],
)
def test_other_libraries_names_get_ours(agent, theirs, ours):
    with pytest.raises(TfrlError) as caught:
        agent.Hyperparameters(**theirs)
    assert f"In tfrl that is {ours} " in str(caught.value)


def test_the_command_translates_too_and_refuses_a_flag_given_twice(capsys):
    assert main(["train", "CartPole-v1", "--set", "n_timesteps=1e5"]) == 2
    assert "In tfrl that is steps=100000" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["train", "CartPole-v1", "--seed", "1", "--seed", "2"])
    assert "--seed is given twice" in capsys.readouterr().err


def test_text_in_a_runs_config_stays_text(tmp_path):
    arguments = {"a": "1e3", "b": "None", "c": "yes", "d": "1:30", "e": "é\n: #", "f": 1e-5}
    with runs.claimed(tmp_path, {"env_args": arguments}, resumes=False):
        assert read_config(tmp_path / runs.CONFIG)["env_args"] == arguments
