"""PQN: Gallici et al. (2025), "Simplifying deep temporal difference learning".

Q(λ) on parallel environments. Layer normalisation keeps it stable without a replay buffer or a
target network.
"""

from typing import ClassVar, Literal

import keras
import numpy as np

from tfrl.agents.value.nstep_dqn import NStepDQN, NStepSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import lambda_returns
from tfrl.settings import (
    Count,
    Fraction,
    Linear,
    Positive,
    ScheduledFraction,
    ScheduledPositive,
    Sizes,
    setting,
)
from tfrl.training.settings import OptimizerName


class PQNSettings(NStepSettings):
    learning_rate: ScheduledPositive = 2.5e-4
    optimizer: OptimizerName = "adam"
    max_grad_norm: Positive | None = 10.0
    hidden_units: Sizes = (512,)
    normalization: Literal["layer"] | None = "layer"
    num_envs: Count = 128
    collect_steps: Count = 4096
    epsilon: ScheduledFraction = Linear(start=1.0, end=0.001, steps=1_000_000)
    q_lambda: Fraction = setting(0.65, "Q(λ)'s λ: from 0, one-step TD, to 1, Monte-Carlo returns.")
    update_epochs: Count = setting(2, "Epochs: passes over each rollout.")
    batch_size: Count = setting(128, "Minibatch size.")
    # A class variable is no setting.
    target_period: ClassVar[int] = 1  # type: ignore[misc]
    tau: ClassVar[float] = 1.0  # type: ignore[misc]
    double: ClassVar[bool] = False  # type: ignore[misc]
    n_step: ClassVar[int] = 1  # type: ignore[misc]


@keras.saving.register_keras_serializable("tfrl")
class PQN(NStepDQN):
    """Parallelised Q-network: Q(λ) with layer normalisation, and no replay or target network."""

    Hyperparameters = PQNSettings
    hyperparameters: PQNSettings
    has_target_networks = False

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        settings = self.hyperparameters
        return lambda_returns(rows, predicted["next_value"], settings.gamma, settings.q_lambda), {}

    def epochs_and_batch_size(self) -> tuple[int, int]:
        return self.hyperparameters.update_epochs, self.hyperparameters.batch_size
