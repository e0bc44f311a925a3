"""What the policy-gradient agents share: a stochastic policy, a critic of states, and GAE."""

from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.model_settings import Activation
from tfrl.agents.on_policy import OnPolicy, OnPolicySettings
from tfrl.distribute import replicas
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


class PolicyGradientSettings(OnPolicySettings):
    hidden_units: Sizes = (64, 64)
    activation: Activation = "tanh"
    entropy_bonus: ScheduledNonNegative = setting(0.0, "Weight of the policy's entropy.")
    initial_std: Positive = setting(1.0, "First deviation of Box actions, which span -1 to 1.")
    normalize_advantages: bool = setting(False, "Standardise each rollout's advantages.")


class CriticSettings(PolicyGradientSettings):
    gae_lambda: Fraction = setting(0.95, "From 0, one-step targets, to 1, whole returns.")


class PolicyGradient(OnPolicy):
    """Networks run as at inference throughout, so a train step sees the policy that acted."""

    preset_section = "policy_gradient"
    network_names: ClassVar[tuple[str, ...]] = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (
        *("loss", "actor_loss", "entropy", "action_saturation", "critic_loss"),
    )
    policy: Any

    def assess(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        features = self.policy.encoder(observation)
        return {
            "log_prob": self.policy.distribution(features).log_prob(action),
            "value": self.critic(features)[:, 0],
            "next_value": self.critic(self.policy.encoder(next_observation))[:, 0],
        }

    def targets(self, rows: Transitions, assessed: Arrays) -> tuple[np.ndarray, Arrays]:
        settings = self.hyperparameters
        returns = lambda_returns(rows, assessed["next_value"], settings.gamma, settings.gae_lambda)
        advantage = self.standardized(returns - assessed["value"])
        return returns, {"log_prob": assessed["log_prob"], "advantage": advantage}

    def standardized(self, advantage: np.ndarray) -> np.ndarray:
        """By the mean and deviation over all workers' rows."""
        if not self.hyperparameters.normalize_advantages:
            return advantage
        own = [len(advantage), advantage.mean(), advantage.var()]
        counts, means, variances = np.transpose(replicas.current().gather(own))
        if counts.sum() == 1:
            return advantage
        shares = counts / counts.sum()
        mean = shares @ means
        deviation = np.sqrt(shares @ (variances + (means - mean) ** 2))
        return np.asarray((advantage - mean) / (deviation + 1e-8))

    def actor_terms(self, distribution: ActionDistribution, rollout: Rollout) -> Tensors:
        """The actor's loss with its entropy bonus, and what is logged beside it."""
        terms = self.surrogate(distribution.log_prob(rollout.action), rollout)
        terms["entropy"] = distribution.entropy()
        logs = {key: losses.weighted_mean(rows, rollout.weight) for key, rows in terms.items()}
        logs["actor_loss"] -= self.schedules["entropy_bonus"] * logs["entropy"]
        return logs | {"action_saturation": distribution.saturation()}

    def surrogate(self, log_prob: tf.Tensor, rollout: Rollout) -> Tensors:
        """Each row's `actor_loss` [B], and anything else to log the mean of."""
        return {"actor_loss": losses.policy_gradient(log_prob, rollout.old["advantage"])}

    def critic_loss(self, values: tf.Tensor, returns: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        """[B, 1], [B], [B] -> []."""
        return losses.weighted_mean(losses.squared_error(values, returns)[:, 0], weight)

    def value(self, observation: Tensors) -> tf.Tensor:
        return self.rewards.to_return(self.critic(self.policy.encoder(observation))[:, 0])

    def build_networks(self) -> None:
        super().build_networks()
        # A train step must find the probabilities with which the policy acted.
        keep_float32(self.policy.encoder)
        keep_float32(self.policy.actor)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        outputs = ActionDistribution.sizes(actions)[0]
        self.policy = StochasticPolicy(
            observations,
            actions,
            self.make_encoder(observations),
            actor=Stack([self.make_torso("actor_network"), head(outputs)], name="actor"),
            initial_std=self.hyperparameters.initial_std,
        )
        if "critic_network" in self.network_names:
            self.critic = Stack([self.make_torso("critic_network"), head(1)], name="critic")

    def first_call(self, observation: Tensors) -> None:
        if "critic_network" in self.network_names:
            self.value(observation)

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        """The encoder is part of the policy, so the actor's optimizer moves it."""
        return {"actor": self.policy.trainable_variables, "critic": self.critic.trainable_variables}
