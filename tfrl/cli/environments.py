"""The environment as flags give it, and as far as a file may be taken at its word."""

import argparse
import os
import shlex
from typing import Any

from tfrl.cli.values import parse_pairs
from tfrl.envs import modules
from tfrl.envs.credentials import Secret, note_secrets
from tfrl.errors import TfrlError
from tfrl.settings import merge


def given_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """The environment's arguments from --env-arg and --env-secret."""
    given = merge(parse_pairs(arguments.env_arg, "--env-arg"), given_secrets(arguments))
    note_secrets(given)
    return given


def given_secrets(arguments: argparse.Namespace) -> dict[str, Any]:
    secrets: dict[str, Any] = {}
    for pair in arguments.env_secret:
        key, _, variable = pair.partition("=")
        if not key or not os.environ.get(variable):  # Nothing is quoted: it may be the secret.
            raise TfrlError(
                "--env-secret takes KEY=VARIABLE, where VARIABLE is the name of an environment "
                "variable that holds the secret. One of those given is unset or empty here."
            )
        value: Any = Secret(os.environ[variable])
        for part in reversed(key.split(".")):
            value = {part: value}
        secrets = merge(secrets, value)
    return secrets


def accept_from_file(id: str, source: object, flag: str, *, is_local: bool = True) -> None:
    """Refuses an id that would import a module on the word of a file or a server alone.

    `flag` is what goes before the id where the user names it.
    """
    module = modules.module_of(id)
    if not module or module in modules.KNOWN_PACKAGES:
        return
    if not (is_local and modules.is_remembered(id)):
        reason = ", which is not one that you have trained with here" if is_local else ""
        raise TfrlError(
            f"{source} names the environment {id!r}. Making it would run the Python module "
            f"{module!r}{reason}. If you trust it, name it yourself: {flag} {shlex.quote(id)}"
        )
    modules.make_importable(id)
