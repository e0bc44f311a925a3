"""PPO: Schulman et al. (2017), "Proximal policy optimization algorithms".

A2C's train step with a clipped surrogate, which makes several passes over a rollout safe.
"""

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.policy_gradient.joint import JointLoss, JointLossSettings
from tfrl.memory.rollouts import Rollout
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import (
    Count,
    Positive,
    ScheduledPositive,
    setting,
)
from tfrl.training.logs import Logs


class PPOSettings(JointLossSettings):
    collect_steps: Count = 2048
    normalize_advantages: bool = True
    batch_size: Count = setting(64, "Minibatch size.")
    update_epochs: Count = setting(10, "Epochs: passes over each rollout.")
    clip_range: ScheduledPositive = setting(
        0.2, "PPO's ε: the probability ratio is clipped to [1 - ε, 1 + ε]."
    )
    target_kl: Positive | None = setting(
        None, "Stop early, after a pass whose mean KL divergence is above this."
    )


@keras.saving.register_keras_serializable("tfrl")
class PPO(JointLoss):
    """Proximal policy optimisation, with the clipped surrogate objective."""

    Hyperparameters = PPOSettings
    hyperparameters: PPOSettings
    log_keys = (*JointLoss.log_keys, "kl", "clip_fraction")

    def surrogate(self, log_prob: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        clip = self.scheduled(self.hyperparameters.clip_range)
        log_ratio = log_prob - rollout.old["log_prob"]
        ratio = tf.exp(log_ratio)
        return {
            "actor_loss": losses.clipped_surrogate(ratio, rollout.old["advantage"], clip),
            "kl": ratio - 1 - log_ratio,  # An estimate that is unbiased and never negative.
            "clip_fraction": tf.cast(tf.abs(ratio - 1) > clip, tf.float32),
        }

    def epochs_and_batch_size(self) -> tuple[int, int | None]:
        return self.hyperparameters.update_epochs, self.hyperparameters.batch_size

    def exceeds_target_kl(self, logs: Logs) -> bool:
        limit, replicas = self.hyperparameters.target_kl, self.updater.replicas
        return limit is not None and bool(np.mean(replicas.gather(logs["kl"])) > limit)
