"""Making and fitting the agent that a plan describes."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from tfrl import presets
from tfrl.data.inference import spaces_of
from tfrl.distribute.place import rank
from tfrl.envs.opening import open_envs
from tfrl.envs.spaces import Space, from_config
from tfrl.errors import TfrlError
from tfrl.runs import directory
from tfrl.runs.agent_names import agent_class
from tfrl.runs.loading import load_agent
from tfrl.runs.planning import RUN_KEYS, Plan
from tfrl.settings import Config, Settings, unknown_settings

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent
    from tfrl.agents.offline.base import Offline
    from tfrl.training.keras_callbacks import Callback


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """What an agent is made from, beside the settings that override the preset."""

    kind: "type[Agent]"
    observation_space: Space
    action_space: Space
    preset: Config
    plan: Plan

    @classmethod
    def of(cls, plan: Plan) -> Self:
        kind = agent_class(plan.run["agent"])
        known = [*kind.Hyperparameters.names(), *RUN_KEYS]
        if problem := unknown_settings(plan.settings | {"steps": plan.run["steps"]}, known):
            if set(plan.settings) <= set(agent_class("ppo").Hyperparameters.model_fields):
                problem += " PPO takes these settings: add --agent ppo."
            raise TfrlError(f"{problem} `tfrl list {plan.run['agent']}` shows the agent's own.")
        spaces: tuple[Space, Space] | tuple[()] = ()
        preset: Config = {}
        if plan.env:
            with contextlib.closing(open_envs(plan.env, 1)) as envs:
                spaces = envs.observation_space, envs.action_space
                preset = kind.preset(envs) if plan.uses_preset and plan.data is None else {}
        if plan.start and (kept := plan.start["inferred_spaces"]):
            spaces = from_config(kept[0]), from_config(kept[1])
        if plan.data is not None:
            spaces = spaces_of(plan.data, *spaces)
            preset = cast("type[Offline]", kind).data_preset(*spaces) if plan.uses_preset else {}
        assert spaces  # A plan has an environment or data.
        return cls(kind, *spaces, preset, plan)

    def checked(self, overrides: Config) -> Settings:
        return self.kind.Hyperparameters.of(presets.override(self.preset, overrides))

    def build(self, overrides: Config, seed: int) -> "Agent":
        settings = presets.override(self.preset, overrides)
        make = functools.partial(self.kind, self.observation_space, self.action_space, seed=seed)
        if (start := self.plan.start) is None:
            return make(**settings)
        from tfrl.runs.fine_tuning.weights import rebuilt_networks, take_over

        # Rank 0 alone reads the file, and sends the weights to the others as `fit` begins.
        old = load_agent(Path(start["file"])) if start["file"] and not rank() else None
        agent = make(**settings | rebuilt_networks(start["networks"]))
        if old is not None:
            resets = self.plan.run.get("reset_reward_scale", False)
            take_over(old, agent, start["file"], reset_reward_scale=resets)
        agent.provenance.fine_tuned = True
        return agent


def make_agent(plan: Plan) -> "Agent":
    return Blueprint.of(plan).build(plan.settings, plan.run["seed"])


def fit(
    agent: "Agent", plan: Plan, callbacks: "Sequence[Callback]", verbose: int | str = "auto"
) -> None:
    train: Callable[..., object] = agent.fit
    train(
        plan.env if plan.data is None else plan.data,
        validation_env=None if plan.data is None else plan.env,
        steps=plan.run["steps"],
        steps_per_epoch=plan.run["steps_per_epoch"],
        validation_episodes=plan.run["validation_episodes"],
        info_keys=plan.run["info_keys"],
        callbacks=callbacks,
        verbose=verbose,
    )


def checkpoint(plan: Plan) -> "Callback":
    """With it, `fit` keeps checkpoints in the run directory, and resumes from one that is there."""
    from tfrl.callbacks import Checkpoint

    return Checkpoint(Path(plan.folder, directory.CHECKPOINTS))
