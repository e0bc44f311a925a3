"""From flags, files and presets to all that `tfrl train` needs. It loads no TensorFlow."""

import argparse
import contextlib
import dataclasses
from typing import Any

from tfrl import presets
from tfrl.checkpoints.terms import refuse_changes
from tfrl.cli import configs, runs
from tfrl.cli.environments import accept_from_file, given_arguments
from tfrl.cli.output import note
from tfrl.cli.values import agent_name, parse_number, parse_pairs
from tfrl.cli.zoo import refuse_zoo_file
from tfrl.distribute.hosts import slots
from tfrl.distribute.place import place
from tfrl.envs.credentials import filled_in, note_secrets
from tfrl.envs.making import EnvRecipe
from tfrl.envs.modules import make_importable
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError
from tfrl.settings import merge

_LEAST = {"seed": 0, "steps": 1, "steps_per_epoch": 1, "validation_episodes": 0, "workers": 1}
RUN_KEYS = ("env", "env_args", "agent", *_LEAST)


@dataclasses.dataclass
class Plan:
    folder: str
    run: dict[str, Any]  # A value for each of `RUN_KEYS`.
    settings: dict[str, Any]  # For the agent, on top of its preset. They are not checked yet.
    stored: dict[str, Any]  # The config of the run that is resumed, or nothing.
    takes_preset: bool  # Not if the settings are a run's own, though its preset has gained some.
    old_choices: dict[str, Any]  # For speed, of a resumed run whose checkpoint does not say.

    @property
    def env(self) -> EnvRecipe:
        return EnvRecipe(self.run["env"], self.run["env_args"])


def make_plan(arguments: argparse.Namespace) -> Plan:
    config = configs.read(arguments.config) if arguments.config else configs.Config()
    given, folder = _given_settings(arguments, config.settings), arguments.out
    if folder and not (arguments.resume and folder.is_dir()):
        runs.check_free(folder)
    if folder is None:
        run = _completed(given)[0]
        folder = runs.default_folder(run["env"], run["agent"], run["seed"], not arguments.resume)
    old = configs.to_resume(folder) if arguments.resume else configs.Config()
    stored, merged = old.settings, merge(old.settings, given)
    if stored and "env" not in given and isinstance(stored.get("env"), str):
        accept_from_file(stored["env"], f"The run in {folder}", "tfrl train")
    if stored and "steps" not in merged:
        raise TfrlError(f"Only {folder / runs.CONFIG} said how long the run is. Give --steps.")
    if isinstance(stored.get("env_args"), dict):
        merged["env_args"] = filled_in(merged["env_args"], stored["env_args"])
    run, settings = _completed(merged)
    refuse_changes(stored, run, folder)
    if run["steps"] < parse_number("steps", stored.get("steps", 1), 1):
        raise TfrlError(f"The run in {folder} has steps: {stored['steps']}. Give as many, or more.")
    if place().size not in (1, run["workers"]):
        raise TfrlError(f"{run['workers']} workers were asked for, and {place().size} started.")
    repeats = config.is_a_runs and str(config.settings.get("agent")).lower() == run["agent"]
    if repeats and config.made_with is None and not stored:
        note(f"{arguments.config} has a run's format_version, so no preset fills in what it lacks.")
    return Plan(str(folder), run, settings, stored, not (stored or repeats), old.made_with or {})


def _given_settings(arguments: argparse.Namespace, config: dict[str, Any]) -> dict[str, Any]:
    """The config file's settings, under those of --set, under those of the other flags."""
    typed = parse_pairs(arguments.set, "--set")
    if isinstance(typed.get("env"), str):
        make_importable(typed["env"])
    elif arguments.env is None and isinstance(config.get("env"), str):
        accept_from_file(config["env"], arguments.config, "tfrl train")
    settings = merge(config, typed)
    if arguments.config:
        env, agent = (getattr(arguments, key) or settings.get(key) for key in ("env", "agent"))
        refuse_zoo_file(arguments.config, settings, env, agent)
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
    return settings | {"env_args": merge(env_args, given_arguments(arguments))}


def _completed(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's own settings, with the preset's where none is given; and the agent's."""
    if not isinstance(settings.get("env"), str):
        raise TfrlError("Name an environment, as in: tfrl train FetchReach-v4")
    note_secrets(settings["env_args"])
    env = EnvRecipe(settings["env"], settings["env_args"])
    with contextlib.closing(open_envs(env, 1)) as envs:
        rest = {"seed": 0, "workers": 1} | presets.find(envs).run | settings
    run = {key: rest.pop(key) for key in RUN_KEYS}
    run |= {key: parse_number(key, run[key], least) for key, least in _LEAST.items()}
    return run | {"agent": agent_name(run["agent"]).lower()}, rest
