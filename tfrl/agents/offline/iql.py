"""IQL: Kostrikov et al. (2022), "Offline reinforcement learning with implicit Q-learning"."""

import math
from typing import ClassVar, Literal

import keras
import tensorflow as tf

from tfrl.agents.core.off_policy import OffPolicy, OffPolicySettings
from tfrl.agents.offline.base import Offline
from tfrl.agents.offline.bc import BCSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import Batch
from tfrl.networks.critics import Critics, action_features, polyak_update, rescale_output
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.policies.stochastic import StochasticPolicy
from tfrl.settings import NonNegative, Positive, Rate, setting
from tfrl.training.updater import VariableGroups


class IQLSettings(BCSettings, OffPolicySettings):
    expectile: Rate = setting(0.7, "IQL's τ. V(s) is this expectile of Q over the data's actions.")
    advantage_weight: NonNegative = setting(3.0, "IQL's β: an action weighs exp(β * advantage).")
    max_weight: Positive = setting(100.0, "The most that an action can weigh.")
    normalize_advantages: bool = setting(False, "Divide advantages by each batch's deviation.")
    tau: Rate = setting(0.005, "Polyak averaging rate of the target critics.")
    normalization: Literal["layer"] | None = setting(
        None, "Layer normalisation after each hidden layer of the critics."
    )


@keras.saving.register_keras_serializable("tfrl")
class IQL(Offline, OffPolicy):
    """Implicit Q-learning: it values only the data's actions, and clones the better ones."""

    Hyperparameters: ClassVar[type[IQLSettings]] = IQLSettings
    hyperparameters: IQLSettings
    network_names = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (
        *("loss", "critic_loss", "value_loss", "actor_loss", "q_value"),
    )
    supports = ("action_masks", "critic_only")
    policy: StochasticPolicy

    def train_step(self, batch: Batch[tf.Tensor]) -> Tensors:
        with tf.GradientTape() as tape:
            logs = self.held_out_losses(batch, training=True)
        self.descend(tape, logs["loss"], "critic", "actor")
        polyak_update(self.target_critics, self.critics, self.hyperparameters.tau)
        self.policy.floor_log_std(math.log(self.hyperparameters.min_std))
        return logs

    def held_out_losses(self, batch: Batch[tf.Tensor], training: bool = False) -> Tensors:
        settings, policy, batch = self.hyperparameters, self.policy, self.in_critic_units(batch)
        features = policy.encoder(batch.observation, training=training)
        seen = self.critic_features(features, batch.observation, training)
        taken = action_features(policy.actions, batch.action)
        target = self.bootstrap(batch, self.state_value(self.encode(batch.next_observation)))[:, 0]
        values = self.critics(seen, taken, training=training)[:, :, 0]
        known = tf.stop_gradient(tf.reduce_min(self.target_critics(seen, taken), axis=(1, 2)))
        advantage = known - self.state_value(seen, training=training)[:, 0]
        distribution = policy.distribution(features, policy.mask(batch.observation), training)
        rows = {
            "critic_loss": tf.reduce_mean(losses.squared_error(values, target), axis=1),
            "value_loss": losses.expectile(advantage, settings.expectile),
            "actor_loss": -self.action_weights(advantage) * distribution.log_prob(batch.action),
        }
        logs = {key: losses.weighted_mean(x, batch.weight) for key, x in rows.items()}
        extra = self.auxiliary_loss(batch, features) if training else 0.0
        return logs | {
            "loss": tf.add_n(list(logs.values())) + extra,
            "q_value": self.rewards.to_return(tf.reduce_mean(values)),
            "errors": tf.abs(tf.reduce_mean(values, axis=1) - target),
        }

    def action_weights(self, advantage: tf.Tensor) -> tf.Tensor:
        settings, advantage = self.hyperparameters, tf.stop_gradient(advantage)
        if settings.normalize_advantages:
            advantage = tf.math.divide_no_nan(advantage, tf.sqrt(tf.reduce_mean(advantage**2)))
        return tf.minimum(tf.exp(settings.advantage_weight * advantage), settings.max_weight)

    def encode(self, observation: Tensors) -> tf.Tensor:
        """What the critics read."""
        return self.critic_features(self.policy.encoder(observation), observation)

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        return self.rewards.to_return(self.state_value(self.encode(observation))[:, 0])

    def q_value(self, observation: Tensors, state: Tensors, action: tf.Tensor | None) -> tf.Tensor:
        actions, seen = self.policy.actions, self.encode(observation)
        if action is not None:
            values = self.critics(seen, action_features(actions, action))
            return self.rewards.to_return(tf.reduce_min(values, axis=(1, 2)))
        actions.require("Discrete", "predict_q without actions")
        every = tf.tile(tf.eye(actions.choices), [tf.shape(seen)[0], 1])
        values = tf.reduce_min(self.critics(tf.repeat(seen, actions.choices, 0), every), (1, 2))
        return self.rewards.to_return(tf.reshape(values, [-1, actions.choices]))

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        return self.policy.probability(observation, state, action)

    def rescale_values(self, factor: float, shift: float) -> None:
        for output in (*self.critics.heads, *self.target_critics.heads, self.state_value.steps[-1]):
            rescale_output(output, factor, shift)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        settings, factory = self.hyperparameters, self.factory
        self.policy = factory.stochastic_policy(observations, actions, settings.initial_std)
        self.critic_encoder = factory.critic_encoder(observations)
        torsos = [
            factory.torso("critic_network", copy=i > 0, normalization=settings.normalization)
            for i in range(5)
        ]
        self.critics = Critics(torsos[:2], 1, "critics")
        self.target_critics = Critics(torsos[2:4], 1, "target_critics")
        self.state_value = Stack([torsos[4], head(1)], name="state_value")

    def build_networks(self, observation: Tensors) -> None:
        seen, actions = self.encode(observation), self.policy.actions
        for critics in (self.critics, self.target_critics):
            critics(seen, action_features(actions, tf.zeros((1, actions.size))))
        self.state_value(seen)
        polyak_update(self.target_critics, self.critics, 1.0)
        self.target_critics.trainable = False

    def trained_variables(self) -> VariableGroups:
        """The encoder is part of the policy, and all three losses train it."""
        critic = self.critics.trainable_variables + self.state_value.trainable_variables
        if self.critic_encoder is not None:
            critic += self.critic_encoder.trainable_variables
        return {"critic": critic, "actor": self.policy.trainable_variables}
