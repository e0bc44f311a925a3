"""The environment's arguments and wrappers, from --env-arg, --env-secret and --wrapper."""

import argparse
import os
import re

from tfrl.configs import parse_value
from tfrl.envs.credentials import Secret, register_secrets
from tfrl.envs.wrappers import NO_WRAPPERS, WrapperEntry, check_wrappers
from tfrl.errors import TfrlError
from tfrl.runs.values import nest, parse_pairs
from tfrl.settings import merge


def given_arguments(arguments: argparse.Namespace) -> dict[str, object]:
    given = merge(parse_pairs(arguments.env_arg, "--env-arg"), given_secrets(arguments))
    register_secrets(given)
    return given


def given_secrets(arguments: argparse.Namespace) -> dict[str, object]:
    secrets: dict[str, object] = {}
    for pair in arguments.env_secret:
        key, _, variable = pair.partition("=")
        if not key or not os.environ.get(variable):  # Echo nothing: it may be the secret.
            raise TfrlError(
                "--env-secret takes KEY=VARIABLE, where VARIABLE is the name of an environment "
                "variable that holds the secret. One of those given is unset or empty here."
            )
        secrets = merge(secrets, nest(key, Secret(os.environ[variable])))
    return secrets


def given_wrappers(arguments: argparse.Namespace) -> list[WrapperEntry]:
    """Each --wrapper is a name, `NAME: {KEY: VALUE}` with or without braces, a list, or "none"."""
    given: list[WrapperEntry] = []
    for text in map(str.strip, arguments.wrapper):
        if text.lower() == NO_WRAPPERS:
            given.append(NO_WRAPPERS)
            continue
        text = f"{{{text}}}" if re.match(r"[\w.:]+:(\s|\{)", text) else text
        given += check_wrappers(parse_value(text, "--wrapper", is_argument=True) or text)
    return given
