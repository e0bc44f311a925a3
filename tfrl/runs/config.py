"""A run's config.yaml: writing it, and reading it back or rebuilding it from the checkpoint."""

import dataclasses
import itertools
import os
from collections.abc import Mapping
from pathlib import Path

from tfrl.checkpoints.store import worker_store
from tfrl.configs import to_yaml
from tfrl.envs.credentials import find_secrets, for_own_use, withheld_names
from tfrl.envs.wrappers import wrapper_keywords
from tfrl.errors import TfrlError
from tfrl.files import atomic_write, check_format
from tfrl.runs import directory
from tfrl.runs.notes import note
from tfrl.runs.values import read_config
from tfrl.settings import Config

FORMAT_VERSION = 1
_FROM_CHECKPOINT = ("env", "seed", "steps_per_epoch", "validation_episodes", "workers")


@dataclasses.dataclass
class ConfigFile:
    settings: Config = dataclasses.field(default_factory=dict)
    is_from_run: bool = False  # A run writes every setting, so its config needs no preset.
    made_with: dict[str, object] | None = None  # Written last, so a truncated file lacks it.


def read(path: Path) -> ConfigFile:
    settings = read_config(path)
    is_from_run = bool({"format_version", "made_with"} & settings.keys())
    check_format(str(path), settings.pop("format_version", 1), FORMAT_VERSION)
    made_with = settings.pop("made_with", None)
    return ConfigFile(settings, is_from_run, made_with if isinstance(made_with, dict) else None)


def read_if_intact(folder: Path) -> ConfigFile | None:
    """The config of the run in `folder`, unless it is missing, damaged or not tfrl's."""
    path = folder / directory.CONFIG
    try:
        values = read_config(path)
    except TfrlError:
        return None
    if isinstance(version := values.get("format_version"), int):
        check_format(str(path), version, FORMAT_VERSION)
    return read(path) if version and isinstance(values.get("made_with"), dict) else None


def read_for_resuming(folder: Path) -> ConfigFile:
    """The settings that the run in `folder` has stored: none, if it has not started."""
    config, path = read_if_intact(folder), folder / directory.CONFIG
    state = worker_store(folder / directory.CHECKPOINTS, 0).newest_state()
    if state is None or "Recorder 1" not in state["callbacks"]:  # Only `tfrl train` has that.
        if config is None and (found := directory.contents(folder)):
            raise TfrlError(
                f"{folder} holds {', '.join(found)}, but neither a complete {path.name} nor a "
                "checkpoint from `tfrl train`. Restore one of them, or choose another --out."
            )
        return config or ConfigFile()
    terms = state["terms"]
    stored = {key: terms[key] for key in _FROM_CHECKPOINT} | state["settings"]
    stored |= {"agent": str(terms["agent"]).lower(), "env_args": state["env_args"]}
    stored["info_keys"] = terms.get("info_keys", {})
    stored["wrappers"] = terms.get("wrappers", [])
    stored |= {} if state["total_steps"] is None else {"steps": state["total_steps"]}
    if config is None:
        note(f"{path} is missing or damaged, so the settings are the checkpoint's.")
        return ConfigFile(stored, True)
    # A checkpoint that records the performance choices compares them itself.
    made_with = None if state["choices"] else config.made_with
    return ConfigFile(stored | config.settings, True, made_with)


def write(folder: Path, settings: Config, made_with: Mapping[str, object]) -> None:
    path, env_args = folder / directory.CONFIG, for_own_use(settings["env_args"])
    config = {"format_version": FORMAT_VERSION, **settings, "made_with": dict(made_with)}
    config["env_args"] = env_args
    secrets = [name for name, _ in find_secrets(env_args) if name not in withheld_names(env_args)]
    secrets += [name for name, _ in find_secrets(wrapper_keywords(settings.get("wrappers")))]
    text = to_yaml(config)
    if path.is_file() and path.stat().st_size and read_if_intact(folder) is None:
        _back_up(path)
    with atomic_write(path) as scratch:
        scratch.touch(0o600 if secrets else 0o666)
        scratch.write_text(text, encoding="utf-8")
    if secrets:
        note(
            f"{path} holds the secret {', '.join(secrets)}, for --resume, and only you can read "
            "it. No other file does. With --env-secret, it is not stored at all."
        )


def _back_up(path: Path) -> None:
    """Renames a damaged config, which may hold the user's own edits."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    note(f"The earlier {path.name} is kept as {kept}.")
