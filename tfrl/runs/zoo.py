"""Converting a config from the RL Zoo, which has a section for each task, to tfrl's format."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from tfrl.configs import to_yaml
from tfrl.envs.wrappers import shared_wrappers
from tfrl.errors import TfrlError
from tfrl.foreign_names import Formula, translate
from tfrl.registry import AGENTS
from tfrl.runs.agent_names import agent_class, agent_name

# Stable-Baselines3's defaults that decide how much is collected and learned.
_SB3_DEFAULTS: dict[str, dict[str, int]] = {
    **{name: {"gradient_steps": 1} for name in ("SAC", "TQC", "TD3", "DDPG", "CrossQ")},
    **{name: {"gradient_steps": 1, "target_update_interval": 10_000} for name in ("DQN", "QRDQN")},
    "PPO": {"n_steps": 2048, "n_epochs": 10, "batch_size": 64},
    "TRPO": {"n_steps": 2048},
    "A2C": {"n_steps": 5},
}


def refuse_zoo_file(
    path: Path, config: Mapping[str, object], env: str | None, agent: str | None
) -> None:
    """If `config` has the Zoo's layout, raises an error that holds the task's section, converted.

    Some of its settings have no equivalent, so the user must review the result before it is run.
    """
    sections = {key: value for key, value in config.items() if isinstance(value, dict)}
    if not any(re.fullmatch(r"default|atari|.+-v\d+", key) for key in sections):
        return
    layout = f"{path} has a section for each task, as in the RL Zoo"
    if env is None:
        raise TfrlError(f"{layout}. Name the task, as in: tfrl train ENV --config {path}")
    task = env.rpartition(":")[2]
    is_atari = task.startswith("ALE/") or "NoFrameskip" in task
    key = next((x for x in (task, *["atari"] * is_atari, "default") if x in sections), None)
    if key is None:
        raise TfrlError(f"{layout}, but none for {task}, only for {', '.join(sections)}.")
    if agent is None and path.stem.lower() not in map(str.lower, AGENTS):
        raise TfrlError(f"{layout}. Say with --agent whose settings they are.")
    settings, notes = _converted(sections[key], agent_name(agent or path.stem))
    if "wrappers" in settings:
        settings["wrappers"] = shared_wrappers(settings["wrappers"])
    text = textwrap.indent(to_yaml({"env": env, **settings}), "    ")
    notes.append("What is not set comes from tfrl's preset, not from Stable-Baselines3's defaults.")
    raise TfrlError(
        f"{layout}. This is its section {key} in tfrl's terms, to save and give as --config:\n\n"
        f"{text}\n" + "\n".join(notes)
    )


def _converted(section: Mapping[str, object], agent: str) -> tuple[dict[str, object], list[str]]:
    known = [*agent_class(agent).Hyperparameters.names(), "steps", "seed", "env_args", "wrappers"]
    values = {
        "n_envs": 1,
        **_SB3_DEFAULTS.get(agent, {}),
        **{str(k): x for k, x in section.items()},
    }
    translation = translate(values, known)
    rest = {name: value for name, value in values.items() if name not in translation.names}
    settings = {name: value for name, value in rest.items() if name in known}
    if isinstance(target_kl := settings.get("target_kl"), float):
        settings["target_kl"] = 1.5 * target_kl  # Stable-Baselines3's PPO stops at that multiple.
    settings |= translation.settings
    formulas = {name: value for name, value in settings.items() if isinstance(value, Formula)}
    notes = [*translation.notes, *(f"Add {name}: {value}." for name, value in formulas.items())]
    if unknown := [name for name in rest if name not in known]:
        notes.append(f"Left out, as {agent} has no such setting: {', '.join(unknown)}.")
    settings = {name: value for name, value in settings.items() if name not in formulas}
    for name, value in settings.items():
        if isinstance(value, float) and value >= 1000 and value.is_integer():
            settings[name] = int(value)
    return {"agent": agent.lower(), **settings}, notes
