"""What an agent knows of where it trained and how well it did, for its files and its exports."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs import modules
from tfrl.envs.credentials import without_secrets
from tfrl.envs.groups import Env
from tfrl.envs.making import EnvRecipe


@dataclasses.dataclass
class Provenance:
    """Scores are filed under the weights that earned them, so none is ever shown for others."""

    stateful = ("scores",)

    env: EnvRecipe | None = None  # Only an id can be made again.
    env_id: str | None = None
    wrappers: list[str] = dataclasses.field(default_factory=list)
    num_envs: int | None = None  # How many environments it trained on at once.
    scores: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)

    def note_env(self, recipe: EnvRecipe | None, example: Env | None) -> None:
        self.env, self.wrappers = recipe, []
        if recipe:
            modules.remember(recipe.id)
        while isinstance(example, gym.Wrapper):
            self.wrappers.insert(0, type(example).__name__)
            example = example.env
        self.env_id = getattr(getattr(example, "spec", None), "id", None)

    def note_score(self, weights: Sequence[np.ndarray], score: dict[str, float]) -> None:
        if np.isfinite(list(score.values())).all():  # JSON has no NaN.
            self.scores[fingerprint(weights)] = score

    def to_config(self, weights: Sequence[np.ndarray]) -> dict[str, Any]:
        key = fingerprint(weights)
        kept = {key: self.scores[key]} if key in self.scores else {}
        env = self.env and EnvRecipe(self.env.id, without_secrets(self.env.args))
        return dataclasses.asdict(dataclasses.replace(self, env=env, scores=kept))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Provenance":
        return dataclasses.replace(cls(**config), env=config["env"] and EnvRecipe(**config["env"]))


def fingerprint(weights: Sequence[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(np.asarray(w).tobytes() for w in weights)).hexdigest()[:16]
