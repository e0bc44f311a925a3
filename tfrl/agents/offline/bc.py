"""Behaviour cloning: Pomerleau (1988), "ALVINN: an autonomous land vehicle in a neural network"."""

import math
from typing import ClassVar

import keras
import tensorflow as tf

from tfrl.agents.offline.base import Offline, OfflineSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch
from tfrl.networks.statistics import RewardScale
from tfrl.policies.encoding import Tensors
from tfrl.policies.stochastic import StochasticPolicy
from tfrl.settings import Positive, setting
from tfrl.training.updater import VariableGroups


class BCSettings(OfflineSettings):
    initial_std: Positive = setting(1.0, "Initial deviation of Box actions, which span [-1, 1].")
    min_std: Positive = setting(0.01, "Floor on that deviation, which is learned.")


@keras.saving.register_keras_serializable("tfrl")
class BC(Offline):
    """Behaviour cloning: the policy under which the data's actions are most likely."""

    Hyperparameters: ClassVar[type[BCSettings]] = BCSettings
    hyperparameters: BCSettings
    network_names = ("actor_network", "encoder")
    encoder_optimizer = "actor"
    supports = ("action_masks",)
    policy: StochasticPolicy

    def train_step(self, batch: Batch[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            logs = self.held_out_losses(batch, training=True)
        self.descend(tape, logs["loss"], "actor")
        self.policy.floor_log_std(math.log(self.hyperparameters.min_std))
        return logs

    def held_out_losses(self, batch: Batch[tf.Tensor], training: bool = False) -> Tensors:
        policy = self.policy
        features = policy.encoder(batch.observation, training=training)
        distribution = policy.distribution(features, policy.mask(batch.observation), training)
        loss = -tf.reduce_mean(distribution.log_prob(batch.action))
        return {"loss": loss + self.auxiliary_loss(batch, features) if training else loss}

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        raise TfrlError("BC learns no values. `tfrl.estimate_return` estimates its return.")

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        return self.policy.probability(observation, state, action)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        settings = self.hyperparameters
        self.rewards = RewardScale(settings.gamma, False)
        self.policy = self.factory.stochastic_policy(observations, actions, settings.initial_std)

    def trained_variables(self) -> VariableGroups:
        return {"actor": self.policy.trainable_variables}
