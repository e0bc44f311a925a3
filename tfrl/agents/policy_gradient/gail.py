"""GAIL: Ho and Ermon (2016), "Generative adversarial imitation learning", on PPO.

Endings are absorbing states, as in Kostrikov et al. (2019), so that the reward favours neither
staying alive nor ending early.
"""

from collections.abc import Callable
from typing import Self

import keras
import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.policy_gradient.ppo import PPO, PPOSettings
from tfrl.data import sources
from tfrl.data.dataset import Dataset
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Transitions
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.memory.rollouts import Rollout
from tfrl.networks.critics import action_features
from tfrl.networks.precision import keep_float32
from tfrl.networks.torsos import Stack, head, mlp
from tfrl.ops.calling import traced
from tfrl.policies.encoding import Tensors, input_specs
from tfrl.settings import NonNegative, Positive, ScheduledNonNegative, setting
from tfrl.training.actor import Actor
from tfrl.training.learners.rollout import RolloutLearner
from tfrl.training.streams import DEMONSTRATIONS
from tfrl.training.updater import VariableGroups


class GAILSettings(PPOSettings, sources.DemonstrationSettings):
    gradient_penalty: NonNegative = setting(
        0.0, "Weight of the discriminator's squared input gradient, which keeps it smooth."
    )
    max_logit: Positive = setting(
        5.0, "The reward is the discriminator's logit, clipped to ± this."
    )
    cloning_weight: ScheduledNonNegative = setting(
        0.0, "Weight of behaviour cloning on the demonstrations, in the actor's loss."
    )

    @pydantic.model_validator(mode="after")
    def _discounts(self) -> Self:
        if self.gamma == 1:
            raise TfrlError("GAIL needs gamma below 1, as an ending stands for all later steps.")
        return self


@keras.saving.register_keras_serializable("tfrl")
class GAIL(PPO):
    """Imitation: PPO is paid for steps that a discriminator takes for the demonstrations'."""

    Hyperparameters = GAILSettings
    hyperparameters: GAILSettings
    log_keys = (*PPO.log_keys, "discriminator_loss", "cloning_loss")
    supports = ("action_masks", "critic_only")

    def occupancy(self, terminated: np.ndarray) -> np.ndarray:
        """[T, 2]: each step counts once, and the absorbing state after an ending for ever."""
        gamma = self.hyperparameters.gamma
        return np.stack([np.ones(len(terminated)), terminated * gamma / (1 - gamma)], axis=1)

    def learning_rewards(self, rows: Transitions) -> np.ndarray:
        """A constant added to every logit changes no return's rank, so their mean is taken out."""
        limit, weight = self.hyperparameters.max_logit, self.occupancy(rows.terminated)
        seen = self.policy.observations.for_network(rows.observation)
        logits = np.clip(self._logits(seen, rows.action), -limit, limit)
        sums = self.updater.replicas.gather([(weight * logits).sum(), weight.sum()])
        return np.asarray((weight * (logits - np.divide(*np.sum(sums, axis=0)))).sum(axis=1))

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        """Each row also gets a demonstrated step, so that minibatches have as many of both."""
        returns, old = super().targets(rows, predicted)
        seed, data = (
            self.updater.replicas.own_seed(self.seed, DEMONSTRATIONS, self.updates),
            self._data,
        )
        drawn = np.random.default_rng(seed).integers(len(data), size=len(rows))
        ours = self.occupancy(rows.terminated)
        theirs = self.occupancy(np.isin(drawn + 1, data.ends[data.terminated]))
        endings = self.occupancy(data.terminated)[:, 1].sum()
        old |= {"occupancy": ours / ours.sum(axis=1).mean(), "shown_action": data.action[drawn]}
        old |= {"shown_occupancy": theirs / (1 + endings / len(data))}
        return returns, old | {f"shown/{k}": x for k, x in data.observations_at(drawn).items()}

    def shown(self, rollout: Rollout[tf.Tensor]) -> tuple[Tensors, tf.Tensor]:
        """The demonstrated observations and actions of a minibatch."""
        leaves, old = self.policy.observations.leaves, rollout.old
        return {x.name: tf.cast(old[f"shown/{x.name}"], x.dtype) for x in leaves}, old[
            "shown_action"
        ]

    def loss_terms(self, features: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        logs, (observation, action) = super().loss_terms(features, rollout), self.shown(rollout)
        loss = -tf.reduce_mean(self.policy.distribution_at(observation, {}).log_prob(action))
        weight = self.scheduled(self.hyperparameters.cloning_weight)
        return logs | {"cloning_loss": loss, "loss": logs["loss"] + weight * loss}

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        logs = super().train_step(rollout)
        with tf.GradientTape() as tape:
            loss = self.discriminator_loss(rollout)
        self.descend(tape, loss, "discriminator")
        return logs | {"discriminator_loss": loss}

    def discriminator_loss(self, rollout: Rollout[tf.Tensor]) -> tf.Tensor:
        ours, old = self.pairs(rollout.observation, rollout.action), rollout.old
        theirs = self.pairs(*self.shown(rollout))
        own = rollout.weight[:, None] * old["occupancy"] * tf.nn.softplus(self.discriminator(ours))
        shown = old["shown_occupancy"] * tf.nn.softplus(-self.discriminator(theirs))
        loss = tf.reduce_mean(tf.reduce_sum(own + shown, axis=1))
        if not (weight := self.hyperparameters.gradient_penalty):
            return loss
        share = tf.random.stateless_uniform((ours.shape[0], 1), self.step_seed(0))
        between = tf.stop_gradient(ours + share * (theirs - ours))
        with tf.GradientTape() as tape:
            tape.watch(between)
            logit = self.discriminator(between)[:, 0]
        return loss + weight * tf.reduce_mean(tf.reduce_sum(tape.gradient(logit, between) ** 2, 1))

    def pairs(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """What the discriminator reads. It gives a logit for the step, and one for an ending."""
        features = self.discriminator_encoder(observation)
        return tf.concat([features, action_features(self.policy.actions, action)], axis=1)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        settings, like = self.hyperparameters, self.policy.encoder
        self.discriminator_encoder = self.factory.encoder(observations, actions, like=like)
        torso = mlp(settings.hidden_units, settings.activation)
        self.discriminator = Stack([torso, head(2)], name="discriminator")
        keep_float32(self.discriminator)

    def build_networks(self, observation: Tensors) -> None:
        super().build_networks(observation)
        self.discriminator(self.pairs(observation, tf.zeros((1, self.policy.actions.size))))

    def trained_variables(self) -> VariableGroups:
        parts = self.discriminator, self.discriminator_encoder
        own = [variable for part in parts for variable in part.trainable_variables]
        return super().trained_variables() | {"discriminator": own}

    def make_actor_learner(self, envs: EnvGroup, thread: int) -> tuple[Actor, RolloutLearner]:
        policy, source = self.policy, self.hyperparameters.demonstrations
        if source is None:
            raise TfrlError("GAIL imitates, so it needs the setting `demonstrations`.")
        log = sources.read(source)
        log.require("GAIL", rewards=False)
        self._data = Dataset(log, policy.observations, policy.actions)
        for observations in self._data.all_observations():
            self.updater.observe(observations)
        specs = input_specs(policy.observations, None), tf.TensorSpec((None, policy.actions.size))
        self._logits: Callable[[Arrays, np.ndarray], np.ndarray] = traced(
            lambda seen, action: self.discriminator(self.pairs(seen, action)), *specs
        )
        return super().make_actor_learner(envs, thread)
