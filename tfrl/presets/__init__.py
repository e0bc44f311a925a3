"""Tuned settings for known tasks, and defaults for each kind of space. The data is in YAML."""

import dataclasses
import functools
import importlib.resources
from collections.abc import Mapping
from typing import Any

import yaml
from gymnasium.envs.registration import EnvSpec

from tfrl._registration import AGENTS
from tfrl.envs import atari
from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import EnvGroup
from tfrl.envs.spaces import is_goal_space, leaves
from tfrl.settings import merge


@functools.cache
def table() -> dict[str, Any]:
    text = importlib.resources.files(__name__).joinpath("presets.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


@dataclasses.dataclass(frozen=True)
class Preset:
    """Layers of settings, each laid over the one before."""

    layers: tuple[Mapping[str, Any], ...]

    def _merged(self, *sections: str) -> dict[str, Any]:
        parts = (layer.get(section, {}) for layer in self.layers for section in sections)
        return functools.reduce(merge, parts, {})

    @property
    def run(self) -> dict[str, Any]:
        """Defaults for `tfrl train`: the agent, the steps, and how to validate."""
        return self._merged("run")

    def hyperparameters(self, sections: list[str], overrides: Mapping[str, Any]) -> dict[str, Any]:
        overrides = dict(overrides)
        if isinstance(overrides.get("hindsight"), str):  # Keeps the preset's finer settings.
            overrides["hindsight"] = {"strategy": overrides["hindsight"]}
        return merge(self._merged(*sections), overrides)


def find(envs: EnvGroup) -> Preset:
    defaults, space = table()["defaults"], envs.observation_space
    layers = [defaults["any"]]
    if is_goal_space(space):
        layers.append(defaults["goals"])
    spec = getattr(envs.example(), "spec", None)
    if any(leaf.is_image for leaf in leaves(space, "observation")):
        layers.append(defaults["images"])  # A task's own preset is for its vectors.
        if isinstance(spec, EnvSpec) and atari.is_pixel_game(spec, {}):
            game = f"ALE/{spec.name.removesuffix('NoFrameskip')}"
            layers += [defaults["atari"], table()["tasks"].get(game, {})]
    elif isinstance(spec, EnvSpec) and spec.namespace is None:
        layers.append(table()["tasks"].get(spec.name, {}))
    kinds = ActionLayout(envs.action_space).kinds()
    names = Preset(tuple(layers)).run["agent"]
    serving = {name.lower() for name, entry in AGENTS.items() if entry.actions in kinds}
    agent = next((name for name in names if name in serving), "ppo")
    return Preset((*layers, {"run": {"agent": agent}}))
