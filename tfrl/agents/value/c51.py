"""C51: Bellemare et al. (2017), "A distributional perspective on reinforcement learning".

DQN whose network gives, for each action, probabilities over evenly spaced returns.
"""

from typing import Annotated, ClassVar, Self

import keras
import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.value.dqn import DQN, DQNSettings
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch
from tfrl.ops import losses
from tfrl.ops.targets import project, td_target
from tfrl.policies.greedy import CategoricalPolicy
from tfrl.settings import Count, Linear, Real, ScheduledFraction, setting

_NARROWEST_RANGE = 1e-3  # While every reward has been 0.


class C51Settings(DQNSettings):
    epsilon: ScheduledFraction = Linear(start=1.0, end=0.01, steps=250_000)
    num_atoms: Annotated[Count, pydantic.Field(ge=2)] = setting(51, "Atoms of the support.")
    value_range: tuple[Real, Real] | None = setting(
        (-10.0, 10.0), "The support's ends, v_min and v_max. None: what the rewards seen allow."
    )

    @pydantic.model_validator(mode="after")
    def _has_a_range(self) -> Self:
        low, high = self.value_range or (self.gamma, 1)
        if low >= high:
            raise TfrlError(
                f"value_range={self.value_range} is not valid: give [lowest, highest] return. "
                "None works only with gamma below 1."
            )
        return self


@keras.saving.register_keras_serializable("tfrl")
class C51(DQN):
    """Categorical DQN, which learns a distribution of returns over a fixed support."""

    Hyperparameters: ClassVar[type[C51Settings]] = C51Settings
    hyperparameters: C51Settings
    policy_class = CategoricalPolicy

    def targets(self, batch: Batch[tf.Tensor], next_outputs: tf.Tensor) -> tf.Tensor:
        support = self.support()
        atoms = td_target(batch.reward, batch.discount, tf.zeros_like(next_outputs) + support)
        return project(tf.nn.softmax(next_outputs), atoms, support)

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return losses.categorical_kl(values, targets)

    def td_errors(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return losses.categorical_kl(values, targets)

    def expectation(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.softmax(outputs) * self.support(), axis=-1)

    def support(self) -> tf.Tensor:
        given = self.hyperparameters.value_range
        low, high = map(self.rewards.to_value, given) if given else self.rewards.bounds()
        steps = np.linspace(0, 1, self.hyperparameters.num_atoms, dtype=np.float32)
        return low + tf.maximum(high - low, _NARROWEST_RANGE) * steps

    def outputs_per_action(self) -> int:
        return self.hyperparameters.num_atoms

    def observe_rewards(self, rewards: np.ndarray, terminates: bool) -> None:
        """Its outputs are probabilities, which no change of units affects."""
        self.rewards.update(rewards, terminates, self.updater.replicas)
