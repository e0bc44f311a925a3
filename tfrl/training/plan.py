"""How long a call of `fit` trains, and how it validates."""

import dataclasses
import math
from typing import Self

from tfrl.envs.opening import EnvLike, is_env_instance
from tfrl.envs.spaces import Space, is_goal_space
from tfrl.errors import TfrlError
from tfrl.settings import check_integer


@dataclasses.dataclass(frozen=True)
class Epochs:
    initial_epoch: int
    steps_per_epoch: int
    total_steps: int

    @classmethod
    def of(
        cls, epochs: int | None, steps_per_epoch: int, steps: int | None, initial_epoch: int
    ) -> Self:
        """From the arguments of `fit`."""
        first = check_integer("initial_epoch", initial_epoch, 0)
        length = check_integer("steps_per_epoch", steps_per_epoch, 1)
        limits = [] if steps is None else [check_integer("steps", steps, 1)]
        if epochs is not None:
            limits.append(max(0, check_integer("epochs", epochs, 0) - first) * length)
        return cls(first, length, min(limits, default=length))

    def params(self) -> dict[str, int | None]:
        """For Keras's callbacks. How many batches an epoch has is not known in advance."""
        return {
            "epochs": self.initial_epoch + math.ceil(self.total_steps / self.steps_per_epoch),
            "steps": None,
            "steps_per_epoch": self.steps_per_epoch,
            "total_steps": self.total_steps,
        }


@dataclasses.dataclass(frozen=True)
class ValidationPlan:
    env: EnvLike | None  # None if there is no validation.
    episodes: int

    @classmethod
    def of(
        cls,
        env: EnvLike | None,
        validation_env: EnvLike | None,
        episodes: int | None,
        observations: Space,
    ) -> Self:
        """From the arguments of `fit`. `env` is None if it trains on data."""
        if episodes is None:
            episodes = 50 if is_goal_space(observations) else 10
        episodes = check_integer("validation_episodes", episodes, 0)
        if validation_env is env and is_env_instance(env):
            raise TfrlError(
                "Validating in the training environment would cut its episodes short. Pass "
                "another instance as validation_env, an id, or a function that makes one."
            )
        if validation_env is None and not is_env_instance(env):
            validation_env = env
        return cls(validation_env if episodes else None, episodes)
