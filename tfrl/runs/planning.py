"""Resolving a request, a config file and the presets into a run's settings, without TensorFlow."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from tfrl import presets
from tfrl.checkpoints.terms import refuse_changes
from tfrl.data import sources
from tfrl.data.log import Log
from tfrl.distribute.hosts import slots
from tfrl.distribute.place import place
from tfrl.envs.credentials import filled_in, register_secrets
from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.envs.making import EnvRecipe
from tfrl.envs.modules import make_importable
from tfrl.envs.opening import open_envs
from tfrl.envs.trust import check_env_id, trusted_wrappers
from tfrl.envs.wrappers import WrapperEntry, check_wrappers
from tfrl.errors import TfrlError
from tfrl.runs import config, data_runs, directory
from tfrl.runs.agent_names import agent_name
from tfrl.runs.config import ConfigFile
from tfrl.runs.fine_tuning.source import Source
from tfrl.runs.fine_tuning.spaces import refuse_other_spaces
from tfrl.runs.fine_tuning.start import (
    Start,
    absolute_path,
    start_from,
    start_on_resuming,
    with_inherited,
)
from tfrl.runs.notes import note
from tfrl.runs.values import parse_number
from tfrl.runs.zoo import refuse_zoo_file
from tfrl.settings import Config, merge
from tfrl.tracking.clients import check_installed


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for, not yet validated. Numbers may be text, such as "1e6".

    The named settings override `settings`, which overrides `config`, which overrides the preset.
    """

    env: str | None = None
    agent: str | None = None
    steps: int | str | None = None
    seed: int | str | None = None
    workers: int | str | None = None
    env_args: Config = dataclasses.field(default_factory=dict)
    wrappers: Sequence[WrapperEntry] = ()  # Merged into those of the config or the resumed run.
    info_keys: InfoKeys = dataclasses.field(default_factory=dict)
    settings: Config = dataclasses.field(default_factory=dict)
    data: str | Config | None = None  # A path, or a table's path and columns.
    config: Path | None = None
    init: str | None = None  # A run or a .keras file, whose settings stand in for the preset.
    reset_reward_scale: bool | None = None
    track: str | None = None
    hosts: str | None = None  # As NAME:SLOTS,...
    folder: Path | None = None  # By default, a new one under runs/.
    resume: bool = False


class RunSettings(TypedDict):
    """The keys of a config that are not the agent's hyperparameters."""

    env: str | None  # With `data`, it only validates, and may be None.
    data: NotRequired[str | Config]
    env_args: Config
    wrappers: list[WrapperEntry]
    info_keys: InfoKeys
    agent: str
    seed: int
    steps: int
    steps_per_epoch: int
    validation_episodes: int
    workers: int
    init: NotRequired[str]
    reset_reward_scale: NotRequired[bool]
    track: NotRequired[str]


RUN_KEYS = tuple(RunSettings.__annotations__)
_NAMED = ("env", "data", "agent", "steps", "seed", "workers", "init", "reset_reward_scale", "track")


@dataclasses.dataclass
class Plan:
    """All that is needed to start a run. It is plain data, so that it can be sent to workers."""

    folder: str
    run: RunSettings
    settings: Config  # Overrides of the agent's preset. The agent validates them.
    stored: Config  # The config of the run that is resumed. Empty for a new run.
    uses_preset: bool  # False if the settings come from a run, whose preset may have changed since.
    stored_choices: dict[str, object]  # A resumed run's `made_with`, if its checkpoint has none.
    start: Start | None = None  # If the run fine-tunes an agent.

    @property
    def env(self) -> EnvRecipe | None:
        run = self.run
        return EnvRecipe(run["env"], run["env_args"], run["wrappers"]) if run["env"] else None

    @functools.cached_property
    def data(self) -> Log | None:
        return sources.read(self.run["data"]) if "data" in self.run else None


def make_plan(request: Request) -> Plan:
    """Validates the request against the run directory, and writes nothing."""
    file = config.read(request.config) if request.config else ConfigFile()
    given, folder = _given_settings(request, file.settings), request.folder
    if folder and not (request.resume and folder.is_dir()):
        directory.check_free(folder)
    new = None
    if folder is None:
        new = _new_run(given, request)
        run, label = new[0], new[0]["agent"] + "-init" * ("init" in new[0])
        task = run["env"] or data_runs.path_of(run["data"]).stem
        folder = directory.default_folder(task, label, run["seed"], not request.resume)
    old = config.read_for_resuming(folder) if request.resume else ConfigFile()
    stored = {key: value for key, value in old.settings.items() if key != "track"}  # It may change.
    if stored:
        run, settings, start = _resumed_run(old.settings, given, request, folder)
        refuse_changes(stored, run, folder)
    else:
        run, settings, start = new or _new_run(given, request)
    if run["steps"] < parse_number("steps", stored.get("steps", 1), 1):
        raise TfrlError(f"The run in {folder} has steps: {stored['steps']}. Give as many, or more.")
    if place().size not in (1, run["workers"]):
        raise TfrlError(f"{run['workers']} workers were asked for, and {place().size} started.")
    repeats = file.is_from_run and str(file.settings.get("agent")).lower() == run["agent"]
    if repeats and file.made_with is None and not stored:
        note(f"{request.config} has a run's format_version, so no preset fills in what it lacks.")
    uses_preset = not (stored or repeats or start)
    return Plan(str(folder), run, settings, stored, uses_preset, old.made_with or {}, start)


def _new_run(given: Config, request: Request) -> tuple[RunSettings, Config, Start | None]:
    if "init" not in given:
        return *_with_defaults(_with_wrappers(given, request, request.config)), None
    source = Source.read(Path(given["init"]))
    origin = request.config if "wrappers" in given else source.file
    settings = _with_wrappers(with_inherited(given, source), request, origin)
    return *_with_defaults(settings, source), start_from(source, str(source.file))


def _resumed_run(
    stored: Config, given: Config, request: Request, folder: Path
) -> tuple[RunSettings, Config, Start | None]:
    merged = merge(stored, given)
    if "env" not in given and isinstance(stored.get("env"), str):
        check_env_id(stored["env"], f"The run in {folder}", "tfrl train")
    if "steps" not in merged:
        raise TfrlError(
            f"Only {folder / directory.CONFIG} recorded the run's length. Give --steps."
        )
    if isinstance(stored.get("env_args"), dict):
        merged["env_args"] = filled_in(merged["env_args"], stored["env_args"])
    start = None
    if directory.has_checkpoint(folder):
        start = start_on_resuming(folder, stored)
    elif stored.get("init"):
        source = Source.read(Path(absolute_path(stored["init"])))
        start = start_from(source, str(source.file))
    if "init" in given and not start:
        raise TfrlError(
            f"The run in {folder} did not start from --init. To fine-tune, choose a new --out."
        )
    origin = request.config if "wrappers" in given else f"The run in {folder}"
    return *_with_defaults(_with_wrappers(merged, request, origin)), start


def _given_settings(request: Request, from_file: Config) -> Config:
    """The config file's settings and the request's, merged in their order of precedence."""
    if isinstance(request.settings.get("env"), str):
        make_importable(request.settings["env"])
    elif request.env is None and isinstance(from_file.get("env"), str):
        check_env_id(from_file["env"], request.config, "tfrl train")
    settings = merge(from_file, request.settings)
    named = {key: getattr(request, key) for key in _NAMED}
    if request.config:
        env, agent = request.env or settings.get("env"), request.agent or settings.get("agent")
        refuse_zoo_file(request.config, settings, env, agent)
    settings |= {key: value for key, value in named.items() if value is not None}
    if (init := settings.pop("init", None)) is not None:
        settings["init"] = absolute_path(init)
    if (data := settings.pop("data", None)) is not None:
        settings["data"] = data_runs.with_absolute_path(data)
    if request.hosts:
        room = len(slots(request.hosts))
        if parse_number("workers", settings.setdefault("workers", room), 1) > room:
            raise TfrlError(f"--hosts has room for {room} workers, not {settings['workers']}.")
    if place().size > 1:
        settings.setdefault("workers", place().size)
    if request.info_keys:
        settings["info_keys"] = {**check_info_keys(settings.get("info_keys")), **request.info_keys}
    env_args = settings.get("env_args") or {}
    if not isinstance(env_args, dict):
        raise TfrlError(f"env_args must hold arguments by name; got {env_args!r}.")
    return settings | {"env_args": merge(env_args, request.env_args)}


def _with_wrappers(settings: Config, request: Request, source: object) -> Config:
    """`settings` with the request's wrappers. Those from `source`, a file, must be trusted."""
    stored, given = settings.get("wrappers"), list(request.wrappers)
    if "wrappers" in request.settings:  # The user's own word, as is --wrapper.
        stored, given = None, [*check_wrappers(stored), *given]
    wrappers = trusted_wrappers(stored, given, str(settings.get("env")), source)
    return settings | {"wrappers": wrappers}


def _with_defaults(settings: Config, source: Source | None = None) -> tuple[RunSettings, Config]:
    """Splits `settings` into the run's, with the preset's where none is given, and the agent's."""
    defaults: Config = {"env": None, "seed": 0, "workers": 1}
    if isinstance(settings.get("env"), str):
        sources.refuse_data(settings["env"], "Pass it with --data.")
        register_secrets(settings["env_args"])
        env = EnvRecipe(settings["env"], settings["env_args"], settings["wrappers"])
        with contextlib.closing(open_envs(env, 1)) as envs:
            defaults |= presets.find(envs).run
        if source:
            spaces = envs.observation_space, envs.action_space
            refuse_other_spaces(source.spaces, spaces, source.file)
    elif "data" not in settings or settings.get("env") is not None:
        raise TfrlError("Name an environment, as in: tfrl train FetchReach-v4")
    if "data" in settings:
        defaults = data_runs.with_defaults(defaults, settings)
    values = defaults | settings
    data_runs.check_agent(agent_name(values["agent"]), "data" in values)

    def number(key: str, minimum: int) -> int:
        return parse_number(key, values[key], minimum)

    run = RunSettings(
        env=values["env"],
        env_args=values["env_args"],
        wrappers=values["wrappers"],
        info_keys=check_info_keys(values.get("info_keys")),
        agent=agent_name(values["agent"]).lower(),
        seed=number("seed", 0),
        steps=number("steps", 1),
        steps_per_epoch=number("steps_per_epoch", 1),
        validation_episodes=number("validation_episodes", 0),
        workers=number("workers", 1),
    )
    if "data" in values:
        run["data"] = values["data"]
    if values.get("init"):
        resets = values.get("reset_reward_scale", False)
        if not isinstance(resets, bool):
            raise TfrlError(f"reset_reward_scale must be true or false; got {resets!r}.")
        run["init"], run["reset_reward_scale"] = values["init"], resets
    elif values.get("reset_reward_scale"):
        raise TfrlError("reset_reward_scale is for fine-tuning. Add --init, or leave it out.")
    if values.get("track") not in (None, "none"):
        run["track"] = check_installed(values["track"])
    return run, {key: value for key, value in values.items() if key not in RUN_KEYS}
