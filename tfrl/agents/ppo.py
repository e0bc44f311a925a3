"""PPO: Schulman et al. (2017), "Proximal policy optimization algorithms".

A2C's train step with a clipped surrogate, which makes several passes over a rollout safe.
"""

from typing import Literal

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.a2c import A2C, A2CSettings
from tfrl.distribute import replicas
from tfrl.memory.rollouts import Rollout
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import (
    Count,
    Fraction,
    Positive,
    ScheduledNonNegative,
    ScheduledPositive,
    setting,
)
from tfrl.training.updates import Logs


class PPOSettings(A2CSettings):
    learning_rate: ScheduledPositive = 3e-4
    optimizer: Literal["adam", "rmsprop"] = "adam"
    num_envs: Count = 1
    collect_steps: Count = 2048
    gae_lambda: Fraction = 0.95
    entropy_bonus: ScheduledNonNegative = 0.0
    normalize_advantages: bool = True
    batch_size: Count = setting(64, "Transitions in each update.")
    update_epochs: Count = setting(10, "Passes over each rollout.")
    clip_range: ScheduledPositive = setting(0.2, "How far from 1 a probability ratio may pay.")
    target_kl: Positive | None = setting(
        None, "Make no more passes once the mean KL divergence in one is above this."
    )


@keras.saving.register_keras_serializable("tfrl")
class PPO(A2C):
    """Proximal policy optimisation. `tfrl list ppo` shows its hyperparameters."""

    preset_section = "ppo"
    Hyperparameters = PPOSettings
    log_keys = (*A2C.log_keys, "kl", "clip_fraction")

    def surrogate(self, log_prob: tf.Tensor, rollout: Rollout) -> Tensors:
        log_ratio, clip = log_prob - rollout.old["log_prob"], self.schedules["clip_range"]
        ratio = tf.exp(log_ratio)
        return {
            "actor_loss": losses.clipped_surrogate(ratio, rollout.old["advantage"], clip),
            "kl": ratio - 1 - log_ratio,  # An estimate that is unbiased and never negative.
            "clip_fraction": tf.cast(tf.abs(ratio - 1) > clip, tf.float32),
        }

    def update_plan(self) -> tuple[int, int | None]:
        return self.hyperparameters.update_epochs, self.hyperparameters.batch_size

    def has_moved_enough(self, logs: Logs) -> bool:
        limit = self.hyperparameters.target_kl
        return limit is not None and bool(np.mean(replicas.current().gather(logs["kl"])) > limit)
