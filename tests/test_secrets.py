"""Secrets among an environment's arguments reach the environment, and nothing that is shared."""

import pytest

from tfrl.envs.credentials import WITHHELD, Secret, filled_in, withheld_names, without_secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "open sesame") for name in ("api_token", "apiKey", "DB_PASSWORD", "accesstoken")],
        *[(name, "sesame") for name in ("client_secret", "license_key", "auth", "db_pass")],
        ("password", 1234),
        ("token", 123456789),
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
    assert without_secrets(arguments) == arguments
