"""The flags that `tfrl evaluate`, `play` and `record` share."""

import argparse
import contextlib
import dataclasses
import importlib
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfrl.cli.environments import given_arguments, given_wrappers
from tfrl.envs.making import EnvRecipe, is_same_task
from tfrl.envs.modules import make_importable
from tfrl.envs.stepping import PolicyLike, as_function
from tfrl.envs.wrappers import merge_wrappers
from tfrl.errors import TfrlError, did_you_mean
from tfrl.evaluation.scenario import Scenario
from tfrl.runs import loading
from tfrl.runs.notes import note
from tfrl.runs.values import parse_number, parse_pairs

_FUNCTION = re.compile(r"(?P<module>[^\W\d]\w*(\.\w+)*):(?P<name>\w+)")
_IN_A_FILE = re.compile(r".+\.py:\w+")


class Opened(NamedTuple):
    name: str  # The file, SavedModel or address that PATH led to, or module:function.
    policy: PolicyLike
    env: EnvRecipe
    loaded: loading.Loaded | None  # None for a function.


def given_scenario(arguments: argparse.Namespace) -> Scenario:
    options = parse_pairs(arguments.option, "--option") or None
    if arguments.seeds is None:
        episodes = parse_number("--episodes", arguments.episodes, 1)
        return Scenario.of(episodes, parse_number("--seed", arguments.seed, 0), None, options)
    if {"seed", "episodes"} & arguments.given_flags:
        raise TfrlError("--seeds lists the episodes, so leave out --seed and --episodes.")
    words = " ".join(arguments.seeds).replace(",", " ").split()
    return Scenario.of(None, None, [parse_number("--seeds", word, 0) for word in words], options)


def open_policies(
    sources: Sequence[str], arguments: argparse.Namespace, stack: contextlib.ExitStack
) -> list[Opened]:
    """All get the environment of the first that names one. A stored one keeps its own wrappers."""
    found = [_open(source, stack) for source in sources]
    stored = [one for one in found if isinstance(one, loading.Loaded)]
    env_args, wrappers = given_arguments(arguments), given_wrappers(arguments)
    if stored:
        first = next(filter(loading.stored_env, stored), stored[0])
        shared = loading.choose_env(first, arguments.env, env_args, wrappers)
    elif arguments.env:
        shared = EnvRecipe(arguments.env, env_args, merge_wrappers((), wrappers))
    else:
        raise TfrlError("A function names no environment. Say which to use with --env ID.")
    opened = []
    for source, one in zip(sources, found, strict=True):
        if not isinstance(one, loading.Loaded):
            opened.append(Opened(source, one, shared, None))
            continue
        own = shared
        if one is not first and (trained := loading.stored_env(one)):
            own = loading.choose_env(one, shared.id, env_args, wrappers)
            if own.args != shared.args or not (arguments.env or is_same_task(trained.id, own.id)):
                note(
                    f"{source} was trained on another environment, or with other arguments. It "
                    f"plays the same one as {first.source}."
                )
            if own.wrappers != shared.wrappers:
                note(
                    f"{source} plays with its own wrappers, which are not those of {first.source}. "
                    "If they change the rewards, the returns cannot be compared."
                )
        env = dataclasses.replace(shared, wrappers=own.wrappers)
        opened.append(Opened(str(one.path), one.policy, env, one))
    return opened


def _open(source: str, stack: contextlib.ExitStack) -> loading.Loaded | PolicyLike:
    if not os.path.exists(source):
        if _IN_A_FILE.fullmatch(source):
            raise TfrlError(
                f"{source}: name the module as `import` does, without folders or .py, and run "
                "tfrl in a directory from which it can be imported."
            )
        if found := _FUNCTION.fullmatch(source):
            return _import_policy(found["module"], found["name"])
    return stack.enter_context(loading.open_policy(source))


def _import_policy(module_name: str, name: str) -> PolicyLike:
    source = f"{module_name}:{name}"
    make_importable(source)
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise TfrlError(
            f"{source} is no file, and its module could not be imported: {error}. Check the part "
            "before the colon, and Python's path."
        ) from error
    if not hasattr(module, name):
        raise TfrlError(f"{module_name} has no {name!r}.{did_you_mean(name, vars(module))}")
    policy: PolicyLike = getattr(module, name)
    as_function(policy)
    return policy
