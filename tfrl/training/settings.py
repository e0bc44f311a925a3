"""The hyperparameters that training reads, whichever the algorithm."""

from typing import Literal

from tfrl.envs.opening import Vectorization
from tfrl.settings import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    ScheduledPositive,
    Settings,
    setting,
)

OptimizerName = Literal["adam", "rmsprop", "soap"]


class TrainingSettings(Settings):
    gamma: Fraction = setting(0.99, "Discount factor.")
    learning_rate: ScheduledPositive = setting(3e-4, "Learning rate, for every network.")
    optimizer: OptimizerName = setting(
        "adam", "Adam, RMSprop as in DQN and A3C, or second-order SOAP. `compile` takes any other."
    )
    weight_decay: NonNegative = setting(0.0, "Decoupled weight decay on kernels, as in AdamW.")
    max_grad_norm: Positive | None = setting(
        None, "Gradient clipping: the largest global norm of each optimizer's gradient."
    )
    num_envs: Count = setting(1, "Parallel environments that `fit` makes and steps together.")
    vectorization: Vectorization = setting(
        "serial",
        "Step environments in turn, in threads (if they release the GIL), or in processes.",
    )
    collect_steps: Count = setting(
        1, "Environment steps, over all environments, between rounds of updates."
    )
    clip_rewards: bool = setting(
        False, "Train on rewards clipped to [-1, 1]. Scores are unclipped."
    )
    average: Literal["gradients", "weights"] = setting(
        "gradients", "What Horovod workers average: every gradient, or the weights once a round."
    )

    @property
    def async_threads(self) -> int:
        """How many actor-learners update asynchronously. 0 for a synchronous agent."""
        return 0

    @property
    def scoring_epsilon(self) -> float:
        """The probability of a random action in validation and evaluation."""
        return 0.0
