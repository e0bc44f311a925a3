"""What an agent knows of where it trained and how well it did, for its files and its exports."""

import dataclasses
import hashlib
from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from tfrl.envs import modules
from tfrl.envs.groups import Env
from tfrl.envs.making import EnvRecipe, recipe_of
from tfrl.envs.wrappers import wrapper_names
from tfrl.settings import Config


@dataclasses.dataclass
class Provenance:
    """Scores are filed under the weights that earned them, so none is ever shown for others."""

    stateful = ("scores",)

    env: EnvRecipe | None = None  # Only an id can be made again.
    env_id: str | None = None
    wrappers: list[str] = dataclasses.field(default_factory=list)
    num_envs: int | None = None  # How many environments it trained on at once.
    scores: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    fine_tuned: bool = False  # Whether it began with another agent's weights.
    data: str | None = None  # The fingerprint of the data that `fit` last had.

    def note_env(self, recipe: EnvRecipe | None, example: Env | None) -> None:
        recipe = recipe or recipe_of(example)
        self.env, self.wrappers = recipe, []
        if recipe:
            modules.remember(recipe.id, wrapper_names(recipe.wrappers))
        while isinstance(example, gym.Wrapper):
            self.wrappers.insert(0, type(example).__name__)
            example = example.env
        self.env_id = getattr(getattr(example, "spec", None), "id", None)

    def note_score(self, weights: Sequence[np.ndarray], score: dict[str, float]) -> None:
        if np.isfinite(list(score.values())).all():  # JSON has no NaN.
            self.scores[fingerprint(weights)] = score

    def to_config(self, weights: Sequence[np.ndarray]) -> Config:
        key = fingerprint(weights)
        kept = {key: self.scores[key]} if key in self.scores else {}
        config = dataclasses.asdict(dataclasses.replace(self, env=None, scores=kept))
        config = {k: x for k, x in config.items() if x or k not in ("fine_tuned", "data")}
        return config | {"env": self.env and self.env.to_config()}

    def for_export(self, weights: Sequence[np.ndarray]) -> Config:
        config = self.to_config(weights)
        score = next(iter(config.pop("scores").values()), None)
        return config | {"score": score, "fingerprint": fingerprint(weights)}

    @classmethod
    def from_config(cls, config: Config) -> Provenance:
        return dataclasses.replace(cls(**config), env=config["env"] and EnvRecipe(**config["env"]))


def fingerprint(weights: Sequence[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(np.asarray(w).tobytes() for w in weights)).hexdigest()[:16]
