"""Secrets among an environment's arguments reach the environment, and nothing that is shared."""

import zipfile

import gymnasium as gym
import pytest
from probes import Aim
from test_run_directory import QUICK, tfrl

from tfrl.envs.credentials import WITHHELD, Secret, filled_in, withheld_names, without_secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "open sesame") for name in ("api_token", "apiKey", "DB_PASSWORD", "accesstoken")],
        *[(name, "sesame") for name in ("client_secret", "license_key", "auth", "db_pass")],
        ("password", 1234),
        ("token", 123456789),
        ("pin", "0451"),
        ("wandb_key", "0a1b2c3d4e5f"),
        ("credentials", {"user": "me", "phrase": "sesame"}),
        ("database", "postgres://me:sesame@db/plant"),
        ("feed", "https://plant.example/prices?day=3&access_token=sesame"),
        ("connection", "Server=db;Uid=me;Pwd=sesame;"),
        ("header", "Authorization: Basic c2VzYW1l"),
        ("servers", [{"host": "a", "token": "sesame"}]),
        ("login", Secret("sesame")),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(name, value):
    arguments = {"g": 3, "rig": {"port": 80, name: value}}
    shared = without_secrets(arguments)
    assert shared == {"g": 3, "rig": {"port": 80, name: WITHHELD}}
    assert withheld_names(shared) == [f"rig.{name}"]
    assert filled_in(shared, arguments) == arguments


def test_ordinary_arguments_are_kept():
    arguments = {"max_tokens": 10**6, "pad_token": 0, "goal_key": "desired_goal", "author": "me"}
    arguments |= {"token_file": "a/b.txt", "use_auth": True, "token": None, "keys": ["a", "b"]}
    arguments |= {"feed": "https://plant.example/prices?day=3", "map": ["SF", "FG"], "pass_cost": 1}
    arguments |= {"motor_pin": 17}
    assert without_secrets(arguments) == arguments


TOKEN, RENEWED = "s3same-0451", "s3same-0452"


class Guarded(Aim):
    def __init__(self, api_token=None, login=None):
        super().__init__()
        if not {api_token, login} & {TOKEN, RENEWED}:
            raise ConnectionRefusedError(f"{api_token or login} is not known")


@pytest.fixture(autouse=True)
def guarded(tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Guarded-v0", f"{__name__}:Guarded")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    monkeypatch.chdir(tmp_path)


def holders(folder):
    def content(path):
        if not zipfile.is_zipfile(path):
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    return [x.name for x in folder.rglob("*") if x.is_file() and b"s3same" in content(x)]


def test_only_the_runs_private_config_holds_a_secret_argument(tmp_path, capsys):
    assert tfrl("train Guarded-v0 --out run --steps 32", QUICK, f"--env-arg api_token={TOKEN}") == 0
    assert tfrl("export run --to shared") == tfrl("record run --out data --episodes 1") == 0
    assert tfrl("evaluate run/best.keras --episodes 1") == 0
    assert tfrl("train --resume --out run --steps 64") == 0
    assert tfrl(f"train --resume --out run --env-arg api_token={RENEWED}") == 0
    assert holders(tmp_path) == ["config.yaml"]
    assert (tmp_path / "run" / "config.yaml").stat().st_mode & 0o077 == 0
    assert tfrl("evaluate shared") == 2
    output = capsys.readouterr()
    assert "--env-secret api_token=VARIABLE" in output.err
    assert "s3same" not in output.out + output.err


def test_a_secret_from_a_variable_is_stored_nowhere(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RIG_LOGIN", TOKEN)
    flag = "--env-secret login=RIG_LOGIN"
    assert tfrl("train Guarded-v0 --out run --steps 32", QUICK, flag) == 0
    assert tfrl("train --resume --out run") == tfrl("evaluate run") == 2
    assert capsys.readouterr().err.count("--env-secret login=VARIABLE") == 2
    assert tfrl("train --resume --out run --steps 64", flag) == 0
    assert tfrl("record run --out data --episodes 1", flag) == 0
    assert holders(tmp_path) == []


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--env-arg api_token=s3same-wrong", 1),
        ("--env-arg api_tokn=1 --env-arg password=s3s", 2),
        ("--env-arg g=1 api_token=s3same-stray", 2),
        ("--env-secret api_token=s3same-itself", 2),
        ("--set env_args.api_token=s3same-set", 1),
    ],
)
def test_no_error_quotes_a_secret(flags, status, capsys):
    try:
        assert tfrl("train Guarded-v0", flags) == status
    except SystemExit as error:
        assert error.code == status  # noqa: PT017
    assert "s3s" not in capsys.readouterr().err
