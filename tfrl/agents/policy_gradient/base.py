"""What the policy-gradient agents share: a stochastic policy, a critic of states, and GAE."""

from typing import ClassVar

import numpy as np
import tensorflow as tf

from tfrl.agents.core.on_policy import OnPolicy, OnPolicySettings
from tfrl.agents.core.settings import Activation
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout, lambda_returns
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.precision import keep_float32
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.policies.stochastic import StochasticPolicy
from tfrl.settings import Fraction, Positive, ScheduledNonNegative, Sizes, setting
from tfrl.training.updater import VariableGroups


class PolicyGradientSettings(OnPolicySettings):
    hidden_units: Sizes = (64, 64)
    activation: Activation = "tanh"
    entropy_bonus: ScheduledNonNegative = setting(0.0, "Entropy coefficient in the actor's loss.")
    initial_std: Positive = setting(1.0, "Initial deviation of Box actions, which span [-1, 1].")
    normalize_advantages: bool = setting(False, "Standardise each rollout's advantages.")


class CriticSettings(PolicyGradientSettings):
    gae_lambda: Fraction = setting(0.95, "GAE's λ: from 0, one-step TD, to 1, Monte-Carlo returns.")


class PolicyGradient(OnPolicy):
    """Networks run as at inference throughout, so a train step sees the policy that acted."""

    network_names: ClassVar[tuple[str, ...]] = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (
        *("loss", "actor_loss", "entropy", "action_saturation", "critic_loss"),
    )
    encoder_optimizer = "actor"
    supports: ClassVar[tuple[str, ...]] = ("action_masks", "critic_only")

    hyperparameters: PolicyGradientSettings
    policy: StochasticPolicy

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        policy = self.policy
        features = policy.encoder.joined(observation, state)
        next_features, _ = policy.encoder.step(next_observation, state)
        return {
            "log_prob": policy.distribution(features, policy.mask(observation)).log_prob(action),
            "value": self.state_values(features, observation)[:, 0],
            "next_value": self.state_values(next_features, next_observation)[:, 0],
        }

    def state_values(self, features: tf.Tensor, observation: Tensors) -> tf.Tensor:
        """The critic's output [B, 1], from the policy's features and any `critic_only` keys."""
        return self.critic(self.critic_features(features, observation))

    def gae(self, rows: Transitions, predicted: Arrays, weight: float) -> tuple[np.ndarray, Arrays]:
        """`targets` by generalised advantage estimation, with lambda = `weight`."""
        returns = lambda_returns(rows, predicted["next_value"], self.hyperparameters.gamma, weight)
        advantage = self.standardized(returns - predicted["value"])
        return returns, {"log_prob": predicted["log_prob"], "advantage": advantage}

    def standardized(self, advantage: np.ndarray) -> np.ndarray:
        """By the mean and deviation over all workers' rows."""
        if not self.hyperparameters.normalize_advantages:
            return advantage
        own = len(advantage), advantage.mean(), advantage.var()
        counts, means, variances = np.transpose(self.updater.replicas.gather(own))
        if counts.sum() == 1:
            return advantage
        shares = counts / counts.sum()
        mean = shares @ means
        deviation = np.sqrt(shares @ (variances + (means - mean) ** 2))
        return np.asarray((advantage - mean) / (deviation + 1e-8))

    def actor_terms(self, features: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        """The actor's loss, with its entropy bonus and any auxiliary loss, and its logs."""
        distribution = self.action_distribution(features, rollout)
        terms = self.surrogate(distribution.log_prob(rollout.action), rollout)
        terms["entropy"] = distribution.entropy()
        logs = {key: losses.weighted_mean(rows, rollout.weight) for key, rows in terms.items()}
        logs["actor_loss"] -= self.scheduled(self.hyperparameters.entropy_bonus) * logs["entropy"]
        logs["actor_loss"] += self.auxiliary_loss(rollout, features)
        return logs | {"action_saturation": distribution.saturation()}

    def action_distribution(
        self, features: tf.Tensor, rollout: Rollout[tf.Tensor]
    ) -> ActionDistribution:
        return self.policy.distribution(features, self.policy.mask(rollout.observation))

    def surrogate(self, log_prob: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        """Each row's "actor_loss" `[B]`, and any other `[B]` whose mean is to be logged."""
        return {"actor_loss": losses.policy_gradient(log_prob, rollout.old["advantage"])}

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Each row's loss, from its state value and its return: `[B, 1]`, `[B]` -> `[B]`."""
        return losses.squared_error(values, targets)[:, 0]

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        features, _ = self.policy.encoder.step(observation, state)
        return self.rewards.to_return(self.state_values(features, observation)[:, 0])

    def probability(
        self, observation: Tensors, state: Tensors, action: tf.Tensor | None
    ) -> tf.Tensor:
        return self.policy.probability(observation, state, action)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        self.make_actor_and_critic(observations, actions)
        # A train step must find the probabilities with which the policy acted.
        keep_float32(self.policy.encoder)
        keep_float32(self.policy.actor)

    def make_actor_and_critic(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        std = self.hyperparameters.initial_std
        self.policy = self.factory.stochastic_policy(observations, actions, std)
        if "critic_network" in self.network_names:
            self.critic = Stack([self.factory.torso("critic_network"), head(1)], name="critic")
            self.critic_encoder = self.factory.critic_encoder(observations)

    def build_networks(self, observation: Tensors) -> None:
        if "critic_network" in self.network_names:
            self.value(observation, self.policy.initial_state(1))

    def trained_variables(self) -> VariableGroups:
        """The encoder is part of the policy, so the actor's optimizer moves it."""
        critic = self.critic.trainable_variables
        if self.critic_encoder is not None:
            critic += self.critic_encoder.trainable_variables
        return {"actor": self.policy.trainable_variables, "critic": critic}
