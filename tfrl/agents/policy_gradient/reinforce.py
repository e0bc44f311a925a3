"""REINFORCE: Williams (1992), "Simple statistical gradient-following algorithms for connectionist
reinforcement learning".

It has no critic to bootstrap from, so it waits for whole episodes, and truncation ends a return.
"""

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.policy_gradient.base import PolicyGradient, PolicyGradientSettings
from tfrl.envs.collector import Transitions
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.memory.rollouts import Rollout, lambda_returns
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, ScheduledPositive
from tfrl.training.updater import VariableGroups


class REINFORCESettings(PolicyGradientSettings):
    learning_rate: ScheduledPositive = 1e-3
    collect_steps: Count = 200


@keras.saving.register_keras_serializable("tfrl")
class REINFORCE(PolicyGradient):
    """The Monte-Carlo policy gradient."""

    Hyperparameters = REINFORCESettings
    hyperparameters: REINFORCESettings
    network_names = ("actor_network", "encoder")
    log_keys = ("loss", "actor_loss", "entropy", "action_saturation")
    supports = ("action_masks",)
    needs_whole_episodes = True

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        return {"next_value": tf.zeros(tf.shape(action)[:1])}

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        returns = lambda_returns(rows, predicted["next_value"], self.hyperparameters.gamma, 1.0)
        return returns, {"advantage": self.standardized(returns)}

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            logs = self.actor_terms(self.encode(rollout), rollout)
        self.descend(tape, logs["actor_loss"], "actor")
        return logs | {"loss": logs["actor_loss"]}

    def trained_variables(self) -> VariableGroups:
        return {"actor": self.policy.trainable_variables}

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        raise TfrlError("REINFORCE has no critic to predict a value with. Use VPG, which has one.")
