"""Making and fitting the agent that a plan describes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfrl import presets
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError
from tfrl.runs import directory
from tfrl.runs.agent_names import agent_class
from tfrl.runs.planning import RUN_KEYS, Plan
from tfrl.settings import unknown_settings

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent
    from tfrl.training.keras_callbacks import Callback


def make_agent(plan: Plan) -> "Agent":
    kind = agent_class(plan.run["agent"])
    known = [*kind.Hyperparameters.names(), *RUN_KEYS]
    if problem := unknown_settings(plan.settings | {"steps": plan.run["steps"]}, known):
        if set(plan.settings) <= set(agent_class("ppo").Hyperparameters.model_fields):
            problem += " PPO takes these settings: add --agent ppo."
        raise TfrlError(f"{problem} `tfrl list {plan.run['agent']}` shows the agent's own.")
    with contextlib.closing(open_envs(plan.env, 1)) as envs:
        preset = kind.preset(envs) if plan.uses_preset else {}
    settings = presets.override(preset, plan.settings)
    return kind(envs.observation_space, envs.action_space, seed=plan.run["seed"], **settings)


def fit(agent: "Agent", plan: Plan, callbacks: "Sequence[Callback]") -> None:
    """Trains, with checkpoints in the run directory. It resumes from one that is there."""
    from tfrl.callbacks import Checkpoint

    agent.fit(
        plan.env,
        steps=plan.run["steps"],
        steps_per_epoch=plan.run["steps_per_epoch"],
        validation_episodes=plan.run["validation_episodes"],
        callbacks=[*callbacks, Checkpoint(Path(plan.folder, directory.CHECKPOINTS))],
    )
