"""Letting a checkpoint's settings beat the preset, which may have changed since the run began."""

import types
from collections.abc import Mapping
from typing import Any

from tfrl import presets
from tfrl.agents.model import AgentModel
from tfrl.checkpoints.terms import stored_settings
from tfrl.settings import Settings, merge


def note_overrides(agent: AgentModel, overrides: Mapping[str, Any]) -> None:
    """Marks an agent as made by `for_env`: all settings but these are the preset's."""
    fields = agent.Hyperparameters.model_fields
    settings = {name: value for name, value in overrides.items() if name in fields}
    agent.given.for_env = types.SimpleNamespace(
        overrides=settings,
        keywords={name: value for name, value in overrides.items() if name not in fields},
        hyperparameters=agent.hyperparameters,
    )


def follow_stored_settings(agent: AgentModel, stored: Mapping[str, Any] | None) -> None:
    """Builds an untrained agent of `for_env` again, with the settings of the run that it resumes.

    A setting that the checkpoint predates takes the class's default. What the user has set stays,
    so that a change in it is still refused.
    """
    made = getattr(agent.given, "for_env", None)
    if not (stored and made) or agent.env_steps or stored["terms"]["agent"] != type(agent).__name__:
        return
    kind, now = agent.Hyperparameters, agent.hyperparameters
    old = stored_settings(stored)
    changed = {name: x for name, x in now if x != getattr(made.hyperparameters, name)}
    # One that the script used to set, and no longer does, is changed by the user too.
    dropped = (old.keys() & (stored.get("overrides") or ())) - made.overrides.keys()
    own = {name: getattr(now, name) for name in dropped} | made.overrides | changed
    values = merge(old, presets.Preset(()).hyperparameters([], own))
    wanted = kind(**values)
    if wanted == now:
        return
    _rebuild(agent, wanted, made.keywords)
    made.hyperparameters, agent.given.for_env = agent.hyperparameters, made


def _rebuild(agent: AgentModel, settings: Settings, keywords: Mapping[str, Any]) -> None:
    """In place, as the caller holds the agent. What was given to `compile` is carried over."""
    kind, provenance = type(agent), agent.provenance
    observation_space, action_space = agent.observation_space, agent.action_space
    compiled = agent.get_compile_config()
    for optimizer in compiled["optimizers"].values():  # `compile` filled in the preset's.
        if optimizer["config"].get("weight_decay") == agent.hyperparameters.weight_decay:
            optimizer["config"]["weight_decay"] = None
    # Keras's `__new__` makes empty lists of layers and variables, and wraps a few methods.
    blank = vars(kind.__new__(kind))
    start = {name: vars(agent)[name] if callable(x) else x for name, x in blank.items()}
    agent.__dict__.clear()
    agent.__dict__.update(start)
    kind.__init__(agent, observation_space, action_space, **keywords, **dict(settings))
    agent.provenance = provenance
    defaults = agent.get_compile_config()
    own = compiled["optimizers"].keys() - compiled["scheduled"]
    for key, by_optimizer in compiled.items():
        if isinstance(by_optimizer, dict):
            compiled[key] = defaults[key] | {name: by_optimizer[name] for name in own}
    compiled["scheduled"] = [name for name in defaults["scheduled"] if name not in own]
    agent.compile_from_config(compiled)
