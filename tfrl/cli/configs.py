"""A run's config.yaml: writing it, and reading it back or rebuilding it from the checkpoint."""

import dataclasses
import itertools
import os
from pathlib import Path
from typing import Any

from tfrl.checkpoints.store import worker_store
from tfrl.cli import runs
from tfrl.cli.output import note
from tfrl.cli.values import read_config
from tfrl.configs import to_yaml
from tfrl.envs.credentials import find_secrets, for_own_use, withheld_names
from tfrl.errors import TfrlError
from tfrl.files import check_format, replacing

FORMAT_VERSION = 1
_FROM_TERMS = ("env", "seed", "steps_per_epoch", "validation_episodes", "workers")


@dataclasses.dataclass
class Config:
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    is_a_runs: bool = False  # Then it has every setting of its day, and needs no preset.
    made_with: dict[str, Any] | None = None  # It is written last, so a file that is cut lacks it.


def read(path: Path) -> Config:
    settings = read_config(path)
    is_a_runs = bool({"format_version", "made_with"} & settings.keys())
    check_format(str(path), settings.pop("format_version", 1), FORMAT_VERSION)
    made_with = settings.pop("made_with", None)
    return Config(settings, is_a_runs, made_with if isinstance(made_with, dict) else None)


def read_whole(folder: Path) -> Config | None:
    """The config of the run in `folder`, unless it is missing, damaged or not tfrl's."""
    path = folder / runs.CONFIG
    try:
        values = read_config(path)
    except TfrlError:
        return None
    if isinstance(version := values.get("format_version"), int):
        check_format(str(path), version, FORMAT_VERSION)
    return read(path) if version and isinstance(values.get("made_with"), dict) else None


def to_resume(folder: Path) -> Config:
    """What the run in `folder` has stored, which is nothing if it has not begun."""
    config = read_whole(folder)
    state = worker_store(folder / runs.CHECKPOINTS, 0).newest_state()
    if state is None or "Recorder 1" not in state["callbacks"]:  # Only `tfrl train` has that.
        if config is None and (found := runs.contents(folder)):
            raise TfrlError(
                f"{folder} holds {', '.join(found)}, but neither a whole {runs.CONFIG} nor a "
                "checkpoint from `tfrl train`. Restore one of them, or choose another --out."
            )
        return config or Config()
    terms = state["terms"]
    held = {key: terms[key] for key in _FROM_TERMS} | state["settings"]
    held |= {"agent": terms["agent"].lower(), "env_args": state["env_args"]}
    held |= {} if state["total_steps"] is None else {"steps": state["total_steps"]}
    if config is None:
        note(f"{folder / runs.CONFIG} is missing or damaged, so the settings are the checkpoint's.")
        return Config(held, True)
    # A checkpoint that records the choices for speed compares them itself.
    return Config(held | config.settings, True, None if state["choices"] else config.made_with)


def write(folder: Path, settings: dict[str, Any], made_with: dict[str, Any]) -> None:
    path, env_args = folder / runs.CONFIG, for_own_use(settings["env_args"])
    config = {"format_version": FORMAT_VERSION, **settings, "made_with": made_with}
    config["env_args"] = env_args
    secrets = [name for name, _ in find_secrets(env_args) if name not in withheld_names(env_args)]
    text = to_yaml(config)
    if path.is_file() and path.stat().st_size and read_whole(folder) is None:
        _set_aside(path)
    with replacing(path) as scratch:
        scratch.touch(0o600 if secrets else 0o666)
        scratch.write_text(text, encoding="utf-8")
    if secrets:
        note(
            f"{path} holds the secret {', '.join(secrets)}, for --resume, and only you can read "
            "it. No other file does. With --env-secret, it is not stored at all."
        )


def _set_aside(path: Path) -> None:
    """It may be the user's own work."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    note(f"The earlier {path.name} is kept as {kept}.")
