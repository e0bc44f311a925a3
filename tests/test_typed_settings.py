"""Settings as people type and save them give what the clean form gives, or a clear refusal."""

import json
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tfrl import TfrlError
from tfrl.agents import DQN, PPO, TQC
from tfrl.cli import main
from tfrl.configs import to_yaml
from tfrl.runs.values import parse_number, parse_pairs, read_config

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
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_forms_of_one_setting(values, encoding, tmp_path):
    pairs = list(zip(KEYS, values, strict=True))
    text = "# été\r\n" + "".join(f"{key}: {value} \t\r\n" for key, value in pairs)
    assert DQN.Hyperparameters(**read(tmp_path, text.encode(encoding))) == CLEAN
    assert DQN.Hyperparameters(**parse_pairs(list(map("=".join, pairs)), "--set")) == CLEAN


def test_json_with_tabs_and_numbers_in_flags(tmp_path):
    text = '//\n{\n\t// a\n\t"learning_rate":1e-3,\n\t"buffer_size": 5e6, "double": true,'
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
        ("env_args: {place: Données}".encode("cp1252"), "not in UTF-8: it holds the byte 0xe9"),
        ("gamma: 0.9".encode("utf-16"), "0xff. Save it as UTF-8"),
        ("env_args:\n  colour: #ff0000", "line 2: what follows the # could be a comment"),
        ("env_args.task: lift block #3", "or part of env_args.task"),
        ("env_args: {rig: 007}", "rig could be a number or text"),
        ("env_args: {country: NO}", "country could be a boolean or a code"),
        ("env_args: {day: !!timestamp 2024-01-01}", "day must be a number, text"),
        ('{"env_args": {"half": "\\ud83e"}}', "invalid Unicode"),
        ("epsilon:\n  start: 1\n\tend: 0", "line 3: indent with spaces or tabs, not both"),
    ],
    ids=lambda text: str(text[:20]),
)
def test_what_would_be_a_guess_or_is_too_large_is_refused_quickly(text, message, tmp_path):
    started = time.process_time()
    with pytest.raises(TfrlError, match=message):
        DQN.Hyperparameters(**read(tmp_path, text))
    assert time.process_time() - started < 2


def test_the_command_translates_too_and_refuses_a_flag_given_twice(capsys):
    assert main(["train", "CartPole-v1", "--set", "n_timesteps=1e5"]) == 2
    assert "In tfrl that is steps=100000" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["train", "CartPole-v1", "--seed", "1", "--seed", "2"])
    assert "--seed is given twice" in capsys.readouterr().err


TEXTS = [
    *("block #3", "#ff0000", "2024-01-01", "2024-13-45", "note: fragile", "- item", "*star", "&"),
    *("? why", "|", "%d", "@home", "---", "=", "<<", "~", " padded ", "10\xa0kg", "a\nb", "a\\nb"),
]


@pytest.mark.parametrize("text", TEXTS)
def test_text_in_a_flag_arrives_as_typed(text):
    assert parse_pairs([f"hindsight={text}"], "--env-arg") == {"hindsight": text}
    assert parse_pairs([f"env_args.k={text}"], "--set") == {"env_args": {"k": text}}


def test_other_values_in_a_flag():
    pairs = ["a=5", "b=no", "c=None", "d=[1, 2024-01-01]", "e='007'", "f={on: 1e-3}"]
    values = [5, False, None, [1, "2024-01-01"], "007", {"on": 0.001}]
    assert list(parse_pairs(pairs, "--env-arg").values()) == values
    for text in ("k=[1] #3", "k='a' or 'b'", "k=caf\udce9", "k=0012", "k SECRET", "k:SECRET"):
        with pytest.raises(TfrlError, match="--env-arg") as caught:
            parse_pairs([text], "--env-arg")
        assert "SECRET" not in str(caught.value)


def test_text_in_a_file_arrives_as_saved(tmp_path):
    text = (
        "env_args:\n\xa0\xa0a:\xa010\xa0kg\xa0\n  b: 2024-01-01 # day 1\n  c: |\n    x \n    \ty\n"
    )
    assert read(tmp_path, text)["env_args"] == {
        "a": "10\xa0kg",
        "b": "2024-01-01",
        "c": "x \n\ty\n",
    }
    config = {"env_args": {"robot": "\N{ROBOT FACE} \u2028 \x85\xa0/\t"}}
    for is_escaped in (True, False):
        assert read(tmp_path, json.dumps(config, ensure_ascii=is_escaped, indent="\t")) == config


TRICKY = st.sampled_from(
    [*TEXTS, "None", "yes", "NO", "1e3", "1:30", "007", "\x85", "\t", "word " * 30]
)
WORDS = st.lists(TRICKY | st.text(max_size=4), max_size=3).map("".join)


@given(st.dictionaries(WORDS, WORDS | st.floats(allow_nan=False) | st.lists(WORDS), max_size=5))
@example({"a": "kg\xa0", "b": "a\xa0#3", "c": "a\x85b", "<<": "<<", "on": 100.0})
def test_a_written_config_reads_back_exactly(tmp_path_factory, arguments):
    config = {"env_args": arguments}
    assert read(tmp_path_factory.getbasetemp(), to_yaml(config)) == config


def test_no_config_is_written_that_could_not_be_read():
    with pytest.raises(TfrlError, match="65,536 bytes"):
        to_yaml({"env_args": {"a": "a" * 40_000, "b": "b" * 40_000}})


@pytest.mark.parametrize(
    ("agent", "setting", "message"),
    [
        (DQN, {"num_envs": 1e7}, "at most 16,384"),
        (DQN, {"batch_size": 1e9}, "at most 1,000,000"),
        (DQN, {"updates_per_step": 1e12}, "at most 10,000"),
        (DQN, {"target_period": 10**30}, "target_period=.* is not valid"),
        (DQN, {"hidden_units": [256256]}, "16,384 units"),
        (DQN, {"hidden_units": [8] * 5000}, "100 layers"),
        (DQN, {"hidden_units": [16_000] * 9}, "300,000,000 weights"),
        (DQN, {"convolutions": [[9000, 3, 1]] * 2}, "300,000,000 weights"),
        (PPO, {"collect_steps": 1e12}, "at most 10,000,000"),
        (TQC, {"num_critics": 1e5}, "at most 1,000"),
    ],
)
def test_a_size_past_its_limit_is_refused(agent, setting, message):
    with pytest.raises(TfrlError, match=message):
        agent.Hyperparameters(**setting)


def test_arguments_and_flags_have_the_same_limits():
    agent = DQN.for_env("CartPole-v1", hidden_units=[4], xla=False)
    with pytest.raises(TfrlError, match="num_envs must be at most 16,384"):
        agent.fit("CartPole-v1", num_envs=1e7)
    with pytest.raises(TfrlError, match="--episodes must be at most 1,000,000"):
        parse_number("--episodes", "1e9", 1)
