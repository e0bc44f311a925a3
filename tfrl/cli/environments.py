"""The environment's arguments, from --env-arg and --env-secret."""

import argparse
import os

from tfrl.envs.credentials import Secret, register_secrets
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
