"""From flags, files and presets to all that `tfrl train` needs. It loads no TensorFlow."""

import argparse
import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from tfrl import presets
from tfrl.cli import runs
from tfrl.cli.values import agent_name, parse_number, parse_pairs, read_config
from tfrl.distribute.hosts import slots
from tfrl.distribute.place import place
from tfrl.envs.making import EnvRecipe
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError
from tfrl.files import check_format
from tfrl.settings import merge, refuse_changes

_LEAST = {"seed": 0, "steps": 1, "steps_per_epoch": 1, "validation_episodes": 0, "workers": 1}
RUN_KEYS = ("env", "env_args", "agent", *_LEAST)


@dataclasses.dataclass
class Plan:
    folder: str
    run: dict[str, Any]  # A value for each of `RUN_KEYS`.
    settings: dict[str, Any]  # For the agent, on top of its preset. They are not checked yet.
    stored: dict[str, Any]  # The config of the run that is resumed, or nothing.

    @property
    def env(self) -> EnvRecipe:
        return EnvRecipe(self.run["env"], self.run["env_args"])


def make_plan(arguments: argparse.Namespace) -> Plan:
    given, folder = _given_settings(arguments), arguments.out
    if folder and not arguments.resume:
        runs.check_free(folder)
    if folder is None:
        run = _completed(given)[0]
        folder = runs.default_folder(run["env"], run["agent"], run["seed"], not arguments.resume)
    is_resumed = arguments.resume and (folder / runs.CONFIG).exists()
    stored = _read(folder / runs.CONFIG) if is_resumed else {}
    run, settings = _completed(merge(stored, given))
    refuse_changes(stored, run, folder)
    if run["steps"] < parse_number("steps", stored.get("steps", 1), 1):
        raise TfrlError(f"The run in {folder} has steps: {stored['steps']}. Give as many, or more.")
    if place().size not in (1, run["workers"]):
        raise TfrlError(f"{run['workers']} workers were asked for, and {place().size} started.")
    return Plan(str(folder), run, settings, stored)


def _read(path: Path) -> dict[str, Any]:
    settings = read_config(path)
    check_format(str(path), settings.pop("format_version", 1), runs.FORMAT_VERSION)
    settings.pop("made_with", None)
    return settings


def _given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The config file's settings, under those of --set, under those of the other flags."""
    settings = _read(arguments.config) if arguments.config else {}
    settings = merge(settings, parse_pairs(arguments.set, "--set"))
    flags = {key: getattr(arguments, key) for key in ("env", "agent", "steps", "seed", "workers")}
    settings |= {key: text for key, text in flags.items() if text is not None}
    if arguments.hosts:
        room = len(slots(arguments.hosts))
        if parse_number("workers", settings.setdefault("workers", room), 1) > room:
            raise TfrlError(f"--hosts has room for {room} workers, not {settings['workers']}.")
    if place().size > 1:
        settings.setdefault("workers", place().size)
    env_args = settings.get("env_args") or {}
    if not isinstance(env_args, dict):
        raise TfrlError(f"env_args must hold arguments by name; got {env_args!r}.")
    return settings | {"env_args": merge(env_args, parse_pairs(arguments.env_arg, "--env-arg"))}


def _completed(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's own settings, with the preset's where none is given; and the agent's."""
    if not isinstance(settings.get("env"), str):
        raise TfrlError("Name an environment, as in: tfrl train FetchReach-v4")
    env = EnvRecipe(settings["env"], settings["env_args"])
    with contextlib.closing(open_envs(env, 1)) as envs:
        rest = {"seed": 0, "workers": 1} | presets.find(envs).run | settings
    run = {key: rest.pop(key) for key in RUN_KEYS}
    run |= {key: parse_number(key, run[key], least) for key, least in _LEAST.items()}
    return run | {"agent": agent_name(run["agent"]).lower()}, rest
