"""What `--init` adds to the plan of a run: inherited settings, and the agent to start from."""

import contextlib
import json
import os
from pathlib import Path
from typing import TypedDict

from tfrl import presets
from tfrl.envs.making import EnvRecipe, is_same_task
from tfrl.envs.spaces import Space, to_config
from tfrl.envs.trust import check_env_id
from tfrl.errors import TfrlError
from tfrl.runs import config, directory
from tfrl.runs.agent_names import agent_name
from tfrl.runs.fine_tuning.source import Source
from tfrl.runs.fine_tuning.spaces import has_inferred_range
from tfrl.runs.notes import note
from tfrl.settings import Config, merge

_FROM_A_RUN = ("steps", "steps_per_epoch", "validation_episodes")


class Start(TypedDict):
    file: str | None  # None if a checkpoint has the weights.
    networks: Config  # Keras's configs of the user's own.
    inferred_spaces: list[Config]  # The source's, if its actions' range is that of some data.


def start_from(source: Source, file: str | None) -> Start:
    kept = (
        [to_config(space) for space in source.spaces]
        if has_inferred_range(source.spaces[1])
        else []
    )
    return Start(file=file, networks=source.networks, inferred_spaces=kept)


def absolute_path(value: object) -> str:
    if not isinstance(value, str):
        raise TfrlError(f"init must be the path of a run or a .keras file; got {value!r}.")
    return os.path.abspath(value)


def with_inherited(given: Config, source: Source) -> Config:
    """The source's settings, with those that were `given` laid over them."""
    agent, settings = source.agent, source.settings
    if agent == "BC" and "data" not in given:
        agent, settings = "IQL", settings_after_cloning(source.settings, *source.spaces)
    if agent_name(given.get("agent", agent)) != agent:
        raise TfrlError(
            f"{source.file} holds a {source.agent}, whose weights do not fit "
            f"{agent_name(given['agent'])}. Leave out --agent, or train a new agent."
        )
    stored = source.config["provenance"].get("env")
    recipe = EnvRecipe(**stored) if stored else None
    run = _own_run(source, recipe)
    inherited = {"agent": agent} | {key: run[key] for key in _FROM_A_RUN if key in run}
    if recipe:
        if "env" not in given:
            check_env_id(recipe.id, source.file, "tfrl train")
        # The policy depends on the wrappers in any task. The arguments suit only its own.
        inherited |= {"env": recipe.id, "wrappers": run.get("wrappers", recipe.wrappers)}
        if is_same_task(recipe.id, str(given.get("env", recipe.id))):
            inherited["env_args"] = run.get("env_args", recipe.args)
            inherited |= {"info_keys": run["info_keys"]} if "info_keys" in run else {}
    if "data" not in given and (data := _own_data(source)):
        settings = settings | {"demonstrations": data}
    if settings.get("demonstrations") and not {"demonstrations", "data"} & given.keys():
        note(
            f"{source.file} learned from data, which this run keeps as demonstrations. If it has "
            "no rewards, or they do not fit the task, add --set demonstrations=None."
        )
    return presets.override(merge(settings, inherited), given)


def settings_after_cloning(settings: Config, observations: Space, actions: Space) -> Config:
    """BC goes on as IQL, whose actor is BC's with weights, so new critics cannot upset it."""
    return presets.for_data(observations, actions).hyperparameters("IQL") | settings


def _own_data(source: Source) -> object:
    """The `data` of the run that wrote the file, if that is beside it."""
    found = source.config["provenance"].get("data") and config.read_if_intact(source.file.parent)
    return found.settings.get("data") if found else None


def _own_run(source: Source, recipe: EnvRecipe | None) -> Config:
    """The config of the run that wrote the file, if that is beside it. It alone has secrets."""
    if not (recipe and (found := config.read_if_intact(source.file.parent))):
        return {}
    run = found.settings
    own = EnvRecipe(run.get("env", ""), run.get("env_args") or {}, run.get("wrappers", ()))
    return run if json.loads(json.dumps(own.to_config())) == recipe.to_config() else {}


def start_on_resuming(folder: Path, stored: Config) -> Start | None:
    """For a run with a checkpoint, whose source may since have changed or gone."""
    for name in (directory.LATEST, directory.BEST):
        with contextlib.suppress(TfrlError):
            own = Source.read(folder / name)
            if own.config["provenance"].get("fine_tuned"):
                return start_from(own, None)
    return Start(file=None, networks={}, inferred_spaces=[]) if stored.get("init") else None
